"""Makes an events file without events from a GDML geometry: its sensors, their layers, and its other material."""

import argparse
import os
import re
import sys
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trkmpi.arrays import Array
from trkmpi.detector import Detector
from trkmpi.events_writer import write_events
from trkmpi.gdml_material import Envelope, project_material
from trkmpi.gdml_scan import scan_gdml
from trkmpi.gdml_sensors import LAYERS_A_VOLUME, Sensors, find_layers, match_table

RAYS, MIN_RAYS, MAX_RAYS = 16_000, 1000, 200_000
MAX_LAYERS = 1024


def _envelopes(sensors: Sensors, layer: Array) -> list[Envelope]:
    labels = np.unique(layer)
    if len(labels) > MAX_LAYERS:
        raise ValueError(f"the sensors form {len(labels)} layers, but the limit is {MAX_LAYERS}")
    is_disc, (r_min, r_max), z = sensors.is_disc, sensors.radial_extent(), sensors.outline[..., 2]
    return [
        Envelope(is_disc[own].mean() > 0.5, r_min[own].min(), r_max[own].max(), z[own].min(), z[own].max())
        for own in (layer == label for label in labels)
    ]


def read_gdml(
    path: str | PathLike[str],
    *,
    pitch: ArrayLike,
    field: Any,
    material: str | Sequence[str] = (),
    name: str | None = None,
    ids: str | PathLike[str] | None = None,
    layer_gap: float | None = None,
    rays: int = RAYS,
) -> Detector:
    """The detector whose sensors are the volumes of that `material`, with a match for the pattern `name`, or both.

    `pitch` is along u and v, and is cut to each sensor's size. `field` is as for `Detector`. `ids` is a CSV table of
    sensors, `layer_gap` the distance in mm that parts two layers, and `rays` how many sample the material.
    """
    materials, cell = [material] if isinstance(material, str) else list(material), np.asarray(pitch, float)
    if not materials and not name:
        raise ValueError("choose the sensors by their material, by a pattern of their names, or both")
    if cell.shape != (2,) or not (cell > 0).all():
        raise ValueError("the pitch must be two positive lengths in mm, along u and v")
    if rays != 0 and not MIN_RAYS <= rays <= MAX_RAYS:
        raise ValueError(f"the number of rays must be 0, or from {MIN_RAYS} to {MAX_RAYS}")
    if layer_gap is not None and not layer_gap > 0:
        raise ValueError("the gap between layers must be positive")
    try:
        re.compile(name or "")
    except re.error as error:
        raise ValueError(f"{name} is no regular expression: {error}") from None
    if ids is not None:
        os.stat(ids)  # before the long scan

    try:
        scan = scan_gdml(Path(path), materials, name, rays)
        sensors = Sensors.of_solids(scan.name, scan.corners)
        sensors.turn_around_beam()
        sensors.require(cell[0] < 2 * sensors.half_u.max(axis=1), "is narrower than the pitch; is that in mm?")
        layer, geometry_id = (None, None) if ids is None else match_table(sensors, Path(ids))
        if layer is None:
            layer, own_id = find_layers(sensors, layer_gap)
            geometry_id = own_id if geometry_id is None else geometry_id
        sheets = project_material(scan.eta, scan.steps, _envelopes(sensors, layer))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    size = 2 * np.column_stack([sensors.half_u.max(axis=1), sensors.half_v])
    x_over_x0, areal_density = scan.substance.T * sensors.thickness
    columns = {
        "geometry_id": np.asarray(geometry_id),
        "layer": layer,
        "center": sensors.center,
        "axes": sensors.axes,
        "half_u": sensors.half_u,
        "half_v": sensors.half_v,
        "pitch": np.minimum(cell, size),
        "thickness": sensors.thickness,
        "x_over_x0": x_over_x0,
        "areal_density": areal_density,
    }
    order = np.argsort(columns["geometry_id"])
    ordered: dict[str, Any] = {column: values[order] for column, values in columns.items()}
    return Detector(**ordered, field=field, material=sheets)


def _print_layers(detector: Detector) -> None:
    print("volume  layer  sensors  r of their centres  z of their centres")
    for label in np.unique(detector.layer):
        x, y, z = detector.center[detector.layer == label].T
        r, (volume, layer) = np.hypot(x, y), divmod(label, LAYERS_A_VOLUME)
        print(f"{volume:6} {layer:6} {len(z):8} {r.min():9.1f} {r.max():9.1f} {z.min():9.1f} {z.max():9.1f}")


def _lengths(text: str) -> list[float]:
    return [float(value) for value in text.split(",")]


def _parser() -> argparse.ArgumentParser:
    epilog = "`trkmpi import acts --detector DETECTOR.h5` then applies a setup or a digitisation file, and adds events."
    parser = argparse.ArgumentParser(prog="trkmpi-gdml", description=__doc__, epilog=epilog)
    add = parser.add_argument
    add("gdml", type=Path, metavar="GEOMETRY.gdml", help="it may be gzipped")
    add("output", type=Path, metavar="DETECTOR.h5")
    add("--material", action="append", default=[], metavar="NAME", help="sensors are made of this; may be repeated")
    add("--name", metavar="PATTERN", help="sensors' volumes have a match for this regular expression in their names")
    add("--pitch", type=_lengths, required=True, metavar="U,V", help="of all cells, mm; a V of inf makes strips")
    add("--bz", type=float, required=True, metavar="TESLA", help="a constant field along z")
    add("--ids", type=Path, metavar="SENSORS.csv", help="the experiment's ids, layers and axes, matched by position")
    add("--layer-gap", type=float, metavar="MM", help="that parts two layers (5%% of the radius or |z|, at least 5)")
    add("--rays", type=int, default=RAYS, metavar="N", help=f"that sample the material ({RAYS}); 0 leaves it out")
    add("--force", action="store_true", help="replace an existing file")
    return parser


def main() -> None:
    parser = _parser()
    options = vars(parser.parse_args())
    gdml, output, bz, force = map(options.pop, ("gdml", "output", "bz", "force"))
    if not abs(bz) <= 100:
        parser.error("--bz must be from -100 to 100 tesla")
    try:
        if output.exists() and any(path and output.samefile(path) for path in (gdml, options["ids"])):
            parser.error(f"{output} is one of the inputs; name another output")
        if output.exists() and not force:
            raise FileExistsError(f"{output} exists; pass --force to replace it")
        detector = read_gdml(gdml, field=bz, **options)
        write_events(output, detector, overwrite=force)
    except (OSError, ValueError, ImportError) as error:
        sys.exit(f"trkmpi-gdml: {error}")
    _print_layers(detector)
    print(f"{output}: {len(detector)} modules in {len(set(detector.layer))} layers, {len(detector.material)} sheets")


if __name__ == "__main__":
    main()
