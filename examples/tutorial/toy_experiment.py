#!/usr/bin/env python3
"""Stands in for your experiment in docs/tutorial.md: writes modules.csv, hits.csv and particles.csv.

The detector is a barrel of flat modules in a uniform field. Each event has a J/psi that decays to two muons, some pions
and some noise. Particles scatter in the modules and lose no energy. Units are mm, GeV and tesla.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Array = NDArray[np.float64]

EVENTS, PIONS, NOISE_HITS = 300, 10, 20
RADII, SECTORS = np.array([35.0, 70, 120, 190, 280, 400]), 20
HALF_WIDTHS, HALF_LENGTHS = RADII * np.tan(np.pi / SECTORS), 150 + 1.5 * RADII
SECTOR_PHI = 2 * np.pi * np.arange(SECTORS) / SECTORS
NORMALS = np.column_stack([np.cos(SECTOR_PHI), np.sin(SECTOR_PHI), np.zeros(SECTORS)])
ACROSS = np.cross([0, 0, 1], NORMALS)
FIELD, BEAM_SIGMA = 2.0, (0.015, 0.015, 30)
HIT_SIGMA, X_OVER_X0 = 0.015, 0.01
JPSI_MASS, MUON_MASS, PION_MASS = 3.0969, 0.10566, 0.13957

rng = np.random.default_rng(1)


def module_id(layer: int, sector: NDArray[np.int64]) -> NDArray[np.int64]:
    return 100 * (layer + 1) + sector


def modules() -> pd.DataFrame:
    layers = []
    for layer, radius in enumerate(RADII):
        x, y, z = (radius * NORMALS).T
        place = {"module": module_id(layer, np.arange(SECTORS)), "layer": layer, "x": x, "y": y, "z": z}
        size = {"half_width": HALF_WIDTHS[layer], "half_length": HALF_LENGTHS[layer]}
        layers.append(pd.DataFrame({**place, "phi": SECTOR_PHI, **size}))
    return pd.concat(layers)


def momenta(pt: Array, eta_max: float) -> Array:
    phi, eta = rng.uniform(-np.pi, np.pi, len(pt)), rng.uniform(-eta_max, eta_max, len(pt))
    return np.asarray(pt[:, None] * np.column_stack([np.cos(phi), np.sin(phi), np.sinh(eta)]))


def decay_to_muons(parent: Array) -> list[Array]:
    """Isotropic in the parent's rest frame, where each muon has half the mass as its energy."""
    at_rest = rng.normal(size=parent.shape)
    at_rest *= np.sqrt(JPSI_MASS**2 / 4 - MUON_MASS**2) / np.linalg.norm(at_rest, axis=1, keepdims=True)
    energy = np.sqrt(JPSI_MASS**2 + (parent**2).sum(axis=1, keepdims=True))
    along = (parent * at_rest).sum(axis=1, keepdims=True) / (JPSI_MASS * (energy + JPSI_MASS))
    return [parent / 2 + sign * (at_rest + along * parent) for sign in (1, -1)]


def particles() -> pd.DataFrame:
    vertices = rng.normal(0, BEAM_SIGMA, (EVENTS, 3))
    muons = decay_to_muons(momenta(3 + rng.exponential(2, EVENTS), 0.6))
    pions = [momenta(0.4 + rng.exponential(0.5, EVENTS), 1.1) for _ in range(PIONS)]
    tables = []
    for number, momentum in enumerate(muons + pions):
        table = pd.DataFrame({"event": np.arange(EVENTS), "particle": number, "charge": (-1) ** number})
        table["mass"] = MUON_MASS if number < len(muons) else PION_MASS
        table[["vx", "vy", "vz", "px", "py", "pz"]] = np.hstack([vertices, momentum])
        tables.append(table)
    return pd.concat(tables).sort_values(["event", "particle"])


def advance(position: Array, momentum: Array, charge: Array, arc: Array) -> tuple[Array, Array]:
    """Along the helix, by this transverse arc length."""
    transverse = momentum[:, 0] + 1j * momentum[:, 1]
    pt = np.abs(transverse)
    curvature = -0.299792458e-3 * FIELD * charge / pt
    turned = transverse * np.exp(1j * curvature * arc)
    step = (turned - transverse) / (1j * curvature * pt)
    moved = position + np.column_stack([step.real, step.imag, arc * momentum[:, 2] / pt])
    return moved, np.column_stack([turned.real, turned.imag, momentum[:, 2]])


def advance_to_layer(position: Array, momentum: Array, charge: Array, radius: float) -> tuple[Array, Array]:
    """Finds by bisection where each helix leaves the polygon that the layer's modules form."""
    inside: Array = np.zeros(len(charge))
    outside: Array = inside + radius + 10
    for _ in range(25):
        middle = (inside + outside) / 2
        beyond = (advance(position, momentum, charge, middle)[0] @ NORMALS.T).max(axis=1) > radius
        inside, outside = np.where(beyond, inside, middle), np.where(beyond, middle, outside)
    return advance(position, momentum, charge, outside)


def scatter(momentum: Array, mass: Array, normal: Array) -> Array:
    """By Highland's angle in both planes, for the slanted path through a module."""
    p = np.linalg.norm(momentum, axis=1)
    direction, beta = momentum / p[:, None], p / np.hypot(p, mass)
    crossed = X_OVER_X0 / np.abs((direction * normal).sum(axis=1))
    angle = 0.0136 / (beta * p) * np.sqrt(crossed) * (1 + 0.038 * np.log(crossed / beta**2))
    direction += np.cross(direction, rng.normal(size=momentum.shape)) * angle[:, None]
    return np.asarray(direction * (p / np.linalg.norm(direction, axis=1))[:, None])


def hit_table(event: object, particle: object, module: object, position: Array) -> pd.DataFrame:
    x, y, z = position.T
    return pd.DataFrame({"event": event, "module": module, "x": x, "y": y, "z": z, "particle": particle})


def noise(layer: int) -> pd.DataFrame:
    count = EVENTS * NOISE_HITS // len(RADII)
    sector, (u, v) = rng.integers(SECTORS, size=count), rng.uniform(-1, 1, (2, count, 1))
    position = RADII[layer] * NORMALS[sector] + u * HALF_WIDTHS[layer] * ACROSS[sector]
    position += v * np.array([0, 0, HALF_LENGTHS[layer]])
    return hit_table(rng.integers(EVENTS, size=count), -1, module_id(layer, sector), position)


def hits(true: pd.DataFrame) -> pd.DataFrame:
    event, particle, charge, mass = (true[name].to_numpy() for name in ("event", "particle", "charge", "mass"))
    position, momentum = true[["vx", "vy", "vz"]].to_numpy(), true[["px", "py", "pz"]].to_numpy()
    in_barrel = np.hypot(momentum[:, 0], momentum[:, 1]) > 0.3  # softer ones curl up, and are left without hits
    tables = []
    for layer, radius in enumerate(RADII):
        position, momentum = advance_to_layer(position, momentum, charge, radius)
        sector = (position @ NORMALS.T).argmax(axis=1)
        in_barrel &= np.abs(position[:, 2]) < HALF_LENGTHS[layer]
        du, dv = rng.normal(0, HIT_SIGMA, (2, len(true), 1))
        measured = position + du * ACROSS[sector] + dv * np.array([0, 0, 1])
        tables += [hit_table(event, particle, module_id(layer, sector), measured)[in_barrel], noise(layer)]
        momentum = scatter(momentum, mass, NORMALS[sector])
    return pd.concat(tables).sort_values(["event", "module"])


def main() -> None:
    true = particles()
    for name, table in (("modules", modules()), ("particles", true), ("hits", hits(true))):
        table.to_csv(f"{name}.csv", index=False, float_format="%.9g")


if __name__ == "__main__":
    main()
