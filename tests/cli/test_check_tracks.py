"""`trkmpi check` reads every table of a tracks file."""

import h5py
import numpy as np
import pytest
from jobs import edited

pytest_plugins = ["jobs"]
FEW_MODULES = True


@pytest.fixture(scope="module")
def written(trkmpi, events, tmp_path_factory):
    """For each optional table, a file that has only that one."""
    folder = tmp_path_factory.mktemp("tables")
    for table in "measurements", "cell-links", "seeds", "states":
        trkmpi("--events", ":3", "--write", table, events, folder / f"{table}.h5")
        trkmpi("check", folder / f"{table}.h5")
    return folder


@pytest.mark.parametrize(
    ("table", "dataset", "place", "value", "cause"),
    [
        ("seeds", "tracks/covariance", (3, 0), -1, "variance that is not positive"),
        ("seeds", "tracks/parameters", 3, 0, "theta"),
        ("seeds", "tracks/chi2", 3, -1, "negative"),
        ("seeds", "events/track_offset", 0, 1, "starts at 1"),
        ("seeds", "events/seed_offset", 2, 1, "falls"),
        ("seeds", "seeds/fate", 3, 9, "is 9"),
        ("measurements", "events/measurement_offset", -1, 5, "the rest would be lost"),
        ("measurements", "measurements/variance", (3, 1), 0, "holds 0"),
        ("measurements", "hits/measurement", 3, 10**6, "names row 1000000"),
        ("cell-links", "cell_links/measurement", 3, 2**30, "names row"),
        ("states", "hits/residual_variance", (3, 0), -1, "holds -1"),
        ("states", "hits/state", (3, 0), np.inf, "not finite"),
        ("states", "hits/local", (3, 0), 0.125, "checksum"),
        ("states", "layers/hits", 1, 1, "checksum"),
    ],
)
def test_a_wrong_value_is_named(trkmpi, written, out, table, dataset, place, value, cause):
    with edited(written / f"{table}.h5", out) as file:
        file[dataset][place] = value
    said = trkmpi("check", out, status=1).stderr
    assert f"/{dataset}" in said and cause in said


def test_a_table_must_be_whole(trkmpi, written, out):
    with edited(written / "seeds.h5", out) as file:
        del file["seeds/fate"]
    assert "/seeds/fate is missing" in trkmpi("check", out, status=1).stderr


@pytest.mark.parametrize(("ranks", "options"), [(None, ()), (3, ("--writer", "hdf5")), (2, ("--compress",))])
def test_checksums_are_as_the_manual_defines_them(trkmpi, events, out, ranks, options):
    trkmpi(*options, "--chunk", 1000, events, out, ranks=ranks)
    with h5py.File(out) as file:
        for dataset in *file["events"].values(), *file["tracks"].values(), *file["hits"].values():
            bits = dataset[:].ravel().view(f"u{dataset.dtype.itemsize}").astype(np.uint64)
            places = np.arange(1, len(bits) + 1, dtype=np.uint64)
            assert list(dataset.attrs["checksum"]) == [bits.sum(), (bits * places).sum()], dataset.name
    trkmpi("check", out, ranks=ranks)
