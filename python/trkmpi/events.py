"""The events file: the detector, the cells or measurements, and the truth."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trkmpi import packed
from trkmpi.hdf5 import Array, File, FormatError


@dataclass(frozen=True)
class Detector:
    """One row a module."""

    geometry_id: Array
    layer: Array
    center: Array
    axes: Array  # M x 3 x 3: the u, v and w axes
    half_u: Array  # M x 2: at v = -half_v and at v = +half_v
    half_v: Array
    pitch: Array

    def to_global(self, module: Array, local: Array) -> Array:
        """N x 3 positions of N x 2 local ones."""
        return np.asarray(self.center[module] + np.einsum("ni,nij->nj", local, self.axes[module, :2]))

    def cell_centers(self, module: Array, channels: Array) -> Array:
        """N x 2 local positions of N x 2 channels."""
        half_size = np.column_stack([self.half_u.max(axis=1), self.half_v])
        return np.asarray((channels + 0.5) * self.pitch[module] - half_size[module])


@dataclass(frozen=True)
class Particles:
    """One row a true particle."""

    id: Array
    charge: Array
    vertex: Array
    momentum: Array

    def __len__(self) -> int:
        return len(self.id)

    @property
    def pt(self) -> Array:
        return np.asarray(np.hypot(self.momentum[:, 0], self.momentum[:, 1]))

    @property
    def eta(self) -> Array:
        return np.asarray(np.arcsinh(self.momentum[:, 2] / self.pt))

    @property
    def phi(self) -> Array:
        return np.asarray(np.arctan2(self.momentum[:, 1], self.momentum[:, 0]))


class EventsFile(File):
    """Events are named by their row in the file."""

    FORMAT = "trkmpi-events"
    NEWEST_VERSION = 2
    _unpacked: tuple[int, dict[str, Array]] | None = None  # the last event, whose other columns are often read next

    def read(self, dataset: str, rows: slice = slice(None)) -> Array:
        """The columns of packed cells are decoded, and come as from the plain file."""
        group, _, name = dataset.lstrip("/").partition("/")
        if group != "cells" or name not in packed.COLUMNS or dataset in self.h5 or "cells/packed" not in self.h5:
            return super().read(dataset, rows)
        wanted = range(self._cell_offset[-1])[rows]
        if not wanted:
            return np.zeros(0, packed.COLUMNS[name])
        first, last = np.searchsorted(self._cell_offset, sorted([wanted[0], wanted[-1]]), side="right") - 1
        values = np.concatenate([self._unpack(event)[name] for event in range(first, last + 1)])
        return values[wanted[0] - self._cell_offset[first] :: wanted.step][: len(wanted)]

    @cached_property
    def _cell_offset(self) -> Array:
        offset = self.read("events/cell_offset").astype(int)
        if len(offset) != len(self) + 1 or offset[0] != 0 or np.any(np.diff(offset) < 0):
            raise FormatError(f"{self.path}: /events/cell_offset is damaged: it does not rise from 0, event by event")
        return offset

    def _unpack(self, event: int) -> dict[str, Array]:
        if self._unpacked is None or self._unpacked[0] != event:
            words = self.read("cells/packed/words", self.rows_of(event, "cells/packed/offset"))
            try:
                self._unpacked = event, packed.unpack(words, int(np.diff(self._cell_offset[event : event + 2])[0]))
            except packed.DamageError as error:
                place = f"{self.path}: event {self.ids[event]}"
                raise FormatError(f"{place}: its packed cells are damaged: {error}") from error
        return self._unpacked[1]

    @cached_property
    def detector(self) -> Detector:
        def column(name: str) -> Array:
            return self.read(f"detector/modules/{name}")

        return Detector(
            geometry_id=column("geometry_id"),
            layer=column("layer"),
            center=column("center"),
            axes=column("rotation").reshape(-1, 3, 3),
            half_u=column("half_u"),
            half_v=column("half_v").ravel(),
            pitch=column("pitch"),
        )

    def positions(self, event: int) -> Array:
        """N x 3 global positions of the event's cells, or of its measurements if it is already clustered."""
        if "cells" not in self.h5:
            rows = self.rows_of(event, "events/measurement_offset")
            return self.detector.to_global(
                self.read("measurements/module", rows), self.read("measurements/local", rows)
            )
        rows = self.rows_of(event, "events/cell_offset")
        module = self.read("cells/module", rows)
        channels = np.column_stack([self.read("cells/channel0", rows), self.read("cells/channel1", rows)])
        return self.detector.to_global(module, self.detector.cell_centers(module, channels))

    def particles(self, event: int) -> Particles:
        rows = self.rows_of(event, "truth/particle_offset")
        names = ("id", "charge", "vertex", "momentum")
        return Particles(*(self.read(f"truth/particles/{name}", rows) for name in names))
