"""From tracks to the mass peak of K0S -> pi+ pi-. The preset `full` finds such displaced tracks.

python k0s_peak.py OUT.h5 BZ PICTURE.png     for a constant field of BZ tesla along z
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import trkmpi
from scipy.optimize import curve_fit
from trkmpi.arrays import Array

PION, BZ = 0.13957, float(sys.argv[2])


def pair_masses(tracks: trkmpi.Tracks) -> list[float]:
    """In MeV, of one event. A point in x-y is a complex number, with the beam at 0."""
    tracks = tracks[(abs(tracks.d0) > 3 * tracks.errors[:, 0]) & (tracks.chi2 < 3 * tracks.ndf)]
    bend = -tracks.charge * tracks.pt / (0.299792458e-3 * BZ)  # the radius; positive for a turn to the left
    center = 1j * np.exp(1j * tracks.phi) * (tracks.d0 + bend)
    pairs = np.array(np.nonzero(np.outer(tracks.charge > 0, tracks.charge < 0)))  # 2 x N
    r, apart = abs(bend[pairs]), center[pairs[1]] - center[pairs[0]]
    opening = np.arccos(np.clip((r[0] ** 2 - r[1] ** 2 + abs(apart) ** 2) / (2 * r[0] * abs(apart)), -1, 1))
    masses = np.zeros((2, len(apart)))
    for side in 0, 1:  # two circles cross twice
        vertex = center[pairs[0]] + r[0] * apart / abs(apart) * np.exp((-1) ** side * 1j * opening)
        heading = 1j * (vertex - center[pairs]) / bend[pairs]
        path = bend[pairs] * np.angle(heading * np.exp(-1j * tracks.phi[pairs]))
        z = tracks.z0[pairs] + path / np.tan(tracks.theta[pairs])
        meet = (abs(z[0] - z[1]) < 2) & (abs(abs(vertex - center[pairs[1]]) - r[1]) < 0.5)
        pt, pz = (tracks.pt[pairs] * heading / abs(heading)).sum(axis=0), tracks.pz[pairs].sum(axis=0)
        from_beam = (abs(vertex) > 4) & (abs(np.angle(pt / vertex)) < 0.02)  # it flew straight from there
        energy = np.hypot(tracks.p[pairs], PION).sum(axis=0)
        masses[side] = np.sqrt(abs(energy**2 - abs(pt) ** 2 - pz**2)) * (meet & from_beam)
    return list(1000 * masses.max(axis=0)[masses.any(axis=0)])


def peak(mass: Array, height: float, mean: float, width: float, *background: float) -> Array:
    return np.asarray(height * np.exp(-0.5 * ((mass - mean) / width) ** 2) + np.polyval(background, mass))


with trkmpi.TracksFile(sys.argv[1]) as file:
    masses = [mass for event in range(len(file)) for mass in pair_masses(file.tracks(event))]
counts, edges = np.histogram(masses, np.arange(380, 700, 4))
middles = (edges[1:] + edges[:-1]) / 2
fit = np.array([counts.max(), middles[counts.argmax()], 10, 0, counts.mean()])  # start at the highest bin
for _ in range(5):  # errors from the curve, not from the counts, make it a Poisson fit
    errors = np.sqrt(peak(middles, *fit).clip(min=0.1))
    fit, covariance = curve_fit(peak, middles, counts, fit, errors, absolute_sigma=True)
print(result := f"mass {fit[1]:.1f} ± {covariance[1, 1] ** 0.5:.1f} MeV, width {abs(fit[2]):.1f} MeV")
plt.errorbar(middles, counts, np.sqrt(counts), fmt=".")
plt.plot(fine := np.linspace(edges[0], edges[-1], 1000), peak(fine, *fit))
plt.gca().set(title=result, xlabel=r"$m(\pi^+\pi^-)$, MeV", ylabel="pairs in 4 MeV")
plt.savefig(sys.argv[3])
