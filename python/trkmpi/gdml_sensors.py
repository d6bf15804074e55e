"""Makes modules of solids: their frames and outlines, their layers, and the ids that a user's table gives them."""

import csv
import gzip
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from trkmpi.arrays import Array

TOLERANCE = 1e-3  # mm, of a solid's shape
MATCH_DISTANCE = 0.1  # mm, between a sensor and its row in a table
MIN_LAYER_GAP, RELATIVE_LAYER_GAP = 5, 0.05  # mm; of the radius or |z|
RELATIVE_RING_GAP = 0.02  # of the radius, between the rings of one disc
NEGATIVE_DISCS, BARRELS, POSITIVE_DISCS = 1, 2, 3  # volumes
LAYERS_A_VOLUME = 10_000
CENTER_COLUMNS = ("cx", "cy", "cz")
AXIS_COLUMNS = ("rot_xu", "rot_yu", "rot_zu", "rot_xv", "rot_yv", "rot_zv")
ADDRESS_COLUMNS = ("volume_id", "layer_id", "module_id")


def _dot(a: Array, b: Array) -> Array:
    return np.asarray((a * b).sum(axis=-1))


def _length(a: Array) -> Array:
    return np.asarray(np.linalg.norm(a, axis=-1))


def _pack_id(volume: Array, layer: Array, module: Array) -> Array:
    """ACTS's identifier, which the importers also give TrackML's modules."""
    return np.asarray((volume.astype(object) << 56 | layer.astype(object) << 36 | module.astype(object) << 8), "u8")


@dataclass
class Sensors:
    name: Array
    outline: Array  # N x 4 x 3: the corners of the middle plane, at (-u, -v), (+u, -v), (+u, +v) and (-u, +v)
    thickness: Array

    @classmethod
    def of_solids(cls, name: Array, corners: Array) -> "Sensors":
        """Each solid's thinnest direction is its normal."""
        face_pairs = np.array(
            [[[0, 1, 2, 3], [4, 5, 6, 7]], [[0, 1, 5, 4], [3, 2, 6, 7]], [[0, 3, 7, 4], [1, 2, 6, 5]]]
        )
        faces = corners.reshape(-1, 8, 3)[:, face_pairs]
        thinnest = _length(faces[:, :, 1] - faces[:, :, 0]).max(axis=-1).argmin(axis=1)
        faces = faces[np.arange(len(faces)), thinnest]
        depth = faces[:, 1] - faces[:, 0]
        sensors = cls(name, faces.mean(axis=1), _length(depth.mean(axis=1)))
        sensors._reorder(~sensors._is_symmetric(), [1, 2, 3, 0])
        is_slab = abs(depth - depth[:, :1]).max(axis=(1, 2)) < TOLERANCE
        sensors.require(is_slab & sensors._is_symmetric(), "is no rectangle or symmetric trapezoid of even thickness")
        return sensors

    def require(self, good: Array, fault: str) -> None:
        if not good.all():
            first = good.argmin()
            place = ", ".join(f"{value:.3f}" for value in self.center[first])
            others = f" (one of {(~good).sum()})" if (~good).sum() > 1 else ""
            raise ValueError(f"the sensor {self.name[first]} at ({place}){others} {fault}")

    def _reorder(self, chosen: Array, order: list[int]) -> None:
        self.outline[chosen] = self.outline[chosen][:, order]

    @property
    def center(self) -> Array:
        return np.asarray(self.outline.mean(axis=1))

    @property
    def _widths(self) -> Array:
        """N x 2 x 3: the edges at -v and at +v."""
        return np.asarray(self.outline[:, [1, 2]] - self.outline[:, [0, 3]])

    @property
    def _span(self) -> Array:
        return np.asarray(self.outline[:, 2:].mean(axis=1) - self.outline[:, :2].mean(axis=1))

    @property
    def half_u(self) -> Array:
        return _length(self._widths) / 2

    @property
    def half_v(self) -> Array:
        return _length(self._span) / 2

    @property
    def axes(self) -> Array:
        with np.errstate(invalid="ignore"):
            u, v = (axis / _length(axis)[:, None] for axis in (self._widths.sum(axis=1), self._span))
        return np.stack([u, v, np.cross(u, v)], axis=1)

    @property
    def is_disc(self) -> Array:
        return np.asarray(abs(self.axes[:, 2, 2]) > 0.9)

    def _is_symmetric(self) -> Array:
        strays = np.einsum("nei,nai->nea", self._widths, self.axes[:, 1:])
        return np.asarray(abs(strays).max(axis=(1, 2)) < TOLERANCE)

    def radial_extent(self) -> tuple[Array, Array]:
        start = self.outline[..., :2]
        edge = np.roll(start, -1, axis=1) - start
        nearest = start + np.clip(-_dot(start, edge) / np.maximum(_dot(edge, edge), 1e-12), 0, 1)[..., None] * edge
        axes, center = self.axes, self.center * [1, 1, 0]
        covers_axis = abs(_dot(center, axes[:, 0])) < self.half_u.mean(axis=1)
        covers_axis &= self.is_disc & (abs(_dot(center, axes[:, 1])) < self.half_v)
        return np.where(covers_axis, 0, _length(nearest).min(axis=1)), _length(start).max(axis=1)

    def turn_towards(self, u: Array, v: Array) -> None:
        """Of the frames that describe the same outline, takes the one nearest to these axes."""
        axes, is_rectangle = self.axes, np.ptp(self.half_u, axis=1) < TOLERANCE
        self._reorder(is_rectangle & (abs(_dot(axes[:, 1], u)) > abs(_dot(axes[:, 0], u))), [1, 2, 3, 0])
        self._reorder(_dot(self.axes[:, 0], u) < 0, [1, 0, 3, 2])
        self._reorder(_dot(self.axes[:, 1], v) < 0, [3, 2, 1, 0])

    def turn_around_beam(self) -> None:
        """u along phi; v along z, or outwards on a disc."""
        phi = np.arctan2(self.center[:, 1], self.center[:, 0])
        outwards = np.column_stack([np.cos(phi), np.sin(phi), 0 * phi])
        self.turn_towards(np.cross([0, 0, 1], outwards), np.where(self.is_disc[:, None], outwards, [0, 0, 1]))


def _split(rows: Array, low: Array, high: Array) -> list[Array]:
    """Into the groups whose intervals touch."""
    rows = rows[np.argsort(low[rows], kind="stable")]
    return np.split(rows, 1 + np.flatnonzero(low[rows][1:] > np.maximum.accumulate(high[rows])[:-1]))


def find_layers(sensors: Sensors, gap: float | None) -> tuple[Array, Array]:
    """Each sensor's layer label and id. Barrels part at gaps in radius; discs at gaps in z, and between their rings."""
    center, is_disc, (r_min, r_max) = sensors.center, sensors.is_disc, sensors.radial_extent()
    place = np.where(is_disc, center[:, 2], np.hypot(center[:, 0], center[:, 1]))
    reach = np.maximum(MIN_LAYER_GAP, RELATIVE_LAYER_GAP * abs(place)) if gap is None else gap

    def split_discs(rows: Array) -> list[Array]:
        planes = _split(rows, place, place + reach)
        parts = [
            part
            for plane in planes
            for part in _split(plane, r_min, r_max + np.maximum(MIN_LAYER_GAP, RELATIVE_RING_GAP * r_max))
        ]
        return parts if len(parts) == 1 else [layer for part in parts for layer in split_discs(part)]

    volume = np.where(is_disc, np.where(place < 0, NEGATIVE_DISCS, POSITIVE_DISCS), BARRELS)
    layer, module = np.zeros((2, len(place)), int)
    for label in np.unique(volume):
        rows = np.flatnonzero(volume == label)
        layers = _split(rows, place, place + reach) if label == BARRELS else split_discs(rows)
        for number, own in enumerate(sorted(layers, key=lambda own: abs(place[own].mean())), 1):
            layer[own], module[np.sort(own)] = number, 1 + np.arange(len(own))
    return LAYERS_A_VOLUME * volume + layer, _pack_id(volume, layer, module)


def _read_table(path: Path) -> dict[str, Array]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig", newline="") as text:
        header, *rows = [row for row in csv.reader(text) if "".join(row).strip()] or [[]]
    names = [name.strip().lower() for name in header]
    for needed in CENTER_COLUMNS, ("geometry_id",) if "geometry_id" in names else ADDRESS_COLUMNS:
        if not set(needed) <= set(names):
            raise ValueError(
                "its first line must name, between commas, cx, cy, cz, and geometry_id or all of "
                + ", ".join(ADDRESS_COLUMNS)
            )
    if not rows or any(len(row) != len(names) for row in rows):
        raise ValueError("it has no rows, or one that is longer or shorter than the header")
    table = {}
    for name, values in zip(names, zip(*rows, strict=True), strict=True):
        try:
            if name in CENTER_COLUMNS + AXIS_COLUMNS:
                table[name] = np.array(values, float)
            elif name in ("geometry_id", *ADDRESS_COLUMNS):
                table[name] = np.array([int(value) for value in values], object)
        except ValueError as error:
            raise ValueError(f"the column {name}: {error}") from None
    return table


def _nearest_rows(points: Array, table: Array) -> Array:
    """-1 where none lies within MATCH_DISTANCE. Along a skew direction, few rows are that close."""
    skew = np.array([0.48, 0.6, 0.64])
    order = np.argsort(table @ skew)
    windows = np.searchsorted(table[order] @ skew, (points @ skew)[:, None] + [-MATCH_DISTANCE, MATCH_DISTANCE])
    rows: Array = np.full(len(points), -1)
    best: Array = np.full(len(points), MATCH_DISTANCE)
    for step in range(np.ptp(windows, axis=1).max()):
        tried = order[np.minimum(windows[:, 0] + step, len(order) - 1)]
        distance = _length(table[tried] - points)
        rows, best = np.where(distance < best, tried, rows), np.fmin(distance, best)
    return rows


def match_table(sensors: Sensors, path: Path) -> tuple[Array | None, Array]:
    """The layer labels, if it has any, and the ids that the table gives. Turns the sensors to its axes."""
    try:
        table = _read_table(path)
        rows = _nearest_rows(sensors.center, np.column_stack([table[name] for name in CENTER_COLUMNS]))
        sensors.require(rows >= 0, f"has no row within {MATCH_DISTANCE} mm")
        own = {name: values[rows] for name, values in table.items()}
        if set(AXIS_COLUMNS) <= set(own):
            u, v = np.hsplit(np.column_stack([own[name] for name in AXIS_COLUMNS]), 2)
            sensors.turn_towards(u, v)
            agreement = np.minimum(_dot(sensors.axes[:, 0], u), _dot(sensors.axes[:, 1], v))
            sensors.require(agreement > 0.999, "has edges that do not run along its row's axes")
        for name, bits in zip(("geometry_id", *ADDRESS_COLUMNS), (64, 8, 12, 20), strict=True):
            if name in own:
                sensors.require((own[name] >= 0) & (own[name] < 2**bits), f"has a {name} outside 0 to {2**bits - 1}")
        ids = (
            own["geometry_id"].astype("u8")
            if "geometry_id" in own
            else _pack_id(*map(own.__getitem__, ADDRESS_COLUMNS))
        )
        _, which, uses = np.unique(ids, return_inverse=True, return_counts=True)
        sensors.require(uses[which] == 1, "shares its id with another")
    except (ValueError, csv.Error, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"{path}: {error}") from None
    if "layer_id" not in own:
        return None, ids
    return (LAYERS_A_VOLUME * own.get("volume_id", 0) + own["layer_id"]).astype(int), ids
