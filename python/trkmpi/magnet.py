"""The magnetic field at any point, as model/field.c gives it."""

from itertools import product

import numpy as np

from trkmpi.detector import Field
from trkmpi.hdf5 import Array


def field_at(field: Field, positions: Array) -> Array:
    """N x 3, in tesla, at N x 3 positions."""
    if field.kind == "constant":
        return np.broadcast_to(field.value, positions.shape)
    if field.kind == "xyz_map":
        return _interpolated(field, positions)
    x, y, z = (positions - field.center).T
    r = np.hypot(x, y)
    radial, axial = _solenoid(field, r, z) if field.kind == "solenoid" else _interpolated(field, np.c_[r, z]).T
    radial_per_mm = radial / np.where(r > 0, r, 1)
    return np.column_stack([radial_per_mm * x, radial_per_mm * y, axial])


def _solenoid(field: Field, r: Array, z: Array) -> tuple[Array, Array]:
    """The field on the axis, expanded to third order in r. Outside the coil, the value at its radius holds."""
    length, radius = field.half_length, field.radius
    s = np.array([z + length, z - length])  # from the coil's two ends
    distance = np.hypot(s, radius)
    derivatives = [
        s / distance,
        radius**2 / distance**3,
        -3 * radius**2 * s / distance**5,
        3 * radius**2 * (4 * s**2 - radius**2) / distance**7,
    ]
    f = [field.strength * np.hypot(length, radius) / (2 * length) * (ends[0] - ends[1]) for ends in derivatives]
    r = np.minimum(r, radius)
    return -r * f[1] / 2 + r**3 * f[3] / 16, f[0] - r**2 * f[2] / 4


def _interpolated(field: Field, points: Array) -> Array:
    """Linearly. Beyond the map, the value at its edge holds."""
    last = np.array(field.map.shape[:-1]) - 1
    place = np.clip((points - field.min) / np.where(last > 0, field.max - field.min, 1), 0, 1) * last
    below = place.astype(np.int64)
    values = np.zeros(points.shape)
    for corner in product((0, 1), repeat=len(last)):
        weight = np.where(corner, place - below, 1 - (place - below)).prod(axis=1, keepdims=True)
        values += weight * field.map[tuple(np.minimum(below + corner, last).T)]
    return values
