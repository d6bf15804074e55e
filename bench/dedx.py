#!/usr/bin/env python3
"""Measures dE/dx and the fit of kaons and protons on simulated heavy-ion events, and draws dE/dx against momentum.

It prints each figure beside its target. The exit status is 1 if one is missed.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import h5py
import matplotlib.figure
import numpy as np
from matplotlib.ticker import FormatStrFormatter, NullFormatter
from program import output_of
from tpc import Figure
from tpc_tracks import Array, Truth, hit_particles, rows_of, track_hits

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "python"))

from trkmpi.pictures import save_picture  # noqa: E402

PION, KAON, PROTON = 211, 321, 2212
NAMES = {PION: "pions", KAON: "kaons", PROTON: "protons"}
MASSES = {PION: 0.13957, KAON: 0.493677, PROTON: 0.938272}
PARAMETERS = ("d0", "z0", "φ", "θ", "q/p")
VARIANCES = [0, 2, 5, 9, 14]  # in a lower triangle
PRIMARY_RADIUS = 1  # mm
LEAST_PURITY = 0.5


class Sample(NamedTuple):
    """One row for each track that a primary particle has made. All but the first four columns are true values."""

    dedx: Array
    mass: Array
    clusters: Array  # in the pad rows
    pulls: Array
    pdg: Array
    p: Array
    pt: Array


def true_perigees(vertex: Array, momentum: Array, charge: Array) -> Array:
    phi, size = np.arctan2(momentum[:, 1], momentum[:, 0]), np.linalg.norm(momentum, axis=1)
    d0 = vertex[:, 1] * np.cos(phi) - vertex[:, 0] * np.sin(phi)
    return np.column_stack([d0, vertex[:, 2], phi, np.arccos(momentum[:, 2] / size), charge / size])


def owners_of(truth: Truth, tracks: Path, event: int) -> Array:
    """For each track, the particle that left most of its hits, or -1."""
    counts = [np.bincount(np.maximum(hits, -1) + 1) for hits in hit_particles(truth, tracks, event)]
    return np.array([count.argmax() - 1 if count.max() > LEAST_PURITY * count.sum() else -1 for count in counts])


def sample_event(events: Path, tracks: Path, event: int) -> Sample:
    truth = Truth(events, event)
    owner = owners_of(truth, tracks, event)
    clusters = np.array([np.sum(~truth.is_outer[modules]) for modules in track_hits(tracks, event, "module")])
    with h5py.File(events) as file:
        rows, names = rows_of(file, "truth/particle_offset", event), ("vertex", "momentum", "charge", "pdg")
        vertex, momentum, charge, pdg = (file[f"truth/particles/{name}"][rows][owner] for name in names)
    with h5py.File(tracks) as file:
        rows, names = rows_of(file, "events/track_offset", event), ("parameters", "covariance", "dedx", "mass")
        parameters, covariance, dedx, mass = (file[f"tracks/{name}"][rows] for name in names)
    error = parameters - true_perigees(vertex, momentum, charge)
    error[:, 2] = (error[:, 2] + np.pi) % (2 * np.pi) - np.pi
    pulls = error / np.sqrt(covariance[:, VARIANCES])
    columns = dedx, mass, clusters, pulls, abs(pdg), np.linalg.norm(momentum, axis=1), np.hypot(*momentum[:, :2].T)
    kept = (owner >= 0) & (np.hypot(*vertex[:, :2].T) < PRIMARY_RADIUS)
    return Sample(*(column[kept] for column in columns))


def sample_of(events: Path, tracks: Path) -> Sample:
    with h5py.File(events) as file:
        count = len(file["events/id"])
    parts = [sample_event(events, tracks, event) for event in range(count)]
    return Sample(*map(np.concatenate, zip(*parts, strict=True)))


def width(values: Array) -> float:
    """Half of the central 68.27%."""
    low, high = np.quantile(values, [0.15865, 0.84135])
    return float(high - low) / 2


def pion_figures(sample: Sample, name: str, momentum: Array) -> list[Figure]:
    dedx = sample.dedx[(sample.pdg == PION) & (momentum > 0.4) & (momentum < 0.5) & (sample.clusters >= 120)]
    title = f"{len(dedx)} pions with {name} from 0.4 to 0.5 GeV"
    return [
        Figure(f"{title}: rms over mean of dE/dx", float(np.nanstd(dedx) / np.nanmean(dedx)), high=0.06),
        Figure(f"{title}: measured", float(np.isfinite(dedx).mean()), low=0.99),
    ]


def heavy_figures(sample: Sample, pdg: int, name: str, momentum: Array) -> list[Figure]:
    chosen = (sample.pdg == pdg) & (momentum > 0.3) & (momentum < 0.5)
    title = f"{chosen.sum()} {NAMES[pdg]} with {name} from 0.3 to 0.5 GeV"
    pulls = zip(PARAMETERS, sample.pulls[chosen].T, strict=True)
    return [
        Figure(f"{title}: fitted with their mass", float(np.isclose(sample.mass[chosen], MASSES[pdg]).mean())),
        *(Figure(f"{title}: pull width of {parameter}", width(pull), 0.85, 1.2) for parameter, pull in pulls),
    ]


def figures_of(sample: Sample) -> list[Figure]:
    momenta = {"p": sample.p, "pT": sample.pt}
    mistaken = ~np.isclose(sample.mass[sample.pdg == PION], MASSES[PION])
    figures = [figure for name, momentum in momenta.items() for figure in pion_figures(sample, name, momentum)]
    figures.append(Figure("pions fitted with another mass", float(mistaken.mean())))
    for pdg in (KAON, PROTON):
        for name, momentum in momenta.items():
            figures += heavy_figures(sample, pdg, name, momentum)
    return figures


def draw(tracks: Path) -> matplotlib.figure.Figure:
    """Every track, as reconstructed."""
    with h5py.File(tracks) as file:
        p, dedx, mass = 1 / abs(file["tracks/parameters"][:, 4]), file["tracks/dedx"][:], file["tracks/mass"][:]
    figure = matplotlib.figure.Figure(figsize=(6.5, 4), layout="constrained")
    axes = figure.subplots()
    for pdg, name in NAMES.items():
        own = np.isclose(mass, MASSES[pdg])
        axes.plot(p[own], dedx[own], ".", markersize=1.5, markeredgewidth=0, label=f"fitted as {name}")
    axes.set(xscale="log", yscale="log", xlim=(0.1, 10), ylim=(4, 200), xlabel="p, GeV", ylabel="dE/dx, counts a mm")
    axes.set(xticks=[0.1, 0.2, 0.5, 1, 2, 5, 10], yticks=[5, 10, 20, 50, 100, 200])
    for axis in (axes.xaxis, axes.yaxis):
        axis.set(major_formatter=FormatStrFormatter("%g"), minor_formatter=NullFormatter())
    axes.legend(title="trkmpi's own simulation", markerscale=6, frameon=False)
    return figure


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--events", type=int, default=4, help="how many to simulate (4)")
    parser.add_argument("--particles", type=int, default=10000, help="in each (10000)")
    parser.add_argument("--input", type=Path, metavar="EVENTS.h5", help="take these simulated events instead")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="changes the tpc preset")
    parser.add_argument("--program", type=Path, default=ROOT / "build/trkmpi", help="build/trkmpi")
    parser.add_argument("--picture", type=Path, default=ROOT / "build/dedx.png", help="build/dedx.png")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    with tempfile.TemporaryDirectory(prefix="trkmpi-dedx-") as work:
        events, tracks = options.input or Path(work, "events.h5"), Path(work, "tracks.h5")
        if not options.input:
            size = ["--particles", options.particles, "--events", options.events]
            output_of(options.program, "simulate", "--detector", "tpc", *size, events)
        settings = [f"--set={setting}" for setting in options.set]
        output_of(options.program, "--preset", "tpc", "--device", options.device, *settings, events, tracks)
        figures = figures_of(sample_of(events, tracks))
        print("| figure | measured | target | |\n|---|---|---|---|", *(figure.row() for figure in figures), sep="\n")
        options.picture.parent.mkdir(parents=True, exist_ok=True)
        save_picture(draw(tracks), options.picture)
    return int(any(figure.missed() for figure in figures))


if __name__ == "__main__":
    sys.exit(main())
