"""Takes tracks to points and planes. The manual's library.md says what counts on the way."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from trkmpi.arrays import Array, Column, spread
from trkmpi.given import GIVEN_COLUMNS, OTHER_COLUMNS, Given, given_columns
from trkmpi.library import ANY_STREAM, Handle, library
from trkmpi.table import Table, split
from trkmpi.tracks import _symmetric, _triangle_names

DIRECTIONS = {"forward": 1, "backward": -1, "nearest": 0}
PARAMETERS = "loc0 loc1 phi theta qop"
VECTOR = Column("f4", (3,))


class Outcome(IntEnum):
    """From MISSED on, a track's results are NaN."""

    REACHED = 0
    REACHED_BEYOND_FIELD = 1
    MISSED = 2
    RANGED_OUT = 3
    INVALID = 4


@dataclass(frozen=True, repr=False, eq=False)
class Propagated(Table):
    """One row a track, at its target."""

    parameters: Array  # T x 5: d0 and z0 from the point, or u and v on the plane; then phi, theta and q/p
    triangle: Array  # T x 15: the covariance's lower triangle
    path: Array  # negative against the flight
    outcome: Array  # values of Outcome

    def __len__(self) -> int:
        return len(self.outcome)

    @property
    def reached(self) -> Array:
        return np.asarray(self.outcome < Outcome.MISSED)

    @property
    def covariance(self) -> Array:
        """T x 5 x 5."""
        return _symmetric(self.triangle, 5)

    @property
    def errors(self) -> Array:
        """T x 5: of the parameters."""
        return np.asarray(np.sqrt(self.covariance.diagonal(axis1=1, axis2=2)))

    def to_dict(self) -> dict[str, Array]:
        flat = split(PARAMETERS, self.parameters) | self._named("path outcome")
        return flat | split(_triangle_names(PARAMETERS), self.triangle)


def propagate(tracker: Handle, tracks: Given, targets: dict[str, Any], direction: str | None = None) -> Propagated:
    """`targets` are vectors by name: the points, or with a `direction` the planes' centres and axes."""
    columns = given_columns(tracks)
    if "tracks/parameters" not in columns or "tracks/alpha" in columns or "tracks/x" in columns:
        raise ValueError("propagation needs tracks/parameters, at the perigee or on the reference plane")
    for name in (name for name, values in targets.items() if np.ndim(values) == 0):
        raise ValueError(f"{name} is a single number, but must be (x, y, z), or a row of those for each track")
    count, kinds = len(columns["tracks/parameters"]), GIVEN_COLUMNS | OTHER_COLUMNS
    names = "tracks/parameters", "tracks/covariance", "tracks/mass"
    starts = [spread(name, columns[name], kinds[name], count) if name in columns else None for name in names]
    places = np.hstack([spread(name, values, VECTOR, count) for name, values in targets.items()])
    ends = [np.empty(count, kind) for kind in ("5f4", "15f4", "f4", "u1")]
    if direction is None:
        library().propagate_to_points(tracker, ANY_STREAM, count, *starts, places, *ends)
    else:
        library().propagate_to_planes(tracker, ANY_STREAM, count, *starts, places, DIRECTIONS[direction], *ends)
    return Propagated(*ends)
