"""The events file: the detector, the cells or measurements, and the truth."""

from contextlib import ExitStack
from functools import cached_property
from os import PathLike
from typing import Any

import h5py
import numpy as np

from trkmpi import clusters, packed
from trkmpi.arrays import Array, Column, as_table
from trkmpi.detector import Detector as Detector
from trkmpi.detector_group import read_detector
from trkmpi.hdf5 import File, FormatError
from trkmpi.particles import Particles as Particles
from trkmpi.track_model import Frames

ROW_COLUMNS = {
    "cells": {"module": Column("u4"), "channel0": Column("u2"), "channel1": Column("u2"), "activation": Column("f4")},
    "measurements": {
        "module": Column("u4"),
        "local": Column("f4", (2,)),
        "variance": Column("f4", (2,)),
        "charge": Column("f4", (), False),
        "peak": Column("f4", (), False),
        "width": Column("f4", (2,), False),
        "flags": Column("u1", (), False),
        "id": Column("u8", (), False),  # the user's own; no result depends on it
    },
}
PARTICLE_COLUMNS = {
    "id": Column("u8"),
    "charge": Column("f4"),
    "vertex": Column("f8", (3,)),
    "momentum": Column("f8", (3,)),
    "pdg": Column("i4", (), False),
    "hits": Column("u4", (), False),
    "collision": Column("u4", (), False),
}
TRUE_HIT_COLUMNS = {
    "module": Column("u4"),
    "local": Column("f4", (2,)),
    "particle": Column("i4"),
    "weight": Column("f4", (), False),
    "id": Column("u4", (), False),
    "measurement_id": Column("u8", (), False),
}
OPTIONAL_COLUMNS_VERSION = 3  # in an earlier file, a dataset named like an optional measurement column is the user's
CLUSTER_COLUMNS = {"module": "u4", "local": "2f4", "charge": "f4", "peak": "f4", "width": "2f4", "flags": "u1"}
PACKED_VERSION = {"cells": 2, "measurements": 3}
UNKNOWN_COLLISION = 2**32 - 1
TRUE_HIT_IDS = "truth/hits/measurement_id"
FRAMES = "measurements/packed/frames"
CHECKED = {
    **dict.fromkeys(("events/id", "events/measurement_offset", "measurements/packed/offset"), Column("u8")),
    FRAMES: Column("i4", (15,)),
}


def checksum_of(values: Array) -> list[int]:
    """As a dataset's attribute `checksum` has it."""
    bits = values.astype(f"u{values.itemsize}").ravel().astype("u8")
    return [int(bits.sum()), int((bits * np.arange(1, len(bits) + 1, dtype="u8")).sum())]


def rows_table(columns: dict[str, Any]) -> tuple[str, dict[str, Array]]:
    """Whether these are "cells" or "measurements", and their columns in the format's types."""
    group = "measurements" if "local" in columns or "variance" in columns else "cells"
    return group, as_table(group, columns, ROW_COLUMNS[group])


class EventsFile(File):
    """Events are named by their row in the file."""

    FORMAT = "trkmpi-events"
    NEWEST_VERSION = 3
    _unpacked: tuple[int, dict[str, Array]] | None = None  # the last event, whose other columns are often read next
    _stand_in: Detector | None = None

    def __init__(self, path: str | PathLike[str], detector: str | PathLike[str] | None = None) -> None:
        """`detector` is an events file whose detector stands in for this one's, as with the program's --detector."""
        super().__init__(path)
        if detector is None:
            return
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            with EventsFile(detector) as other:
                if not np.array_equal(other.detector.geometry_id, self._own_detector.geometry_id):
                    raise FormatError(f"{other.path} has other modules than {self.path}, or has them in another order")
                self._stand_in = other.detector
            on_failure.pop_all()

    def _check(self) -> None:
        super()._check()
        if "cells" in self.h5 and "measurements" in self.h5:
            raise FormatError(f"{self.path}: has both /cells and /measurements; keep the one to start from")
        self._rows = "cells" if "cells" in self.h5 else "measurements"
        self._is_packed = self.version == PACKED_VERSION[self._rows] and f"{self._rows}/packed" in self.h5
        for name in CHECKED if self._has_clusters else ():
            stored = self.h5[name].attrs.get("checksum") if name in self.h5 else None
            if stored is not None and np.ravel(stored).tolist() != checksum_of(self.read_column(name, CHECKED[name])):
                raise FormatError(f"{self.path}: /{name} is damaged, or was edited: it does not match its checksum")

    @property
    def _has_clusters(self) -> bool:
        return self._is_packed and self._rows == "measurements"

    def read(self, dataset: str, rows: slice = slice(None)) -> Array:
        """The columns of packed cells or clusters are decoded, and come as from the plain file."""
        group, _, name = dataset.lstrip("/").partition("/")
        if group != self._rows or dataset in self.h5 or not self._is_packed:
            return super().read(dataset, rows)
        if (group, name) == ("measurements", "variance"):
            raise FormatError(f"{self.path}: holds packed clusters, whose variances only `trkmpi unpack` gives")
        kinds = packed.COLUMNS if group == "cells" else CLUSTER_COLUMNS
        if name not in kinds:
            return super().read(dataset, rows)
        wanted = range(self._offset[-1])[rows]
        if not wanted:
            return np.zeros(0, kinds[name])
        first, last = np.searchsorted(self._offset, sorted([wanted[0], wanted[-1]]), side="right") - 1
        values = np.concatenate([self._unpack(event)[name] for event in range(first, last + 1)])
        return values[wanted[0] - self._offset[first] :: wanted.step][: len(wanted)]

    @cached_property
    def _offset(self) -> Array:
        name = f"events/{self._rows[:-1]}_offset"
        offset = self.read_column(name, Column("i8"))
        if len(offset) != len(self) + 1 or offset[0] != 0 or np.any(np.diff(offset) < 0):
            raise FormatError(f"{self.path}: /{name} is damaged: it does not rise from 0, event by event")
        for column in () if self._is_packed else self._columns:
            if (rows := len(self.find(f"{self._rows}/{column}"))) != offset[-1]:
                raise FormatError(f"{self.path}: /{name} ends at {offset[-1]}, but {column} has {rows} rows")
        return offset

    @cached_property
    def _columns(self) -> dict[str, Column]:
        """Those of its cells or measurements."""
        has_optional = self.version == OPTIONAL_COLUMNS_VERSION
        return {
            name: column
            for name, column in ROW_COLUMNS[self._rows].items()
            if column.required or (has_optional and f"{self._rows}/{name}" in self.h5)
        }

    def _unpack(self, event: int) -> dict[str, Array]:
        last = self._unpacked  # another thread may replace it
        if last is None or last[0] != event:
            rows = self.rows_of(event, f"{self._rows}/packed/offset")
            words = self.read_column(f"{self._rows}/packed/words", Column("u4"), rows)
            count, place = int(np.diff(self._offset[event : event + 2])[0]), f"{self.path}: event {self.ids[event]}"
            kind, unpack = ("cells", packed.unpack) if self._rows == "cells" else ("clusters", self._measurements)
            if kind == "clusters" and len(words) == 0:
                raise FormatError(f"{place}: it has no clusters, because it was bad when the file was packed")
            try:
                self._unpacked = last = event, unpack(words, count)
            except packed.DamageError as error:
                raise FormatError(f"{place}: its packed {kind} are damaged: {error}") from error
        return last[1]

    def _measurements(self, words: Array, count: int) -> dict[str, Array]:
        frames, detector = self.read_column(FRAMES, CHECKED[FRAMES]), self._own_detector
        if len(frames) != len(detector.pitch):
            raise FormatError(f"{self.path}: its clusters were packed for {len(frames)} modules, not its /detector's")
        found = clusters.unpack(words, count, frames)
        module = found[clusters.MODULE]
        half_size = np.column_stack([detector.half_u.max(axis=1), detector.half_v]).astype("f4")
        local = (found[clusters.POSITION].T / 64 * detector.pitch.astype("f4")[module] - half_size[module]).astype("f4")
        if "detector/modules/shift" in self.h5:
            local += detector.shift[module]
        channels = Frames(frames, module).channels.T
        return {
            "module": module.astype("u4"),
            "local": np.where((channels == 1) & (channels[:, ::-1] > 1), np.float32(0), local),
            "charge": (found[clusters.CHARGE] << 20).astype("u4").view("f4"),
            "peak": (found[clusters.PEAK] << 20).astype("u4").view("f4"),
            "width": (clusters.value(found[clusters.WIDTH].T) / 32).astype("f4"),
            "flags": found[clusters.FLAGS].astype("u1"),
        }

    @cached_property
    def _own_detector(self) -> Detector:
        return read_detector(self)

    @cached_property
    def detector(self) -> Detector:
        return self._own_detector if self._stand_in is None else self._stand_in

    def _span(self, events: int | slice) -> range:
        span = range(len(self))[events] if isinstance(events, slice) else range(self.row(events), self.row(events) + 1)
        if span.step != 1:
            raise ValueError("a slice of events must have no step")
        return range(span.start, span.start + len(span))

    def data(self, events: int | slice = slice(None)) -> dict[str, Any]:
        """An event's cells or measurements, or those of a slice of events, as arguments for a Tracker or a writer."""
        span = self._span(events)
        offset, ids = self._offset[span.start : span.stop + 1], self.ids[span.start : span.stop].copy()
        table = self.read_table(self._rows, self._columns, slice(int(offset[0]), int(offset[-1])))
        return {**table, "offset": (offset - offset[0]).astype("u8"), "ids": ids, "first_event": span.start}

    def cells(self, events: int | slice = slice(None)) -> dict[str, Any]:
        """`data`, of a file that must hold cells."""
        self.find("cells")
        return self.data(events)

    def measurements(self, events: int | slice = slice(None)) -> dict[str, Any]:
        """`data`, of a file that must hold measurements."""
        self.find("measurements")
        return self.data(events)

    def positions(self, event: int) -> Array:
        """N x 3 global positions of the event's cells, or of its measurements if it is already clustered."""
        row, names = self.row(event), ("channel0", "channel1") if self._rows == "cells" else ("local",)
        columns = {name: self._columns[name] for name in ("module", *names)}
        if self._is_packed:
            table = self._unpack(row)
        else:
            table = self.read_table(self._rows, columns, slice(*self._offset[row : row + 2].tolist()))
        module, detector = table["module"], self.detector
        if np.any(module >= len(detector)):
            fault = f"names module {module.max()}, but the detector has {len(detector)}"
            raise FormatError(f"{self.path}: event {self.ids[row]} {fault}")
        if self._rows == "measurements":
            return detector.to_global(module, table["local"])
        return detector.to_global(module, detector.cell_centers(module, np.column_stack([table[it] for it in names])))

    def rows_in(self, events: range, offsets: str) -> tuple[slice, Array]:
        """The rows that the events own in a table, and their offsets from the first of those."""
        offset = self.read_column(offsets, Column("i8"), slice(events.start, events.stop + 1))
        if len(offset) != len(events) + 1 or offset[0] < 0 or np.any(np.diff(offset) < 0):
            raise FormatError(f"{self.path}: /{offsets} is damaged: it does not rise, event by event")
        return slice(int(offset[0]), int(offset[-1])), offset - offset[0]

    @property
    def has_true_hit_ids(self) -> bool:
        """Without the attribute, a dataset of that name is the user's own."""
        return TRUE_HIT_IDS in self.h5 and "trkmpi" in self.find(TRUE_HIT_IDS).attrs

    def truth(self, events: int | slice = slice(None)) -> dict[str, Any]:
        """The particles and true hits of an event or a slice, as arguments for a writer; none if there is no truth."""
        if "truth" not in self.h5:
            return {}
        particles, particle_offset = self.rows_in(self._span(events), "truth/particle_offset")
        hits, hit_offset = self.rows_in(self._span(events), "truth/hit_offset")
        columns = dict(TRUE_HIT_COLUMNS)
        if not self.has_true_hit_ids:
            del columns["measurement_id"]
        tables = {"particles": self.particles_in(particles), "hits": self.read_table("truth/hits", columns, hits)}
        return {**tables, "particle_offset": particle_offset, "hit_offset": hit_offset}

    def particles(self, event: int) -> Particles:
        return self.particles_in(self.rows_of(event, "truth/particle_offset"))

    def particles_in(self, rows: slice) -> Particles:
        """These rows of /truth/particles, of whichever events."""
        plain = {name: column for name, column in PARTICLE_COLUMNS.items() if name != "collision"}
        columns = self.read_table("truth/particles", plain, rows)
        columns.setdefault("pdg", np.zeros(len(columns["id"]), "i4"))
        return Particles(**columns, collision=self._collisions(rows))

    def _collisions(self, rows: slice) -> Array | None:
        """Files are older than this column, so what has its name but not one integer a particle is the user's own."""
        found = self.h5.get("truth/particles/collision")
        if not isinstance(found, h5py.Dataset) or found.id.get_type().get_class() != h5py.h5t.INTEGER:
            return None
        count = len(self.find("truth/particles/id"))
        if not found.shape or len(found) != count or found.size != count:
            return None
        stored = self.read("truth/particles/collision", rows).ravel().astype(np.int64)
        return np.where((stored >= 0) & (stored < UNKNOWN_COLLISION), stored, -1)
