"""An end cap of annulus modules in ACTS's terms, and where helices cross it. Nothing here knows trkmpi's columns.

Three discs of polar pixels are followed by three of stereo strips like ITk's, the first of them with three rows.
"""

import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
from csv_files import geometry_id

BZ, SECTORS = 2, 24
MIN_PHI, MAX_PHI, AVERAGE_PHI = -0.13, 0.16, 0.4


def turned(angle):
    return np.array([[np.cos(angle), -np.sin(angle), 0], [np.sin(angle), np.cos(angle), 0], [0, 0, 1]])


@dataclass
class Surface:
    id: int
    focus: np.ndarray
    frame: np.ndarray  # its columns are the local x, y and z
    radii: tuple
    origin: np.ndarray  # the beam line, in the frame that is turned by the average phi
    bins: tuple  # in r and phi

    @property
    def bounds(self):
        return [*self.radii, MIN_PHI, MAX_PHI, AVERAGE_PHI, *self.origin]

    @property
    def ranges(self):
        return np.array([self.radii, AVERAGE_PHI + np.array([MIN_PHI, MAX_PHI])])

    @property
    def steps(self):
        return np.diff(self.ranges)[:, 0] / self.bins

    def polar(self, points):
        x, y, _ = ((points - self.focus) @ self.frame).T
        return np.column_stack([np.hypot(x, y), np.arctan2(y, x)])

    def point(self, r, phi):
        return self.focus + self.frame @ [r * np.cos(phi), r * np.sin(phi), 0]

    def holds(self, points):
        r, phi = np.hypot(*points.T[:2]), self.polar(points)[:, 1] - AVERAGE_PHI
        return (self.radii[0] < r) & (r < self.radii[1]) & (phi > MIN_PHI) & (phi < MAX_PHI)


def disc(layer, z, radii, bins, stereo):
    """The back of a stereo pair is its front, turned over."""
    origin = np.mean(radii) * np.array([1 - np.cos(stereo), np.sin(stereo)])
    for side in (1, -1) if stereo else (1,):
        for sector in range(SECTORS):
            frame = turned(2 * np.pi * sector / SECTORS) @ np.diag([1, side, side]) @ turned(-AVERAGE_PHI)
            focus = [0, 0, z + side + 5 * (sector % 2)] - frame @ turned(AVERAGE_PHI) @ [*origin, 0]
            yield Surface(geometry_id(1, layer, 1 + sector + SECTORS * (side < 0)), focus, frame, radii, origin, bins)


SURFACES = [
    *disc(1, 300, (60, 120), (600, 400), 0),
    *disc(2, 450, (100, 180), (800, 600), 0),
    *disc(3, 600, (140, 240), (1000, 800), 0),
    *disc(4, 900, (230, 350), (3, 1024), 0.02),
    *disc(5, 1200, (330, 450), (1, 1280), 0.02),
    *disc(6, 1500, (420, 560), (1, 1536), 0.026),
]


def detectors():
    """The table of detectors.csv."""
    rows = [
        {"geometry_id": s.id, "bounds_type": 11}
        | dict(zip(("cx", "cy", "cz"), s.focus, strict=True))
        | {f"rot_{a}{b}": s.frame[i, k] for i, a in enumerate("xyz") for k, b in enumerate("uvw")}
        | {f"bound_param{i}": value for i, value in enumerate(s.bounds)}
        for s in SURFACES
    ]
    return pd.DataFrame(rows)


def detray_json():
    surfaces = [
        {
            "type": 1,
            "source": s.id,
            "identifier": row,
            "transform": {"translation": s.focus.tolist(), "rotation": s.frame.T.ravel().tolist()},
            "masks": [{"shape": 0, "boundaries": s.bounds}],
        }
        for row, s in enumerate(SURFACES)
    ]
    return json.dumps({"data": {"volumes": [{"index": 1, "surfaces": surfaces}]}})


def digitization(smeared=False):
    def value(s):
        if smeared:
            return {"smearing": [{"index": k, "stddev": s.steps[k] / 12**0.5} for k in (0, 1) if s.bins[k] > 1]}
        axes = zip(("binR", "binPhi"), s.bins, s.ranges, strict=True)
        binnings = [{"value": name, "bins": bins, "min": low, "max": high} for name, bins, (low, high) in axes]
        return {"geometric": {"segmentation": {"binningdata": binnings}}}

    layers = {s.id >> 36 & 0xFFF: s for s in SURFACES}
    return {"entries": [{"volume": 1, "layer": layer, "value": value(s)} for layer, s in layers.items()]}


def crossings(vertex, momentum, charge):
    """A table with a row for each time that a particle's helix passes through a surface."""
    pt, phi = np.hypot(*momentum.T[:2]), np.arctan2(momentum[:, 1], momentum[:, 0])
    radius = -charge * pt / (0.299792458e-3 * BZ)  # positive if it turns left
    tables = []
    for row, s in enumerate(SURFACES):
        there = phi + (s.focus[2] - vertex[:, 2]) * pt / momentum[:, 2] / radius
        x, y = vertex[:, :2].T + radius * [np.sin(there) - np.sin(phi), np.cos(phi) - np.cos(there)]
        points = np.column_stack([x, y, np.full_like(x, s.focus[2])])
        table = pd.DataFrame(np.hstack([points, s.polar(points)]), columns=["tx", "ty", "tz", "r", "phi"])
        tables.append(table.assign(particle=np.arange(len(x)), module=row, geometry_id=s.id)[s.holds(points)])
    return pd.concat(tables, ignore_index=True)
