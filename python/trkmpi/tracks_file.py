"""The tracks file."""

from functools import cached_property

import numpy as np

from trkmpi.hdf5 import Array, File, FormatError, text_of
from trkmpi.tracks import NO_VERTEX, REFERENCE, ReferencePlane, Tracks, Vertices

MEASUREMENTS, CELL_LINKS, SEEDS, STATES, OMIT_HITS = 1, 2, 4, 8, 16  # in the attribute optional_tables

# For each table: the offsets that divide it, the columns that it must have, and those that version 0.1.0 lacks.
TABLES = {
    "events": ("", "id status input entry", "limited"),
    "tracks": (
        "events/track_offset",
        "parameters covariance chi2 ndf holes",
        "inner_holes shared_hits outliers later_hits dedx mass vertex vertex_weight",
    ),
    "hits": ("tracks/hit_offset", "module local measurement", ""),
    "vertices": ("events/vertex_offset", "position covariance chi2 ndf", ""),
    "measurements": ("events/measurement_offset", "module local variance size", "charge peak width flags"),
    "cell_links": ("events/cell_link_offset", "measurement", ""),
    "seeds": ("events/seed_offset", "measurements pass fate", ""),
}
OPTIONAL_TABLES = {"measurements": MEASUREMENTS, "cell_links": CELL_LINKS, "seeds": SEEDS}


class TracksFile(File):
    """Events are named by their row in the file."""

    FORMAT = "trkmpi-tracks"
    NEWEST_VERSION = 2  # that of tracks on a reference plane

    def _check(self) -> None:
        super()._check()
        if "complete" not in self.h5.attrs:
            raise FormatError(f"{self.path}: is not a run's output; given tracks or lists need `trkmpi refit` first")
        if self._attribute("complete", 0) != 1:
            raise FormatError(f"{self.path}: incomplete: not every event was written; finish its run with --resume")
        self._written = int(self._attribute("optional_tables", 0))
        self._is_first_version = self._attribute("program_version", "") in ("0.1.0", b"0.1.0")
        self._plane = self._read_plane() if self.version == self.NEWEST_VERSION else {}

    def _read_plane(self) -> dict[str, Array]:
        values = np.ravel(self.h5.attrs.get(REFERENCE, []))
        if values.dtype.kind not in "fiu" or len(values) != 12:
            raise FormatError(f"{self.path}: the attribute `{REFERENCE}` is missing, or is not 12 numbers")
        return {REFERENCE: values.astype("f4")}

    @property
    def reference(self) -> ReferencePlane | None:
        """None for tracks at the perigee."""
        return ReferencePlane.of(self._plane.get(REFERENCE))

    def tracks(self, event: int | slice | None = None, *, optional_tables: bool = True) -> Tracks:
        """Of one event, of a slice of them, or of all. The optional tables are measurements, cell links and seeds."""
        tables = ["tracks"] + ["hits"] * (not self._written & OMIT_HITS) + self._vertex_table()
        tables += [table for table, bit in OPTIONAL_TABLES.items() if optional_tables and self._written & bit]
        events = self._events(event)
        tracks = Tracks.from_columns(self._columns(events, tables) | self._setting | self._plane, events.start)
        if tracks.vertex is not None:
            place = tracks.columns["tracks/vertex"].astype(np.int32)
            count = np.diff(tracks.columns["events/vertex_offset"]).astype(np.int64)[tracks.event - events.start]
            if np.any((place < NO_VERTEX) | (place >= count)):
                cause = "it names a vertex that its event does not have"
                raise FormatError(f"{self.path}: /tracks/vertex is damaged: {cause}")
        return tracks

    def vertices(self, event: int | slice | None = None) -> Vertices:
        """Of one event, of a slice of them, or of all. A file of version 0.1.0 has none."""
        events = self._events(event)
        return Vertices.from_columns(self._columns(events, self._vertex_table()), events)

    @cached_property
    def _setting(self) -> dict[str, Array]:
        """What matching needs, to tell that an events file is the right one."""
        return {name: self.read(name) for name in ("detector/modules/geometry_id", "inputs/beam_position")}

    def detector_advice(self) -> str:
        """For a command that places hits by the events' own detector; empty if the run did so too."""
        if "detector_file" not in self.h5.attrs:
            return ""
        named = text_of(self.h5.attrs["detector_file"])
        return f"{self.path} was made with --detector {named}; without that, hits are placed as in the events file"

    def _vertex_table(self) -> list[str]:
        return ["vertices"] if self._has_newer("events/vertex_offset") else []

    def _has_newer(self, dataset: str) -> bool:
        """In a file of version 0.1.0, a dataset of such a name is the user's own."""
        return dataset in self.h5 and not self._is_first_version

    def _events(self, event: int | slice | None) -> range:
        if event is not None and not isinstance(event, slice):
            return range(self.row(event), self.row(event) + 1)
        events = range(len(self))[event or slice(None)]
        if events.step != 1:
            raise IndexError(f"{self.path}: a slice of events takes no step")
        return range(events.start, events.start + len(events))

    def _datasets(self, table: str) -> list[str]:
        _, required, newer = TABLES[table]
        names = required.split() + [name for name in newer.split() if self._has_newer(f"{table}/{name}")]
        if table == "tracks" and "tracks/pass" in self.h5:
            names.append("pass")
        if table == "hits" and self._written & STATES:
            names += ["residual", "residual_variance", "state"]
        return [f"{table}/{name}" for name in names]

    def _exactly(self, dataset: str, rows: range) -> Array:
        values = self.read(dataset, slice(rows.start, rows.stop))
        if len(values) != len(rows):
            raise FormatError(f"{self.path}: /{dataset} is damaged: it has fewer than {rows.stop} rows")
        return values.astype(values.dtype.newbyteorder("="), copy=False)

    def _columns(self, events: range, tables: list[str]) -> dict[str, Array]:
        """As the library would give them for these events. A table must come after its owner."""
        rows, columns = {"events": events}, {}
        for table in tables:
            name = TABLES[table][0]
            owner = rows[name.partition("/")[0]]
            offset = self._exactly(name, range(owner.start, owner.stop + 1)).astype(np.int64)
            if offset[0] < 0 or np.any(np.diff(offset) < 0):
                raise FormatError(f"{self.path}: /{name} is damaged: it falls")
            rows[table], columns[name] = range(offset[0], offset[-1]), (offset - offset[0]).astype(np.uint64)
        return columns | {name: self._exactly(name, rows[table]) for table in rows for name in self._datasets(table)}

    def origin(self, event: int) -> tuple[int, int]:
        """Which of the run's inputs the event is from, and its row there."""
        row = slice(self.row(event), self.row(event) + 1)
        return int(self.read("events/input", row)[0]), int(self.read("events/entry", row)[0])

    def beam_position(self, event: int) -> Array:
        """The event's d0 is measured from the line along z through this point."""
        return np.asarray(self.read("inputs/beam_position")[self.origin(event)[0]])
