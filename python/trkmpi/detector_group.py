"""Reads and writes /detector."""

from collections.abc import Iterator
from typing import Any

import h5py
import numpy as np

from trkmpi.arrays import Array, Column
from trkmpi.detector import (
    BEAM_ATTRIBUTES,
    BIN_COLUMNS,
    DEAD_CELL_COLUMNS,
    FIELD_ATTRIBUTES,
    MAP_AXES,
    MODULE_COLUMNS,
    PHI_BINS,
    SHEET_COLUMNS,
    Beam,
    DeadCells,
    Detector,
    Field,
    Material,
)
from trkmpi.hdf5 import File, FormatError, text_of

MATERIAL_COLUMNS = {**SHEET_COLUMNS, **BIN_COLUMNS, "bin_offset": Column("u8", (), False)}
TABLES = {"modules": MODULE_COLUMNS, "dead_cells": DEAD_CELL_COLUMNS, "material": MATERIAL_COLUMNS}
PHI_BINS_PATH = "detector/material/phi_bins"
# Those of another kind of field are what a change of `kind` leaves behind.
ATTRIBUTES = {
    "detector": {"unusual"},
    "detector/beam": set(BEAM_ATTRIBUTES),
    "detector/field": {name for names in FIELD_ATTRIBUTES.values() for name in names},
}


def read_table(file: File, table: str) -> dict[str, Array]:
    group = f"detector/{table}"
    if table != "modules" and group not in file.h5:
        return {}
    return file.read_table(group, TABLES[table])


def has_phi_bins(file: File) -> bool:
    """Without the attribute, a dataset of that name is the user's own."""
    return PHI_BINS_PATH in file.h5 and "trkmpi" in file.find(PHI_BINS_PATH).attrs


def read_material(file: File) -> Material:
    phi_bins = file.read_column(PHI_BINS_PATH, PHI_BINS) if has_phi_bins(file) else 1
    return Material(**read_table(file, "material"), phi_bins=phi_bins)


def read_field(file: File) -> Field:
    attributes = file.find("detector/field").attrs
    kind = text_of(attributes.get("kind", "")).lower()
    given = {name: attributes.get(name) for name in FIELD_ATTRIBUTES.get(kind, ())}
    return Field(kind, **given, map=file.read("detector/field/map") if kind in MAP_AXES else None)


def unread_parts(file: File, field: Field) -> Iterator[str]:
    members = {f"detector/{table}": set(columns) for table, columns in TABLES.items()}
    members["detector/material"] |= {"phi_bins"} if has_phi_bins(file) else set()
    members["detector/beam"] = set()
    members["detector/field"] = {"map"} if field.kind in MAP_AXES else set()
    members["detector"] = {"beam", "field", *TABLES}
    for path in filter(file.h5.__contains__, members):
        group = file.find(path)
        for name in group.attrs:
            if name not in ATTRIBUTES.get(path, ()) and not h5py.check_string_dtype(group.attrs.get_id(name).dtype):
                yield f"{file.path}: the attribute `{name}` of /{path}"
        if isinstance(group, h5py.Group):
            yield from (f"{file.path}: /{path}/{name}" for name in group if name not in members[path])


def read_detector(file: File) -> Detector:
    modules: dict[str, Any] = read_table(file, "modules")
    beam = file.find("detector/beam").attrs if "detector/beam" in file.h5 else {}
    try:
        field = read_field(file)
        return Detector(
            axes=modules.pop("rotation"),
            **modules,
            field=field,
            material=read_material(file),
            beam=Beam(**{name: beam[name] for name in BEAM_ATTRIBUTES if name in beam}),
            dead_cells=DeadCells(**read_table(file, "dead_cells")),
            unusual=bool(np.any(file.h5["detector"].attrs.get("unusual", 0))),
            unread=tuple(unread_parts(file, field)),
        )
    except FormatError:
        raise
    except ValueError as error:
        raise FormatError(f"{file.path}: /detector: {error}") from error


def write_detector(h5: h5py.File, detector: Detector) -> None:
    detector.check_all_read()
    group = h5.create_group("detector")
    if detector.unusual:
        group.attrs["unusual"] = np.uint8(1)
    for table, columns in TABLES.items():
        owner = detector if table == "modules" else getattr(detector, table)
        if table == "modules" or len(owner):
            group.create_group(table).update({name: getattr(owner, name) for name in columns})
    if np.any(detector.material.phi_bins > 1):
        h5.create_dataset(PHI_BINS_PATH, data=detector.material.phi_bins).attrs["trkmpi"] = "equal bins from -pi"
    group.create_group("beam").attrs.update(vars(detector.beam))
    field = detector.field
    attributes = {name: getattr(field, name) for name in FIELD_ATTRIBUTES[field.kind]}
    group.create_group("field").attrs.update(attributes, kind=field.kind)
    if field.map is not None:
        group["field/map"] = field.map
