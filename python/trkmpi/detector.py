"""A detector, as /detector of an events file holds it. The manual's formats.md says what each value means.

Types and shapes are checked here. Ranges and plausibility are the program's and the library's to check.
"""

from copy import deepcopy
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from trkmpi.arrays import Array, Column, as_column, as_offsets, as_row, as_type, check_type, spread

MODULE_COLUMNS = {
    "geometry_id": Column("u8"),
    "layer": Column("u4"),
    "center": Column("f4", (3,)),
    "rotation": Column("f4", (9,)),
    "half_u": Column("f4", (2,)),
    "half_v": Column("f4"),
    "pitch": Column("f4", (2,)),
    "fan_radius": Column("f4", (), False),
    "annulus": Column("f4", (4,), False),
    "thickness": Column("f4", (), False),
    "cloud_width": Column("f4", (2,), False),
    "shift": Column("f4", (2,), False),
    "readout_side": Column("f4", (), False),
    "resolution": Column("f4", (2,), False),
    "charge_spread": Column("f4", (), False),
    "gain": Column("f4", (), False),
    "threshold": Column("f4", (), False),
    "x_over_x0": Column("f4", (), False),
    "areal_density": Column("f4", (), False),
    "dead": Column("u1", (), False),
}
DEAD_CELL_COLUMNS = {"module": Column("u4"), "channel0": Column("u2"), "channel1": Column("u2")}
SHEET_COLUMNS = {"shape": Column("u4"), "position": Column("f4"), "min": Column("f4"), "max": Column("f4")}
BIN_COLUMNS = {"x_over_x0": Column("f4"), "areal_density": Column("f4", (), False)}
PHI_BINS = Column("u4")
BEAM_ATTRIBUTES = {"position": Column("f4", (3,)), "sigma": Column("f4", (3,)), "slope": Column("f4", (2,))}
CENTER = Column("f8", (3,), False)
FIELD_ATTRIBUTES = {
    "constant": {"value": Column("f8", (3,))},
    "solenoid": {"strength": Column("f8"), "half_length": Column("f8"), "radius": Column("f8"), "center": CENTER},
    "rz_map": {"min": Column("f8", (2,)), "max": Column("f8", (2,)), "center": CENTER},
    "xyz_map": {"min": Column("f8", (3,)), "max": Column("f8", (3,))},
}
MAP_AXES = {"rz_map": ("r", "z"), "xyz_map": ("x", "y", "z")}


@dataclass(frozen=True, eq=False)
class Field:
    """A magnetic field. What its kind does not have is None.

    Field("constant", value=(0, 0, 2))
    Field("solenoid", strength=2, half_length=3000, radius=1200)
    Field("rz_map", map=r_by_z_by_2, min=(0, -3000), max=(1200, 3000))
    Field("xyz_map", map=x_by_y_by_z_by_3, min=(-1200, -1200, -3000), max=(1200, 1200, 3000))
    """

    kind: str
    _: KW_ONLY
    value: Any = None
    strength: Any = None
    half_length: Any = None
    radius: Any = None
    center: Any = None
    min: Any = None
    max: Any = None
    map: Any = None

    def __post_init__(self) -> None:
        kind = str(self.kind).lower()
        if kind not in FIELD_ATTRIBUTES:
            raise ValueError(f'the field\'s kind is "{self.kind}", but must be one of {", ".join(FIELD_ATTRIBUTES)}')
        given = {name: value for name, value in vars(self).items() if value is not None and name != "kind"}
        for name, column in FIELD_ATTRIBUTES[kind].items():
            if column.required and name not in given:
                raise ValueError(f"a field of the kind {kind} needs `{name}`")
            vars(self)[name] = as_row(f"the field's {name}", given.pop(name, (0, 0, 0)), column)
        if axes := MAP_AXES.get(kind):
            values = as_type("the field's map", given.pop("map", ()), "f4")
            if values.shape[len(axes) :] != (len(axes),):
                raise ValueError(f"the field's map should have the shape ({', '.join(axes)}, {len(axes)})")
            vars(self)["map"] = np.require(values, requirements=["C", "A"])
        if given:
            raise ValueError(f"a field of the kind {kind} has no `{next(iter(given))}`")
        vars(self)["kind"] = kind


@dataclass(frozen=True, eq=False)
class Beam:
    """The beam spot: its centre, the spread of the collisions, and dx/dz and dy/dz of the line that they lie on."""

    position: Any = (0, 0, 0)
    sigma: Any = (0.015, 0.015, 55)
    slope: Any = (0, 0)

    def __post_init__(self) -> None:
        for name, column in BEAM_ATTRIBUTES.items():
            vars(self)[name] = as_row(f"the beam's {name}", getattr(self, name), column)


@dataclass(frozen=True, eq=False)
class DeadCells:
    """One row a cell to drop."""

    module: Any = ()
    channel0: Any = ()
    channel1: Any = ()

    def __post_init__(self) -> None:
        for name, column in DEAD_CELL_COLUMNS.items():
            vars(self)[name] = spread(f"dead_cells/{name}", getattr(self, name), column, np.size(self.module))

    def __len__(self) -> int:
        return len(self.module)


@dataclass(frozen=True, eq=False)
class Material:
    """Thin sheets around the z axis, one row each. `x_over_x0` and `areal_density` have a row for each bin."""

    shape: Any = ()  # 0 is a cylinder, 1 a disc
    position: Any = ()  # a cylinder's r, a disc's z
    min: Any = ()  # a cylinder's extent in z, a disc's in r
    max: Any = ()
    x_over_x0: Any = ()
    areal_density: Any = 0
    bin_offset: Any = None  # by default, each sheet has one bin
    phi_bins: Any = 1  # each run of so many of a sheet's bins goes around in phi, from -pi

    def __post_init__(self) -> None:
        sheets = np.size(self.position)
        for name, column in SHEET_COLUMNS.items():
            vars(self)[name] = spread(f"material/{name}", getattr(self, name), column, sheets)
        bins = sheets if self.bin_offset is None else np.size(self.x_over_x0)
        for name, column in BIN_COLUMNS.items():
            vars(self)[name] = spread(f"material/{name}", getattr(self, name), column, bins)
        offset = np.arange(sheets + 1) if self.bin_offset is None else self.bin_offset
        vars(self)["bin_offset"] = as_offsets("material/bin_offset", offset, bins, sheets)
        vars(self)["phi_bins"] = spread("material/phi_bins", self.phi_bins, PHI_BINS, sheets)
        if not self.phi_bins.all() or np.any(np.diff(self.bin_offset) % self.phi_bins):
            raise ValueError("material/phi_bins must be 1 or more, and divide its sheet's number of bins in bin_offset")

    def __len__(self) -> int:
        return len(self.position)


@dataclass(frozen=True, eq=False, repr=False)
class Detector:
    """One row a module. A single number, or a single row, stands for all modules; each becomes a full array.

    `dataclasses.replace(detector, beam=...)` gives a changed copy.
    """

    geometry_id: Any
    layer: Any
    center: Any
    axes: Any  # M x 3 x 3: the u, v and w axes
    half_u: Any  # M x 2: at v = -half_v and at v = +half_v; M values make rectangles
    half_v: Any
    pitch: Any
    _: KW_ONLY
    field: Any  # a Field; or Bz, or (Bx, By, Bz), for a constant one
    fan_radius: Any = 0
    annulus: Any = 0
    thickness: Any = 0
    cloud_width: Any = 0
    shift: Any = 0
    readout_side: Any = 1
    resolution: Any = 0
    charge_spread: Any = 0
    gain: Any = 0
    threshold: Any = 0
    x_over_x0: Any = 0
    areal_density: Any = 0
    dead: Any = 0
    material: Material = Material()
    beam: Beam = Beam()
    dead_cells: DeadCells = DeadCells()
    unusual: bool = False
    unread: tuple[str, ...] = ()  # what its file has under /detector that means nothing, and may be misspelt

    def __post_init__(self) -> None:
        count = len(as_column("geometry_id", self.geometry_id, MODULE_COLUMNS["geometry_id"]))
        half_u = as_type("half_u", self.half_u, "f4")
        vars(self)["half_u"] = np.column_stack([half_u, half_u]) if half_u.ndim == 1 else half_u
        for name, column in MODULE_COLUMNS.items():
            name, column = ("axes", Column("f4", (3, 3))) if name == "rotation" else (name, column)
            vars(self)[name] = spread(name, getattr(self, name), column, count)
        if not isinstance(self.field, Field):
            value = as_type("field", self.field, "f8")
            vars(self)["field"] = Field("constant", value=value if value.ndim else (0, 0, value))
        for name, kind in {"material": Material, "beam": Beam, "dead_cells": DeadCells}.items():
            check_type(name, getattr(self, name), kind)
        # Else a change in place would reach the detector that this was copied from, or the default beam of all.
        vars(self).update({name: deepcopy(value) for name, value in vars(self).items()})

    def __len__(self) -> int:
        return len(self.geometry_id)

    def __repr__(self) -> str:
        layers, sheets = len(np.unique(self.layer)), len(self.material)
        return f"<Detector: {len(self)} modules in {layers} layers, {sheets} sheets, {self.field.kind} field>"

    @property
    def rotation(self) -> Array:
        """`axes` as a file has them: M x 9."""
        return np.asarray(self.axes.reshape(-1, 9))

    def check_all_read(self) -> None:
        """Like the program, refuses to let a default stand in for what is misspelt or misplaced."""
        if self.unread:
            raise ValueError(
                f"{self.unread[0]} is not read, so a default may stand in for it; "
                "correct its name and place, or move it out of /detector"
            )

    def to_global(self, module: Array, local: Array) -> Array:
        """N x 3 positions of N x 2 local ones."""
        return np.asarray(self.center[module] + np.einsum("ni,nij->nj", local, self.axes[module, :2]))

    def cell_centers(self, module: Array, channels: Array) -> Array:
        """N x 2 local positions of N x 2 channels."""
        half_size = np.column_stack([self.half_u.max(axis=1), self.half_v])
        local = np.asarray((channels + 0.5) * self.pitch[module] - half_size[module])
        fanned = self.fan_radius[module] != 0
        fans = np.asarray(module)[fanned]
        radius, counts = self.fan_radius[fans], self.channel_counts(fans)
        arc, beyond = ((np.asarray(channels)[fanned] + 0.5 - counts / 2) * self.pitch[fans]).T
        angle = arc / radius
        from_focus = np.where(counts[:, 1] > 1, radius + beyond, radius / np.cos(angle))
        v = np.where(counts[:, 1] > 1, from_focus * np.cos(angle) - radius, 0)
        local[fanned] = np.column_stack([from_focus * np.sin(angle), v])
        return local

    def channel_counts(self, module: Array) -> Array:
        """N x 2: how many cells these modules have along u and v."""
        half_u, half_v = self.half_u[module].astype(float), self.half_v[module].astype(float)
        radius, (_, _, inner, outer) = self.fan_radius[module], self.annulus[module].T
        half_angle = np.arctan2(half_u, abs(radius[:, None] + half_v[:, None] * [-1, 1])).max(axis=1)
        width = 2 * np.where(radius != 0, abs(radius) * half_angle, half_u.max(axis=1))
        length = np.where((radius != 0) & (outer > 0), outer - inner, 2 * half_v)
        rounding = 0.02  # cells
        return np.asarray(np.ceil(np.column_stack([width, length]) / self.pitch[module] - rounding).clip(1), int)

    def to_grid(self, module: Array, local: Array) -> Array:
        """N x 2 local positions in the coordinates in which `pitch` counts. They differ only in a fan, where they are
        the arc from the v axis at `fan_radius`, and the distance beyond that arc."""
        grid = np.array(local, float)
        fanned = self.fan_radius[module] != 0
        radius = self.fan_radius[module][fanned, None]
        aside, outward = (grid[fanned] / radius + [0, 1]).T
        grid[fanned] = radius * np.column_stack([np.arctan2(aside, outward), np.hypot(aside, outward) - 1])
        return grid
