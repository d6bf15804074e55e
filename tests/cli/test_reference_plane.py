"""Tracks on a reference plane: in the file, the commands and Python; and the score's forward view."""

import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
from handmade import replace, write_events, write_tracks
from trkmpi import EventsFile, ReferencePlane, Tracker, TracksFile, match, plots
from trkmpi.display import draw_event
from trkmpi.runs import Run

PLANE = [50, 1, 2, 0, 1, 0, 0, 0, 1, 1, 0, 0]  # across x, like the toy detector
NO_SPOT = "--device", "cpu", "--preset", "telescope"
SLOPE, FIELD = 0.02, 0.5


@pytest.fixture
def toy(tmp_path):
    """Particles of 2, 0.7 and 0.3 GeV start along x, the first 5 mm beside the beam, in a field along z. The first has
    a track, which leaves the plane at (u, v) = (4, -3) with du/dw = SLOPE."""
    events, out = write_events(tmp_path / "events.h5"), write_tracks(tmp_path / "out.h5", [["000000"]])
    replace(events, "truth/particles/vertex", [[0, 5, 0], [0, 0, 0], [0, 0, 0]])
    replace(out, "tracks/parameters", np.float32([[4, -3, np.arctan(SLOPE), np.pi / 2, 0.55]]))
    with h5py.File(events, "r+") as file, h5py.File(out, "r+") as tracks:
        file["detector/field"].attrs["value"] = [0, 0, FIELD]
        tracks.attrs.update(format_version=2, reference_plane=PLANE)
    return events, out


@pytest.fixture(scope="module")
def runs(trkmpi, tmp_path_factory):
    """A telescope's events, and their tracks; and the same with the beam's position further upstream."""
    folder = tmp_path_factory.mktemp("telescope")
    for name, beam in ("near", "0,0,-100"), ("far", "0,0,-300"):
        trkmpi("simulate", "--detector", "telescope", "--particles", 30, "--beam", beam, f"{name}.h5", cwd=folder)
        trkmpi(*NO_SPOT, f"{name}.h5", f"{name}-out.h5", cwd=folder)
    return folder


def test_the_truth_is_carried_to_the_plane_and_compared_by_slopes(score, toy):
    radius = 2 / (0.299792458e-3 * FIELD)
    turn = np.arcsin(50 / radius)
    true = [5 - radius * (1 - np.cos(turn)) - 1, -2, -np.tan(turn), 0, 0.5]
    forward = score(*toy)["forward"]
    assert [row["parameter"] for row in forward["resolutions"]] == ["u", "v", "slope_u", "slope_v", "qop"]
    residuals = np.subtract([4, -3, SLOPE, 0, 0.55], true)
    np.testing.assert_allclose([row["mean"] for row in forward["resolutions"]], residuals, atol=1e-6)
    errors = np.sqrt([4, 9, 1, 2, 3]) * [1, 1, 1 + SLOPE**2, np.hypot(1, SLOPE), 1]
    np.testing.assert_allclose([row["mean"] for row in forward["pulls"]], residuals / errors, atol=1e-6)


def test_the_forward_view_counts_by_momentum_whatever_the_start_and_the_angle(trkmpi, score, toy, tmp_path):
    replace(toy[0], "truth/particles/momentum", [[0, 0, 12], [3, 0, 0], [0.3, 0, 0]])
    summary = score("--p-bins", "1,5,20", "--missed", tmp_path / "missed.csv", *toy)
    figures = [summary["forward"][f"{name}_p{cut}"] for cut in (10, 2, 0) for name in ("particles", "efficiency")]
    assert figures == [1, 1, 2, 0.5, 3, 0.33333] and (summary["particles_pt1"], summary["efficiency_pt1"]) == (1, 0)
    assert [(row["particles"], row["found"]) for row in summary["forward"]["rates_by_p"]] == [(1, 0), (1, 1)]
    assert len(pd.read_csv(tmp_path / "missed.csv")) == 2
    assert ["efficiency_p2", "0.5"] in map(str.split, trkmpi("score", *toy).stdout.splitlines())
    with TracksFile(toy[1]) as file:
        assert match(file.tracks(), toy[0]).particles.counted.all()


def test_python_and_export_name_u_and_v_and_have_no_d0(trkmpi, toy, tmp_path):
    with TracksFile(toy[1]) as file:
        tracks = file.tracks()[[0]]
    assert tracks.reference == ReferencePlane((50, 1, 2), (0, 1, 0), (0, 0, 1), (1, 0, 0))
    with pytest.raises(AttributeError, match="u and v in place of d0"):
        tracks.d0  # noqa: B018
    row = tracks.to_pandas().iloc[0]
    names = ["u", "v", "x", "y", "z", "slope_u", "slope_v", "var_u", "var_slope_u", "var_slope_v"]
    expected = [4, -3, 50, 5, -1, SLOPE, 0, 4, (1 + SLOPE**2) ** 2, 2 * (1 + SLOPE**2)]
    np.testing.assert_allclose(row[names].astype(float), expected, atol=1e-6)
    trkmpi("export", "acts", toy[1], tmp_path / "csv")
    exported = pd.read_csv(tmp_path / "csv/event000000007-track_parameters.csv")
    assert exported["u"][0] == 4 and not [name for name in [*row.index, *exported] if "d0" in name or "z0" in name]


def test_in_a_file_of_version_1_such_an_attribute_is_the_user_s_own(score, toy):
    with h5py.File(toy[1], "r+") as file:
        file.attrs["format_version"] = 1
    with TracksFile(toy[1]) as file:
        assert file.reference is None and file.tracks().d0[0] == 4
    assert score(*toy)["pulls"][0]["parameter"] == "d0"


def test_a_reference_that_is_no_plane_is_refused(trkmpi, toy):
    with h5py.File(toy[1], "r+") as file:
        file.attrs["reference_plane"] = np.ones(12)
    assert "`reference_plane` is not" in trkmpi("check", toy[1], status=1).stderr


def test_a_run_records_its_plane_in_a_version_of_its_own(trkmpi, runs):
    with h5py.File(runs / "near-out.h5") as file:
        assert file.attrs["format_version"] == 2
        assert file.attrs["reference_plane"].tolist() == [0, 0, -100, *np.eye(3).ravel()]
    assert "on the plane through (0, 0, -100)" in trkmpi("info", runs / "near-out.h5").stdout
    trkmpi("check", runs / "near-out.h5")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((*NO_SPOT, "near.h5", "far.h5", "new.h5"), "far.h5 has its beam elsewhere than near.h5"),
        (("merge", "near-out.h5", "far-out.h5", "new.h5"), "has its tracks on the plane through (0, 0, -300)"),
        ((*NO_SPOT, "--resume", "far.h5", "near-out.h5"), "has its tracks on the plane through (0, 0, -100)"),
        (("refit", "--detector", "far.h5", "near.h5", "near-out.h5", "new.h5"), "but this run's are on the plane"),
        (("refit", "--preset", "standard", "near.h5", "near-out.h5", "new.h5"), "but this run's are at the perigee"),
    ],
    ids=["inputs", "merge", "resume", "another plane", "perigee"],
)
def test_references_are_not_mixed(trkmpi, runs, tmp_path, arguments, cause):
    folder = shutil.copytree(runs, tmp_path / "copy")
    done = trkmpi(*arguments, cwd=folder, status=None)
    assert done.returncode != 0 and cause in done.stderr and not (folder / "new.h5").exists()


@pytest.mark.usefixtures("unsanitized")
def test_the_tracker_gives_its_reference_and_takes_no_other(runs):
    with EventsFile(runs / "near.h5") as events, TracksFile(runs / "far-out.h5") as far:
        tracker, data = Tracker(events.detector, "telescope", "cpu", streams=1), events.data(0)
        assert tracker.reconstruct(**data).reference.origin == (0, 0, -100)
        with pytest.raises(ValueError, match="-300.0.*but the tracker's are on"):
            tracker.refit(far.tracks(0), **data)


def test_a_telescope_s_display_and_plots_are_in_its_own_terms(score, runs):
    with EventsFile(runs / "near.h5") as events, TracksFile(runs / "near-out.h5") as file:
        view, tracks = draw_event(events, file).axes[0], file.tracks(0)
    paths = view.collections[1].get_segments()
    assert (view.get_ylabel(), len(paths)) == ("$x$ [mm]", len(tracks)) and len(tracks) > 20
    np.testing.assert_allclose(sorted(path[0, 1] for path in paths), np.sort(tracks.u), atol=1e-4)
    run = Run("telescope", score(runs / "near.h5", runs / "near-out.h5"))
    assert [axes.get_xlabel() for axes in plots.pulls(run).axes][:2] == ["Pull of $u$", "Pull of $v$"]
    assert [name for name in run.forward().score if name.startswith("eff")] == ["efficiency_p2", "efficiency_p0"]


def test_hits_are_placed_by_the_detector_that_stands_in(toy, tmp_path):
    aligned = shutil.copy(toy[0], tmp_path / "aligned.h5")
    replace(aligned, "detector/modules/center", [[100.0 * (plane + 1), 0.25, 0] for plane in range(6)])
    with EventsFile(toy[0], detector=aligned) as events, TracksFile(toy[1]) as file:
        assert set(match(file.tracks(), events).hits.position[:, 1]) == {0.25}
    replace(aligned, "detector/modules/geometry_id", np.arange(6))
    with pytest.raises(ValueError, match="aligned.h5 has other modules"):
        EventsFile(toy[0], detector=aligned)


def test_the_true_perigee_of_a_track_nearly_along_z_is_found_in_a_dipole(score, toy):
    """It bends away from the beam line as x = 1 + curvature z^2 / 2, while y = 0.1 + 0.002 z."""
    replace(toy[0], "truth/particles/vertex", [[1, 0.1, 0]] * 3)
    replace(toy[0], "truth/particles/momentum", [[0, 0.004, 2]] * 3)
    with h5py.File(toy[0], "r+") as file, h5py.File(toy[1], "r+") as tracks:
        file["detector/field"].attrs["value"], tracks.attrs["format_version"] = [0, -FIELD, 0], 1
    z0 = -0.1 * 0.002 / (0.299792458e-3 * FIELD / 2 + 0.002**2)
    assert score(*toy)["forward"]["resolutions"][1]["mean"] == pytest.approx(-3 - z0, abs=0.002)
