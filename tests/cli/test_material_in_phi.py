"""A wedge of material is simulated and fitted where it is, by the program and by the Python package."""

import json
from dataclasses import replace

import numpy as np
import pytest
from jobs import edited, read, sigmas
from trkmpi import EventsFile, Tracker, write_events

WEDGE = (0, np.pi / 2)
INSIDE, OUTSIDE, SECTORS = 8.0, 0.2, 4  # mm of silicon
SHEETS = {"cylinder": (20, [-900, 900], "0.3,1"), "disc": (60, [0, 28], "1.6,1.95")}


def table(shape, thickness):
    position, extent, _ = SHEETS[shape]
    sheet = {"shape": shape, "position": position, "extent": extent, "material": "silicon", "thickness": thickness}
    layers = {"radius": [35, 60, 90, 130, 170], "extent": [-900, 900], "size": [20, 620], "pitch": [0.03, 0.03]}
    field = {"kind": "constant", "value": [0, 0, 2]}
    return {"field": field, "beam": {"sigma": [0.015, 0.015, 1]}, "passive": [sheet], "layers": [layers]}


@pytest.fixture(scope="module", params=SHEETS)
def folder(trkmpi, tmp_path_factory, request):
    """Muons pass only through the second half of the sheet's extent, which has the wedge."""
    folder = tmp_path_factory.mktemp(request.param)
    halves = {"wedge": [30, [OUTSIDE, OUTSIDE, INSIDE, OUTSIDE]], "mean": [30, (INSIDE + 3 * OUTSIDE) / SECTORS]}
    for name, thickness in halves.items():
        (folder / f"{name}.json").write_text(json.dumps(table(request.param, thickness)))
    gun = "--gun", "muon", "--pt", 1, "--eta", SHEETS[request.param][2], "--smear", "--events", 2000
    trkmpi("simulate", "--detector", "wedge.json", *gun, "events.h5", cwd=folder)
    trkmpi("simulate", "--detector", "mean.json", "--events", 0, "mean.h5", cwd=folder)
    trkmpi("events.h5", "out.h5", cwd=folder)
    trkmpi("--detector", "mean.h5", "events.h5", "averaged-out.h5", cwd=folder)
    return folder


def pull_widths(folder, name):
    """Of phi, for muons well inside the wedge and well outside it."""
    found = np.diff(read(folder / name, "events/track_offset")) == 1
    assert found.mean() > 0.98
    px, py, _ = read(folder / "events.h5", "truth/particles/momentum")[found].T
    phi, rows = np.arctan2(py, px), read(folder / name, "events/track_offset")[:-1][found]
    error = np.angle(np.exp(1j * (read(folder / name, "tracks/parameters")[rows, 2] - phi)))
    pulls, from_middle = error / sigmas(folder / name)[rows, 2], np.abs(phi - np.mean(WEDGE))
    return [np.std(pulls[chosen]) for chosen in (from_middle < np.pi / 4 - 0.03, from_middle > np.pi / 4 + 0.03)]


def test_pulls_are_one_wide_inside_a_wedge_and_outside_it(folder):
    assert pull_widths(folder, "out.h5") == pytest.approx([1, 1], abs=0.1)


def test_the_mean_over_phi_gives_errors_too_small_inside_the_wedge_and_too_large_outside(folder):
    inside, outside = pull_widths(folder, "averaged-out.h5")
    assert inside > 1.5 and outside < 0.7


def test_python_keeps_the_wedge_in_the_tracker_and_in_a_file(folder, tmp_path, unsanitized):
    with EventsFile(folder / "events.h5") as file:
        detector = file.detector
        offset = file.read("events/measurement_offset")
        columns = {name: file.read(f"measurements/{name}") for name in ("module", "local", "variance")}
    tracks = Tracker(detector, device="cpu").reconstruct(**columns, offset=offset)
    assert np.array_equal(tracks.columns["tracks/covariance"], read(folder / "out.h5", "tracks/covariance"))
    write_events(tmp_path / "copy.h5", detector)
    with EventsFile(tmp_path / "copy.h5") as copy:
        assert list(copy.detector.material.phi_bins) == [SECTORS]
    with pytest.raises(ValueError, match="divide its sheet's number of bins"):
        replace(detector.material, phi_bins=3)


@pytest.mark.parametrize(("count", "cause"), [(3, "no multiple of its 3 phi_bins"), (0, "must be 1 or more")])
def test_a_count_that_does_not_fit_the_bins_is_refused(trkmpi, folder, tmp_path, count, cause):
    with edited(folder / "events.h5", tmp_path / "bad.h5") as file:
        file["detector/material/phi_bins"][0] = count
    assert cause in trkmpi("check", tmp_path / "bad.h5", status=1).stderr


def test_a_users_own_dataset_of_that_name_is_never_taken_for_bins_in_phi(trkmpi, folder, tmp_path):
    with edited(folder / "mean.h5", tmp_path / "own.h5") as file:
        file["detector/material/phi_bins"] = [2]
    assert "not read without an attribute `trkmpi`" in trkmpi("check", tmp_path / "own.h5", status=1).stderr
    with EventsFile(tmp_path / "own.h5") as file:
        assert list(file.detector.material.phi_bins) == [1]
