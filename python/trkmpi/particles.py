"""True particles, and what they say of tracks. The manual's scoring.md defines the terms."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from trkmpi.hdf5 import Array
from trkmpi.table import Table, nested_by_event, split

NO_PARTICLE = -1


@dataclass(frozen=True, repr=False, eq=False)
class Particles(Table):
    """One row a true particle."""

    id: Array
    charge: Array
    vertex: Array
    momentum: Array
    collision: Array | None = None  # shared within an event by all that descend from one; -1 if unknown
    pdg: Array | None = None  # the species; 0 if unknown, as all are in a file without this column
    hits: Array | None = None  # all that it left, labelled or not, if the file says

    def __len__(self) -> int:
        return len(self.id)

    @property
    def p(self) -> Array:
        return np.asarray(np.linalg.norm(self.momentum, axis=1))

    @property
    def pt(self) -> Array:
        return np.asarray(np.hypot(self.momentum[:, 0], self.momentum[:, 1]))

    @property
    def eta(self) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(np.arcsinh(self.momentum[:, 2] / self.pt))

    @property
    def phi(self) -> Array:
        return np.asarray(np.arctan2(self.momentum[:, 1], self.momentum[:, 0]))

    def to_dict(self) -> dict[str, Array]:
        flat = self._named("id pdg charge pt eta phi p") | split("px py pz", self.momentum)
        return flat | split("vx vy vz", self.vertex) | self._named("collision hits")


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class MatchedParticles(Particles):
    """All particles of the events that tracks were matched to, event after event."""

    event: Array  # as the tracks have it
    found: Array
    counted: Array  # in the efficiency
    events: range

    def to_dict(self) -> dict[str, Array]:
        return self._named("event") | super().to_dict() | self._named("found counted")

    def to_awkward(self, by_event: bool = False) -> Any:
        """A record for each particle; with `by_event`, a list of those for each event."""
        records = super().to_awkward()
        return nested_by_event(records, self.event, self.events) if by_event else records


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Truth(Particles):
    """One row a track: the verdict on it, and its particle.

    A track that is fake or not judged has none: then reals are NaN, `particle` and `collision` -1, and others 0.
    """

    particle: Array  # row in the tracks' `particles`, or NO_PARTICLE
    purity: Array  # the largest share of its labelled hits that one particle left; NaN without any
    judged: Array
    fake: Array
    duplicate: Array
    finds: Array  # it has enough of its particle for that to count as found

    def to_dict(self) -> dict[str, Array]:
        return self._named("particle purity judged fake duplicate finds") | super().to_dict()
