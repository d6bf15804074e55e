"""Writes events files. A file takes its name only when it is whole."""

import os
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import h5py
import numpy as np
from numpy.typing import ArrayLike

from trkmpi.arrays import Array, Column, as_column, as_offsets, as_table, as_type, check_type
from trkmpi.detector import Detector
from trkmpi.detector_group import write_detector
from trkmpi.events import (
    OPTIONAL_COLUMNS_VERSION,
    PARTICLE_COLUMNS,
    ROW_COLUMNS,
    TRUE_HIT_COLUMNS,
    TRUE_HIT_IDS,
    UNKNOWN_COLLISION,
    EventsFile,
    Particles,
    rows_table,
)

FEWEST_CHUNK_ROWS, MOST_CHUNK_ROWS = 1 << 12, 1 << 18
NO_HITS = {"module": (), "local": (), "particle": ()}


def particle_table(particles: Particles | Mapping[str, Any]) -> dict[str, Array]:
    given = dict(vars(particles) if isinstance(particles, Particles) else particles)
    if given.get("collision") is not None:
        collision = as_type("particles/collision", given["collision"], "i8")
        given["collision"] = np.where(collision == -1, UNKNOWN_COLLISION, collision)
    return as_table("particles", given, PARTICLE_COLUMNS)


class EventsWriter:
    """Writes an events file piece by piece, in a `with` block. After an exception there is no file."""

    def __init__(self, path: str | PathLike[str], detector: Detector, *, overwrite: bool = False) -> None:
        check_type("detector", detector, Detector)
        self.path, self._overwrite = Path(path).absolute(), overwrite
        self._check_free()
        if not self.path.parent.is_dir():
            raise FileNotFoundError(f"{self.path}: its folder does not exist")
        self._folder = TemporaryDirectory(prefix=".trkmpi-", dir=self.path.parent)
        self._h5 = h5py.File(Path(self._folder.name, "events.h5"), "w")
        self._datasets: dict[str, h5py.Dataset] = {}
        self._count = 0
        try:
            self._h5.attrs.update(format=EventsFile.FORMAT, format_version=np.uint64(1))
            write_detector(self._h5, detector)
        except BaseException:
            self._discard()
            raise

    def _check_free(self) -> None:
        if os.path.lexists(self.path) and not self._overwrite:
            raise FileExistsError(f"{self.path} exists; pass overwrite=True to replace it")

    def append(
        self,
        *,
        offset: ArrayLike | None = None,
        ids: ArrayLike | None = None,
        first_event: int | None = None,
        particles: Particles | Mapping[str, Any] | None = None,
        particle_offset: ArrayLike | None = None,
        hits: Mapping[str, Any] | None = None,
        hit_offset: ArrayLike | None = None,
        **columns: ArrayLike,
    ) -> None:
        """Adds one event, or with the offsets several. Every call must give the same columns.

        `columns` are those of /cells or of /measurements; `particles` and `hits` have those of /truth.
        Events without `ids` are numbered from `first_event`, or else by their row in the file.
        """
        if not self._h5:
            raise ValueError(f"{self.path}: its writer is closed")
        group, rows = rows_table(columns)
        offsets = {f"events/{group[:-1]}_offset": as_offsets("offset", offset, len(rows["module"]))}
        (events,) = (len(values) - 1 for values in offsets.values())
        first = self._count if first_event is None else first_event
        numbers = first + np.arange(events) if ids is None else [ids] if np.ndim(ids) == 0 else ids
        tables = {group: rows, "events": {"id": as_column("ids", numbers, Column("u8"), events)}}
        if particles is not None:
            truth = tables["truth/particles"] = particle_table(particles)
            offsets["truth/particle_offset"] = as_offsets("particle_offset", particle_offset, len(truth["id"]), events)
            if hits is None and hit_offset is None:
                hits, hit_offset = NO_HITS, np.zeros(events + 1)
            truth = tables["truth/hits"] = as_table("hits", dict({} if hits is None else hits), TRUE_HIT_COLUMNS)
            offsets["truth/hit_offset"] = as_offsets("hit_offset", hit_offset, len(truth["module"]), events)
        elif any(part is not None for part in (hits, hit_offset, particle_offset)):
            raise ValueError("truth needs `particles`")
        self._add({f"{path}/{name}": table[name] for path, table in tables.items() for name in table}, offsets)
        self._count += events
        if marked := self._datasets.get(TRUE_HIT_IDS):
            marked.attrs["trkmpi"] = "the user's own id of this cluster; all ones for none"
        if any(not ROW_COLUMNS[group][name].required for name in rows):
            self._h5.attrs["format_version"] = np.uint64(OPTIONAL_COLUMNS_VERSION)

    def _add(self, columns: dict[str, Array], offsets: dict[str, Array]) -> None:
        if not self._datasets:
            for path, values in {**columns, **offsets}.items():
                row = values.shape[1:]
                chunk = (int(np.clip(len(values), FEWEST_CHUNK_ROWS, MOST_CHUNK_ROWS)), *row)
                start = values[: int(path in offsets)]
                self._datasets[path] = self._h5.create_dataset(path, data=start, maxshape=(None, *row), chunks=chunk)
        if differing := self._datasets.keys() ^ {*columns, *offsets}:
            raise ValueError(f"{self.path}: either all events or none must have /{min(differing)}")
        columns.update({path: values[1:] + self._datasets[path][-1] for path, values in offsets.items()})
        for path, values in columns.items():
            dataset = self._datasets[path]
            end = len(dataset)
            dataset.resize(end + len(values), axis=0)
            dataset[end:] = values

    def _discard(self) -> None:
        try:
            self._h5.close()
        finally:
            self._folder.cleanup()

    def close(self) -> None:
        """Gives the file its name."""
        if not self._h5:
            return
        try:
            if not self._datasets:
                self.append(offset=[0], module=(), channel0=(), channel1=(), activation=())
            draft = self._h5.filename
            self._h5.close()
            self._check_free()
            os.replace(draft, self.path)
        finally:
            self._discard()

    def __enter__(self) -> "EventsWriter":
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        if kind is None:
            self.close()
        else:
            self._discard()


def write_events(path: str | PathLike[str], detector: Detector, *, overwrite: bool = False, **events: Any) -> None:
    """Writes a whole file. `events` are as for `EventsWriter.append`; without any, it holds the detector alone."""
    with EventsWriter(path, detector, overwrite=overwrite) as writer:
        if events:
            writer.append(**events)
