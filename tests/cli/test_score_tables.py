"""The bins, the selections and the binned tables of `trkmpi score`."""

import h5py
import numpy as np
import pytest
from handmade import replace, toy_track, write_events, write_tracks

TRACKS = ["000000", "111111", "0001 2", "11122 ", "2221 1", "22  11"]  # the last alone is fake; its first hits are 2's


@pytest.fixture
def events(tmp_path):
    """A muon of 2 GeV at eta 0 and a pion of 0.7 GeV at -1.2 from one collision, and a kaon at 2.2 from another."""
    path = write_events(tmp_path / "events.h5")
    with h5py.File(path, "r+") as file:
        file["truth/particles/pdg"][:] = [-13, 211, -321]
        file["truth/particles/collision"] = [5, 5, 3]
        file["truth/particles/momentum"][:, 2] = [0, 0.7 * np.sinh(-1.2), 0.3 * np.sinh(2.2)]
    return path


@pytest.fixture
def out(tmp_path):
    tracks = [toy_track(pattern) for pattern in TRACKS]
    for track, eta in zip(tracks, [0.1, -1.2, 0.1, -1.2, 2.2, 2.2], strict=True):
        track["parameters"][3:] = 2 * np.arctan(np.exp(-eta)), track["parameters"][4] / np.cosh(eta)
    path = write_tracks(tmp_path / "out.h5", [tracks])
    replace(path, "tracks/holes", [0, 0, 1, 0, 1, 2])
    return path


def columns(table, *names):
    return [tuple(row[name] for name in names) for row in table]


def gun(folder, momenta, digits=17):
    """300 events of particles at any phi, whose tracks have errors of 1% in q/pT for each GeV, and 0.1 mm in d0."""
    random, ids = np.random.default_rng(1), list(range(300))
    pt, phi = np.resize(momenta, 900), random.uniform(-3, 3, 900)
    events = write_events(folder / "gun.h5", ids)
    momentum = np.column_stack([pt * np.cos(phi), pt * np.sin(phi), 0 * pt])
    replace(events, "truth/particles/momentum", np.char.mod(f"%.{digits}g", momentum).astype(float))
    out = write_tracks(folder / "gun-out.h5", [["000000", "111111", "222222"]] * 300, ids)
    qop = random.normal(1, 0.01 * pt) / pt
    replace(
        out, "tracks/parameters", np.column_stack([random.normal(0, 0.1, 900), 0 * pt, phi, 0 * pt + np.pi / 2, qop])
    )
    return events, out


@pytest.mark.parametrize(("pt", "digits"), [(1, 17), (0.5, 8), (0.15, 6)])
def test_rounding_splits_no_gun_at_a_cut_or_an_edge(score, tmp_path, pt, digits):
    summary = score("--pt-min", pt, "--pt-bins", f"0.1,{pt},3", *gun(tmp_path, [pt], digits))
    assert summary[f"particles_pt{pt}"] == summary["pulls"][0]["tracks"] == 900
    assert columns(summary["rates_by_pt"], "particles", "at") == [(0, None), (900, pt)]


def test_each_momentum_of_a_gun_has_a_bin_with_its_resolutions(score, tmp_path):
    summary = score(*gun(tmp_path, [5, 10, 1], digits=6))  # the first two share a default bin
    assert columns(summary["rates_by_pt"], "at", "particles") == [(1, 300), (5, 300), (10, 300)]
    central = [row for row in summary["resolutions_by_pt_and_eta"] if row["tracks"]]
    assert columns(central, "gun_pt", "from") == [(1, 0), (5, 0), (10, 0)]
    for row, pt in zip(summary["resolutions_by_pt"] + central, [1, 5, 10] * 2, strict=True):
        for name, sigma in ("pt", 0.01 * pt), ("d0", 0.1):
            assert abs(row[name] - sigma) < 3 * row[f"{name}_error"]
            assert row[f"{name}_error"] == pytest.approx(0.96 * sigma / np.sqrt(300), rel=0.35)  # for a Gaussian


def test_a_spectrum_keeps_the_default_bins(score, tmp_path):
    summary = score(*gun(tmp_path, np.linspace(1, 1.4, 40)))
    assert len(summary["rates_by_pt"]) == 14 and "gun_momenta" not in summary["sample"]


def test_own_bins_leave_out_what_lies_beyond_them(score, events, out):
    summary = score("--pt-min", 0, "--eta-bins", "-2:1:2", "--pt-bins", "0.5:2:2", events, out)
    assert columns(summary["rates_by_pt"], "from", "to", "particles") == [(0.5, 1, 1), (1, 2, 1)]
    assert columns(summary["rates_by_eta"], "to", "judged", "duplicate_rate") == [(-0.5, 2, 0.5), (1, 2, 0.5)]
    hits = columns(summary["hits_by_eta"], "hits", "hits_error", "holes", "holes_error")
    assert hits == [(5.5, 0.5, 0, 0), (5.5, 0.5, 0.5, 0.5)]
    assert summary["tracks"] == 6 and summary["particles_pt0.15"] == 3


@pytest.mark.parametrize(
    ("options", "recorded", "expected"),
    [
        (["--species", "muon"], {"species": "muon"}, (1, 1, 2, 0, 0.5)),
        (["--species", "pion,321"], {"species": "pion,321"}, (2, 0.5, 4, 0.25, 0.25)),
        (["--eta", "1.2"], {"eta_min": -1.2, "eta_max": 1.2}, (2, 1, 4, 0, 0.5)),
        (["--eta", "1,3"], {"eta_min": 1, "eta_max": 3}, (1, 0, 2, 0.5, 0)),
        (["--abs-eta", "1,2"], {"abs_eta_min": 1, "abs_eta_max": 2}, (1, 1, 2, 0, 0.5)),
        (["--collision", "3"], {"collision": 3}, (1, 0, 2, 0.5, 0)),
        (
            ["--collision", "hard", "--species", "pion,kaon"],
            {"species": "pion,kaon", "collision": "hard"},
            (1, 1, 2, 0, 0.5),
        ),
    ],
)
def test_a_selection_narrows_particles_and_tracks_and_is_recorded(score, events, out, options, recorded, expected):
    summary = score(*options, events, out)
    names = "particles_pt0.15", "efficiency_pt0.15", "tracks", "fake_rate", "duplicate_rate"
    assert columns([summary], *names) == [expected]
    assert summary["selection"] == recorded and "shared_hit_share" not in summary


def test_a_selection_that_the_truth_cannot_make_is_refused_or_warned_of(trkmpi, events, out):
    assert "none of the 3 particles is selected" in trkmpi("score", "--species", "proton", events, out).stderr
    replace(events, "truth/particles/pdg", [13, 0, 0])
    assert "leaves out 2 of 3 particles" in trkmpi("score", "--species", "muon", events, out).stderr
    for option, value, column in ("--species", "muon", "pdg"), ("--collision", "hard", "collision"):
        replace(events, f"truth/particles/{column}", None)
        done = trkmpi("score", option, value, events, out, status=1)
        assert f"{events}: {option} needs /truth/particles/{column}" in done.stderr and done.stdout == ""


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("--pt-bins", "2,1"),
        ("--pt-bins", "0:10:5"),
        ("--eta-bins", "1,nan"),
        ("--phi-bins", "0:1:201"),
        ("--species", "-13"),
        ("--abs-eta", "-1,1"),
        ("--collision", "soft"),
    ],
)
def test_bins_and_selections_that_mean_nothing_are_refused(trkmpi, option, value):
    assert option in trkmpi("score", option, value, "events.h5", "out.h5", status=2).stderr
