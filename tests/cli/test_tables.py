"""Tracks, hits, vertices and particles as tables, on files whose answers are known."""

import sys

import numpy as np
import pytest
from handmade import PARTICLE_PT, replace, write_events, write_tracks_on_vertices
from trkmpi import EventsFile, FormatError, Tracks, TracksFile

MODULES = [[0, 1, 2, 3, 4, 5], [0, 2], [0, 1, 2]]


@pytest.fixture
def tracks(tmp_path):
    with TracksFile(write_tracks_on_vertices(tmp_path / "out.h5")) as file:
        return file.tracks()


@pytest.mark.parametrize(
    "key", [np.array([False, True, True]), slice(None, None, -1), slice(5, 9), [2, -3, 2], [], np.uint64([1]), ([1],)]
)
def test_a_selection_is_numpy_s_and_takes_hits_and_vertices_along(tracks, key):
    rows, chosen = np.arange(3)[key], tracks[key]
    assert list(chosen.pt) == pytest.approx([PARTICLE_PT[row] for row in rows])
    assert list(chosen["pass"]) == list(rows + 3) and list(chosen.event_id) == [[7, 9, 9][row] for row in rows]
    assert list(chosen.index_in_event) == [[0, 0, 1][row] for row in rows]
    assert [list(chosen.hits.module[chosen.hits.track == t]) for t in range(len(rows))] == [MODULES[r] for r in rows]
    heights = [chosen.vertices.z[vertex] if vertex >= 0 else None for vertex in chosen.vertex]
    assert heights == [[5, -3, None][row] for row in rows]
    assert list(chosen[::-1].hits.module) == [module for row in rows[::-1] for module in MODULES[row]]


def test_an_integer_gives_one_row_s_values(tracks):
    assert tracks[-2].pt == pytest.approx(0.7) and tracks[1].covariance.shape == (5, 5)
    assert [list(track.hits.module) for track in tracks] == MODULES
    assert tracks.vertices[tracks[1].vertex].z == -3
    assert list(tracks.vertices[tracks.vertices.z > 0].event_id) == [7, 9]


@pytest.mark.parametrize("key", [3, [-4], [True, False], 0.5, [0.0], (0, 1), True, None, np.uint64([2**64 - 1])])
def test_what_is_no_selection_is_refused(tracks, key):
    with pytest.raises(IndexError, match="Tracks"):
        tracks[key]


def test_momenta_follow_from_the_parameters():
    columns = {"events/track_offset": np.uint64([0, 1])}
    columns["tracks/parameters"] = np.array([[0, 0, np.arctan2(4, -3), np.arctan2(5, 12), -1 / 13]])
    track = Tracks.from_columns(columns)[0]
    assert (track.px, track.py, track.pz, track.p, track.charge) == pytest.approx((-3, 4, 12, 13, -1))


def test_a_data_frame_has_a_row_for_each(tracks, tmp_path):
    frame = tracks[tracks.pt < 1].to_pandas()
    expected = {"event": 2, "event_id": 9, "vertex": 2, "hit_count": 2, "var_z0": 9, "cov_z0_theta": 0.5, "pass": 4}
    assert len(frame) == 2 and frame.loc[0, list(expected)].to_dict() == expected
    assert list(tracks[1:].hits.to_pandas().u) == [1, 1, 2, 2, 2]
    assert tracks.vertices.to_pandas().cov_y_z[0] == pytest.approx(0.3)
    with EventsFile(write_events(tmp_path / "events.h5")) as events:
        particles = events.particles(0)
    assert particles[particles.pt < 1].to_pandas()[["px", "pdg"]].values.tolist() == [[0.7, 211], [0.3, 211]]


def test_awkward_arrays_nest_hits_in_tracks_and_tracks_in_events(tracks):
    pytest.importorskip("awkward")
    assert tracks.to_awkward().hits.module.tolist() == MODULES
    assert tracks[::-1].to_awkward(by_event=True).hits.module.tolist() == [MODULES[:1], [], MODULES[:0:-1]]
    assert tracks[:0].to_awkward(by_event=True).tolist() == [[], [], []]
    assert tracks.vertices[:1].to_awkward(by_event=True).z.tolist() == [[5], [], []]


@pytest.mark.parametrize("library", ["pandas", "awkward"])
def test_a_missing_library_names_its_extra(tracks, library, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ModuleNotFoundError, match=rf"trkmpi\[{library}\]"):
        getattr(tracks, f"to_{library}")()


@pytest.mark.parametrize("dataset, values", [("tracks/hit_offset", [0, 8, 6, 11]), ("tracks/chi2", [1.0, 2.0])])
def test_columns_that_do_not_fit_together_are_refused(tmp_path, dataset, values):
    replace(write_tracks_on_vertices(tmp_path / "out.h5"), dataset, values)
    with TracksFile(tmp_path / "out.h5") as file, pytest.raises(FormatError, match=f"out.h5: /{dataset} is damaged"):
        file.tracks()
