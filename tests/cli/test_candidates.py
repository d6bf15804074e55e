"""Bare lists of hits are scored, fitted and followed as seeds."""

import sys

import h5py
import numpy as np
import pytest
from jobs import ONE_ROUND, ROOT, assert_same, edited, tables
from trkmpi import EventsFile, FormatError, Tracker, TracksFile, hit_lists, rows_of_hits, write_hit_lists

sys.path.insert(0, str(ROOT / "bench"))
from candidates import true_lists, write_lists
from odd import import_odd

pytest_plugins = ["jobs"]


@pytest.fixture(scope="module")
def muons(trkmpi, tmp_path_factory):
    """Ready measurements of 2 GeV, in the barrel and on the discs."""
    path = tmp_path_factory.mktemp("muons") / "events.h5"
    trkmpi("simulate", "--gun", "muon", "--pt", 2, "--particles", 50, "--events", 3, "--eta", 3.5, "--smear", path)
    return path


@pytest.fixture(scope="module")
def lists(muons):
    return true_lists(muons, muons, 0)


@pytest.fixture
def given(muons, tmp_path):
    return lambda chosen: write_lists(tmp_path / "given.h5", muons, chosen)


def each(change, lists):
    return [[change(hits) for hits in event] for event in lists]


def hit_counts(found):
    return np.diff(found["tracks/hit_offset"])


def assert_pulls_are_gaussian(figures):
    assert figures["efficiency_pt1"] == 1 and figures["sample"]["invalid_fits"] == 0
    assert all(0.75 < pull["rms"] < 1.25 and abs(pull["mean"]) < 0.3 for pull in figures["pulls"])


def test_lists_are_checked_and_scored_as_they_are(trkmpi, score, muons, lists, given):
    first, second, *others = lists[0]
    mixed = np.concatenate([first[:4], second[:4]])
    path = given([[mixed, others[0], *others], *lists[1:]])
    assert "no fault" in trkmpi("check", path).stdout
    assert ["tracks", "150"] in map(str.split, trkmpi("info", path).stdout.splitlines())
    figures = score(muons, path)
    assert round(figures["efficiency_pt1"] * figures["particles_pt1"]) == figures["particles_pt1"] - 2
    assert (figures["fake_rate"], figures["duplicate_rate"]) == (round(1 / 150, 5),) * 2


def test_lists_are_scored_against_their_own_events(trkmpi, score, muons, lists, given, tmp_path):
    path = given(lists)
    with edited(muons, others := tmp_path / "others.h5") as file:
        file["events/id"][:] += 10
    with h5py.File(path, "r+") as file:
        file["events/input"] = [1, 1, 1]
    assert score(others, muons, path)["efficiency_pt1"] == 1
    assert "was not made from" in trkmpi("score", muons, others, path, status=1).stderr
    with h5py.File(path, "r+") as file:
        file["events/entry"][0] = 1
    assert "give every events file" in trkmpi("score", muons, path, status=1).stderr
    path = given(lists)
    with h5py.File(path, "r+") as file:
        file["hits/measurement"][3] = 10**6
    assert "names row 1000000" in trkmpi("score", muons, path, status=1).stderr
    said = trkmpi("refit", muons, path, tmp_path / "out.h5", status=1).stderr
    assert "track 0 names measurement 1000000, which" in said


@pytest.mark.parametrize("has_truth", [True, False])
def test_lists_are_exported_with_the_ids_of_their_own_events(trkmpi, muons, lists, tmp_path, has_truth):
    paths = [tmp_path / "first.h5", tmp_path / "second.h5"]
    for number, path in enumerate(paths):
        with edited(muons, path) as file:
            file.attrs["format_version"] = 3
            file["measurements/id"] = 10**6 * number + np.arange(len(file["measurements/module"]))
            first = 10**6 * number + int(file["events/measurement_offset"][1])
            if not has_truth:
                del file["truth"]
    with h5py.File(given := tmp_path / "given.h5", "w") as file:
        file.attrs.update(format="trkmpi-tracks", format_version=1)
        file.update({**hit_lists(*lists, *lists), "events/id": [0, 1, 2] * 2})
    trkmpi("export", "acts", "--renumber", *paths, given, tmp_path / "csv")
    row = (tmp_path / "csv/event000000004-tracks.csv").read_text().splitlines()[1]
    assert row.endswith('"[' + "".join(f"{first + hit}," for hit in lists[1][0]) + ']"')
    assert ("good" in row) == has_truth


def test_a_hit_that_a_list_has_twice_is_named(trkmpi, muons, lists, given, out):
    path = given([lists[0], [*lists[1], np.array([7, 3, 9, 7])], lists[2]])
    assert "event 1: /hits/measurement: track 50 has row 7 twice" in trkmpi("check", path, status=1).stderr
    assert f"{path}: the given track 50 names measurement 7 twice" in trkmpi("refit", muons, path, out, status=1).stderr
    assert "is not the output of a run" in trkmpi("merge", path, out, status=1).stderr


def test_lists_of_clusters_are_scored_by_their_places(trkmpi, score, events, reference, out):
    with h5py.File(out, "w") as file:
        file.attrs.update(format="trkmpi-tracks", format_version=1)
        names = "events/id", "events/track_offset", "tracks/hit_offset", "hits/measurement"
        file.update({name: reference[name] for name in names})
    assert "/hits/local" in trkmpi("score", events, out, status=1).stderr
    with h5py.File(out, "r+") as file:
        file.update({name: reference[name] for name in ("hits/module", "hits/local")})
    assert score(events, out)["efficiency_pt0.5"] == score(events, events.with_name("reference.h5"))["efficiency_pt0.5"]


def test_lists_in_any_order_are_fitted_without_parameters(trkmpi, score, muons, lists, given, out):
    trkmpi("refit", muons, given(each(np.random.default_rng(1).permutation, lists)), out)
    assert_pulls_are_gaussian(score(muons, out))


@pytest.mark.parametrize("command", ["refit", "follow"])
def test_a_hit_of_another_particle_is_dropped(trkmpi, score, muons, lists, given, out, command):
    shuffle = np.random.default_rng(1).permutation
    impure = [[shuffle([*hits, shuffle(event[i - 1])[0]]) for i, hits in enumerate(event)] for event in lists]
    trkmpi(command, muons, given(impure), out)
    figures = score(muons, out)
    assert figures["hit_purity"] > 0.998 and figures["efficiency_pt1"] > 0.98 and figures["pulls"][-1]["rms"] < 1.3
    assert command == "follow" or np.mean(tables(out)["tracks/outliers"] == 1) > 0.95


def test_parameters_that_do_not_lead_to_the_hits_are_ignored(trkmpi, score, muons, lists, given, out):
    with h5py.File(path := given(lists), "r+") as file:
        file["tracks/parameters"] = np.tile([0, 0, 0, 1.57, 1], (150, 1))
        file["tracks/covariance"] = np.tile(np.eye(5)[np.tril_indices(5)], (150, 1))
    trkmpi("refit", muons, path, out)
    assert_pulls_are_gaussian(score(muons, out))


def test_lists_are_extended_from_their_own_fit(trkmpi, muons, lists, given, out):
    with h5py.File(muons) as file:
        radius = np.hypot(*file["detector/modules/center"][:, :2].T)[file["measurements/module"][:]]
        radii = np.split(radius, file["events/measurement_offset"][1:-1].astype(int))
    inner = [[hits[r[hits] < 750] for hits in event] for event, r in zip(lists, radii, strict=True)]
    trkmpi("extend", "--set", "extension.r_min=750", muons, given(inner), out)
    before, after = (np.array([len(hits) for event in of for hits in event]) for of in (inner, lists))
    gained = hit_counts(tables(out)) > before
    assert gained.sum() > 20 and np.mean(hit_counts(tables(out))[gained] == after[gained]) > 0.8


def test_a_list_that_is_too_short_or_too_long_fails_alone(trkmpi, muons, lists, given, tmp_path, out):
    first = lists[0][0]
    path = given([[first[:0], first[:1], first[:2], np.arange(300), *lists[0]], *lists[1:]])
    assert "the fit failed for 4 of" in trkmpi("refit", "--write", "states", muons, path, out).stdout
    found = tables(out)
    assert np.flatnonzero(np.isnan(found["tracks/chi2"])).tolist() == [0, 1, 2, 3]
    assert hit_counts(found)[:4].tolist() == [0, 1, 2, 300] and found["hits/measurement"][0] == first[0]
    trkmpi("check", out)
    assert "the fit failed for 4 of" in trkmpi("refit", muons, out, tmp_path / "again.h5").stdout


@pytest.mark.parametrize("hits", [slice(4), slice(2, 7), slice(None)])
def test_seeds_grow_inwards_and_outwards_through_discs_and_cylinders(trkmpi, score, muons, lists, given, out, hits):
    trkmpi("follow", muons, given(each(lambda whole: whole[hits], lists)), out)
    figures = score(muons, out)
    assert figures["efficiency_pt1"] > 0.98 and figures["completeness"] > 0.97


def test_each_seed_keeps_its_row_and_only_one_of_two_alike_gives_a_track(trkmpi, muons, lists, given, tmp_path, out):
    first, second = lists[0][:2]
    path = given([[first[:1], np.array([second[0], lists[0][2][-1]]), first[:4], *lists[0]], *lists[1:]])
    assert "3 of these are seeds that gave no track" in trkmpi("follow", muons, path, out).stdout
    found = tables(out)
    counts = hit_counts(found)
    assert found["events/track_offset"].tolist() == [0, 53, 103, 153]
    assert counts[:2].tolist() == [0, 0] and sorted(counts[2:4]) == [0, len(first)] and counts[4] == len(second)
    assert np.array_equal(np.isnan(found["tracks/chi2"]), counts == 0)
    trkmpi("check", out)
    trkmpi("follow", "--batch", 1, muons, path, tmp_path / "ranks.h5", ranks=2)
    assert_same(tables(tmp_path / "ranks.h5"), found)


@pytest.mark.parametrize("command", ["refit", "follow"])
def test_python_gives_the_programs_tracks(trkmpi, muons, lists, tmp_path, out, command, unsanitized):
    with EventsFile(muons) as file:
        write_hit_lists(tmp_path / "lists.h5", file, [[], *lists[1]], lists[2], first_event=1)
        tracks = getattr(Tracker(file.detector), command)(
            hit_lists([[], *lists[1]], lists[2]), **file.data(slice(1, 3))
        )
        with pytest.raises(FileExistsError, match="overwrite=True"):
            write_hit_lists(tmp_path / "lists.h5", file, [])
    with pytest.raises(FormatError, match="need `trkmpi refit` first"):
        TracksFile(tmp_path / "lists.h5")
    trkmpi(command, "--events", "1:", muons, tmp_path / "lists.h5", out)
    assert np.isfinite(tracks.chi2).tolist() == [False] + 100 * [True]
    assert tracks.parameters.tobytes() == tables(out)["tracks/parameters"].tobytes()


def test_hits_are_found_by_their_own_ids(muons, tmp_path):
    with edited(muons, tmp_path / "events.h5") as file:
        file.attrs["format_version"] = 3
        file["measurements/id"] = np.uint64(2**63) - np.arange(len(file["measurements/module"]), dtype="u8")
        first = 2**63 - int(file["events/measurement_offset"][1])
    with EventsFile(tmp_path / "events.h5") as file:
        assert [list(rows) for rows in rows_of_hits(file, 1, [[first - 7, first], [], [first - 2]])] == [
            [7, 0],
            [],
            [2],
        ]
        with pytest.raises(ValueError, match=f"0 measurements with the id {first + 1}"):
            rows_of_hits(file, 1, [[first, first + 1]])
    with EventsFile(muons) as file, pytest.raises(ValueError, match="has no /measurements/id"):
        rows_of_hits(file, 0, [[1]])


def test_following_is_not_resumed_as_refitting(trkmpi, muons, lists, given, out):
    trkmpi("follow", *ONE_ROUND, muons, path := given(lists), out, status=3)
    assert "made by follow" in trkmpi("refit", "--resume", muons, path, out, status=2).stderr


def test_seeds_need_hits(trkmpi, events, reference, tmp_path, out):
    with edited(events.with_name("reference.h5"), tmp_path / "given.h5") as file:
        del file["tracks/hit_offset"]
    assert "cannot be seeds" in trkmpi("follow", events, tmp_path / "given.h5", out, status=1).stderr


@pytest.fixture(scope="module")
def odd(trkmpi, shared, tmp_path_factory):
    trkmpi(*import_odd(shared, "odd/ttbar200", "measurements"), path := tmp_path_factory.mktemp("odd") / "events.h5")
    return path


def test_spirals_and_showers_give_valid_tracks_or_none(trkmpi, odd, tmp_path, out):
    trkmpi("refit", odd, write_lists(tmp_path / "lists.h5", odd, true_lists(odd, odd, 0)), out)
    assert np.isfinite(tables(out)["tracks/chi2"]).sum() > 15000
    assert "no fault" in trkmpi("check", out).stdout


def test_four_true_hits_find_98_percent_in_the_open_data_detector(trkmpi, score, odd, tmp_path, out):
    seeds = each(lambda hits: hits[:4], true_lists(odd, odd, 1))
    trkmpi("follow", odd, write_lists(tmp_path / "seeds.h5", odd, seeds), out)
    figures = score(odd, out)
    assert figures["efficiency_pt1"] >= 0.98 and figures["fake_rate"] < 0.005
