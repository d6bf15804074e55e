"""The main job on real TrackML events, judged by the outside scorer."""

import h5py
import numpy as np
import pytest
from jobs import assert_same, edited, messages, outside_score, rearranged, tables


@pytest.fixture(scope="module")
def run_trackml(trkmpi, shared, tmp_path_factory):
    def run(name):
        folder = tmp_path_factory.mktemp(name)
        source = (shared / "trackml/detectors.csv.gz", shared / "trackml" / name)
        trkmpi("import", "trackml", "--detector", *source, folder / "events.h5")
        trkmpi(folder / "events.h5", folder / "out.h5")
        return source, folder / "events.h5", folder / "out.h5"

    return run


@pytest.fixture(scope="module")
def full(run_trackml):
    """The CSV files, the events file, and the tracks with default settings."""
    return run_trackml("full")


def figures(shared, run):
    source, _, out = run
    return outside_score(shared, *source, out)


def test_the_full_event_meets_the_physics_goals(shared, full):
    found = figures(shared, full)
    assert found["efficiency_pt1"] >= 0.996
    assert found["fake_rate"] <= 0.0025
    assert found["duplicate_rate"] <= 0.001
    assert found["completeness"] >= 0.995
    assert found["pt_resolution"] <= 0.0115
    assert found["unmatched_hit_share"] <= 0.005
    assert found["unjudged_share"] <= 0.002


def test_hits_are_pure_in_the_thinned_event(shared, run_trackml):
    assert figures(shared, run_trackml("thinned"))["hit_purity"] >= 0.995


def test_any_order_of_the_cells_gives_the_same_bits_in_256_mib(trkmpi, full, tmp_path):
    _, events, out = full
    with edited(events, tmp_path / "shuffled.h5") as file:
        order = np.random.default_rng(1).permutation(len(file["cells/module"]))
        for column in file["cells"].values():
            column[...] = column[()][order]
    trkmpi("--memory", "256M", tmp_path / "shuffled.h5", tmp_path / "out.h5")
    assert_same(tables(tmp_path / "out.h5"), tables(out))


def test_every_tenth_cell_in_two_halves_gives_the_same_bits(trkmpi, full, tmp_path):
    _, events, out = full
    with edited(events, tmp_path / "repeated.h5") as file:
        cells = {name: column[()] for name, column in file["cells"].items()}
        cells["activation"][::10] /= 2
        for name, column in cells.items():
            del file["cells"][name]
            file["cells"][name] = np.concatenate([column, column[::10]])
        file["events/cell_offset"][1] = len(file["cells/module"])
    trkmpi(tmp_path / "repeated.h5", tmp_path / "out.h5")
    assert_same(tables(tmp_path / "out.h5"), tables(out))


def test_ranks_in_256_mib_each_give_the_same_bits(trkmpi, full, tmp_path):
    _, events, out = full
    repeated = rearranged(events, tmp_path / "events.h5", [0, None, 0, 0])
    trkmpi("--memory", "256M", repeated, tmp_path / "out.h5", ranks=3)
    found = tables(tmp_path / "out.h5")
    for name, column in tables(out).items():
        if name.startswith(("tracks/", "hits/")) and not name.endswith("offset"):
            assert found[name].tobytes() == 3 * column.tobytes(), name
        if name.startswith(("passes/", "sums/")):
            assert np.array_equal(found[name], 3 * column), name


@pytest.mark.usefixtures("gpu")
def test_a_gpu_gives_the_bits_of_the_cpu(trkmpi, full, tmp_path):
    options = ("--preset", "full", "--write", "measurements,cell-links,seeds,states", full[1])
    trkmpi("--device", "cuda", *options, tmp_path / "gpu.h5")
    trkmpi("--device", "cpu", *options, tmp_path / "cpu.h5")
    assert_same(tables(tmp_path / "gpu.h5"), tables(tmp_path / "cpu.h5"))


def test_too_little_memory_names_the_event_and_what_it_needs(trkmpi, full, tmp_path):
    done = trkmpi("--memory", "4M", full[1], tmp_path / "out.h5", status=1)
    (message,) = messages(done)
    with h5py.File(full[1]) as file:
        assert f"event {file['events/id'][0]}" in message
    assert "needs a pool of at least" in message and "--memory" in message
    assert not (tmp_path / "out.h5").exists()
