"""Projects the material that rays from the origin have met onto thin cylinders and discs, averaged over phi.

Each layer gets a sheet on either side, and further sheets go where most material is still far from any. Every piece
then moves along its ray to the nearest sheet, so that a ray's total stays as it is.
"""

from typing import NamedTuple

import numpy as np

from trkmpi.arrays import Array
from trkmpi.detector import Material

RAYS_A_LINE = 16  # neighbours in eta that are averaged
LINES_A_BIN = 3
MAX_BINS = 128
GRAIN = 0.005  # relative distance along a line within which material is one piece
SHEET_DEPTH = 0.03  # relative distance within which material counts towards a further sheet
MAX_FURTHER_SHEETS = 48
NEGLIGIBLE = 2e-5  # radiation lengths a line, times the relative distance by which they are misplaced
FAINT = 0.05  # of its typical piece: a further sheet does not reach out for less, which is mostly air
VACUUM = 1e-9  # radiation lengths of a step
GAP = 0.5  # mm between a layer's sensors and its sheets


class Sheet(NamedTuple):
    is_disc: bool
    position: float
    min: float
    max: float


class Envelope(NamedTuple):
    """Of a layer's sensors."""

    is_disc: bool
    r_min: float
    r_max: float
    z_min: float
    z_max: float

    def sheets(self) -> list[Sheet]:
        if self.is_disc:
            return [Sheet(True, z, self.r_min, self.r_max) for z in (self.z_min - GAP, self.z_max + GAP)]
        return [Sheet(False, r, self.z_min, self.z_max) for r in (self.r_min - GAP, self.r_max + GAP) if r > 0]


class Projection:
    """Pieces of material on lines in the r-z plane, each with the sheet that is nearest so far."""

    def __init__(self, eta: Array, steps: Array) -> None:
        line_of_ray = np.arange(len(eta)) // RAYS_A_LINE
        rays = np.bincount(line_of_ray)
        line_eta = np.bincount(line_of_ray, eta) / rays
        self.direction = np.array([1 / np.cosh(line_eta), np.tanh(line_eta)])  # along r and z

        line, middle = line_of_ray[steps[:, 0].astype(int)], np.maximum(steps[:, 1:3].mean(axis=1), 1)
        _, piece = np.unique(line << 16 | (np.log(middle) / GRAIN).astype(int), return_inverse=True)
        self.x0, self.mass = (np.bincount(piece, steps[:, column] / rays[line]) for column in (3, 4))
        self.distance = np.bincount(piece, middle * steps[:, 3] / rays[line]) / self.x0
        self.line = np.zeros(len(self.x0), int)
        self.line[piece] = line

        self.sheets: list[Sheet] = []
        self.nearest = np.full(len(self.x0), -1)
        self.misplacement = np.full(len(self.x0), np.inf)  # |log| of the ratio of the sheet's distance to its own

    def _crossings(self, sheet: Sheet) -> tuple[Array, Array]:
        """For each line, the distance to the sheet and the place along its extent; NaN if it misses."""
        across, along = self.direction[::-1] if sheet.is_disc else self.direction
        with np.errstate(divide="ignore", invalid="ignore"):
            distance = sheet.position / across
            place = distance * along
        meets = (distance > 0) & (place >= sheet.min) & (place < sheet.max)
        return np.where(meets, distance, np.nan), np.where(meets, place, np.nan)

    def add(self, sheet: Sheet, margin: float = 0) -> None:
        """It takes the pieces to which it is nearer, by that margin, than their sheet so far."""
        misplacement = abs(np.log(self._crossings(sheet)[0][self.line] / self.distance))
        closer = misplacement + margin < self.misplacement
        self.nearest[closer], self.misplacement[closer] = len(self.sheets), misplacement[closer]
        self.sheets.append(sheet)

    def most_wanted_sheet(self) -> Sheet | None:
        r, z = self.distance * self.direction[:, self.line]
        cost = self.x0 * np.clip(self.misplacement - SHEET_DEPTH, 0, 1) / self.direction.shape[1]
        best, best_gain = None, NEGLIGIBLE
        for is_disc, across in ((False, r), (True, z)):
            slot = 2 * (np.log(np.maximum(abs(across), 1)) / SHEET_DEPTH).astype(int) + (across < 0)
            gains = np.bincount(slot, cost * (abs(across) >= 1))
            if gains.max() > best_gain:
                own = (slot == gains.argmax()) & (abs(across) >= 1)
                own = abs(across / np.average(across[own], weights=cost[own]) - 1) < SHEET_DEPTH
                position = float(np.average(across[own], weights=cost[own]))
                own &= cost > FAINT * np.average(cost[own], weights=cost[own])
                places = (r if is_disc else z)[own] * position / across[own]
                low, high = places.min(), places.max()
                best_gain = gains.max()
                best = Sheet(is_disc, position, low - 0.01 * abs(low), high + 0.01 * abs(high))
        return best

    def bins(self, row: int) -> Array:
        """Radiation lengths and g/cm2 at normal incidence: 2 x bins."""
        sheet, own = self.sheets[row], self.nearest == row
        distance, place = self._crossings(sheet)
        lines = np.flatnonzero(np.isfinite(place))
        count = int(np.clip(len(lines) // LINES_A_BIN, 1, MAX_BINS))
        bin_of_line = np.nan_to_num((place - sheet.min) / (sheet.max - sheet.min) * count).astype(int)
        path = np.bincount(bin_of_line[lines], distance[lines] / abs(sheet.position), count)
        met = np.flatnonzero(path)
        sums = (np.bincount(bin_of_line[self.line[own]], amount[own], count) for amount in (self.x0, self.mass))
        return np.array([np.interp(np.arange(count), met, amount[met] / path[met]) for amount in sums])


def project_material(eta: Array, steps: Array, layers: list[Envelope]) -> Material:
    """`eta` and `steps` are a Scan's."""
    steps = steps[steps[:, 3] > VACUUM]
    if len(steps) == 0:
        return Material()
    projection = Projection(eta, steps)
    for layer in layers:
        for sheet in layer.sheets():
            projection.add(sheet)
    for _ in range(MAX_FURTHER_SHEETS):
        if (wanted := projection.most_wanted_sheet()) is None:
            break
        projection.add(wanted, SHEET_DEPTH / 3)
    used = np.unique(projection.nearest[projection.nearest >= 0])
    if len(used) == 0:
        return Material()
    bins = [projection.bins(row) for row in used]
    shape, position, low, high = np.array([projection.sheets[row] for row in used], float).T
    x_over_x0, areal_density = np.hstack(bins)
    return Material(shape, position, low, high, x_over_x0, areal_density, np.cumsum([0, *(b.shape[1] for b in bins)]))
