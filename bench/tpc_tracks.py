"""What the TPC benchmark and its tests do with tracks: put them in ALICE's local form, and judge their hits."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree

Array = NDArray[Any]
BEND = -0.299792458e-3 * 0.5  # dphi/ds for q/pT = 1 in the built-in TPC's field
SECTOR = 2 * np.pi / 18
OUTER_RADIUS = 2600
LOWER = np.tril_indices(5)


def local_at(perigee: Array, alpha: Array, x: float) -> Array:
    """y, z, sin(phi), tan(lambda) and q/pT where helices cross the plane at x of the frames turned by alpha."""
    d0, z0, phi, theta, qop = perigee.T
    phi, q_over_pt, slope = phi - alpha, qop / np.sin(theta), 1 / np.tan(theta)
    step = x + d0 * np.sin(phi)
    sine = np.sin(phi) + BEND * q_over_pt * step
    middle, half_turn = (np.arcsin(sine) + phi) / 2, (np.arcsin(sine) - phi) / 2
    arc = step / np.cos(middle) / np.sinc(half_turn / np.pi)
    return np.stack([d0 * np.cos(phi) + step * np.tan(middle), z0 + slope * arc, sine, slope, q_over_pt], axis=1)


def square_matrices(triangles: Array) -> Array:
    matrices = np.zeros((len(triangles), 5, 5))
    matrices[:, LOWER[0], LOWER[1]] = matrices[:, LOWER[1], LOWER[0]] = triangles
    return matrices


def write_given(path: Path, ids: Array, offset: Array, **columns: Array) -> None:
    """The least that `trkmpi extend` needs."""
    with h5py.File(path, "w") as file:
        file.attrs.update(format="trkmpi-tracks", format_version=1)
        file["events/id"], file["events/track_offset"] = ids, offset
        for name, values in columns.items():
            file[f"tracks/{name}"] = values


def write_local_form(tracks: Path, path: Path) -> None:
    """The same tracks without their hits, at x = 0 of their sectors. The derivatives are numerical."""
    with h5py.File(tracks) as file:
        ids, offset = file["events/id"][:], file["events/track_offset"][:]
        perigee, covariance = file["tracks/parameters"][:].astype(float), square_matrices(file["tracks/covariance"][:])
    alpha = (np.floor(perigee[:, 2] / SECTOR) + 0.5) * SECTOR
    steps = 1e-6 * np.eye(5)
    jacobian = (
        np.stack([local_at(perigee + h, alpha, 0) - local_at(perigee - h, alpha, 0) for h in steps], axis=2) / 2e-6
    )
    local = (jacobian @ covariance @ jacobian.transpose(0, 2, 1))[:, LOWER[0], LOWER[1]]
    write_given(path, ids, offset, alpha=alpha, x=0 * alpha, parameters=local_at(perigee, alpha, 0), covariance=local)


def rows_of(file: h5py.File, offset: str, index: int) -> slice:
    return slice(*map(int, file[offset][index : index + 2]))


class Truth:
    """One event's true hits."""

    def __init__(self, events: Path, event: int) -> None:
        with h5py.File(events) as file:
            modules = file["detector/modules"]
            self.pitch, self.layer = modules["pitch"][:], modules["layer"][:]
            self.is_outer = np.hypot(*modules["center"][:, :2].T) > OUTER_RADIUS
            hits, particles = rows_of(file, "truth/hit_offset", event), rows_of(file, "truth/particle_offset", event)
            self.module, self.local = file["truth/hits/module"][hits], file["truth/hits/local"][hits]
            self.particle = file["truth/hits/particle"][hits]
            self.pt = np.hypot(*file["truth/particles/momentum"][particles][:, :2].T)
            self.charge = file["truth/particles/charge"][particles]
        self.tree = cKDTree(self.place(self.module, self.local), balanced_tree=False, compact_nodes=False)

    def place(self, module: Array, local: Array) -> Array:
        return np.column_stack([1e5 * module, local / self.pitch[module]])

    def nearest_hit(self, module: Array, local: Array) -> Array:
        return np.asarray(self.tree.query(self.place(module, local))[1])

    def outer_layers(self, modules: Array) -> int:
        return len(set(self.layer[modules[self.is_outer[modules]]]))


def track_hits(tracks: Path, event: int, column: str) -> list[Array]:
    with h5py.File(tracks) as file:
        rows = rows_of(file, "events/track_offset", event)
        offset = file["tracks/hit_offset"][rows.start : rows.stop + 1].astype(np.int64)
        return np.split(file[f"hits/{column}"][offset[0] : offset[-1]], offset[1:-1] - offset[0])


def hit_particles(truth: Truth, tracks: Path, event: int) -> list[Array]:
    """For each track, the particle whose true hit is nearest to each of its hits; negative for noise."""
    modules, places = track_hits(tracks, event, "module"), track_hits(tracks, event, "local")
    particles = truth.particle[truth.nearest_hit(np.concatenate(modules), np.concatenate(places))]
    return np.split(particles, np.cumsum([len(hits) for hits in modules])[:-1])


def track_particles(truth: Truth, tracks: Path, event: int) -> list[int]:
    """For each track, the particle that left most of its hits."""
    return [int(np.bincount(np.maximum(hits, -1) + 1).argmax()) - 1 for hits in hit_particles(truth, tracks, event)]


def judge_joins(truth: Truth, tracks: Path, event: int) -> list[tuple[bool, bool, bool]]:
    """For each track with later legs: whether they are all one particle's, begin with its first, and have its charge.

    A few hits of another particle are no leg. The simulator lists a particle's true hits in the order of flight.
    """
    with h5py.File(tracks) as file:
        rows = rows_of(file, "events/track_offset", event)
        later, qop = file["tracks/later_hits"][rows].astype(int), file["tracks/parameters"][rows, 4]
    modules, places = track_hits(tracks, event, "module"), track_hits(tracks, event, "local")
    verdicts = []
    for track in np.flatnonzero(later):
        hits = truth.nearest_hit(modules[track], places[track])
        particles, votes = np.unique(truth.particle[hits], return_counts=True)
        owner = particles[votes.argmax()]
        first_leg, own = hits[: -later[track]], np.flatnonzero(truth.particle == owner)
        layers = truth.layer[truth.module[own]].astype(int)
        first_turn = own[np.argmax(np.maximum.accumulate(layers) - layers > 5)]
        begins_right = np.mean((first_leg >= own[0]) & (first_leg < first_turn)) > 0.5
        verdicts.append((votes.max() > 0.85 * len(hits), begins_right, qop[track] * truth.charge[owner] > 0))
    return verdicts


def extended_well(truth: Truth, owners: list[int], extended: Path, event: int) -> list[bool]:
    """For each track above 1 GeV whose particle has hits in four outer layers: whether it has right hits in four."""
    outer = truth.is_outer[truth.module]
    modules, particles = truth.module[outer], truth.particle[outer]
    return [
        truth.outer_layers(picked[picked_from == owner]) >= 4
        for owner, picked, picked_from in zip(
            owners, track_hits(extended, event, "module"), hit_particles(truth, extended, event), strict=True
        )
        if owner >= 0 and truth.pt[owner] > 1 and truth.outer_layers(modules[particles == owner]) >= 4
    ]


def outer_picks(truth: Truth, extended: Path, event: int) -> list[list[int]]:
    hits = zip(track_hits(extended, event, "measurement"), track_hits(extended, event, "module"), strict=True)
    return [list(measurements[truth.is_outer[modules]]) for measurements, modules in hits]
