"""The Python package, on files whose answers are known and on the program's own output."""

import json
import os
import subprocess
import sys
from html.parser import HTMLParser

import h5py
import numpy as np
import pytest
from handmade import PARTICLE_PT, PLANES, replace, write_events, write_tracks, write_tracks_on_vertices
from PIL import Image
from trkmpi import EventsFile, FormatError, TracksFile
from trkmpi.display import draw_event


@pytest.fixture
def events(tmp_path):
    return write_events(tmp_path / "events.h5", ids=(7, 8, 9))


@pytest.fixture
def out(tmp_path):
    return write_tracks(tmp_path / "out.h5", [["000000"], [], ["1 1", "222"]], ids=(7, 8, 9))


@pytest.fixture
def with_vertices(tmp_path):
    """The first event has one vertex and the last two. Its tracks are on the second of them, and on none."""
    out = write_tracks_on_vertices(tmp_path / "out.h5")
    with h5py.File(out, "r+") as file:
        file["tracks/vertex_weight"] = np.float32([1, 0.5, 0])
    return out


@pytest.fixture(scope="module")
def plot(root):
    def run(*arguments, status=0):
        command = [sys.executable, "-m", "trkmpi", *map(str, arguments)]
        environment = {**os.environ, "PYTHONPATH": str(root / "python")}
        done = subprocess.run(command, capture_output=True, text=True, env=environment)
        assert done.returncode == status and "Warning" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture(scope="module")
def real_run(trkmpi, tmp_path_factory):
    """A folder with events.h5, out.h5, score.json and timing.json."""
    folder = tmp_path_factory.mktemp("run")
    trkmpi("simulate", "--events", 2, "--pileup", 5, "events.h5", cwd=folder)
    trkmpi("--timing", "timing.json", "events.h5", "out.h5", cwd=folder)
    (folder / "score.json").write_text(trkmpi("score", "--json", "events.h5", "out.h5", cwd=folder).stdout)
    return folder


def test_tracks_come_as_arrays(out):
    with h5py.File(out, "r+") as file:
        file["tracks/parameters"][0, 3:] = [np.pi / 6, -0.25]
    with TracksFile(out) as file:
        everything, empty, last = file.tracks(), file.tracks(1), file.tracks(-1)
    assert list(everything.event) == [0, 2, 2] and len(empty) == 0
    assert everything.pt == pytest.approx(PARTICLE_PT)
    assert everything.eta == pytest.approx([np.arcsinh(np.sqrt(3)), 0, 0], abs=1e-6)
    assert list(everything.charge) == [-1, 1, 1]
    assert list(last.hits.track) == [0, 0, 1, 1, 1] and list(last.hits.module) == [0, 2, 0, 1, 2]
    assert list(np.diag(last.covariance[1])) == [4, 9, 1, 2, 3]
    assert last.covariance[1, 1, 3] == last.covariance[1, 3, 1] == 0.5


def test_a_track_s_vertex_is_a_row_of_the_vertices_that_are_read_with_it(with_vertices):
    with TracksFile(with_vertices) as file:
        everything, last = file.vertices(), file.vertices(-1)
        assert list(file.tracks().vertex) == [0, 2, -1] and list(file.tracks(2).vertex) == [1, -1]
        assert list(file.tracks(2).vertex_weight) == [0.5, 0]
        assert file.vertices(1).errors.shape == (0, 3) and len(file.tracks(1).vertex) == 0
    assert list(everything.event) == [0, 2, 2] and list(everything.z) == [5, 20, -3]
    assert list(last.chi2) == [2, 3] and list(last.ndf) == [5, 6] and list(last.errors[1]) == [1, 2, 3]
    np.testing.assert_allclose(last.covariance[0], [[1, 0.1, 0.2], [0.1, 4, 0.3], [0.2, 0.3, 9]])


def test_a_track_on_another_event_s_vertex_is_refused(with_vertices):
    replace(with_vertices, "tracks/vertex", np.uint32([1, 0, 0]))
    with TracksFile(with_vertices) as file, pytest.raises(FormatError, match="out.h5: /tracks/vertex is damaged"):
        file.tracks()


def test_a_user_s_own_vertices_in_a_file_of_the_first_version_are_ignored(events, with_vertices):
    with h5py.File(with_vertices, "r+") as file:
        file.attrs["program_version"] = "0.1.0"
    with EventsFile(events) as cells, TracksFile(with_vertices) as file:
        assert file.vertices().covariance.shape == (0, 3, 3) and file.tracks().vertex is None
        assert len(draw_event(cells, file, event=2).axes) == 3  # two views and the colour bar
        with pytest.raises(IndexError, match="has 3 events"):
            file.vertices(3)


@pytest.mark.parametrize(
    "stored, expected",
    [(None, None), (np.uint32([4, 0, 2**32 - 1] * 3), [4, 0, -1]), (np.ones(9), None), (np.ones((9, 2), int), None)],
)
def test_particles_have_a_collision_if_the_file_has_an_integer_for_each(events, stored, expected):
    if stored is not None:
        with h5py.File(events, "r+") as file:
            file["truth/particles/collision"] = stored
    with EventsFile(events) as file:
        np.testing.assert_equal(file.particles(1).collision, expected)


def test_cells_are_placed_in_space(events):
    with EventsFile(events) as file:
        expected = [[100 * (plane + 1), particle, 0] for particle in range(3) for plane in range(PLANES)]
        np.testing.assert_allclose(file.positions(2), expected, atol=1e-4)
        assert list(file.particles(1).pt) == PARTICLE_PT
        with pytest.raises(IndexError, match="has 3 events"):
            file.positions(3)


def test_wrong_files_are_named(events, out, tmp_path):
    with pytest.raises(FormatError, match="events.h5: is not a trkmpi-tracks file"):
        TracksFile(events)
    with pytest.raises(FormatError, match="partial.h5: incomplete"):
        TracksFile(write_tracks(tmp_path / "partial.h5", [["00"]], complete=0))
    with pytest.raises(FormatError, match="cannot be read as HDF5"):
        EventsFile(__file__)
    with h5py.File(events, "r+") as file:
        file.attrs.update(format=np.bytes_("trkmpi-events"), format_version=4)
    with pytest.raises(FormatError, match="has format version 4"):
        EventsFile(events)


def test_a_track_is_drawn_from_its_perigee_to_its_last_hit(events, out):
    with EventsFile(events) as cells, TracksFile(out) as tracks:
        (from_end,), (from_side,) = (
            view.collections[0].get_segments() for view in draw_event(cells, tracks, 2, 0.5).axes[:2]
        )
        assert not draw_event(cells, tracks, event=1).axes[0].collections[0].get_segments()
    np.testing.assert_allclose(from_end[[0, -1]], [[0, 1], [300, 1]], atol=0.05)
    np.testing.assert_allclose(from_side[[0, -1]], [[-3, 1], [0, 300]], atol=0.05)


def test_a_track_is_drawn_from_its_vertex_in_that_vertex_s_colour(events, with_vertices):
    with h5py.File(with_vertices, "r+") as file:
        file["tracks/parameters"][1, 3] = np.pi / 4
    with EventsFile(events) as cells, TracksFile(with_vertices) as tracks:
        loose, held, dots, star = draw_event(cells, tracks, event=2).axes[-1].collections
        assert len(draw_event(cells, tracks, event=1).axes) == 3
    # Both fly along x from (0, 1, -3); the first at 45 degrees to z, and past its vertex after 0.5 mm.
    np.testing.assert_allclose(held.get_segments(), [[[-2.5, 1], [-1.5, 1]]], atol=1e-5)
    np.testing.assert_allclose(loose.get_segments(), [[[-3, 1], [-3, 1]]], atol=1e-5)
    assert dots.get_offsets().tolist() == [[20, 0], [-3, 1]] and star.get_offsets().tolist() == [[20, 0]]
    first, second = dots.get_facecolors().tolist()
    assert held.get_colors().tolist() == [second] != [first]


def test_tracks_are_not_drawn_over_other_events(plot, events, out, tmp_path):
    replace(events, "events/id", [1, 2, 3])
    assert "was not made from" in plot("event", events, out, "-o", tmp_path / "event.png", status=1).stderr


def test_tracks_are_not_drawn_over_other_events_of_the_same_ids(events, out):
    with h5py.File(events, "r+") as file:
        file["cells/module"][:] = 0
    with EventsFile(events) as cells, TracksFile(out) as tracks, pytest.raises(FormatError, match="was not made from"):
        draw_event(cells, tracks)


def test_a_wrong_fit_does_not_widen_the_view(events, out):
    with h5py.File(out, "r+") as file:
        file["tracks/parameters"][0, 1] = 1e5
    with EventsFile(events) as cells, TracksFile(out) as tracks:
        assert draw_event(cells, tracks).axes[1].get_xlim()[1] < 100


def test_a_detector_of_discs_alone_is_seen_whole_from_the_end(events):
    replace(events, "detector/modules/center", [[50, 0, 200.0 * (m + 1)] for m in range(PLANES)])
    replace(events, "detector/modules/rotation", [np.eye(3).ravel()] * PLANES)
    with EventsFile(events) as cells:
        assert len(draw_event(cells).axes[0].lines[0].get_xdata()) == PLANES * len(PARTICLE_PT)


def test_a_run_without_tracks_has_a_report(trkmpi, plot, events, tmp_path):
    out = write_tracks(tmp_path / "none.h5", [[]])
    (tmp_path / "score.json").write_text(trkmpi("score", "--json", events, out).stdout)
    plot("report", tmp_path / "score.json", "-o", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "<td>tracks</td><td>0</td>" in page and "Vertices" not in page


def test_the_first_vertex_lies_at_a_true_collision_and_among_its_tracks(real_run):
    with EventsFile(real_run / "events.h5") as events, TracksFile(real_run / "out.h5") as file:
        particles, tracks, vertices = events.particles(1), file.tracks(), file.vertices()
    first = list(vertices.event).index(1)
    nearest = np.argmin(np.linalg.norm(particles.vertex - vertices.position[first], axis=1))
    collision = np.median(particles.vertex[particles.collision == particles.collision[nearest]], axis=0)
    assert np.all(abs(vertices.position[first] - collision) < 5 * vertices.errors[first])
    assert np.median(tracks.z0[tracks.vertex == first]) == pytest.approx(collision[2], abs=0.2)


def test_commands_write_their_pictures(plot, real_run, tmp_path):
    plot("event", real_run / "events.h5", real_run / "out.h5", "-o", tmp_path / "event.png")
    plot("plots", real_run / "score.json", "--only", "pulls", "--only", "p-values", "--prefix", "a-", "-o", tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a-p-values.png", "a-pulls.png", "event.png"]
    assert all(len(Image.open(path).getcolors()) > 20 for path in tmp_path.iterdir())


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)


def test_a_report_holds_two_runs_in_one_file_and_keeps_labels_as_text(plot, real_run, tmp_path):
    score, timing, label = real_run / "score.json", real_run / "timing.json", r"<script>$\nosuch$"
    runs = [score, score, "--timing", timing, "--timing", timing, "--label", label, "--label", "b"]
    plot("report", *runs, "-o", tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert label in page.texts and "script" not in dict(page.tags)
    assert [attributes["src"][:14] for tag, attributes in page.tags if tag == "img"] == ["data:image/png"] * 11
    for name, file in (("efficiency_pt0.5", score), ("events_per_second", timing)):
        at = page.texts.index(name)
        assert page.texts[at + 1 : at + 3] == [f"{json.loads(file.read_text())[name]:.5g}"] * 2
    at = page.texts.index("z_resolution")
    assert page.texts[at + 1 : at + 3] == [f"{json.loads(score.read_text())['vertices']['z_resolution']:.5g}"] * 2
    assert "is not the JSON that" in plot("report", timing, "-o", tmp_path / "report.html", status=1).stderr
