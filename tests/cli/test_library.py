"""Feeds the program's events files to libtrkmpi, and expects the program's tracks back."""

import ctypes
import re
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_size_t

import h5py
import pytest
from jobs import output_of
from library import CPU, Library, describe_detector

ALL_EXTRAS = 15
TABLES = ["events", "tracks", "hits", "measurements", "cell_links", "seeds"]
ONLY_IN_FILES = {"events/id", "events/input", "events/entry"}

pytestmark = pytest.mark.usefixtures("unsanitized")


@pytest.fixture(scope="module")
def path(build_dir):
    return build_dir / "lib/libtrkmpi.so"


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


def test_it_exports_the_headers_functions_and_nothing_else(path, root):
    declared = set(re.findall(r"\b(trkmpi_\w+)\(", (root / "lib/trkmpi.h").read_text()))
    symbols = output_of("nm", "--dynamic", "--defined-only", "--format=posix", path)
    assert {re.split("[@ ]", line)[0] for line in symbols.splitlines()} - {"TRKMPI_0"} == declared


def test_it_has_the_programs_version(trkmpi, path):
    version = ctypes.CDLL(path).trkmpi_version
    version.restype = ctypes.c_char_p
    assert trkmpi("--version").stdout.split() == ["trkmpi", version().decode()]


def test_it_loads_neither_mpi_nor_hdf5(path):
    loaded = [line.split()[0] for line in output_of("ldd", path).splitlines()]
    assert any("jansson" in name for name in loaded)
    assert not [name for name in loaded if "mpi" in name or "hdf5" in name]


def test_its_code_cannot_print_or_exit(build_dir):
    """Looks at the project's own objects, since the CUDA runtime inside the library refers to such functions."""
    parts = [build_dir / name for name in ("model/libtrk_model.a", "model/config/libtrk_config.a", "gpu/libtrk_gpu.a")]
    used = set(output_of("nm", "--undefined-only", *parts, *build_dir.glob("lib/CMakeFiles/libtrkmpi.dir/*.o")).split())
    assert "trk_engine_run" in used
    assert not used & {"stdout", "stderr", "printf", "__printf_chk", "puts", "putchar", "perror"}
    assert not used & {"exit", "_exit", "abort", "__assert_fail"}
