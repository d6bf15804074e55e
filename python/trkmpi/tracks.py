"""The tracks file."""

from dataclasses import dataclass

import numpy as np

from trkmpi.hdf5 import Array, File, FormatError

NEWER_COLUMNS = ("inner_holes", "shared_hits", "outliers", "dedx", "mass", "later_hits", "vertex", "vertex_weight")
OMIT_HITS = 16  # in the attribute optional_tables
NO_VERTEX = -1


def _symmetric(triangle: Array, size: int) -> Array:
    rows, columns = np.tril_indices(size)
    full = np.empty((len(triangle), size, size), triangle.dtype)
    full[:, rows, columns] = full[:, columns, rows] = triangle
    return full


@dataclass(frozen=True)
class Hits:
    """One row a hit: track after track, and in the order of flight."""

    track: Array  # row in the Tracks
    module: Array
    local: Array
    measurement: Array


@dataclass(frozen=True)
class Tracks:
    """One row a track."""

    event: Array  # row in the file
    parameters: Array  # T x 5: d0, z0, phi, theta and q/p at the perigee
    triangle: Array  # T x 15: the covariance as it is stored
    chi2: Array
    ndf: Array
    holes: Array
    # None after --omit hits
    hit_count: Array | None
    hits: Hits | None
    # None in a file of version 0.1.0
    inner_holes: Array | None = None
    shared_hits: Array | None = None
    outliers: Array | None = None
    dedx: Array | None = None  # NaN if not measured
    mass: Array | None = None  # that the fit assumed
    later_hits: Array | None = None
    vertex: Array | None = None  # row in the Vertices of the same events, or NO_VERTEX
    vertex_weight: Array | None = None  # in that vertex's fit, from 0 to 1

    def __len__(self) -> int:
        return len(self.parameters)

    @property
    def d0(self) -> Array:
        return self.parameters[:, 0]

    @property
    def z0(self) -> Array:
        return self.parameters[:, 1]

    @property
    def phi(self) -> Array:
        return self.parameters[:, 2]

    @property
    def theta(self) -> Array:
        return self.parameters[:, 3]

    @property
    def qop(self) -> Array:
        return self.parameters[:, 4]

    @property
    def charge(self) -> Array:
        return np.asarray(np.sign(self.qop))

    @property
    def pt(self) -> Array:
        """For unit charge; infinite for a straight track, and NaN where no field measures it."""
        with np.errstate(divide="ignore"):
            return np.asarray(np.sin(self.theta) / np.abs(self.qop))

    @property
    def eta(self) -> Array:
        return np.asarray(-np.log(np.tan(self.theta / 2)))

    @property
    def covariance(self) -> Array:
        """T x 5 x 5."""
        return _symmetric(self.triangle, 5)


@dataclass(frozen=True)
class Vertices:
    """One row a vertex: event after event, and by falling sum of its tracks' pT²."""

    event: Array  # row in the file
    position: Array  # V x 3
    triangle: Array  # V x 6: the covariance as it is stored
    chi2: Array
    ndf: Array

    def __len__(self) -> int:
        return len(self.position)

    @property
    def z(self) -> Array:
        return self.position[:, 2]

    @property
    def covariance(self) -> Array:
        """V x 3 x 3."""
        return _symmetric(self.triangle, 3)

    @property
    def errors(self) -> Array:
        """V x 3: of x, y and z."""
        return np.asarray(np.sqrt(self.covariance.diagonal(axis1=1, axis2=2)))


class TracksFile(File):
    """Events are named by their row in the file."""

    FORMAT = "trkmpi-tracks"

    def _check(self) -> None:
        super()._check()
        if self._attribute("complete", 0) != 1:
            raise FormatError(f"{self.path}: incomplete: not every event was written; finish its run with --resume")

    def tracks(self, event: int | None = None) -> Tracks:
        """Of one event, or of all."""
        owner, rows = self._span(event, "events/track_offset")
        hit_count, hits = (None, None) if self._attribute("optional_tables", 0) & OMIT_HITS else self._hits(rows)
        newer = {name: self.read(f"tracks/{name}", rows) for name in NEWER_COLUMNS if self._has_newer(f"tracks/{name}")}
        if "vertex" in newer:
            newer["vertex"] = self._vertex_rows(event, owner, newer["vertex"])
        return Tracks(
            event=owner,
            parameters=self.read("tracks/parameters", rows),
            triangle=self.read("tracks/covariance", rows),
            chi2=self.read("tracks/chi2", rows),
            ndf=self.read("tracks/ndf", rows),
            holes=self.read("tracks/holes", rows),
            hit_count=hit_count,
            hits=hits,
            **newer,
        )

    def vertices(self, event: int | None = None) -> Vertices:
        """Of one event, or of all. A file of version 0.1.0 has none."""
        if not self._has_newer("events/vertex_offset"):
            no_events = self._span(event, "events/track_offset")[0][:0]
            return Vertices(no_events, *(np.zeros(0, kind) for kind in ("3f4", "6f4", "f4", "f4")))
        owner, rows = self._span(event, "events/vertex_offset")
        names = ("position", "covariance", "chi2", "ndf")
        return Vertices(owner, *(self.read(f"vertices/{name}", rows) for name in names))

    def _has_newer(self, dataset: str) -> bool:
        """In a file of version 0.1.0, a dataset of such a name is the user's own."""
        return dataset in self.h5 and self._attribute("program_version", "") not in ("0.1.0", b"0.1.0")

    def _span(self, event: int | None, offsets: str) -> tuple[Array, slice]:
        """The event of each row, and the rows, that one event or all have in a table."""
        first, end = (0, len(self)) if event is None else (self.row(event), self.row(event) + 1)
        offset = self.read(offsets, slice(first, end + 1)).astype(np.int64)
        return np.repeat(np.arange(first, end), np.diff(offset)), slice(offset[0], offset[-1])

    def _vertex_rows(self, event: int | None, owner: Array, stored: Array) -> Array:
        """The file counts within each event, and has all ones for none."""
        index = stored.astype(np.int32)
        vertex_owner = self._span(event, "events/vertex_offset")[0]
        first, end = np.searchsorted(vertex_owner, [owner, owner + 1])
        if np.any((index < NO_VERTEX) | (index >= end - first)):
            raise FormatError(f"{self.path}: /tracks/vertex is damaged: it names a vertex that its event does not have")
        return np.where(index == NO_VERTEX, NO_VERTEX, first + index)

    def _hits(self, tracks: slice) -> tuple[Array, Hits]:
        offset = self.read("tracks/hit_offset", slice(tracks.start, tracks.stop + 1)).astype(np.int64)
        rows, count = slice(offset[0], offset[-1]), np.diff(offset)
        return count, Hits(
            track=np.repeat(np.arange(len(count)), count),
            module=self.read("hits/module", rows),
            local=self.read("hits/local", rows),
            measurement=self.read("hits/measurement", rows),
        )

    def origin(self, event: int) -> tuple[int, int]:
        """Which of the run's inputs the event is from, and its row there."""
        row = slice(self.row(event), self.row(event) + 1)
        return int(self.read("events/input", row)[0]), int(self.read("events/entry", row)[0])

    def beam_position(self, event: int) -> Array:
        """The event's d0 is measured from the line along z through this point."""
        return np.asarray(self.read("inputs/beam_position")[self.origin(event)[0]])
