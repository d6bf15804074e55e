"""The tracks file."""

from dataclasses import dataclass

import numpy as np

from trkmpi.hdf5 import Array, File, FormatError

NEWER_COLUMNS = ("inner_holes", "shared_hits", "outliers", "dedx", "mass", "later_hits")
OMIT_HITS = 16  # in the attribute optional_tables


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
        rows, columns = np.tril_indices(5)
        full = np.empty((len(self), 5, 5), self.triangle.dtype)
        full[:, rows, columns] = full[:, columns, rows] = self.triangle
        return full


class TracksFile(File):
    """Events are named by their row in the file."""

    FORMAT = "trkmpi-tracks"

    def _check(self) -> None:
        super()._check()
        if self._attribute("complete", 0) != 1:
            raise FormatError(f"{self.path}: incomplete: not every event was written; finish its run with --resume")

    def tracks(self, event: int | None = None) -> Tracks:
        """Of one event, or of all."""
        first, end = (0, len(self)) if event is None else (self.row(event), self.row(event) + 1)
        track_offset = self.read("events/track_offset", slice(first, end + 1)).astype(np.int64)
        rows = slice(track_offset[0], track_offset[-1])
        hit_count, hits = (None, None) if self._attribute("optional_tables", 0) & OMIT_HITS else self._hits(rows)
        newer = () if self._attribute("program_version", "") in ("0.1.0", b"0.1.0") else NEWER_COLUMNS
        return Tracks(
            event=np.repeat(np.arange(first, end), np.diff(track_offset)),
            parameters=self.read("tracks/parameters", rows),
            triangle=self.read("tracks/covariance", rows),
            chi2=self.read("tracks/chi2", rows),
            ndf=self.read("tracks/ndf", rows),
            holes=self.read("tracks/holes", rows),
            hit_count=hit_count,
            hits=hits,
            **{name: self.read(f"tracks/{name}", rows) for name in newer if f"tracks/{name}" in self.h5},
        )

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
