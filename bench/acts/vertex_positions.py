"""Judges vertices by their positions alone, because pyacts does not tell which tracks a vertex has."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Points = NDArray[Any]  # N x 3
MATCH_DISTANCE = 0.1  # mm in z: several times the resolution, and a tenth of the distance between collisions


def true_collisions(folder: Path, event: int) -> Points:
    particles = pd.read_csv(folder / f"event{event:09d}-particles_simulated.csv")
    primaries = particles.query("particle_id_sv == 0 and particle_id_gen == 0")
    return np.asarray(primaries.drop_duplicates("particle_id_pv")[["vx", "vy", "vz"]])


def residuals(vertices: Points, collisions: Points) -> Points:
    """Vertex less collision for each pair. The closest pair up first, and neither is used twice."""
    distance = np.abs(vertices[:, None, 2] - collisions[None, :, 2])
    collision_of: dict[int, int] = {}
    for vertex, collision in sorted(np.argwhere(distance < MATCH_DISTANCE), key=lambda pair: distance[tuple(pair)]):
        if vertex not in collision_of and collision not in collision_of.values():
            collision_of[vertex] = collision
    return np.asarray(vertices[list(collision_of)] - collisions[list(collision_of.values())])


def judge(vertices: Sequence[Points], collisions: Sequence[Points]) -> dict[str, float]:
    """Both have an entry for each event. A resolution is half the central 68%, as in `trkmpi score`."""
    paired = np.concatenate([residuals(*event) for event in zip(vertices, collisions, strict=True)])
    found, events = sum(map(len, vertices)), len(vertices)

    def resolution(values: NDArray[Any]) -> float:
        return float(np.ptp(np.quantile(values, [0.16, 0.84])) / 2) if values.size else np.nan

    return {
        "found": found / events,
        "efficiency": len(paired) / sum(map(len, collisions)),
        "unpaired": (found - len(paired)) / events,
        "xy_resolution": resolution(paired[:, :2]),
        "z_resolution": resolution(paired[:, 2]),
    }
