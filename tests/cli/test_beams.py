"""Simulated beams and sprays, planes in a table of layers, and dipoles."""

import json

import h5py
import numpy as np
import pytest
from trkmpi import EventsFile
from trkmpi.magnet import field_at

BENDING = 0.299792458e-3
NO_FIELD = {"kind": "constant", "value": [0, 0, 0]}
DIPOLE = {"strength": 1.5, "center": 300, "length": 200, "gap": 60}
PLANES = {"plane": [0, 250, 350, 600], "size": [400, 400], "pitch": [0.05, 0.05], "x_over_x0": 0}
PARTICLE = "vertex", "momentum", "charge"
BEAM = "--gun", "muon", "--momentum", "1:5", "--particles", 20, "--events", 1


@pytest.fixture
def simulate(trkmpi, tmp_path):
    """The events' path, or the message that refuses the table."""

    def run(detector, *options, status=0):
        if isinstance(detector, dict):
            (tmp_path / "layers.json").write_text(json.dumps(detector))
            detector = tmp_path / "layers.json"
        done = trkmpi("simulate", "--force", "--detector", detector, *options, tmp_path / "events.h5", status=status)
        return done.stderr if status else tmp_path / "events.h5"

    return run


def truth_of(path, *names):
    with h5py.File(path) as file:
        return [file[f"truth/{name}"][:] for name in names]


def integrated(field, start, momentum, charge, points, normals, steps=150):
    """Where each particle meets its plane, by Runge-Kutta steps in the distance to that plane."""
    size = np.linalg.norm(momentum, axis=1, keepdims=True)

    def rate(state):
        position, direction = state
        turning = BENDING * charge[:, None] / size * np.cross(direction, field_at(field, position))
        return np.array([direction, turning]) / np.sum(direction * normals, axis=1, keepdims=True)

    state, step = np.array([start, momentum / size]), np.sum((points - start) * normals, axis=1)[:, None] / steps
    for _ in range(steps):
        k1 = rate(state)
        k2 = rate(state + step / 2 * k1)
        k3 = rate(state + step / 2 * k2)
        state += step / 6 * (k1 + 2 * k2 + 2 * k3 + rate(state + step * k3))
    return state[0]


@pytest.mark.parametrize(
    ("plane", "surroundings", "options"),
    [
        ({}, {"dipole": DIPOLE}, ("--divergence", 0, "--beam-sigma", "0,0,0")),
        ({}, {"dipole": DIPOLE}, ("--divergence", 0.01, "--beam-sigma", "5,5,50", "--reversed")),
        ({}, {"field": {"kind": "constant", "value": [0, 0, 2]}}, ("--divergence", 0, "--beam", "3,4,-2000")),
        ({"axis": "x"}, {"field": {"kind": "constant", "value": [1, 0.2, 0.3]}}, ("--beam", "-900,0,0")),
        ({"axis": "Y", "angles": [0.3, 0.2, 1], "offset": [9, -7]}, {"field": NO_FIELD}, ("--beam-sigma", "9,9,9")),
    ],
    ids=["exactly along z", "against z", "along the field", "along x from afar", "turned planes across y"],
)
def test_a_beam_crosses_every_plane_where_an_integration_puts_it(simulate, plane, surroundings, options):
    path = simulate({"layers": [PLANES | plane], "beam": {"sigma": [1, 1, 1]}, **surroundings}, *BEAM, *options)
    row, module, local = truth_of(path, "hits/particle", "hits/module", "hits/local")
    start, momentum, charge = (each[row] for each in truth_of(path, *(f"particles/{n}" for n in PARTICLE)))
    assert module.tolist() == 20 * [0, 1, 2, 3][:: -1 if "--reversed" in options else 1]
    with EventsFile(path) as events:
        detector = events.detector
        expected = integrated(
            detector.field, start, momentum, charge, detector.center[module], detector.axes[module, 2]
        )
        np.testing.assert_allclose(detector.to_global(module, local), expected, atol=2e-3)


def test_a_plane_is_placed_turned_and_tiled_as_its_entry_says(simulate):
    entry = {"plane": 70, "axis": "x", "size": [20, 10], "tiles": [2, 1], "offset": [1, 2], "angles": [0, 0, np.pi / 2]}
    with EventsFile(simulate({"layers": [PLANES | entry], "field": NO_FIELD}, "--events", 0)) as events:
        np.testing.assert_allclose(events.detector.center, [[70, 1, -8], [70, 1, 12]], atol=1e-5)
        np.testing.assert_allclose(events.detector.axes[0], [[0, 0, 1], [0, -1, 0], [1, 0, 0]], atol=1e-6)
        np.testing.assert_allclose(events.detector.resolution, 0.05 / np.sqrt(12), rtol=0.06)


def test_a_beam_has_the_size_divergence_momentum_and_charge_that_were_asked_for(simulate):
    beam = "--momentum", 3, "--divergence", "0.002,0.0005", "--charge", 1, "--beam-slope", "0.001,0"
    path = simulate("telescope", *beam, "--particles", 4000, "--events", 1, "--smear")
    start, momentum, charge = truth_of(path, *(f"particles/{name}" for name in PARTICLE))
    slopes = momentum[:, :2] / momentum[:, 2:]
    np.testing.assert_allclose([*start.std(axis=0), *slopes.std(axis=0)], [4, 2, 0, 0.002, 0.0005], 0.04, 1e-9)
    np.testing.assert_allclose(slopes.mean(axis=0), [0.001, 0], atol=1e-4)
    np.testing.assert_allclose(np.linalg.norm(momentum, axis=1), 3, 1e-6)
    assert set(charge) == {1} and set(start[:, 2]) == {-100}


def test_the_spectrometer_has_a_tesla_metre_and_catches_its_own_spray(simulate):
    path = simulate("spectrometer", "--particles", 500, "--events", 1)
    start, momentum, charge, hits = truth_of(path, *(f"particles/{name}" for name in (*PARTICLE, "hits")))
    size = np.linalg.norm(momentum, axis=1)
    assert len(np.unique(start, axis=0)) == 1 and 1 <= size.min() < 1.1 and 45 < size.max() <= 50
    assert abs(charge.mean()) < 0.15 and np.mean(hits[size > 2] == 10) > 0.97
    np.testing.assert_allclose(momentum[size > 5, :2].std(), 0.3, 0.1)
    with EventsFile(path) as events:
        field, z = events.detector.field, np.arange(-500.0, 2700)
    np.testing.assert_allclose(field_at(field, np.c_[0 * z, 0 * z, z]).sum(axis=0), [0, 1000, 0], atol=1)
    # Without a current, dBz/dy is dBy/dz.
    by_y, by_z = (
        np.diff(field_at(field, [0, 60, 600] + np.outer([-30, 30], axis)), axis=0)[0] for axis in np.eye(3)[1:]
    )
    assert by_z[1] > 0.1 and by_y[2] == pytest.approx(by_z[1], rel=0.02)


def test_a_map_may_end_where_its_dipole_s_field_does(trkmpi, simulate):
    path = simulate({"layers": [PLANES | {"size": [40, 40]}], "dipole": DIPOLE}, "--events", 0)

    def checked(low, high, unit=1):
        with h5py.File(path, "r+") as file:
            file["detector/field"].attrs.update(min=np.divide(low, unit), max=np.divide(high, unit))
        return trkmpi("check", path, status=None)

    assert checked([-30, -30, 100], [30, 30, 500]).returncode == 0
    assert "centimetres or metres" in checked([-30, -30, 100], [30, 30, 500], unit=10).stderr
    assert "covers x from -30 to 10" in checked([-30, -30, 100], [10, 30, 500]).stderr


def test_planes_beside_the_axis_may_be_turned_at_will(simulate):
    """Seen from the z axis, they would have their edges around it if their rotations were transposed."""
    entry = {"size": [10, 10], "offset": [100 * np.cos(0.4), 100 * np.sin(0.4)], "angles": [0, 0, -0.4]}
    assert simulate({"layers": [PLANES | entry], "field": NO_FIELD}, "--events", 0).exists()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"layers": [PLANES | {"axis": "w"}]}, '"axis" should be x, y or z'),
        ({"layers": [PLANES, PLANES | {"plane": 9, "axis": "x"}]}, "an earlier plane lies across z"),
        ({"layers": [PLANES | {"plane": [1, 1]}]}, "same place"),
        ({"layers": [PLANES | {"size": None}]}, 'needs "size"'),
        ({"layers": [PLANES | {"tiles": [1.5, 1]}]}, "whole numbers"),
        ({"layers": [PLANES | {"angles": [0, 0, 90]}]}, "radians"),
        ({"dipole": DIPOLE | {"gap": 0.5}}, "dipole: gap is 0.5"),
        ({"field": NO_FIELD}, 'or else a "dipole"'),
    ],
)
def test_a_wrong_plane_or_dipole_is_named(simulate, changes, cause):
    assert cause in simulate({"layers": [PLANES], "dipole": DIPOLE} | changes, status=1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--momentum", 5, "--eta", 2), "do not go with"),
        (("--momentum", "5:1"), "--momentum needs"),
        (("--divergence", 0.1), "needs --momentum"),
        (("--momentum", 5, "--divergence", -1), "--divergence needs"),
        (("--momentum", 5, "--charge", 1), "needs a --gun"),
        (("--momentum", 5, "--reversed"), "needs a beam"),
    ],
)
def test_wrong_options_of_a_beam_are_named(simulate, options, cause):
    assert cause in simulate("stereo", *options, status=2)
