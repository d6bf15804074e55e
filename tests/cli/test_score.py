"""`trkmpi score` on files whose answers are known."""

import csv

import h5py
import numpy as np
import pytest
from handmade import PLANES, replace, write_events, write_tracks

TRACKS = ["000000", "111", "1122", "00"]  # finds particle 0; too short; fake; duplicate


@pytest.fixture
def events(tmp_path):
    return write_events(tmp_path / "events.h5")


@pytest.fixture
def out(tmp_path):
    return write_tracks(tmp_path / "out.h5", [TRACKS])


@pytest.fixture
def with_vertex(out):
    """It holds the tracks of the two particles above 0.5 GeV."""
    with h5py.File(out, "r+") as file:
        file["events/vertex_offset"] = [0, 1]
        file["tracks"].update(vertex=[0, 0, -1, -1], vertex_weight=[1, 0.5, 0, 0])
        file.create_group("vertices").update(position=[[0, 0, 0.0625]], covariance=[[1, 0, 1, 0, 0, 1]])
    return out


def parsed(lines):
    return [(name, float(value)) for name, value in map(str.split, lines)]


def test_text_and_json_give_the_same_known_figures(trkmpi, score, events, out):
    expected = {
        "events": 1,
        "tracks": 4,
        "particles_pt1": 1,
        "efficiency_pt1": 1,
        "particles_pt0.5": 2,
        "efficiency_pt0.5": 0.5,
        "particles_pt0.15": 3,
        "efficiency_pt0.15": 0.33333,
        "fake_rate": 0.25,
        "duplicate_rate": 0.25,
        "unjudged_share": 0,
        "hit_purity": 1,
        "unmatched_hit_share": 0,
        "shared_hit_share": 0.26667,
        "completeness": 1,
        "pt_resolution": 0,
    }
    figures, remark, _ = trkmpi("score", events, out).stdout.split("\n\n")
    assert parsed(figures.splitlines()) == list(expected.items())
    assert remark == f"Vertices are not scored: {out} has none for these events."
    summary = score(events, out, ranks=2)
    assert {name: summary[name] for name in expected} == expected
    assert "vertices" not in summary
    assert [row["mean"] for row in summary["pulls"][:2]] == [0.5, -1]
    assert "efficiency_pt1" not in score("--min-hits", PLANES + 1, events, out)


def test_vertices_are_a_part_of_the_text_and_the_json(trkmpi, score, events, with_vertex):
    with h5py.File(events, "r+") as file:
        file["truth/particles/collision"] = [4, 4, -1]
    expected = {"events": 1, "reconstructable": 1, "found": 1, "clean": 1, "merged": 0, "split": 0, "fake": 0}
    expected |= {"whole": 1, "track_share": 1, "wrong_share": 0, "particle_share": 1, "pt2_share": 1}
    expected |= {"hard_first": 1, "z_rms": 0.0625, "z_resolution": 0, "z_pull": 0}
    heading, *lines = trkmpi("score", events, with_vertex).stdout.split("\n\n")[1].splitlines()
    assert heading == "vertices" and parsed(lines) == list(expected.items())
    assert score(events, with_vertex)["vertices"] == expected


@pytest.mark.parametrize("own", [None, np.ones((3, 2), int), [0.5, 0.5, 0.5]], ids=["absent", "wide", "real"])
def test_without_collisions_in_the_truth_only_tracks_are_scored(trkmpi, events, with_vertex, own):
    if own is not None:
        with h5py.File(events, "r+") as file:
            file["truth/particles/collision"] = own
    figures, remark, _ = trkmpi("score", events, with_vertex).stdout.split("\n\n")
    assert ("tracks", 4) in parsed(figures.splitlines()) and "the truth names no collision" in remark


@pytest.mark.parametrize(
    ("dataset", "values", "message"),
    [
        ("tracks/vertex", [0, 1, -1, -1], "track 1 names vertex 1, but the event has 1"),
        ("tracks/vertex_weight", [1, np.nan, 0, 0], "must be from 0 to 1"),
        ("vertices/position", [[0, np.inf, 0]], "vertex 0 is not finite"),
        ("vertices/covariance", [[1, 0, 1, 0, 0, 0]], "variance that is not positive"),
    ],
)
def test_vertices_that_cannot_be_right_are_refused(trkmpi, events, with_vertex, dataset, values, message):
    replace(with_vertex, dataset, values)
    done = trkmpi("score", events, with_vertex, status=1)
    assert message in done.stderr and f"{with_vertex}: event 7" in done.stderr and done.stdout == ""


def test_missed_particles_are_listed_with_their_stage(trkmpi, score, events, out, tmp_path):
    assert "--write seeds,measurements" in trkmpi("score", "--details", events, out).stdout
    with h5py.File(out, "r+") as file:
        file["events/measurement_offset"], file["events/seed_offset"] = [0, 3 * PLANES], [0, 1]
        file["measurements/module"] = np.repeat(np.arange(PLANES), 3)
        file["measurements/local"] = [[particle, 0.0] for particle in range(3)] * PLANES
        file["measurements/variance"] = file["measurements/size"] = np.ones((3 * PLANES, 2), int)
        file["seeds/measurements"], file["seeds/pass"], file["seeds/fate"] = [[2, 5, 8, -1]], [0], [2]
    missed = tmp_path / "missed.csv"
    losses = score("--missed", missed, events, out)["losses"][-1]
    assert (losses["missed"], losses["matching"], losses["ambiguity"]) == (2, 1, 1)
    columns = ("particle_id", "pt", "hits", "stage", "seeds", "track_length", "track_right_hits")
    assert [[row[name] for name in columns] for row in csv.DictReader(missed.read_text().splitlines())] == [
        [str(2**60 + 1), "0.7", "6", "matching", "0", "3", "3"],
        [str(2**60 + 2), "0.3", "6", "ambiguity", "1", "4", "2"],
    ]
    assert "--force" in trkmpi("score", "--missed", missed, events, out, status=1).stderr
    trkmpi("score", "--force", "--missed", missed, events, out)
    assert "is an HDF5 file" in trkmpi("score", "--force", "--missed", events, events, out, status=2).stderr


def test_every_event_counts_also_an_empty_one_and_one_whose_id_repeats(score, tmp_path):
    ids = (7, 3, 7)
    out = write_tracks(tmp_path / "out.h5", [TRACKS, [], []], ids)
    summary = score(write_events(tmp_path / "events.h5", ids), out)
    assert (summary["events"], summary["efficiency_pt1"], summary["shared_hit_share"]) == (3, 0.33333, 0.26667)


def test_a_figure_that_no_track_defines_is_left_out(score, events, tmp_path):
    summary = score(events, write_tracks(tmp_path / "out.h5", [[]]))
    assert summary["efficiency_pt1"] == 0 and not {"hit_purity", "completeness", "fake_rate"} & summary.keys()


def test_no_stage_is_judged_that_did_not_run(trkmpi, score, tmp_path):
    events, seeds, found, refitted = (tmp_path / f"{name}.h5" for name in ("events", "seeds", "found", "refitted"))
    traced = ("--write", "seeds,measurements")
    trkmpi("simulate", "--gun", "muon", "--pt", 5, "--particles", 5, events)
    trkmpi("--stop-after", "seeding", *traced, events, seeds)
    trkmpi("check", seeds)
    for command in ["score", events, seeds], ["export", "acts", seeds, tmp_path], ["refit", events, seeds, refitted]:
        assert "--stop-after seeding" in trkmpi(*command, status=1).stderr
    trkmpi("--stop-after", "fit", *traced, events, found)
    assert "found.h5 stopped after the fit" in trkmpi("score", events, found).stdout
    trkmpi("refit", *traced, events, found, refitted)
    assert "seeding" in score(events, found)["losses"][0] and "seeding" not in score(events, refitted)["losses"][0]


def test_several_inputs_are_scored_together_or_alone(trkmpi, score, events, tmp_path):
    second = write_events(tmp_path / "second.h5")
    out = write_tracks(tmp_path / "out.h5", [TRACKS, []], ids=(7, 7), inputs=[0, 1], entries=[0, 0])
    assert score(events, second, out)["efficiency_pt1"] == 0.5
    assert score(events, events, out)["events"] == 1
    assert score("--input", 1, second, out)["efficiency_pt1"] == 0
    assert "--input" in trkmpi("score", events, out, status=2).stderr
    assert "has 2 inputs" in trkmpi("score", "--input", 2, events, out, status=2).stderr
    with h5py.File(out, "r+") as file:
        file["inputs/fingerprint"] = [[1, 2, 3]] * 2
    assert score(events, out)["events"] == 1


@pytest.mark.parametrize(
    ("dataset", "values", "message"),
    [
        ("events/id", [8], "its event 8 is from row 0, which holds event 7"),
        ("events/entry", [1], "but there are 1 events"),
        ("events/input", [1], "names input 1"),
        ("detector/modules/geometry_id", np.arange(PLANES), "differ in the geometry_id of module 0"),
        ("detector/modules/geometry_id", np.arange(9), "have 9 and 6 modules"),
        ("events/track_offset", [0, 5], "/events/track_offset overruns: it reaches 5"),
        ("tracks/hit_offset", [0, 6, 5, 13, 15], "/tracks/hit_offset falls from 6 to 5"),
        ("tracks/chi2", [1.0], "/tracks/chi2"),
        ("hits/local", None, "/hits/local"),
        ("hits/module", [PLANES] * 15, "names module 6"),
    ],
)
def test_a_damaged_or_foreign_tracks_file_is_refused(trkmpi, events, out, dataset, values, message):
    replace(out, dataset, values)
    done = trkmpi("score", events, out, status=1)
    assert message in done.stderr and str(out) in done.stderr and done.stdout == ""


def test_incomplete_swapped_and_truthless_files_are_refused(trkmpi, events, out, tmp_path):
    partial = write_tracks(tmp_path / "partial.h5", [TRACKS], complete=0)
    assert "incomplete" in trkmpi("score", events, partial, status=1, ranks=2).stderr
    assert "is not a trkmpi-tracks file" in trkmpi("score", out, events, status=1).stderr
    replace(events, "truth", None)
    assert "has no /truth" in trkmpi("score", "--missed", tmp_path / "missed.csv", events, out, status=1).stderr
    assert not list(tmp_path.glob("missed*"))


def test_tracks_of_other_events_with_the_same_ids_are_refused(trkmpi, events, tmp_path):
    out = write_tracks(tmp_path / "out.h5", [["000000"] * 40])
    trkmpi("score", events, out)
    replace(out, "hits/local", np.full((240, 2), -5.0))
    assert "240 of its first 240 hits lie on no true hit" in trkmpi("score", events, out, status=1).stderr


def test_events_with_a_bad_status_come_with_a_warning(trkmpi, events, out):
    replace(out, "events/status", [4])
    assert "1 events have a bad status" in trkmpi("score", events, out).stderr


def test_the_fit_and_the_scorer_mean_the_same_perigee_off_the_axis(trkmpi, score, tmp_path):
    events, out = tmp_path / "events.h5", tmp_path / "out.h5"
    trkmpi("simulate", "--events", 20, "--gun", "muon", "--pt", 2, "--particles", 20, "--beam", "2,-1.5,10", events)
    trkmpi(events, out)
    pulls = score(events, out)["pulls"]
    assert len(pulls) == 5
    for pull in pulls:
        assert pull["tracks"] > 350 and abs(pull["mean"]) < 0.3 and 0.7 < pull["width"] < 1.4, pull
