"""The track model of packed clusters, for many strands at once. The manual's clusters-format.md specifies it.

Arrays have a strand in their last axis, so that a vector is three rows.
"""

from dataclasses import dataclass

import numpy as np

from trkmpi.hdf5 import Array

ONE, FAR = 1 << 20, 1 << 26
STEEP = 64 * ONE
MOST_REMEMBERED = 48


def over(a: Array, b: Array | int) -> Array:
    """Division that rounds towards zero."""
    return np.asarray((a - np.fmod(a, b)) // b)


def between(x: Array, low: Array | int, high: Array | int) -> Array:
    return np.asarray(np.minimum(np.maximum(x, low), high))


def within(x: Array, bound: int) -> Array:
    return between(x, -bound, bound)


def whole_root(x: Array) -> Array:
    root = np.sqrt(x).astype(int)
    root -= root * root > x
    return np.asarray(root + ((root + 1) ** 2 <= x))


class Frames:
    """Those of each strand's module."""

    NEXT = 13

    def __init__(self, table: Array, module: Array) -> None:
        columns = table.take(module, axis=0, mode="clip").T
        self.corner, self.axis = columns[0:3], columns[3:9].reshape(2, 3, -1)
        self.step, self.channels = columns[9:11], columns[11:13]

    def place(self, position: Array) -> Array:
        lengths = within(position * self.step // 256, FAR)
        return within(self.corner + over((lengths[:, None] * self.axis).sum(axis=0), ONE), FAR)

    def position_at(self, point: Array) -> Array:
        along = over(((point - self.corner) * self.axis).sum(axis=1), 4096)
        return between(over(along + self.step // 2, self.step), 0, 64 * self.channels - 1)

    def normal(self) -> Array:
        (u, v), next_, last = self.axis, [1, 2, 0], [2, 0, 1]
        return over(u[next_] * v[last] - u[last] * v[next_], ONE)


def turned(direction: Array, angle: Array) -> Array:
    angle = within(angle, ONE // 2)
    square = angle * angle // ONE
    cos, sin = ONE - square // 2, angle - over(angle * square, 8 * ONE)
    x, y, z = direction
    return np.array([over(cos * x - sin * y, ONE), over(sin * x + cos * y, ONE), z])


@dataclass(frozen=True)
class Path:
    point: Array
    direction: Array
    curvature: Array
    span: Array
    count: Array

    def advanced(self, frames: Frames) -> tuple["Path", Array]:
        """To the plane of each frame. Also gives the length of the way."""
        normal = frames.normal()
        distance = (normal * (frames.corner - self.point)).sum(axis=0)

        def to_plane(direction: Array) -> Array:
            rate = over((normal * direction).sum(axis=0), ONE)
            rate = np.where(rate < 0, np.minimum(rate, -ONE // 16), np.maximum(rate, ONE // 16))
            return within(over(distance, rate), 1 << 24)

        half = over(self.curvature * to_plane(self.direction), 1 << 25)
        direction = turned(self.direction, half)
        length = to_plane(direction)
        point = within(self.point + over(length * direction, ONE), FAR)
        direction = turned(direction, over(self.curvature * length, 1 << 24) - half)
        return Path(point, direction, self.curvature, self.span, self.count), np.maximum(abs(length), 1)

    def trust(self, length: Array) -> Array:
        most = np.minimum(self.count + 1, MOST_REMEMBERED)
        return between(2 * self.span // length, 3, most)

    def corrected(self, length: Array, n: Array, to: Array) -> "Path":
        span = np.minimum(self.span + length, FAR)
        spacing, miss, bends = span // (n - 1) + 1, to - self.point, n > 7
        aside = within(over(self.direction[0] * miss[1] - self.direction[1] * miss[0], spacing), STEEP)
        pairs = n * (n + 1)
        triples = pairs * (n + 2)
        line_gain, line_turn = ONE * (4 * n - 2) // pairs, ONE * 6 // pairs
        gain = np.where(bends, ONE * (9 * n * (n - 1) + 6) // triples, line_gain)
        turn_gain = np.where(bends, ONE * (36 * n - 18) // triples, line_turn)
        direction = turned(self.direction, over(aside * turn_gain, ONE))
        direction[2] = within(direction[2] + over(miss[2] * line_turn, spacing), STEEP)
        is_full = self.count == MOST_REMEMBERED
        return Path(
            self.point + over(miss * np.array([gain, gain, line_gain]), ONE),
            direction,
            within(self.curvature + bends * over(aside * (60 << 24), triples * spacing), 1 << 32),
            span - is_full * (span // MOST_REMEMBERED),
            self.count + ~is_full,
        )


def aimed(start: Array, to: Array, count: Array) -> Path:
    chord = to - start
    span = whole_root(chord[0] ** 2 + chord[1] ** 2) + 1
    return Path(to, within(over(chord * ONE, span), STEEP), 0 * span, span, count + 1)
