"""Python's truth match, against known answers and against the program's."""

import numpy as np
import pandas as pd
import pytest
from handmade import replace, write_events, write_tracks
from trkmpi import EventsFile, FormatError, Tracker, TracksFile, match, verdicts, write_tables


def tracks_in(path, event=None):
    with TracksFile(path) as file:
        return file.tracks(event)


@pytest.fixture
def toy(tmp_path):
    out = write_tracks(tmp_path / "out.h5", [["11111"], ["00", "000010", "1122", "2"]], (7, 8))
    return write_events(tmp_path / "events.h5", (7, 8)), out


def test_each_track_has_its_verdict_and_keeps_it_in_a_selection(toy):
    tracks = match(tracks_in(toy[1]), toy[0])
    truth, particles = tracks.truth, tracks.particles
    assert list(truth.particle) == [1, 3, 3, -1, -1] and list(truth.pdg) == [211, 211, 211, 0, 0]
    np.testing.assert_allclose(truth.purity, [1, 1, 5 / 6, 0.5, 1], 1e-6)
    np.testing.assert_equal(truth.pt, [0.7, 2, 2, np.nan, np.nan])
    flags = truth.judged, truth.fake, truth.duplicate, truth.finds, particles.found
    assert [list(np.flatnonzero(flag)) for flag in flags] == [[0, 1, 2, 3], [3], [2], [0, 2], [1, 3]]
    chosen = tracks[[2, 0]]
    assert list(chosen.truth.id) == [2**60, 2**60 + 1] and chosen[0].truth.duplicate
    assert list(chosen[0].hits.particle) == [3, 3, 3, 3, 4, 3] and list(chosen[0].hits.position[4]) == [500, 1, 0]
    again = match(tracks[[2, 1]], toy[0])
    assert list(again.truth.duplicate) == [True, False] and list(np.flatnonzero(again.particles.found)) == [3]


def test_other_events_are_refused(toy, tmp_path):
    with pytest.raises(FormatError, match="other.h5: the tracks were not made from it: their events have other ids"):
        match(tracks_in(toy[1]), write_events(tmp_path / "other.h5", (7, 9)))
    many = write_tracks(tmp_path / "many.h5", [["000000"] * 40])
    replace(many, "hits/local", np.full((240, 2), -5.0))
    with pytest.raises(FormatError, match="240 of 240 hits lie on no true hit"):
        match(tracks_in(many), toy[0])
    replace(toy[0], "truth/hits/particle", np.full(36, 3))
    with pytest.raises(FormatError, match="/truth/hits/particle names a row"):
        match(tracks_in(toy[1]), toy[0])


def test_a_closed_file_is_not_taken_for_one_without_truth(toy):
    with EventsFile(toy[0]) as file:
        assert len(file.detector)
    with pytest.raises(ValueError, match="events.h5: is closed"):
        match(tracks_in(toy[1]), file)


def test_a_single_row_is_not_taken_for_tracks(toy, tmp_path):
    row = tracks_in(toy[1])[0]
    for call in lambda: match(row, toy[0]), lambda: write_tables(tmp_path / "row.root", [row]), lambda: list(row):
        with pytest.raises(TypeError, match="not Row|a single row"):
            call()


def test_the_nearest_true_hit_is_that_of_a_brute_force_search(monkeypatch):
    monkeypatch.setattr(verdicts, "MOST_PAIRS", 50)
    random = np.random.default_rng(5)
    (group, true_group), (cells, true_cells) = random.integers(0, 4, (2, 400)), random.uniform(-90, 90, (2, 400, 2))
    distance = np.where(group[:, None] == true_group, np.linalg.norm(cells[:, None] - true_cells, axis=2), np.inf)
    expected = np.where(distance.min(axis=1) < 12, distance.argmin(axis=1), -1)
    assert 50 < np.sum(expected < 0) < 350
    np.testing.assert_equal(verdicts.nearest(group, cells, true_group, true_cells), expected)


def test_a_particle_on_a_cut_is_counted_as_the_program_counts_it(score, tmp_path):
    """The first is on the cut in eta, the second on that in radius, and the third beyond it."""
    events, out = write_events(tmp_path / "events.h5"), write_tracks(tmp_path / "out.h5", [["000000"]])
    replace(events, "truth/particles/momentum", [[2, 0, 2 * np.sinh(4.00001)], [2, 0, 0], [2, 0, 0]])
    replace(events, "truth/particles/vertex", [[0.0, 0, 0], [2, 0, 0], [2.001, 0, 0]])
    assert list(match(tracks_in(out), events).particles.counted) == [True, True, False]
    assert score(events, out)["particles_pt1"] == 2


@pytest.fixture(scope="module")
def simulated(trkmpi, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    trkmpi("simulate", "--events", 3, "--pileup", 10, "events.h5", cwd=folder)
    trkmpi("--device", "cpu", "events.h5", "out.h5", cwd=folder)
    return folder / "events.h5", folder / "out.h5"


def test_the_match_is_the_program_s_track_by_track(trkmpi, score, simulated, tmp_path):
    """A third of the true hits are relabelled, so that there are many tracks of every kind."""
    events, out = tmp_path / "events.h5", simulated[1]
    events.write_bytes(simulated[0].read_bytes())
    with EventsFile(events) as file:
        label = file.read("truth/hits/particle")
    random = np.random.default_rng(1)
    label = np.where(random.random(len(label)) < 0.35, random.integers(-2, 1, len(label)), label)
    replace(
        events,
        "truth/hits/particle",
        np.where(label % 7 == 3, -2, np.where(label % 7 == 5, label - 1, label).clip(min=-2)),
    )
    tracks = match(tracks_in(out), events)
    truth, particles = tracks.truth, tracks.particles[tracks.particles.counted]

    trkmpi("export", "acts", events, out, tmp_path / "csv")
    theirs = pd.concat(map(pd.read_csv, sorted(tmp_path.glob("csv/*-tracks.csv"))))
    kind, genuine = theirs["good/duplicate/fake"].values, truth.particle >= 0
    assert min(truth.fake.sum(), truth.duplicate.sum(), truth.finds.sum(), np.sum(genuine & ~truth.finds)) > 10
    np.testing.assert_equal([truth.fake, ~truth.judged], [kind == "fake", kind == "unknown"])
    np.testing.assert_equal(truth.id[genuine], theirs.particleId.values[genuine])
    np.testing.assert_allclose(np.nan_to_num(truth.purity), theirs.truthMatchProbability, atol=1e-5)

    figures = score("--missed", tmp_path / "missed.csv", events, out)
    missed, ours = pd.read_csv(tmp_path / "missed.csv"), particles[~particles.found]
    assert sorted(zip(missed.event, missed.particle_id, strict=True)) == sorted(zip(ours.event, ours.id, strict=True))
    assert figures["particles_pt0.5"] == np.sum(particles.pt > 0.5)
    assert figures["duplicate_rate"] == pytest.approx(truth.duplicate.sum() / truth.judged.sum(), abs=1e-5)


def test_the_tracker_s_tracks_match_as_the_file_s_do(simulated, unsanitized):
    with EventsFile(simulated[0]) as events:
        rows = events.rows_of(2, "events/cell_offset")
        cells = {name: events.read(f"cells/{name}", rows) for name in ("module", "channel0", "channel1", "activation")}
        tracker = Tracker(events.detector, device="cpu")
        tracks, expected = tracker.reconstruct(**cells, first_event=2), match(tracks_in(simulated[1], 2), events)
        assert match(tracks, events).to_pandas().equals(expected.to_pandas()[list(match(tracks, events).to_dict())])
        tracks = tracker.reconstruct(**cells)
        assert list(match(tracks, events, entries=2).truth.id) == list(expected.truth.id)
        with pytest.raises(ValueError, match="give their rows as `entries`"):
            match(tracks, events)
