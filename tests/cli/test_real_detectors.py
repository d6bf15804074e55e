"""Detectors and descriptions as users have them: flawed, coarse, partly dead, or unusually large."""

import h5py
import numpy as np
import pytest
from jobs import edited, messages, tables

MUONS = ("--gun", "muon", "--pt", 5, "--particles", 100, "--eta", 2.5, "--events", 5)


@pytest.fixture
def judge(trkmpi, score, tmp_path):
    """Reconstructs a file, and returns its score with the run's warnings."""

    def run(events, *options):
        done = trkmpi("--force", *options, events, tmp_path / "out.h5")
        warnings = [line for line in done.stderr.splitlines() if "warning" in line]
        return score(events, tmp_path / "out.h5") | {"warnings": warnings}

    return run


@pytest.fixture
def simulated(trkmpi, tmp_path):
    def make(*options):
        trkmpi("simulate", "--force", *options, tmp_path / "events.h5")
        return tmp_path / "events.h5"

    return make


def widest_pull(score):
    return max(pull["width"] for pull in score["pulls"])


def write_barrel(path, radii, pitch, beam_sigma_z=50):
    """Each layer is a prism of twenty long modules."""
    r, phi = (grid.ravel() for grid in np.meshgrid(radii, np.linspace(0, 2 * np.pi, 20, endpoint=False), indexing="ij"))
    cos, sin, zero = np.cos(phi), np.sin(phi), np.zeros(len(r))
    with h5py.File(path, "w") as file:
        file.attrs.update(format="trkmpi-events", format_version=1)
        file.create_group("detector/field").attrs.update(kind="constant", value=[0, 0, 2])
        file.create_group("detector/beam").attrs.update(position=[0, 0, 0], sigma=[0.02, 0.02, beam_sigma_z])
        file.create_group("detector/modules").update(
            geometry_id=np.arange(len(r)),
            layer=np.arange(len(r)) // 20,
            center=np.column_stack([r * cos, r * sin, zero]),
            rotation=np.column_stack([-sin, cos, zero, zero, zero, zero + 1, cos, sin, zero]),
            half_u=np.outer(r * np.tan(np.pi / 20), [1, 1]),
            half_v=5 * beam_sigma_z + 1.3 * r,
            pitch=np.tile(pitch, (len(r), 1)),
        )
        file.create_group("events").update(id=np.zeros(0, int), cell_offset=[0])
        file.create_group("cells").update(
            {name: np.zeros(0, int) for name in ("module", "channel0", "channel1", "activation")}
        )
    return path


def barrel_muons(detector):
    return ("--detector", detector, "--gun", "muon", "--pt", 3, "--particles", 50, "--eta", 1, "--events", 2)


def test_pixels_half_a_millimetre_long_make_seeds(simulated, judge, tmp_path):
    barrel = write_barrel(tmp_path / "barrel.h5", (45, 90, 130, 280, 360, 450), (0.05, 0.5))
    assert judge(simulated(*barrel_muons(barrel)))["efficiency_pt1"] == 1


def test_two_hundred_layers_give_one_whole_track_a_particle(simulated, judge, tmp_path):
    barrel = write_barrel(tmp_path / "barrel.h5", np.linspace(50, 750, 200), (0.05, 0.05))
    score = judge(simulated(*barrel_muons(barrel)))
    assert (score["tracks"], score["efficiency_pt1"]) == (100, 1) and score["completeness"] > 0.98


def test_the_search_is_as_long_as_the_beam(simulated, judge, tmp_path):
    barrel = write_barrel(tmp_path / "barrel.h5", (40, 80, 120, 200, 300, 400), (0.05, 0.1), beam_sigma_z=250)
    score = judge(simulated(*barrel_muons(barrel)))
    assert score["efficiency_pt1"] == 1 and not score["warnings"]
    assert np.sum(abs(tables(tmp_path / "out.h5")["tracks/parameters"][:, 1]) > 250) > 15


def test_a_sector_with_two_dead_pixel_layers_keeps_its_tracks(simulated, judge, tmp_path):
    with edited(simulated(*MUONS), tmp_path / "dead.h5") as file:
        modules = file["detector/modules"]
        modules["dead"][...] = np.isin(modules["layer"][()], (1, 3)) & (modules["center"][:, 1] > 0)
    assert judge(simulated("--detector", tmp_path / "dead.h5", *MUONS))["efficiency_pt1"] >= 0.99


def test_a_declared_alignment_error_widens_the_errors(simulated, judge, tmp_path):
    with edited(simulated(*MUONS), tmp_path / "moved.h5") as file:
        modules = file["detector/modules"]
        u_and_v = modules["rotation"][()].reshape(-1, 3, 3)[:, :2]
        shifts = np.random.default_rng(1).normal(0, 0.04, (len(u_and_v), 2, 1))
        modules["center"][...] += (shifts * u_and_v).sum(axis=1)
        modules["resolution"][...] = np.hypot(modules["resolution"][()], 0.04)
    score = judge(tmp_path / "moved.h5")
    assert score["efficiency_pt1"] >= 0.995 and widest_pull(score) < 1.2


@pytest.mark.parametrize("factor", [2, 3, 1000])
def test_errors_that_are_too_small_cost_no_tracks(simulated, judge, tmp_path, factor):
    with edited(simulated(*MUONS, "--smear"), tmp_path / "bold.h5") as file:
        file["measurements/variance"][...] /= factor**2
    score = judge(tmp_path / "bold.h5")
    assert score["efficiency_pt1"] >= 0.995 and score["completeness"] >= 0.85 and score["tracks"] <= 500


def test_a_detector_three_times_worse_than_it_says_keeps_its_tracks(simulated, judge, tmp_path):
    with edited(simulated(*MUONS, "--smear"), tmp_path / "bold.h5") as file:
        file["measurements/variance"][...] /= 9
        file["detector/modules/resolution"][...] /= 3
    score = judge(tmp_path / "bold.h5")
    assert score["efficiency_pt1"] >= 0.99 and score["tracks"] <= 500
    assert "errors are too small" in score["warnings"][0]


@pytest.mark.parametrize("factor", [2, 5])
def test_heavy_ionisation_gives_no_duplicates(simulated, judge, tmp_path, factor):
    with edited(simulated(*MUONS), tmp_path / "heavy.h5") as file:
        file["cells/activation"][...] *= factor
    score = judge(tmp_path / "heavy.h5", "--preset", "full")
    assert score["efficiency_pt1"] >= 0.995 and score["duplicate_rate"] <= 0.004


def test_the_core_of_a_jet_keeps_its_tracks(simulated, judge):
    score = judge(simulated("--jet", 50, "--eta", 1, "--events", 10, "--noise", 0))
    assert score["efficiency_pt1"] >= 0.9 and score["fake_rate"] <= 0.02


@pytest.mark.parametrize("preset", ["fast", "standard", "full"])
def test_loopers_and_forward_particles_in_three_tesla_run(simulated, judge, tmp_path, preset):
    events = simulated("--pileup", 40, "--field-scale", 1.5, "--turns", 10, "--eta", 6, "--events", 1)
    score = judge(events, "--preset", preset)
    assert score["efficiency_pt1"] >= 0.99 and score["fake_rate"] <= 0.01 and score["duplicate_rate"] <= 0.01
    assert not tables(tmp_path / "out.h5")["events/status"].any()


@pytest.mark.parametrize(("detector", "wrong", "right"), [("tpc", "standard", "tpc"), ("stereo", "tpc", "standard")])
def test_a_preset_that_cannot_work_is_refused_with_the_one_that_can(
    trkmpi, simulated, tmp_path, detector, wrong, right
):
    events = simulated("--detector", detector, "--particles", 5, "--events", 1)
    (message,) = messages(trkmpi("--preset", wrong, events, tmp_path / "out.h5", ranks=2, status=2))
    assert events.name in message and f"the preset {right}" in message
    assert not (tmp_path / "out.h5").exists()
