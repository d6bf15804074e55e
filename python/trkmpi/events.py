"""The events file: the detector, the cells or measurements, and the truth."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trkmpi.hdf5 import Array, File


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
