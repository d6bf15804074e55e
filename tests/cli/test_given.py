"""Tracks that are given to `refit` and `extend` belong to the events, and lose nothing on the way."""

import json

import h5py
import numpy as np
import pytest
from jobs import assert_same, by_event, edited, rearranged, tables

pytest_plugins = ["jobs"]
EXTEND = ["extend", "--set", "extension.r_min=800"]
BARE = ("events/id", "events/track_offset", "tracks/parameters", "tracks/covariance")
HITS = ("tracks/hit_offset", "hits/measurement", "hits/module")


@pytest.fixture(scope="module")
def found(events, reference):
    return events.with_name("reference.h5")


@pytest.fixture(scope="module")
def refitted(trkmpi, events, found):
    trkmpi("refit", events, found, events.with_name("refitted.h5"))
    return tables(events.with_name("refitted.h5"))


def configuration(path):
    with h5py.File(path) as file:
        return json.loads(file["configuration"][0])


@pytest.mark.parametrize("command", [["refit"], EXTEND])
def test_every_input_of_the_run_is_needed(trkmpi, events, refitted, tmp_path, out, command):
    inputs = [rearranged(events, tmp_path / f"{i}.h5", order) for i, order in enumerate([[0, 1], [], [2, 3, 4]])]
    both, late = tmp_path / "both.h5", tmp_path / "late.h5"
    trkmpi(*inputs, both)
    assert "give every input" in trkmpi(*command, inputs[0], both, out, status=1).stderr
    assert "where the events file has event" in trkmpi(*command, *inputs[::-1], both, out, status=1).stderr
    trkmpi(*command, *inputs, both, out, ranks=2)
    assert np.array_equal(tables(out)["events/track_offset"], refitted["events/track_offset"][:6])
    trkmpi("--events", "3:", *inputs, late)
    assert "--events 3:5" in trkmpi(*command, "--force", *inputs, late, out, status=1).stderr
    for chosen in ["--events", "3:5", *inputs], ["--events", "1:3", inputs[2]]:
        trkmpi("refit", "--force", *chosen, late, out)
        assert by_event(tables(out)) == by_event(refitted)[3:5]


def test_hits_must_lie_where_the_tracks_file_says(trkmpi, events, found, tmp_path, out):
    with edited(found, tmp_path / "given.h5") as file:
        file["hits/local"][40, 0] += 1
    assert "in that place" in trkmpi("refit", events, tmp_path / "given.h5", out, status=1).stderr
    with edited(found, tmp_path / "given.h5") as file:
        for column in file["hits"].values():
            column[1] = column[0]
    said = trkmpi("refit", events, tmp_path / "given.h5", out, status=1).stderr
    assert f"track 0 names measurement {tables(found)['hits/measurement'][0]} twice" in said


def test_a_bad_track_costs_its_event_all_rows_and_no_batch_is_run_again(trkmpi, events, found, tmp_path, out):
    given, timing = tmp_path / "given.h5", tmp_path / "timing.json"
    with edited(found, given) as file:
        file["tracks/parameters"][int(file["events/track_offset"][1]), 0] = np.nan
    refit = ("refit", "--keep-going", "--write", "measurements,cell-links", "--streams", 1, events, given)
    trkmpi(*refit, tmp_path / "alone.h5", "--batch", 1)
    trkmpi(*refit, out, "--batch", 256, "--timing", timing)
    together = tables(out)
    assert_same(together, tables(tmp_path / "alone.h5"))
    assert list(together["events/status"][:3]) == [0, 6, 0]
    for table in ("track", "measurement", "cell_link"):
        assert list(np.diff(together[f"events/{table}_offset"])[:3] > 0) == [True, False, True]
    rank = json.loads(timing.read_text())["ranks"][0]
    assert (rank["batches"], rank["retries"]) == (1, 0)


@pytest.mark.parametrize("disorder", [np.flip, np.random.default_rng(1).permutation])
def test_hits_are_put_in_the_order_of_flight(trkmpi, tmp_path, out, disorder):
    events, found, given = (tmp_path / name for name in ("events.h5", "found.h5", "given.h5"))
    trkmpi("simulate", "--gun", "muon", "--pt", 0.8, "--particles", 100, "--eta", 3, "--smear", events)
    trkmpi(events, found)
    with edited(found, given) as file:
        rows = np.split(np.arange(len(file["hits/module"])), file["tracks/hit_offset"][1:-1].astype(int))
        order = np.concatenate(list(map(disorder, rows)))
        for column in file["hits"].values():
            column[:] = column[:][order]
    trkmpi("refit", events, given, out)
    trkmpi("refit", events, found, tmp_path / "ordered.h5")
    before, after = tables(tmp_path / "ordered.h5"), tables(out)
    assert len(rows) > 90 and np.mean(before["hits/measurement"] == after["hits/measurement"]) > 0.99
    np.testing.assert_allclose(after["tracks/parameters"][:, 4], before["tracks/parameters"][:, 4], 0.01)


def test_what_was_wrong_with_an_event_stays_with_it(trkmpi, events, tmp_path, out):
    with edited(events, tmp_path / "bad.h5") as file:
        file["cells/activation"][int(file["events/cell_offset"][1])] = -1
    trkmpi("--keep-going", tmp_path / "bad.h5", tmp_path / "found.h5")
    with h5py.File(tmp_path / "found.h5", "r+") as file:
        file["events/limited"][2] = 4
    assert "1 events are marked" in trkmpi("refit", events, tmp_path / "found.h5", out).stdout
    assert list(tables(out)["events/status"][:3]) == [0, 3, 0] and list(tables(out)["events/limited"][:3]) == [0, 0, 4]


def test_failed_fits_are_counted(trkmpi, events, found, tmp_path, out):
    with edited(events, tmp_path / "moved.h5") as file:
        file["detector/modules/center"][::2, 2] += 40
    said = trkmpi("refit", "--write", "states", "--detector", tmp_path / "moved.h5", events, found, out).stdout
    failed = np.isnan(tables(out)["tracks/chi2"]).sum()
    assert failed > 0 and f"the fit failed for {failed} of" in said
    trkmpi("check", out)


def test_the_recorded_configuration_is_the_start(trkmpi, events, tmp_path, out):
    heavy = tmp_path / "heavy.h5"
    trkmpi("--preset", "fast", "--set", "fit.mass=0.5", events, heavy)
    trkmpi("refit", events, heavy, out)
    assert configuration(out) == configuration(heavy)
    trkmpi(*EXTEND, "--force", "--set", "fit.max_outliers=0", events, heavy, out)
    assert (configuration(out)["fit"]["mass"], configuration(out)["fit"]["max_outliers"]) == (0.5, 0)
    trkmpi("refit", "--force", "--preset", "standard", events, heavy, out)
    assert configuration(out) == json.loads(trkmpi("config").stdout)


def test_a_run_with_another_detector_is_refitted_with_one(trkmpi, events, refitted, tmp_path, out):
    trkmpi("--detector", events, events, tmp_path / "a.h5")
    trkmpi("merge", tmp_path / "a.h5", tmp_path / "b.h5")
    assert f"made with --detector {events}" in trkmpi("refit", events, tmp_path / "b.h5", out, status=2).stderr
    trkmpi("refit", "--detector", events, events, tmp_path / "b.h5", out)
    assert_same(tables(out), refitted)


@pytest.mark.parametrize("names", [BARE, BARE + HITS])
def test_another_programs_tracks_can_be_checked_first(trkmpi, reference, out, names):
    with h5py.File(out, "w") as file:
        file.attrs.update(format="trkmpi-tracks", format_version=1)
        file.update({name: reference[name] for name in names})
    assert "no fault" in trkmpi("check", out).stdout
    assert ["tracks", str(len(reference["tracks/chi2"]))] in map(str.split, trkmpi("info", out).stdout.splitlines())
    with h5py.File(out, "r+") as file:
        file["tracks/covariance"][3, 1] = 1e6
    assert "positive definite" in trkmpi("check", out, status=1).stderr
