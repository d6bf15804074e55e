"""Holds tracks against true hits, on whole arrays. The rules are those of `trkmpi score`, in tools/score/match.c."""

from dataclasses import fields

import numpy as np

from trkmpi.detector import Detector
from trkmpi.hdf5 import Array
from trkmpi.particles import NO_PARTICLE, Particles, Truth
from trkmpi.table import owners, spans

NOISE, UNLABELLED, UNMATCHED = -1, -2, -1
REACH = 12  # cells
MAX_ETA, MAX_PRODUCTION_RADIUS, MIN_LABELLED_HITS = 4, 2, 3  # of a counted particle; the radius is in mm
ROUNDING = 1e-5  # relative: what is so near a cut is on it, and passes
SQUARES = 1 << 14  # along each axis of a module, each as wide as the reach
MOST_GROUPS = 2**63 // SQUARES**2
MOST_PAIRS = 1 << 20  # that are compared at once


def _square(group: Array, cells: Array) -> Array:
    u, v = np.clip(np.nan_to_num(cells) // REACH + SQUARES // 2, 1, SQUARES - 2).astype(np.int64).T
    return np.asarray((group * SQUARES + v) * SQUARES + u)


def nearest(group: Array, cells: Array, true_group: Array, true_cells: Array) -> Array:
    """For each position in cells, the row of the nearest true one of its group within reach, or UNMATCHED."""
    true_square = _square(true_group, true_cells)
    by_square = np.argsort(true_square, kind="stable")
    true_square, true_cells = true_square[by_square], true_cells[by_square]
    square = _square(group, cells)
    order = np.argsort(square)  # searching in order is several times faster
    middles = square[order] + SQUARES * np.array([[-1], [0], [1]])
    first = np.searchsorted(true_square, middles - 1).T
    counts = np.searchsorted(true_square, middles + 1, side="right").T - first
    pairs = counts.sum(axis=1)
    found = np.full(len(group), UNMATCHED)
    for part in np.split(np.arange(len(order)), 1 + np.flatnonzero(np.diff(np.cumsum(pairs) // MOST_PAIRS))):
        some = part[pairs[part] > 0]
        candidate, asker = spans(first[some].ravel(), counts[some].ravel()), owners(pairs[some])
        distance2 = np.square(cells[order[some]][asker] - true_cells[candidate]).sum(axis=1)
        least = np.minimum.reduceat(distance2, np.cumsum(pairs[some]) - pairs[some])
        best = (distance2 == least[asker]) & (distance2 < REACH**2)
        found[order[some]] = _first_of_each(asker[best], by_square[candidate[best]], len(some))
    return found


def _first_of_each(owner: Array, values: Array, count: int) -> Array:
    chosen = np.full(count, UNMATCHED)
    present, place = np.unique(owner, return_index=True)
    chosen[present] = values[place]
    return chosen


def counted(particles: Particles, labelled: Array, detector: Detector, beam: Array | None, min_hits: int) -> Array:
    """`labelled` has each particle's listed hits, and `beam` is a point on the beam line, if tracks come from one."""
    long = (particles["hits"] >= min_hits) & (labelled >= MIN_LABELLED_HITS)
    if beam is None:
        return np.asarray(long)
    from_beam = particles.vertex - beam
    radius = np.hypot(*(from_beam[:, :2] - np.outer(from_beam[:, 2], detector.beam.slope)).T)
    central = np.abs(particles.momentum[:, 2]) < np.sinh(MAX_ETA * (1 + ROUNDING)) * particles.pt
    return np.asarray(long & central & (radius < MAX_PRODUCTION_RADIUS * (1 + ROUNDING)))


def _majorities(track: Array, label: Array, tracks: int, particles: int) -> tuple[Array, Array]:
    """For each track, the particle that left the most of its hits, and how many."""
    pairs, votes = np.unique((track * particles + label)[label >= 0], return_counts=True)
    voter, particle = np.divmod(pairs, max(particles, 1))
    order = np.argsort(-votes, kind="stable")
    right = _first_of_each(voter[order], votes[order], tracks).clip(min=0)
    return _first_of_each(voter[order], particle[order], tracks), right


def _or_blank(column: Array | None, rows: Array, name: str) -> Array | None:
    if column is None:
        return None
    blank = np.nan if column.dtype.kind == "f" else -1 if name == "collision" else 0
    values = np.full((len(rows), *column.shape[1:]), blank, column.dtype)
    values[rows >= 0] = column[rows[rows >= 0]]
    return values


def judge(track: Array, true_hit: Array, label: Array, order: Array, particles: Particles, listed: Array) -> Truth:
    """The first three have a row for each hit. Of two tracks, that with the lower `order` is the earlier."""
    matched = np.flatnonzero(true_hit != UNMATCHED)
    distinct = matched[np.unique(track[matched] * (true_hit.max(initial=0) + 1) + true_hit[matched], True)[1]]
    track, label, count = track[distinct], label[distinct], len(order)
    length, labelled = np.bincount(track, minlength=count), np.bincount(track[label != UNLABELLED], minlength=count)
    majority, right = _majorities(track, label, count, len(particles))

    judged = labelled >= 2
    particle = np.where(judged & (2 * right > labelled), majority, NO_PARTICLE)
    genuine = np.flatnonzero(particle != NO_PARTICLE)
    genuine = genuine[np.argsort(order[genuine], kind="stable")]
    own = particle[genuine]
    duplicate, finds = particle != NO_PARTICLE, np.zeros(count, bool)
    duplicate[genuine[np.unique(own, return_index=True)[1]]] = False
    finds[genuine] = (2 * right[genuine] > listed[own]) & (2 * length[genuine] > particles["hits"][own])
    columns = {each.name: _or_blank(getattr(particles, each.name), particle, each.name) for each in fields(Particles)}
    with np.errstate(invalid="ignore"):
        purity = (right / labelled).astype(np.float32)
    fake = judged & (particle == NO_PARTICLE)
    verdict = {"purity": purity, "judged": judged, "fake": fake, "duplicate": duplicate, "finds": finds}
    return Truth(particle=particle, **verdict, **columns)  # type: ignore[arg-type]
