"""`trkmpi score` against the outside scorer, which reads the events' CSV files and shares no code with it."""

import h5py
import numpy as np
import pytest
from handmade import write_tracks
from jobs import assert_vertices_agree, edited, outside_score


@pytest.fixture(scope="module", params=["thinned", "full"])
def sample(request, trkmpi, shared, tmp_path_factory):
    """The detector's CSV file, the events' folder, and the events imported."""
    detector, folder = shared / "trackml/detectors.csv.gz", shared / "trackml" / request.param
    events = tmp_path_factory.mktemp(request.param) / "events.h5"
    trkmpi("import", "trackml", "--detector", detector, folder, events)
    return detector, folder, events


@pytest.fixture(scope="module")
def reconstructed(trkmpi, sample):
    out = sample[2].with_name("out.h5")
    trkmpi(sample[2], out)
    return out


@pytest.fixture
def reference(shared, sample):
    return lambda tracks, *options: outside_score(shared, *sample[:2], tracks, *options)


def assert_same_figures(summary, expected):
    figures = {name: value for name, value in summary.items() if isinstance(value, int | float)}
    assert all(figures.pop(f"particles_pt{cut}") > 0 for cut in (1, 0.5, 0.15))
    assert list(figures) == list(expected)
    # Of two equally long tracks that find a particle, either may give its momentum.
    assert figures.pop("pt_resolution") == pytest.approx(expected.pop("pt_resolution"), rel=0.02)
    assert figures == pytest.approx(expected, abs=1.1e-5)


def write_spoiled_truth(events, path):
    """Tracks made of true hits, with hits dropped, added, repeated and moved; some particles have none, some two."""
    random = np.random.default_rng(1)
    with h5py.File(events) as file:
        module, owner, local = (file[f"truth/hits/{name}"][:] for name in ("module", "particle", "local"))
        momentum, charge = file["truth/particles/momentum"][:], file["truth/particles/charge"][:]
        geometry_id, pitch = file["detector/modules/geometry_id"][:], file["detector/modules/pitch"][:]
        ids = list(file["events/id"])
    tracks = []
    for particle, (px, py, pz) in enumerate(momentum):
        own = np.flatnonzero(owner == particle)
        qop = charge[particle] / np.linalg.norm(momentum[particle]) * random.normal(1, 0.02)
        for _ in range(random.choice(3, p=[0.05, 0.85, 0.1])):
            strangers = random.integers(len(owner), size=random.integers(8))
            hits = np.concatenate([own[random.random(len(own)) < 0.85], strangers, own[:1]])
            cells = random.normal(size=(len(hits), 2)) * random.choice([0.3, 9], (len(hits), 1), p=[0.95, 0.05])
            parameters = [0, 0, np.arctan2(py, px), np.arctan2(np.hypot(px, py), pz), qop]
            moved = local[hits] + cells * pitch[module[hits]]
            tracks.append({"module": module[hits], "local": moved, "measurement": hits, "parameters": parameters})
    return write_tracks(path, [tracks], ids, geometry_id=geometry_id)


def test_figures_agree_on_bad_tracks(score, sample, reference, tmp_path):
    out = write_spoiled_truth(sample[2], tmp_path / "out.h5")
    expected = reference(out, "--min-hits", "4")
    assert min(expected.values()) > 0
    assert_same_figures(score("--min-hits", 4, sample[2], out), expected)


def test_figures_agree_on_reconstructed_tracks(score, shared, sample, reference, reconstructed):
    summary = score(sample[2], reconstructed)
    assert_same_figures(summary, reference(reconstructed))
    assert_vertices_agree(summary, shared, *sample[:2], reconstructed)


@pytest.mark.parametrize("sample", ["full"], indirect=True)
def test_figures_agree_on_bad_vertices(score, shared, sample, reconstructed, tmp_path):
    """The weights are random, and a third of the tracks move to the next vertex in the list."""
    random = np.random.default_rng(1)
    with edited(reconstructed, out := tmp_path / "out.h5") as file:
        vertex, count = file["tracks/vertex"][:], len(file["vertices/position"])
        file["tracks/vertex_weight"][:] = random.random(len(vertex)) * (vertex < count)
        moved = (vertex < count) & (random.random(len(vertex)) < 1 / 3)
        file["tracks/vertex"][:] = np.where(moved, (vertex + 1) % count, vertex)
    summary = score(sample[2], out)
    assert all(summary["vertices"][kind] > 0 for kind in ("clean", "merged", "split", "fake", "whole"))
    assert_vertices_agree(summary, shared, *sample[:2], out)


@pytest.mark.parametrize("sample", ["thinned"], indirect=True)
def test_a_submission_earns_the_score_of_its_tracks(trkmpi, score, sample, reference, tmp_path):
    out = write_spoiled_truth(sample[2], tmp_path / "out.h5")
    trkmpi("export", "trackml", sample[2], out, tmp_path / "submission.csv")
    ours = score(sample[2], out)["trackml_score"]
    assert reference(tmp_path / "submission.csv")["trackml_score"] == pytest.approx(ours, abs=1.1e-5)
