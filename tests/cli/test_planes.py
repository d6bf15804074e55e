"""Finding and fitting among planes: any axis, any field, with a beam spot or without."""

import h5py
import numpy as np
import pytest
from trkmpi import Beam, Detector, Field, write_events

SIX = 100.0 * np.arange(1, 7)
TELESCOPE = "--preset", "telescope"
KNOWN = *TELESCOPE, "--set", "beam.momentum=-4"
BEAM = "--gun", "muon", "--momentum", 4, "--charge", -1, "--particles", 8, "--events", 40, "--beam-sigma", "4,4,4"
SPRAY = "--momentum", "1:20", "--particles", 40, "--events", 8, "--divergence", 0.1


def turn(axis, angle):
    cross = np.cross(np.eye(3), np.divide(axis, np.linalg.norm(axis)))
    return np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross


def sharp_dipole():
    """1 T along y, from z = 500 to 1300."""
    z = np.linspace(-100, 1700, 200)
    values = np.zeros((2, 2, len(z), 3))
    values[..., 1] = abs(z - 900) < 400
    return Field("xyz_map", min=[-2e3, -2e3, z[0]], max=[2e3, 2e3, z[-1]], map=values)


def stack(z=SIX, field=(0, 0, 0), turned=None, tilt=0, half=250):
    """Square planes centred on z, and then all turned."""
    turned = np.eye(3) if turned is None else turned
    count = len(z)
    return Detector(
        geometry_id=np.arange(count),
        layer=np.arange(count),
        center=np.outer(z, turned[:, 2]),
        axes=[(turned @ turn([0, 1, 0], angle)).T for angle in np.broadcast_to(tilt, count)],
        half_u=np.full((count, 2), half),
        half_v=np.full(count, half),
        pitch=np.full((count, 2), 0.05),
        x_over_x0=np.full(count, 0.003),
        field=field if isinstance(field, Field) else Field("constant", value=turned @ field),
        beam=Beam(sigma=[0.1, 0.1, 0.1]),
    )


@pytest.fixture
def run(trkmpi, tmp_path):
    """The events' path and the tracks', or the message that refuses them."""

    def run(detector, source, *options, status=0):
        write_events(tmp_path / "detector.h5", detector, overwrite=True)
        events, tracks = tmp_path / "events.h5", tmp_path / "tracks.h5"
        trkmpi("simulate", "--force", "--smear", "--detector", tmp_path / "detector.h5", *source, events)
        done = trkmpi("--force", "--device", "cpu", *options, events, tracks, status=status)
        return done.stderr if status else (events, tracks)

    return run


ALONG_X, OBLIQUE = turn([0, 1, 0], np.pi / 2), turn([1, 2, 3], 0.9)
CASES = {
    "exactly along z": ({}, (*BEAM, "--divergence", 0), KNOWN),
    "an oblique axis": ({"turned": OBLIQUE}, BEAM, KNOWN),
    "a steep sensor under test": ({"tilt": [0, 0, 0, 1.2, 0, 0], "half": 50}, BEAM, KNOWN),
    "three planes": ({"z": [50, 100, 150], "half": 30}, BEAM, KNOWN),
    "a beam in a solenoid": ({"field": (0, 0, 2)}, (*BEAM, "--divergence", 0.01), KNOWN),
    "a beam against z in a dipole": (
        {"field": (1, 0, 0), "z": -SIX},
        (*BEAM, "--reversed"),
        (*TELESCOPE, "--set", "beam.reversed=1"),
    ),
    "a spray in a solenoid": ({"field": (0, 0, 2)}, SPRAY, TELESCOPE),
    "a target along x": ({"field": (0.8, 0.8, 0), "turned": ALONG_X}, SPRAY, ()),
    "a target in an oblique field": ({"field": (0, 1.2, 0.5), "turned": OBLIQUE}, SPRAY, ()),
    "two planes on each side of a magnet": (
        {"z": [200, 400, 1400, 1600], "field": sharp_dipole(), "half": 700},
        SPRAY,
        TELESCOPE,
    ),
}


@pytest.mark.parametrize(("planes", "source", "options"), CASES.values(), ids=CASES)
def test_particles_are_found_with_unit_pulls(run, score, planes, source, options):
    figures = score("--min-hits", min(len(planes.get("z", SIX)), 5), *run(stack(**planes), source, *options))
    assert figures["forward"]["particles_p0"] > 300
    assert figures["forward"]["efficiency_p0"] > 0.98
    assert figures["fake_rate"] + figures["duplicate_rate"] < 0.01
    widths = [pull["width"] for pull in figures["forward"]["pulls"]]
    assert widths[: 4 if options is KNOWN else 5] == pytest.approx([1] * (4 if options is KNOWN else 5), abs=0.2)


def test_without_a_field_q_over_p_is_the_beam_s_or_nan(run):
    with h5py.File(run(stack(), BEAM, *TELESCOPE, "--write", "states")[1]) as file:
        assert np.isnan(file["hits/state"][:, 5]).all()
        assert len(file["tracks/chi2"]) == 320
        assert np.isnan(file["tracks/parameters"][:, 4]).all()
        assert (file["tracks/ndf"][:] == 8).all()
    with h5py.File(run(stack(), BEAM, *KNOWN, "--set", "beam.momentum_spread=0.02")[1]) as file:
        assert file["tracks/parameters"][:, 4] == pytest.approx(np.full(320, -0.25))
        assert file["tracks/covariance"][:, 10:] == pytest.approx(np.tile([0, 0, 0, 0, 0.005**2], (320, 1)))


def test_states_are_in_the_detector_s_frame(run):
    detector = stack(field=(0, 1, 0), turned=OBLIQUE)
    with h5py.File(run(detector, BEAM, *TELESCOPE, "--write", "states")[1]) as file:
        module, local, state = (file["hits"][name][:] for name in ("module", "local", "state"))
    hits = detector.center[module] + np.einsum("hk,hkx->hx", local, detector.axes[module, :2])
    assert np.abs(state[:, :3] - hits).max() < 0.1
    phi, theta = state[module == 0, 3:5].T
    direction = np.column_stack([np.sin(theta) * np.cos(phi), np.sin(theta) * np.sin(phi), np.cos(theta)])
    assert np.mean(direction @ OBLIQUE, axis=0) == pytest.approx([100 * 0.2998e-3 / 4, 0, 1], abs=5e-4)


def test_a_disc_across_the_axis_has_its_inner_tracks_and_no_hole_there(run, score):
    gun = "--gun", "muon", "--pt", 2, "--eta", "1.5,3", "--particles", 10
    events, tracks = run(stack(z=30.0 * np.arange(1, 9), field=(0, 0, 2), half=200), gun)
    assert score(events, tracks)["efficiency_pt1"] == 1
    with h5py.File(tracks) as file:
        assert not file["tracks/holes"][:].any()


def test_a_miss_on_the_plane_of_the_reference_is_a_hole(trkmpi, run):
    events, tracks = run(stack(z=SIX - 100), BEAM, *KNOWN)
    with h5py.File(events, "r+") as file:
        local, on_first = file["measurements/local"][:], np.flatnonzero(file["measurements/module"][:] == 0)
        local[on_first[::4], 0] += 100
        file["measurements/local"][:] = local
    trkmpi("--force", "--device", "cpu", *KNOWN, events, tracks)
    with h5py.File(tracks) as file:
        assert file["layers/efficiency"][:] == pytest.approx([0.75, 1, 1, 1, 1, 1], abs=0.01)


def test_planes_that_are_far_off_are_told_by_their_unused_hits(trkmpi, run):
    events, tracks = run(stack(), BEAM, *KNOWN)
    assert "hits are on tracks" not in trkmpi("info", tracks).stdout
    with h5py.File(events, "r+") as file:
        file["detector/modules/center"][::2, 0] = 3
    done = trkmpi("--force", "--device", "cpu", *KNOWN, events, tracks)
    assert "of the hits are on tracks: unless the rest is noise, the planes need `trkmpi align`" in done.stderr


def test_a_dipole_with_planes_on_both_sides_of_the_spot_is_refused(run):
    both = stack(z=[*-SIX, *SIX], field=(0, 1, 0))
    assert "for planes on both sides, try the preset telescope" in run(both, SPRAY, status=2)


@pytest.mark.parametrize(("options", "cause"), [(TELESCOPE, "not flat planes"), (KNOWN[2:], "beam.momentum is for")])
def test_a_barrel_is_no_telescope(trkmpi, tmp_path, options, cause):
    trkmpi("simulate", "--events", 1, "--particles", 1, tmp_path / "barrel.h5")
    assert cause in trkmpi("--device", "cpu", *options, tmp_path / "barrel.h5", tmp_path / "out.h5", status=2).stderr
