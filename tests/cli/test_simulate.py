"""trkmpi simulate: what the events hold, and that they depend on nothing but the options."""

import numpy as np
import pytest
from jobs import read_all

MUONS = ("--gun", "muon", "--pt", 10)


@pytest.fixture
def simulate(trkmpi, tmp_path):
    def run(*arguments, ranks=None, name="events.h5"):
        trkmpi("simulate", "--force", *arguments, tmp_path / name, ranks=ranks)
        return read_all(tmp_path / name)

    return run


def pt_and_eta(events):
    momentum = events["truth/particles/momentum"]
    pt = np.hypot(momentum[:, 0], momentum[:, 1])
    return pt, np.arcsinh(momentum[:, 2] / pt)


def differing(first, second):
    assert first.keys() == second.keys()
    return [name for name in first if not np.array_equal(first[name], second[name])]


@pytest.mark.parametrize(("events", "ranks"), [(17, 3), (2, 4)])
def test_any_number_of_ranks_writes_the_same_bits(simulate, events, ranks):
    options = ("--events", events, "--pileup", 3, "--noise", 3, "--dead-modules", 0.05)
    alone = simulate(*options)
    assert list(alone["events/id"]) == list(range(events))
    assert differing(alone, simulate(*options, ranks=ranks)) == []


def test_the_seed_changes_the_events_but_not_the_detector(simulate):
    options = (*MUONS, "--dead-modules", 0.05)
    changed = differing(simulate(*options), simulate(*options, "--seed", 2))
    assert "truth/particles/momentum" in changed
    assert not any(name.startswith("detector") for name in changed)


def test_a_default_event_resembles_trackml(simulate):
    events = simulate("--events", 1)
    pt, eta = pt_and_eta(events)
    assert 8000 < len(pt) < 12000
    assert np.quantile(pt, [0.25, 0.5, 0.9]) == pytest.approx([0.214, 0.354, 1.06], rel=0.1)
    assert 3.99 < abs(eta).max() < 4
    assert np.mean(abs(events["truth/particles/pdg"]) == 211) > 0.75
    assert 0.03 < np.mean(np.hypot(*events["truth/particles/vertex"].T[:2]) > 2) < 0.05

    collision, vertex = events["truth/particles/collision"], events["truth/particles/vertex"]
    at_beam = np.hypot(*vertex.T[:2]) < 1
    points = np.unique(np.column_stack([collision, vertex])[at_beam], axis=0)
    assert list(points[:, 0]) == list(range(collision.max() + 1)) and 150 < len(np.unique(points[:, 3])) == len(points)
    assert set(np.diff(collision)) == {0, 1}  # the displaced ones are listed among the others of their collision

    owner = events["truth/hits/particle"]
    assert 0.1 < np.mean(owner == -1) < 0.15
    assert np.array_equal(np.bincount(owner[owner >= 0], minlength=len(pt)), events["truth/particles/hits"])
    cells = np.column_stack([events[f"cells/{name}"] for name in ("module", "channel0", "channel1")])
    assert 300_000 < len(np.unique(cells, axis=0)) == len(cells) < 520_000
    binary = events["detector/modules/charge_spread"][events["cells/module"]] == 0
    assert set(events["cells/activation"][binary]) == {1}


def test_the_gun_fires_both_charges_within_the_range(simulate):
    events = simulate(*MUONS, "--particles", 50, "--events", 4, "--eta", "-1,2.5", "--beam", "1,-2,300")
    pt, eta = pt_and_eta(events)
    assert pt == pytest.approx(np.full(200, 10))
    assert -1 < eta.min() < -0.8
    assert 2.3 < eta.max() < 2.5
    assert set(zip(events["truth/particles/pdg"], events["truth/particles/charge"], strict=True)) == {
        (13, -1),
        (-13, 1),
    }
    assert list(events["detector/beam@position"]) == [1, -2, 300]
    assert events["truth/particles/vertex"].mean(axis=0) == pytest.approx([1, -2, 300], rel=0.04)
    assert events["truth/hits/particle"].min() == 0
    assert list(events["truth/particles/collision"]) == 4 * list(range(50))


def test_the_gun_draws_evenly_from_a_list_or_in_log_pt_from_a_range(simulate):
    options = ("--gun", "muon", "--particles", 3000, "--events", 1, "--smear", "--eta", "7:8")
    pt, eta = pt_and_eta(simulate(*options, "--pt", "100,1,10"))
    assert [np.isclose(pt, value).mean() for value in (1, 10, 100)] == pytest.approx(3 * [1 / 3], abs=0.03)
    assert [eta.min(), eta.max()] == pytest.approx([7, 8], abs=0.01)
    pt, _ = pt_and_eta(simulate(*options, "--pt", "1:100"))
    assert np.quantile(np.log10(pt), [0, 0.25, 0.5, 1]) == pytest.approx([0, 0.5, 1, 2], abs=0.05)


def test_two_pts_are_said_to_be_no_range(trkmpi, tmp_path):
    assert "--pt 1:10" in trkmpi("simulate", "--gun", "muon", "--pt", "1,10", "--events", 0, tmp_path / "e.h5").stderr


def test_collisions_spread_about_a_tilted_beam(simulate):
    beam = ("--beam", "1,-2,300", "--beam-sigma", "0.02,0,30", "--beam-slope", "-0.1,0.002")
    events = simulate(*MUONS, "--particles", 1000, "--events", 1, "--smear", *beam)
    assert events["detector/beam@sigma"] == pytest.approx([0.02, 0, 30])
    assert events["detector/beam@slope"] == pytest.approx([-0.1, 0.002])
    x, y, z = (events["truth/particles/vertex"] - [1, -2, 300]).T
    assert [np.sqrt(np.mean(np.square(d))) for d in (x + 0.1 * z, z)] == pytest.approx([0.02, 30], rel=0.07)
    assert y == pytest.approx(0.002 * z, abs=1e-6)


def test_dead_modules_give_no_cells(simulate):
    events = simulate("--events", 1, "--particles", 300, "--dead-modules", 0.05)
    dead = events["detector/modules/dead"]
    assert dead.sum() == pytest.approx(0.05 * len(dead), abs=0.5)
    assert len(events["cells/module"]) > len(events["truth/hits/module"]) > 1000
    assert not dead[events["cells/module"]].any()
    assert not dead[events["truth/hits/module"]].any()


@pytest.mark.parametrize("scale", [1, -1, 0])
def test_tracks_bend_with_the_scaled_field(simulate, scale):
    events = simulate("--gun", "muon", "--pt", 2, "--eta", 0, "--events", 1, "--field-scale", scale)
    module, local = events["truth/hits/module"][-1], events["truth/hits/local"][-1]
    axes = events["detector/modules/rotation"][module].reshape(3, 3)
    x, y, _ = events["detector/modules/center"][module] + local @ axes[:2]
    px, py, _ = events["truth/particles/momentum"][0]
    expected = -scale * events["truth/particles/charge"][0] * 0.3e-3 * 2 * np.hypot(x, y) / (2 * 2)
    assert np.angle(complex(x, y) / complex(px, py)) == pytest.approx(expected, abs=0.01)


def test_smeared_measurements_have_unit_pulls_and_strips_their_middle(simulate):
    events = simulate(*MUONS, "--detector", "stereo", "--particles", 1000, "--events", 1, "--smear")
    order = np.argsort(events["truth/hits/module"], kind="stable")
    module = events["measurements/module"]
    assert np.array_equal(module, events["truth/hits/module"][order])
    measured, true = events["measurements/local"], events["truth/hits/local"][order]
    pulls = (measured - true) / np.sqrt(events["measurements/variance"])
    strip = events["detector/modules/pitch"][module, 1] == 2 * events["detector/modules/half_v"][module]
    assert [pulls[:, 0].std(), pulls[~strip, 1].std()] == pytest.approx([1, 1], abs=0.03)
    assert set(measured[strip, 1]) == set(true[strip, 1]) == {0}


def test_a_jet_is_narrow(simulate):
    events = simulate("--jet", 500, "--events", 1)
    assert set(events["truth/particles/collision"]) == {0}
    momentum = events["truth/particles/momentum"]
    direction = momentum / np.linalg.norm(momentum, axis=1, keepdims=True)
    assert len(direction) == 500
    assert (direction @ direction.T).min() > np.cos(0.1)


def test_noise_alone_and_empty_events(simulate):
    noise = simulate("--pileup", 0, "--noise", 10, "--events", 1)
    assert set(noise["truth/hits/particle"]) == {-1}
    assert len(noise["cells/module"]) == pytest.approx(8 * len(noise["detector/modules/dead"]), rel=0.02)
    assert list(simulate("--pileup", 0, "--noise", 0, "--events", 2)["events/cell_offset"]) == [0, 0, 0]
    assert list(simulate("--events", 0)["events/cell_offset"]) == [0]


def test_a_files_detector_gives_the_events_of_the_built_in_one(simulate, tmp_path):
    options = ("--particles", 20, "--events", 1, "--eta", 0.9)
    built_in = simulate("--detector", "tpc", *options, name="first.h5")
    assert differing(built_in, simulate("--detector", tmp_path / "first.h5", *options)) == []


def test_tpc_events_have_a_hundred_clusters_a_particle_and_eight_cells_a_cluster(simulate):
    events = simulate("--detector", "tpc", "--particles", 1000, "--events", 1, "--noise", 0, "--turns", 0.6)
    assert 0.89 < abs(pt_and_eta(events)[1]).max() < 0.9
    in_tpc = events["detector/modules/layer"] <= 152
    clusters = in_tpc[events["truth/hits/module"]].sum()
    assert 100_000 < clusters < 140_000
    assert in_tpc[events["cells/module"]].sum() >= 8 * clusters


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--detector", "atlas"), "barrel-endcap, stereo, tpc"),
        (("--gun", "muon"), "--pt"),
        (("--pt", 1), "--gun"),
        (("--gun", "photon", "--pt", 1), "photon"),
        *((("--gun", "muon", "--pt", pt), "--pt needs") for pt in ("10:1", "1:2:3", "1,2:3", "1,0")),
        (("--pileup", 1, "--particles", 1), "not both"),
        (("--pileup", "nan"), "--pileup"),
        (("--particles", 10**9), "at most"),
        (("--eta", "2,1"), "--eta"),
        (("--eta", "1,2,3"), "--eta"),
        (("--beam", "1,2"), "--beam"),
        (("--beam-sigma", "1,-1,1"), "--beam-sigma"),
        (("--beam-slope", "0,0.2"), "--beam-slope"),
        (("--dead-modules", 5), "at most 1"),
    ],
)
def test_wrong_usage_is_named(trkmpi, tmp_path, arguments, cause):
    assert cause in trkmpi("simulate", *arguments, tmp_path / "events.h5", status=2).stderr
    assert not list(tmp_path.iterdir())


def test_an_existing_file_is_kept_and_is_no_detector(trkmpi, tmp_path):
    path = tmp_path / "notes.h5"
    path.write_text("notes")
    assert "--force" in trkmpi("simulate", path, ranks=2, status=1).stderr
    assert "notes.h5" in trkmpi("simulate", "--detector", path, tmp_path / "events.h5", ranks=2, status=1).stderr
    assert path.read_text() == "notes"
    assert list(tmp_path.iterdir()) == [path]
