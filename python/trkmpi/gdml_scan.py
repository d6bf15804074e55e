"""Asks ROOT's TGeo for a GDML file's sensors, and for the material along straight rays from the origin.

ROOT runs in a process of its own: it keeps one geometry for the whole process, and a broken file may crash it.
"""

import os
import pickle
import re
import subprocess
import sys
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from trkmpi.arrays import Array
from trkmpi.gdml_text import write_plain_gdml

MAX_SENSORS = 1 << 20
MAX_STEPS = 100_000  # of one ray
MAX_ETA = 5.0
NEEDS_ROOT = "reading GDML needs ROOT with TGeo in this Python: conda install -c conda-forge root_base"
EIGHT_CORNERED = ("TGeoBBox", "TGeoTrd1", "TGeoTrd2", "TGeoTrap", "TGeoArb8")
COMPLAINT = re.compile(r"^(Error|Fatal)\b.*|.*(?i:\berror:|not (yet )?(defined|found|supported)|unsupported).*", re.M)


@dataclass(frozen=True)
class Scan:
    name: Array  # of each sensor's volume
    corners: Array  # sensors x 2 x 4 x 3: two opposite faces, each in the order of its outline
    substance: Array  # sensors x 2: radiation lengths and g/cm2, for each mm
    eta: Array  # of each ray, rising
    steps: Array  # through all but sensors, x 5: the ray, from and to along it, radiation lengths and g/cm2


class Geometry:
    """A GDML file as ROOT has read it."""

    def __init__(self, path: str, materials: Sequence[str], pattern: str | None) -> None:
        import ROOT

        ROOT.PyConfig.DisableRootLogon = True
        if not hasattr(ROOT, "TGeoManager"):
            raise ValueError(NEEDS_ROOT)
        # Only with Geant4's units does ROOT take GDML's defaults, mm and radians.
        ROOT.TGeoManager.LockDefaultUnits(False)
        ROOT.TGeoManager.SetDefaultUnits(ROOT.TGeoManager.kG4Units)
        self._manager = ROOT.TGeoManager.Import(path)
        if not self._manager:
            raise ValueError("ROOT finds no geometry in it")
        self._materials, self._pattern = {name.lower() for name in materials}, pattern
        self._sensors_by_volume: dict[Any, tuple[list[Any], Array]] = {}

    def _is_sensor(self, volume: Any) -> bool:
        return (
            not volume.IsAssembly()
            and (not self._materials or volume.GetMaterial().GetName().lower() in self._materials)
            and (self._pattern is None or re.search(self._pattern, volume.GetName()) is not None)
        )

    def _sensors_in(self, volume: Any) -> tuple[list[Any], Array]:
        """Their volumes, and their corners in this volume's frame."""
        if volume not in self._sensors_by_volume:
            is_sensor = self._is_sensor(volume)
            self._sensors_by_volume[volume] = ([volume], _corners(volume)) if is_sensor else self._gather(volume)
        return self._sensors_by_volume[volume]

    def _gather(self, mother: Any) -> tuple[list[Any], Array]:
        volumes: list[Any] = []
        corners: list[Array] = [np.empty((0, 2, 4, 3))]
        for node in map(mother.GetNode, range(mother.GetNdaughters())):
            own_volumes, own_corners = self._sensors_in(node.GetVolume())
            if own_volumes:
                volumes += own_volumes
                if len(volumes) > MAX_SENSORS:
                    raise ValueError(f"more sensors than the limit of {MAX_SENSORS}")
                matrix = np.empty((4, 4))
                node.GetMatrix().GetHomogenousMatrix(matrix.reshape(-1))
                corners.append(own_corners @ matrix[:3, :3].T + matrix[3, :3])
        return volumes, np.concatenate(corners)

    def _follow_rays(self, etas: Array, radius: float, half_length: float) -> Array:
        """Each ray ends on that cylinder. By the golden angle, any run of neighbours is spread evenly in phi."""
        navigator = self._manager.GetCurrentNavigator()
        steps, substances = array("d"), {}
        for ray, eta in enumerate(etas):
            phi, sin_theta, cos_theta = ray * np.pi * (3 - np.sqrt(5)), 1 / np.cosh(eta), np.tanh(eta)
            end = float(1 / max(sin_theta / radius, abs(cos_theta) / half_length))
            navigator.InitTrack(0, 0, 0, sin_theta * np.cos(phi), sin_theta * np.sin(phi), cos_theta)
            start = 0.0
            for _ in range(MAX_STEPS):
                if start >= end or navigator.IsOutside():
                    break
                volume = navigator.GetCurrentVolume()
                if volume not in substances:
                    substances[volume] = (0, 0) if self._is_sensor(volume) else _substance(volume)
                navigator.FindNextBoundaryAndStep()
                length, (per_x0, mass) = min(navigator.GetStep(), end - start), substances[volume]
                steps.extend((ray, start, start + length, length * per_x0, length * mass))
                start += length
            else:
                raise ValueError(f"the ray at eta = {eta:.3f} is stuck in {volume.GetName()}; do volumes overlap?")
        return np.frombuffer(steps).reshape(-1, 5)

    def scan(self, rays: int) -> Scan:
        volumes, corners = self._gather(self._manager.GetTopVolume())
        if not volumes:
            known = ", ".join(sorted(material.GetName() for material in self._manager.GetListOfMaterials()))
            raise ValueError(f"no volume is a sensor by that choice; the materials are: {known}")
        r, z = np.hypot(corners[..., 0], corners[..., 1]), corners[..., 2]
        reach = min(float(abs(np.arcsinh(z / np.maximum(r, 1e-6))).max()) + 0.2, MAX_ETA)
        eta = reach * ((2 * np.arange(rays) + 1) / max(rays, 1) - 1)
        steps = self._follow_rays(eta, r.max(), abs(z).max())
        names = np.array([volume.GetName() for volume in volumes])
        return Scan(names, corners, np.array([_substance(volume) for volume in volumes]), eta, steps)


def _corners(volume: Any) -> Array:
    shape = volume.GetShape()
    if shape.ClassName() not in EIGHT_CORNERED:
        raise ValueError(
            f"the volume {volume.GetName()} is a {shape.ClassName()}, but a sensor must be a box or a trapezoid; "
            "leave it out by a pattern of names"
        )
    corners = np.empty(24)
    shape.SetPoints(corners)
    return corners.reshape(1, 2, 4, 3)


def _substance(volume: Any) -> tuple[float, float]:
    material = volume.GetMaterial()
    x0 = material.GetRadLen()
    return (1 / x0 if x0 > 0 else 0), material.GetDensity() / 10


def scan_gdml(path: Path, materials: Sequence[str], pattern: str | None, rays: int) -> Scan:
    if find_spec("ROOT") is None:
        raise ImportError(NEEDS_ROOT)
    with TemporaryDirectory() as folder:
        copy, answer = Path(folder, "detector.gdml"), Path(folder, "answer")
        write_plain_gdml(path, copy)
        request = pickle.dumps(
            ([os.path.abspath(entry) for entry in sys.path], (str(copy), materials, pattern, rays, answer))
        )
        start = "import pickle, sys; sys.path[:], request = pickle.load(sys.stdin.buffer); "
        command = [sys.executable, "-c", f"{start}import {__name__} as scan; scan._serve(*request)"]
        done = subprocess.run(command, input=request, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        log = done.stdout.decode(errors="replace").replace(str(copy), path.name)
        # After most faults ROOT goes on without the volume.
        if complaint := COMPLAINT.search(log):
            raise ValueError(f"ROOT says: {complaint[0].strip()}")
        if done.returncode != 0:
            raise ValueError(f"ROOT crashed on it, with status {done.returncode}: {log[-300:].strip()}")
        result: Scan | ValueError = pickle.loads(answer.read_bytes())
    if isinstance(result, ValueError):
        raise result
    return result


def _serve(path: str, materials: Sequence[str], pattern: str | None, rays: int, answer: Path) -> None:
    result: Scan | ValueError
    try:
        result = Geometry(path, materials, pattern).scan(rays)
    except ValueError as error:
        result = error
    answer.write_bytes(pickle.dumps(result))
