"""The paths of fitted tracks through the detector, for drawing.

A tracks file has the fit only at its start, and knows nothing of what a soft track later lost or how it scattered. So
each track is carried through the field from hit to hit, and steered back to its hits in the directions that they
measure. All tracks take their k-th step together.
"""

from dataclasses import dataclass

import numpy as np

from trkmpi.detector import Detector
from trkmpi.hdf5 import Array
from trkmpi.magnet import field_at
from trkmpi.tracks import Hits, Tracks, perigees

BENDING = 0.299792458e-3  # GeV / (T mm)
MAX_LEEWAY = 3.5  # mm; a coordinate that is measured worse steers only a track that passes outside its cell
MAX_SLANT = 0.1  # radians by which it does so
HIT_ERROR, MAX_MISS = 0.7, 2.5  # mm: no hit is trusted more, lest it leave a zigzag; a larger miss means a real kink
KINK_LENGTH = 100.0  # mm over which such a kink is spread, at least
SCATTERING, MAX_MOMENTUM = 1e-7, 3.0  # rad^2 a mm at 1 GeV, about that of a silicon tracker; GeV
MAX_BACKWARD = 15.0  # mm by which a hit may lie before the previous one
CURVING_LENGTH = 300.0  # mm over which a looper's curvature follows its steering
MAX_D0, MAX_D0_SIGMAS = 2.0, 5  # mm; a track that passes the beam beyond both did not start there
MIN_PITCH = 100.0  # mm along the field in a turn, from which hits tell how many turns lie between them
MAX_TURNS = 4  # between two hits
MAX_STEP, MAX_TURN, MIN_STEPS = 100.0, 0.06, 12  # between a path's points: mm, radians; and on a whole path
MAX_STEPS = 2000


@dataclass(frozen=True)
class _Helices:
    """One a row. `spin` is the vector about which the direction turns, in radians a mm."""

    start: Array
    direction: Array
    spin: Array

    def at(self, length: Array) -> tuple[Array, Array]:
        """The positions and the directions after these lengths."""
        s = length[:, None]
        angle = np.linalg.norm(self.spin, axis=1, keepdims=True) * s
        inward = np.cross(self.spin, self.direction)
        backward = np.cross(self.spin, inward)
        # sin(a) / a, (1 - cos(a)) / a^2 and (a - sin(a)) / a^3, which stay finite without a field
        first, second = np.sinc(angle / np.pi), np.sinc(angle / (2 * np.pi)) ** 2 / 2
        third = np.where(np.abs(angle) > 1e-3, (1 - first) / np.maximum(angle**2, 1e-6), 1 / 6)
        position = self.start + s * (self.direction + s * (second * inward + s * third * backward))
        return position, self.direction + s * (first * inward + s * second * backward)


class _Steering:
    """A Kalman filter of a track's offset and angle, the same for every direction across it, and for every detector."""

    def __init__(self, count: int) -> None:
        self.covariance = np.zeros((3, count))  # offset squared, offset times angle, angle squared

    def gains(self, rows: Array, length: Array, qop: Array, miss: Array) -> tuple[Array, Array]:
        """After `length`, what share of a miss moves the track, and by how much each mm of it turns the track."""
        s, (xx, xa, aa) = np.abs(length), self.covariance[:, rows]
        kink = np.maximum(np.linalg.norm(miss, axis=1) - MAX_MISS, 0)
        noise = SCATTERING * np.maximum(qop**2, MAX_MOMENTUM**-2) + 30 * kink**2 / (s + KINK_LENGTH) ** 3
        xx, xa = xx + 2 * s * xa + s**2 * aa + noise * s**3 / 3, xa + s * aa + noise * s**2 / 2
        moving, turning = np.array([xx, xa]) / (xx + HIT_ERROR**2)
        self.covariance[:, rows] = xx * (1 - moving), xa * (1 - moving), aa + noise * s - xa * turning
        return moving[:, None], turning[:, None]


def trajectories(tracks: Tracks, detector: Detector, beam: Array) -> list[Array]:
    """For each track, N x 3 points up to its last hit: from its perigee or plane, or its first hit if it is displaced.

    Each track must have a hit, and finite parameters but for q/p.
    """
    if tracks.hits is None or tracks.hit_count is None:
        raise ValueError("the tracks have no hits")
    if not len(tracks):
        return []
    first = np.cumsum(tracks.hit_count) - tracks.hit_count
    starts = perigees(tracks, beam) if tracks.reference is None else tracks.position
    arcs, length, shift = _follow(tracks, tracks.hits, first, detector, starts)
    # A displaced track's first arc shrinks to its end.
    hidden = first[_is_displaced(tracks) | (length[first] < 0)]
    arcs.start[hidden] = arcs.at(length)[0][hidden] + shift[hidden]
    length[hidden] = shift[hidden] = 0
    return _sample(arcs, length, shift, first)


def _is_displaced(tracks: Tracks) -> Array:
    if tracks.reference is not None:
        return np.zeros(len(tracks), bool)
    misses_beam = np.abs(tracks.d0) > np.maximum(MAX_D0, MAX_D0_SIGMAS * np.sqrt(np.abs(tracks.triangle[:, 0])))
    return np.asarray(misses_beam if tracks.inner_holes is None else misses_beam | (tracks.inner_holes > 0))


def _dot(a: Array, b: Array) -> Array:
    return np.asarray(np.einsum("ni,ni->n", a, b))


def _blind_axes(detector: Detector, hits: Hits) -> tuple[Array, Array]:
    """H x 2 x 3: each hit's u and v if it says little along them, as along a strip, and else zeros. H x 2: how far from
    the hit the track may then pass."""
    module = hits.module
    pitch, resolution = detector.pitch[module], detector.resolution[module]
    size = 2 * np.column_stack([detector.half_u[module].max(axis=1), detector.half_v[module]])
    is_strip = size < 1.5 * pitch
    leeway = np.where(is_strip | (resolution == 0), pitch / 2, np.sqrt(3) * resolution)
    radius, (u, v) = detector.fan_radius[module], detector.axes[module, :2].swapaxes(0, 1)
    angle = (detector.to_grid(module, hits.local)[:, 0] / np.where(radius == 0, np.inf, radius))[:, None]  # in a fan
    axes = np.stack([np.cos(angle) * u - np.sin(angle) * v, np.sin(angle) * u + np.cos(angle) * v], axis=1)
    return (is_strip | (leeway > MAX_LEEWAY))[:, :, None] * axes, leeway


def _follow(
    tracks: Tracks, hits: Hits, first: Array, detector: Detector, start: Array
) -> tuple[_Helices, Array, Array]:
    """For each hit, the arc that leads to it, that arc's length, and the shift that steering gives its end."""
    places = detector.to_global(hits.module, hits.local).astype(float)
    blind, leeway = _blind_axes(detector, hits)
    projectors = np.eye(3) - np.einsum("nai,naj->nij", blind, blind)
    before = np.roll(places, 1, axis=0)
    before[first] = start
    ends, middles = (field_at(detector.field, at) for at in (np.vstack([before, places]), (before + places) / 2))
    field = BENDING * (ends[: len(places)] + 4 * middles + ends[len(places) :]) / 6  # Simpson's rule

    position, direction, qop = (np.nan_to_num(each).astype(float) for each in (start, tracks.direction, tracks.qop))
    count = np.diff(first, append=len(places))
    later = np.zeros_like(count) if tracks.later_hits is None else tracks.later_hits
    arcs, steering = _Helices(*np.zeros((3, len(places), 3))), _Steering(len(first))
    lengths, shifts = np.zeros(len(places)), np.zeros_like(places)
    for k in range(count.max()):
        t = np.flatnonzero(count > k)
        h = first[t] + k
        arc = _Helices(position[t], direction[t], -qop[t, None] * field[h])
        length, miss = _approach(arc, places[h], projectors[h], may_loop=k >= count[t] - later[t], is_first=k == 0)
        end, heading = arc.at(length)
        moving, turning = steering.gains(t, length, qop[t], miss)
        shift, kick = np.where(k + 1 == count[t, None], 1, moving) * miss, turning * miss
        aside, most = np.einsum("nai,ni->na", blind[h], places[h] - end), MAX_SLANT * np.abs(length)[:, None]
        shift += np.einsum("nai,na->ni", blind[h], np.clip(aside - np.clip(aside, -leeway[h], leeway[h]), -most, most))
        arcs.start[h], arcs.direction[h], arcs.spin[h], lengths[h], shifts[h] = *vars(arc).values(), length, shift
        position[t], direction[t] = end + shift, (heading + kick) / np.linalg.norm(heading + kick, axis=1)[:, None]
        # A looper slows down, which shows as steering that is always to the same side.
        bend = np.cross(arc.spin, heading) * (np.abs(length)[:, None] + CURVING_LENGTH)
        qop[t] *= 1 + (later[t] > 0) * np.clip(_dot(kick, bend) / np.maximum(_dot(bend, bend), 1e-9), -0.2, 0.2)
    return arcs, lengths, shifts


def _approach(arc: _Helices, target: Array, projector: Array, may_loop: Array, is_first: bool) -> tuple[Array, Array]:
    """The length at which the arc comes closest to its hit, in the measured directions, and by what it misses it."""
    chord = target - arc.start
    length = _dot(chord, arc.direction)
    is_curled = may_loop | (_dot(chord, chord) * _dot(arc.spin, arc.spin) > 1)  # the hit is over a radius away
    if is_curled.any():
        length = np.where(is_curled, _curled_length(arc, chord, is_first), length)
    for _ in range(5):
        position, direction = arc.at(length)
        miss, across = (np.einsum("nij,nj->ni", projector, each) for each in (target - position, direction))
        step = _dot(miss, across) / np.maximum(_dot(across, across), 1e-4)
        length = length + step
        if np.abs(step).max() < 1:
            break
    return length, miss - step[:, None] * across


def _curled_length(arc: _Helices, chord: Array, may_go_back: bool) -> Array:
    """Where a track turns round, its next hit may be behind it, or whole turns away."""
    rate = np.maximum(np.linalg.norm(arc.spin, axis=1), 1e-9)
    axis = arc.spin / rate[:, None]
    inward = np.cross(axis, arc.direction)
    forward = np.cross(inward, axis)
    angle = np.arctan2(rate * _dot(chord, forward), _dot(inward, inward) - rate * _dot(chord, inward))
    pitch = 2 * np.pi * _dot(axis, arc.direction) / rate
    is_told = np.abs(pitch) > MIN_PITCH
    turns = is_told * np.round(_dot(chord, axis) / np.where(is_told, pitch, 1) - angle / (2 * np.pi))
    fewest = -MAX_TURNS if may_go_back else angle < -rate * MAX_BACKWARD
    return np.asarray((angle + 2 * np.pi * np.clip(turns, fewest, MAX_TURNS)) / rate)


def _sample(arcs: _Helices, length: Array, shift: Array, first: Array) -> list[Array]:
    """Evenly along each track. An arc that runs backwards, between modules that overlap, is left out."""
    forward = np.maximum(length, 0)
    ends, last = np.cumsum(forward), np.append(first[1:], len(length)) - 1
    total, turn = (np.add.reduceat(forward * each, first) for each in (1, np.linalg.norm(arcs.spin, axis=1)))
    steps = np.clip(np.maximum(total / MAX_STEP, turn / MAX_TURN), MIN_STEPS, MAX_STEPS).astype(np.int64)
    track, bounds = np.repeat(np.arange(len(first)), steps + 1), np.cumsum(steps + 1)
    remaining = (bounds[track] - 1 - np.arange(len(track))) / steps[track] * total[track]
    along = ends[last[track]] - remaining
    h = np.clip(np.searchsorted(ends, along, side="right"), first[track], last[track])
    share = np.clip(1 - (ends[h] - along) / np.maximum(forward[h], 1e-9), 0, 1)
    points = _Helices(arcs.start[h], arcs.direction[h], arcs.spin[h]).at(share * length[h])[0]
    return np.split(points + share[:, None] * shift[h], bounds[:-1])
