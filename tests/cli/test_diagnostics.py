"""What a run tells of itself without truth: its tallies, its warnings, and the bounds that it reached."""

import h5py
import numpy as np
import pandas as pd
import pytest
from jobs import edited, tables
from trkmpi import TracksFile


@pytest.fixture(scope="module")
def events(trkmpi, tmp_path_factory):
    path = tmp_path_factory.mktemp("input") / "events.h5"
    trkmpi("simulate", "--events", 3, "--pileup", 20, "--jet", 60, path)
    return path


@pytest.fixture(scope="module")
def tracks(trkmpi, events):
    done = trkmpi("--write", "seeds,states", events, events.with_name("out.h5"))
    assert "warning" not in done.stderr and "bound" not in done.stdout
    return events.with_name("out.h5")


@pytest.fixture
def warnings(trkmpi, events, tmp_path):
    """Of a run on the events after `change` has been made to their detector."""

    def run(change):
        with edited(events, tmp_path / "changed.h5") as file:
            change(file["detector"])
        done = trkmpi(tmp_path / "changed.h5", tmp_path / "out.h5", ranks=2)
        return [line for line in done.stderr.splitlines() if line.startswith("trkmpi: warning")]

    return run


def test_the_passes_counts_are_those_of_the_seeds_and_tracks(tracks):
    found = tables(tracks)
    assert np.array_equal(found["passes/seeds"], np.bincount(found["seeds/pass"]))
    assert np.array_equal(found["passes/tracks"], np.bincount(found["tracks/pass"]))
    assert np.all(found["passes/doublets"] > found["passes/seeds"])
    assert found["passes/low_score"].sum() > 0 and found["passes/no_third_hit"].sum() > 0


def test_the_layers_pulls_are_those_of_the_residuals(events, tracks):
    found = tables(tracks)
    with h5py.File(events) as file:
        layer = file["detector/modules/layer"][()][found["hits/module"]]
    pulls = np.clip(found["hits/residual"] / np.sqrt(found["hits/residual_variance"]), -5, 5)
    well_measured = np.repeat(found["tracks/ndf"] >= 5, np.diff(found["tracks/hit_offset"]).astype(int))
    for row in range(4):
        own = pulls[well_measured & (layer == found["layers/layer"][row])]
        assert found["layers/pull_mean"][row] == pytest.approx(own.mean(axis=0), abs=0.002)
        assert found["layers/pull_width"][row] == pytest.approx(own.std(axis=0), abs=0.002)


def test_a_layer_that_loses_a_fifth_of_its_hits_shows_it(trkmpi, tmp_path):
    trkmpi("simulate", "--gun", "muon", "--pt", 5, "--particles", 100, "--eta", 0.8, tmp_path / "all.h5")
    with edited(tmp_path / "all.h5", tmp_path / "events.h5") as file:
        modules = file["detector/modules"]
        silent = (modules["layer"][()] == 20) & (np.arctan2(*modules["center"][:, :2].T) < -0.6 * np.pi)
        modules["threshold"][...] = np.where(silent, 1e6, modules["threshold"][()])
    trkmpi(tmp_path / "events.h5", tmp_path / "out.h5")
    found = tables(tmp_path / "out.h5")
    efficiency = dict(zip(found["layers/layer"], found["layers/efficiency"], strict=True))
    assert efficiency[20] == pytest.approx(0.8, abs=0.04) and min(efficiency[19], efficiency[21]) > 0.97


def test_info_prints_the_tallies(trkmpi, tracks):
    found = tables(tracks)
    lines = {line.split()[0]: line.split()[1:] for line in trkmpi("info", tracks).stdout.splitlines() if line}
    assert lines["seeds"] == [str(count) for count in found["passes/seeds"]]
    hits, efficiency, _, u_width, *_ = lines[str(found["layers/layer"][0])]
    assert int(hits) == found["layers/hits"][0]
    assert [float(efficiency), float(u_width)] == pytest.approx(
        [found["layers/efficiency"][0], found["layers/pull_width"][0, 0]], abs=0.006
    )


def test_shared_hits_and_outliers_reach_python_and_the_export(trkmpi, tracks, tmp_path):
    with TracksFile(tracks) as file:
        own = file.tracks(0)
        name = f"event{file.ids[0]:09d}-tracks.csv"
    is_shared = np.bincount(own.hits.measurement)[own.hits.measurement] > 1
    assert np.array_equal(own.shared_hits, np.bincount(own.hits.track, is_shared))
    assert own.shared_hits.any() and own.outliers.any() and own.inner_holes.any()
    trkmpi("export", "acts", tracks, tmp_path)
    exported = pd.read_csv(tmp_path / name)
    assert np.array_equal(exported.nSharedHits, own.shared_hits) and np.array_equal(exported.nOutliers, own.outliers)


def test_missing_material_is_named(warnings):
    def thin(detector):
        del detector["material"]
        detector["modules/x_over_x0"][...] /= 2

    (line,) = warnings(thin)
    assert "material is missing" in line


def test_modules_that_have_moved_are_named(warnings):
    def shake(detector):
        center = detector["modules/center"]
        center[...] += np.random.default_rng(1).normal(0, 0.05, center.shape)

    assert "modules are misaligned" in warnings(shake)[0]


def test_a_layer_that_has_moved_is_named(warnings):
    def shift(detector):
        detector["modules/center"][:, 2] += 0.1 * (detector["modules/layer"][()] == 2)

    assert any("most in layer 2" in line and "along v" in line for line in warnings(shift))


def test_a_wrong_beam_spot_is_named_with_the_right_one(warnings):
    (line,) = warnings(lambda detector: detector["beam"].attrs.modify("position", [0.3, -0.2, 0]))
    x, y = (float(word.strip("(,)")) for word in line.split()[-5:-3])
    assert "the beam spot is wrong" in line and (x, y) == pytest.approx((-0.3, 0.2), abs=0.05)


def test_a_bound_that_was_reached_is_in_the_file_the_summary_and_info(trkmpi, tmp_path):
    trkmpi("simulate", "--events", 2, "--particles", 100, "--smear", tmp_path / "clean.h5")
    with edited(tmp_path / "clean.h5", tmp_path / "events.h5") as file:
        for name, column in file["measurements"].items():
            file["measurements"][name] = np.concatenate([file["measurements"].pop(name), *[column[-1:]] * 2000])
        file["events/measurement_offset"][2] += 2000
    done = trkmpi(tmp_path / "events.h5", tmp_path / "out.h5", ranks=2)
    found = tables(tmp_path / "out.h5")
    assert list(found["events/limited"]) == [0, 1] and not found["events/status"].any()
    line = "1 of 2 events reached the bound on hits in a bin"
    assert line in done.stdout and line in trkmpi("info", tmp_path / "out.h5").stdout
