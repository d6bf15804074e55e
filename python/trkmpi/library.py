"""libtrkmpi through ctypes. Its header, trkmpi.h, is the reference."""

import ctypes
import os
from ctypes import POINTER, c_char_p, c_double, c_float, c_int, c_size_t, c_uint, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from trkmpi.arrays import Array
from trkmpi.detector import MODULE_COLUMNS, Detector, Field

DTYPES = dict(enumerate(map(np.dtype, ("u1", "u2", "u4", "u8", "f4")), start=1))  # by trkmpi_type
TYPES = {dtype: number for number, dtype in DTYPES.items()}
USAGE, CPU, ANY_STREAM = 2, -1, -2


class TrackerError(RuntimeError):
    """The library failed, or is not there. The message names the cause."""


class Input(ctypes.Structure):
    _fields_ = [("name", c_char_p), ("type", c_int), ("values", c_void_p), ("count", c_size_t)]


class Pointer:
    """An argument that is a handle, a contiguous array, or None."""

    @staticmethod
    def from_param(value: Any) -> Any:
        return c_void_p(value.ctypes.data) if isinstance(value, np.ndarray) else value


STATUS: Any = object()  # a result that raises unless it is TRKMPI_OK
HANDLE_OUT = POINTER(c_void_p)
# The result's type, and then the arguments'.
FUNCTIONS: dict[str, list[Any]] = {
    "last_error": [c_char_p],
    "gpu_count": [c_int],
    "detector_create": [STATUS, c_size_t, HANDLE_OUT],
    "detector_set_column": [STATUS, Pointer, c_char_p, c_int, Pointer, c_size_t],
    "detector_set_dead_cells": [STATUS, Pointer, c_size_t, *3 * [Pointer]],
    "detector_set_beam_spot": [STATUS, *3 * [Pointer]],
    "detector_set_beam_slope": [STATUS, *2 * [Pointer]],
    "detector_mark_unusual": [STATUS, Pointer],
    "detector_add_material_map": [STATUS, Pointer, c_int, *3 * [c_float], *2 * [c_size_t], Pointer, Pointer],
    "detector_set_constant_field": [STATUS, *2 * [Pointer]],
    "detector_set_solenoid": [STATUS, Pointer, Pointer, *3 * [c_double]],
    "detector_set_rz_field": [STATUS, *6 * [Pointer]],
    "detector_set_xyz_field": [STATUS, *5 * [Pointer]],
    "config_create": [STATUS, c_char_p, HANDLE_OUT],
    "config_apply_json": [STATUS, Pointer, c_char_p],
    "config_set": [STATUS, Pointer, c_char_p],
    "config_dump": [STATUS, Pointer, HANDLE_OUT],
    "results_create": [STATUS, c_uint, HANDLE_OUT],
    "results_column": [STATUS, Pointer, c_char_p, c_int, HANDLE_OUT, POINTER(c_size_t), POINTER(c_size_t)],
    "results_column_name": [c_char_p, Pointer, c_size_t, POINTER(c_int)],
    "results_fault": [c_char_p, c_void_p],
    "results_warnings": [c_char_p, c_void_p],
    "results_cancel": [None, Pointer],
    "tracks_create": [STATUS, HANDLE_OUT],
    "tracks_set_column": [STATUS, Pointer, c_char_p, c_int, Pointer, c_size_t],
    "tracks_mark_as_seeds": [STATUS, Pointer],
    "tracker_create": [STATUS, Pointer, Pointer, c_int, c_int, c_size_t, HANDLE_OUT],
    "tracker_reference_plane": [c_int, Pointer, Pointer],
    "reconstruct": [STATUS, c_void_p, c_int, c_size_t, Pointer, c_size_t, POINTER(Input), c_void_p, c_void_p],
    "propagate_to_points": [STATUS, Pointer, c_int, c_size_t, *8 * [Pointer]],
    "propagate_to_planes": [STATUS, Pointer, c_int, c_size_t, *4 * [Pointer], c_int, *4 * [Pointer]],
    **{f"{kind}_destroy": [None, c_void_p] for kind in ("detector", "config", "results", "tracks", "tracker")},
}
# These release the GIL. The others are over sooner than a thread would get it back.
SLOW = {"gpu_count", "tracker_create", "tracker_destroy", "results_destroy"}
SLOW |= {"reconstruct", "propagate_to_points", "propagate_to_planes"}


def find_library() -> Path:
    if named := os.environ.get("TRKMPI_LIBRARY"):
        return Path(named).absolute()
    own = Path(__file__).with_name("libtrkmpi.so")
    if not own.exists():
        raise TrackerError(
            "this trkmpi package was installed without the tracker; run `pip install .` in the root of the source "
            "tree, or name a build's lib/libtrkmpi.so in TRKMPI_LIBRARY"
        )
    return own


class Library:
    """library.NAME is trkmpi_NAME. A wrong argument raises ValueError, and any other failure TrackerError."""

    def __init__(self, path: Path) -> None:
        try:
            releasing, holding = ctypes.CDLL(str(path)), ctypes.PyDLL(str(path))
            for name, (result, *arguments) in FUNCTIONS.items():
                function = getattr(releasing if name in SLOW else holding, f"trkmpi_{name}")
                function.argtypes = arguments
                function.restype = self._check if result is STATUS else result
                setattr(self, name, function)
        except OSError as error:
            raise TrackerError(f"cannot load the tracker: {error}") from error
        except AttributeError as error:
            raise TrackerError(f"{path} is not the library of this version of the package: {error}") from error
        self.free = ctypes.CDLL(None).free

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name)

    def _check(self, status: int) -> None:
        if status:
            raise (ValueError if status == USAGE else TrackerError)(self.last_error().decode(errors="replace"))


@cache
def library() -> Library:
    return Library(find_library())


class Handle:
    """One of the library's objects. It is destroyed with the last reference to it, so a call in progress keeps it."""

    def __init__(self, kind: str, *arguments: Any) -> None:
        self._as_parameter_ = c_void_p()
        self._destroy = getattr(library(), f"{kind}_destroy")
        getattr(library(), f"{kind}_create")(*arguments, self._as_parameter_)

    def __del__(self) -> None:
        if self._as_parameter_:
            self._destroy(self._as_parameter_)

    def __reduce__(self) -> Any:
        raise TypeError("a Tracker cannot be copied or pickled; make one in each process, from its detector")


def c_text(text: str) -> bytes:
    if "\0" in text:
        raise ValueError(f"{text[:80]!r} has a NUL character")
    return text.encode()


def set_field(handle: Handle, field: Field) -> None:
    lib = library()
    if field.kind == "constant":
        lib.detector_set_constant_field(handle, field.value)
    elif field.kind == "solenoid":
        lib.detector_set_solenoid(handle, field.center, *map(float, (field.strength, field.half_length, field.radius)))
    else:
        grid = np.array(field.map.shape[:-1], "u4"), field.min, field.max, field.map
        if field.kind == "rz_map":
            lib.detector_set_rz_field(handle, field.center, *grid)
        else:
            lib.detector_set_xyz_field(handle, *grid)


def detector_handle(detector: Detector) -> Handle:
    detector.check_all_read()
    lib, handle = library(), Handle("detector", len(detector))
    for name in MODULE_COLUMNS:
        values: Array = getattr(detector, name)
        lib.detector_set_column(handle, name.encode(), TYPES[values.dtype], values, values.size)
    dead, sheets = detector.dead_cells, detector.material
    lib.detector_set_dead_cells(handle, len(dead), dead.module, dead.channel0, dead.channel1)
    for i in range(len(sheets)):
        bins = slice(*map(int, sheets.bin_offset[i : i + 2]))
        place = (float(column[i]) for column in (sheets.position, sheets.min, sheets.max))
        amounts = sheets.x_over_x0[bins], sheets.areal_density[bins]
        around = int(sheets.phi_bins[i])
        lib.detector_add_material_map(handle, int(sheets.shape[i]), *place, len(amounts[0]) // around, around, *amounts)
    set_field(handle, detector.field)
    lib.detector_set_beam_spot(handle, detector.beam.position, detector.beam.sigma)
    lib.detector_set_beam_slope(handle, detector.beam.slope)
    if detector.unusual:
        lib.detector_mark_unusual(handle)
    return handle
