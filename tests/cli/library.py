"""libtrkmpi through ctypes."""

import ctypes
from ctypes import byref, c_double, c_float, c_size_t, c_void_p

import numpy as np

TYPES = {"uint8": 1, "uint16": 2, "uint32": 3, "uint64": 4, "float32": 5}
CPU = -1


class Library:
    """library.NAME(...) calls trkmpi_NAME and checks its status. Arrays go as pointers."""

    def __init__(self, path):
        self.c = ctypes.CDLL(path)
        self.c.trkmpi_last_error.restype = ctypes.c_char_p

    def __getattr__(self, name):
        def call(*arguments):
            plain = [c_void_p(a.ctypes.data) if isinstance(a, np.ndarray) else a for a in arguments]
            assert getattr(self.c, f"trkmpi_{name}")(*plain) == 0, self.c.trkmpi_last_error()

        return call

    def create(self, kind, *arguments):
        handle = c_void_p()
        getattr(self, f"{kind}_create")(*arguments, byref(handle))
        return handle

    def column(self, results, name, dtype):
        values, rows, width = c_void_p(), c_size_t(), c_size_t()
        self.results_column(results, name.encode(), TYPES[dtype.name], byref(values), byref(rows), byref(width))
        return np.frombuffer(ctypes.string_at(values, rows.value * width.value * dtype.itemsize), dtype)


def describe_detector(library, group):
    detector = library.create("detector", c_size_t(len(group["modules/geometry_id"])))
    for name, column in group["modules"].items():
        library.detector_set_column(detector, name.encode(), TYPES[column.dtype.name], column[:], c_size_t(column.size))
    material = {name: column[:] for name, column in group["material"].items()}
    for i, shape in enumerate(material["shape"]):
        first, end = material["bin_offset"][i : i + 2]
        place = [c_float(material[name][i]) for name in ("position", "min", "max")]
        amounts = [material[name][first:end] for name in ("x_over_x0", "areal_density")]
        library.detector_add_material(detector, int(shape), *place, c_size_t(end - first), *amounts)
    field, beam = group["field"].attrs, group["beam"].attrs
    if "strength" in field:
        sizes = [c_double(field[name].item()) for name in ("strength", "half_length", "radius")]
        library.detector_set_solenoid(detector, field["center"], *sizes)
    else:
        library.detector_set_constant_field(detector, field["value"])
    library.detector_set_beam_spot(detector, beam["position"], beam["sigma"])
    return detector
