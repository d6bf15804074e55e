"""Feeds the program's events files to libtrkmpi, and expects the program's tracks back."""

import ctypes
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_double, c_float, c_size_t, c_void_p

import h5py
import numpy as np
import pytest

TYPES = {"uint8": 1, "uint16": 2, "uint32": 3, "uint64": 4, "float32": 5}
ALL_EXTRAS = 15
CPU = -1
TABLES = ["events", "tracks", "hits", "measurements", "cell_links", "seeds"]
ONLY_IN_FILES = {"events/id", "events/input", "events/entry"}

pytestmark = pytest.mark.usefixtures("unsanitized")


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


@pytest.fixture(scope="module")
def path(build_dir):
    return build_dir / "lib/libtrkmpi.so"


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


@pytest.mark.parametrize(
    ("table", "columns", "how"),
    [
        ("cell", ["module", "channel0", "channel1", "activation"], []),
        ("measurement", ["module", "local", "variance"], ["--smear"]),
    ],
)
def test_two_threads_get_the_programs_bits(trkmpi, path, tmp_path, table, columns, how):
    trkmpi("simulate", "--events", 4, "--pileup", 5, "--beam", "1,-2,5", *how, tmp_path / "events.h5")
    library = Library(path)
    with h5py.File(tmp_path / "events.h5") as events:
        detector = describe_detector(library, events["detector"])
        offset, arrays = events[f"events/{table}_offset"][:], [events[f"{table}s/{name}"][:] for name in columns]
    config = library.create("config", b"full")
    library.config_set(config, b"fit.mass=0.5")
    tracker = library.create("tracker", detector, config, CPU, 2, c_size_t(0))
    library.c.trkmpi_detector_destroy(detector)
    library.c.trkmpi_config_destroy(config)

    def reconstruct_half(stream):
        results = library.create("results", ALL_EXTRAS)
        getattr(library, f"reconstruct_{table}s")(tracker, stream, c_size_t(2), offset[2 * stream :], *arrays, results)
        return results

    with ThreadPoolExecutor(2) as threads:
        halves = list(threads.map(reconstruct_half, range(2)))
    options = ["--preset", "full", "--set", "fit.mass=0.5", "--write", "measurements,cell-links,seeds,states"]
    trkmpi(*options, tmp_path / "events.h5", tmp_path / "tracks.h5")
    with h5py.File(tmp_path / "tracks.h5") as tracks:
        assert len(tracks["tracks/chi2"]) > 100
        names = {f"{group}/{name}" for group in TABLES for name in tracks[group]}
        for name in names - ONLY_IN_FILES:
            first, second = (library.column(results, name, tracks[name].dtype) for results in halves)
            if name.endswith("_offset"):
                second = second[1:] + first[-1]
            assert first.tobytes() + second.tobytes() == tracks[name][:].tobytes(), name


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_it_exports_the_headers_functions_and_nothing_else(path, root):
    declared = set(re.findall(r"\b(trkmpi_\w+)\(", (root / "lib/trkmpi.h").read_text()))
    symbols = output("nm", "--dynamic", "--defined-only", "--format=posix", path)
    assert {re.split("[@ ]", line)[0] for line in symbols.splitlines()} - {"TRKMPI_0"} == declared


def test_it_has_the_programs_version(trkmpi, path):
    version = ctypes.CDLL(path).trkmpi_version
    version.restype = ctypes.c_char_p
    assert trkmpi("--version").stdout.split() == ["trkmpi", version().decode()]


def test_it_loads_neither_mpi_nor_hdf5(path):
    loaded = [line.split()[0] for line in output("ldd", path).splitlines()]
    assert any("jansson" in name for name in loaded)
    assert not [name for name in loaded if "mpi" in name or "hdf5" in name]


def test_its_code_cannot_print_or_exit(build_dir):
    """Looks at the project's own objects, since the CUDA runtime inside the library refers to such functions."""
    parts = [build_dir / name for name in ("model/libtrk_model.a", "model/config/libtrk_config.a", "gpu/libtrk_gpu.a")]
    used = set(output("nm", "--undefined-only", *parts, *build_dir.glob("lib/CMakeFiles/libtrkmpi.dir/*.o")).split())
    assert "trk_engine_run" in used
    assert not used & {"stdout", "stderr", "printf", "__printf_chk", "puts", "putchar", "perror"}
    assert not used & {"exit", "_exit", "abort", "__assert_fail"}
