"""The paths that the event display draws, against closed forms and the simulator's true hits."""

import numpy as np
import pytest
from trkmpi import Detector, EventsFile, Tracks, TracksFile
from trkmpi.detector import Field
from trkmpi.magnet import field_at
from trkmpi.trajectories import trajectories

RADIUS = 500.0  # of a track of 0.3 GeV in 2 T


def distances(path, points):
    start, step = path[:-1], np.diff(path, axis=0)
    share = np.clip(np.sum((points[:, None] - start) * step, axis=2) / np.sum(step**2, axis=1), 0, 1)
    return np.linalg.norm(points[:, None] - start - share[..., None] * step, axis=2).min(axis=1)


def helix(angle):
    """From the origin along x, at 45 degrees to z."""
    return RADIUS * np.column_stack([np.sin(angle), np.cos(angle) - 1, angle])


def path_through(places, field=2, qop=None, strip_offset=0, **columns):
    """Of the helix's track, with a module across it at each place; a strip's middle lies that far from it along z."""
    count, turn = len(places), places[:, 2] / RADIUS * (field != 0)
    axes = [[[np.sin(a), np.cos(a), 0], [0, 0, 1], [np.cos(a), -np.sin(a), 0]] for a in turn]
    center = places + np.outer(np.resize([1, -1], count), [0, 0, strip_offset])
    pitch = (0.1, 100 if strip_offset else 0.1)
    detector = Detector(np.arange(count), 0, center, axes, 10, 50, pitch, field=field)
    qop = qop or np.sqrt(0.5) / (0.299792458e-3 * 2 * RADIUS)
    track = {"parameters": [[0, 0, 0, np.pi / 4, qop]], "covariance": np.zeros((1, 15)), "hit_offset": [0, count]}
    named = {f"tracks/{name}": np.array(values) for name, values in (track | columns).items()}
    hits = {"hits/module": np.arange(count), "hits/local": np.zeros((count, 2)), "hits/measurement": np.arange(count)}
    return trajectories(Tracks.from_columns({"events/track_offset": [0, 1], **named, **hits}), detector, np.zeros(3))[0]


@pytest.mark.parametrize(
    ("angles", "options"),
    [
        ([0.1, 0.3, 0.6, 1], {"strip_offset": 40}),
        ([0.1, 0.5, 1.5, 4.8, 5], {}),  # through its apex
        ([0.5, 1, 5.5, 14, 14.5], {"later_hits": [3]}),  # a looper that was not seen for over a turn
    ],
)
def test_a_path_is_the_helix_up_to_the_last_hit(angles, options):
    path = path_through(helix(np.array(angles)), **options)
    np.testing.assert_allclose(path, helix(np.linspace(0, angles[-1], len(path))), atol=0.05)
    assert angles[-1] / len(path) < 0.1


def test_a_track_that_missed_the_inner_layers_starts_at_its_first_hit():
    places = helix(np.array([0.4, 0.6, 1]))
    np.testing.assert_allclose(path_through(places, inner_holes=[2])[[0, -1]], places[[0, -1]], atol=0.05)


def test_without_a_field_a_path_is_straight():
    path = path_through(np.outer([100, 200, 300], [1, 0, 1]), field=0, qop=np.nan)
    np.testing.assert_allclose(path, np.outer(np.linspace(0, 300, len(path)), [1, 0, 1]), atol=0.01)


def test_fields_agree_with_their_closed_forms():
    points = np.random.default_rng(1).uniform(-500, 500, (20, 3))
    grid = np.meshgrid(*(np.linspace(-500, 500, count) for count in (2, 3, 4)), indexing="ij")
    linear = Field("xyz_map", map=np.stack(grid, axis=-1), min=[-500] * 3, max=[500] * 3)
    np.testing.assert_allclose(field_at(linear, 2 * points), np.clip(2 * points, -500, 500), atol=1e-3)
    grid = np.meshgrid([0, 400, 800], [-600, 600], indexing="ij")
    linear = Field("rz_map", map=np.stack(grid, axis=-1), min=(0, -600), max=(800, 600), center=(5, 0, 9))
    np.testing.assert_allclose(field_at(linear, points), points - [5, 0, 9], atol=1e-3)

    # Biot and Savart's law, summed over a coil.
    turn, z = (each.ravel() for each in np.meshgrid(np.arange(60) * np.pi / 30, np.arange(-1980, 2000, 40)))
    apart = np.vstack([[0, 0, 0], points])[:, None] - np.column_stack([1500 * np.cos(turn), 1500 * np.sin(turn), z])
    current = np.column_stack([-np.sin(turn), np.cos(turn), 0 * z])
    summed = np.sum(np.cross(current, apart) / np.linalg.norm(apart, axis=2, keepdims=True) ** 3, axis=1)
    coil = Field("solenoid", strength=2, half_length=2000, radius=1500)
    np.testing.assert_allclose(field_at(coil, points), 2 * summed[1:] / summed[0, 2], atol=1e-3)


def test_loopers_that_lose_energy_are_drawn_smoothly_along_their_true_hits(trkmpi, tmp_path):
    events, out = tmp_path / "events.h5", tmp_path / "out.h5"
    gun = "--gun", "pion", "--pt", 0.15, "--eta", "0.2,0.3", "--particles", 1, "--events", 1
    trkmpi("simulate", "--detector", "tpc", *gun, events)
    trkmpi("--preset", "tpc", events, out)
    with EventsFile(events) as source, TracksFile(out) as file:
        tracks = file.tracks()
        true_hits = source.detector.to_global(source.read("truth/hits/module"), source.read("truth/hits/local"))
        (path,) = trajectories(tracks, source.detector, file.beam_position(0))
    assert tracks.later_hits[0] > 100 and np.quantile(distances(path, true_hits), 0.9) < 2
    steps = np.diff(path, axis=0) / np.linalg.norm(np.diff(path, axis=0), axis=1, keepdims=True)
    assert np.sum(steps[1:] * steps[:-1], axis=1).min() > np.cos(np.radians(10))
