#!/usr/bin/env python3
"""Draws the two sketches of docs/method.md into docs/images. Curvatures and windows are exaggerated."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"
TRACK, FRAME, DOUBLET, THIRD, GUIDE = "black", "tab:blue", "tab:orange", "tab:green", "0.6"
RADII = (2.2, 4.0, 5.8)

# Points of a plane are complex numbers: x + iy, or z + ir.


def line(axes: Axes, points: ArrayLike, color: str, style: str = "-", width: float = 1) -> None:
    values = np.asarray(points)
    axes.plot(values.real, values.imag, style, color=color, linewidth=width, markersize=5, solid_capstyle="butt")


def label(axes: Axes, at: complex, text: str, color: str = TRACK) -> None:
    axes.text(at.real, at.imag, text, color=color, ha="center", va="center")


def arrow(axes: Axes, start: complex, step: complex, color: str) -> None:
    style = {"arrowstyle": "->", "color": color, "shrinkA": 0, "shrinkB": 0}
    axes.annotate("", ((start + step).real, (start + step).imag), (start.real, start.imag), arrowprops=style)


def arc(axes: Axes, center: complex, radius: float, angles: tuple[float, float], color: str, width: float = 1) -> None:
    line(axes, center + radius * np.exp(1j * np.linspace(*angles)), color, width=width)


def helix(start: complex, phi: float, curvature: float, s: float) -> complex:
    turn = curvature * s
    return complex(start + np.exp(1j * phi) * (np.sin(turn) + 1j * (1 - np.cos(turn))) / curvature)


def draw_state(axes: Axes) -> None:
    phi, curvature, d0, s = 0.35, 1 / 4, 1.0, 4.2
    perigee = 1j * d0 * np.exp(1j * phi)
    center, end = perigee * (1 + 1 / (curvature * d0)), helix(perigee, phi, curvature, s)
    line(axes, [helix(perigee, phi, curvature, along) for along in np.linspace(-1.5, s + 1.4)], TRACK, width=1.8)
    line(axes, [perigee, center, end], GUIDE, "--")
    line(axes, [0, perigee], DOUBLET, width=2)
    line(axes, [0j, perigee, end], TRACK, "o")
    for step, name in ((3.2, "$x$"), (3.2j, "$y$")):
        arrow(axes, 0j, step, GUIDE)
        label(axes, step * 1.06, name, GUIDE)
    for point, angle in ((perigee, phi), (end, phi + curvature * s)):
        for axis, name in ((np.exp(1j * angle), r"$\hat a$"), (1j * np.exp(1j * angle), r"$\hat\ell$")):
            arrow(axes, point, 1.4 * axis, FRAME)
            label(axes, point + (1.55 - 0.2j) * axis, name, FRAME)
    line(axes, [end, end + 1.1], GUIDE, ":")
    arc(axes, end, 0.6, (0, phi + curvature * s), GUIDE)
    arc(axes, center, 0.7, (phi - np.pi / 2, phi - np.pi / 2 + curvature * s), GUIDE)
    label(axes, end + 0.65 + 0.55j, r"$\phi$")
    label(axes, center + 1.1 - 0.75j, r"$\psi = \kappa s$")
    label(axes, center + 1.1 + 0.15j, r"$R = 1/\kappa$")
    label(axes, helix(perigee, phi, curvature, 0.6 * s) + 0.25 - 0.15j, "$s$")
    label(axes, perigee / 2 - 0.3 - 0.1j, "$d_0$", DOUBLET)
    label(axes, perigee - 0.8 + 0.25j, "perigee")
    label(axes, -0.35j, "beam line")
    axes.set(xlim=(-2.3, 3.8), ylim=(-0.6, 5.7))


def draw_transverse_windows(axes: Axes) -> None:
    curvature, largest, phi2 = -0.07, 0.24, np.pi / 2

    def azimuth(kappa: float, r: float) -> float:
        return float(phi2 + np.arcsin(kappa * r / 2) - np.arcsin(kappa * RADII[1] / 2))

    for r in RADII:
        arc(axes, 0j, r, (phi2 - 0.55, phi2 + 0.55), GUIDE)
    for kappa, reach, color, style in (
        (largest, 4, DOUBLET, "--"),
        (-largest, 4, DOUBLET, "--"),
        (curvature, 6.4, TRACK, "-"),
    ):
        line(axes, [r * np.exp(1j * azimuth(kappa, r)) for r in np.linspace(0, reach)], color, style)
    arc(axes, 0j, RADII[0], (azimuth(largest, RADII[0]), azimuth(-largest, RADII[0])), DOUBLET, 6)
    predicted = azimuth(curvature, RADII[2])
    arc(axes, 0j, RADII[2], (predicted - 0.05, predicted + 0.05), THIRD, 6)
    mark_hits(axes, [r * np.exp(1j * azimuth(curvature, r)) for r in RADII])
    line(axes, [0j], TRACK, "+")
    label(axes, -0.4j, "beam line")
    label(axes, 1.5 + 1.2j, r"$\kappa = \pm\kappa_m$", DOUBLET)
    label(axes, 1.7 + 6.15j, r"$\propto r_3\sigma_\varphi$", THIRD)
    axes.set(xlim=(-3.3, 3.3), ylim=(-0.7, 6.6), title="transverse plane")


def draw_longitudinal_windows(axes: Axes) -> None:
    z0, slope, reach = 0.5, 0.45, 2.0
    hits = [z0 + slope * r + 1j * r for r in RADII]
    for r in RADII:
        line(axes, [-2.4 + 1j * r, 4.6 + 1j * r], GUIDE)
    arrow(axes, -2.4 + 0j, 7, GUIDE)
    label(axes, 4.5 - 0.35j, "$z$", GUIDE)
    line(axes, [-reach, reach], FRAME, width=4)
    line(axes, [-reach, hits[1], reach], DOUBLET, "--")
    line(axes, [end + (hits[1] - end) * RADII[0] / RADII[1] for end in (-reach, reach)], DOUBLET, width=6)
    line(axes, [hits[2] - 0.3, hits[2] + 0.3], THIRD, width=6)
    line(axes, [z0, z0 + (slope + 1j) * 6.4], TRACK)
    mark_hits(axes, hits)
    label(axes, -0.4j, "allowed range of $z_0$", FRAME)
    label(axes, -1.2 + 2.9j, "window for hit 1,\ngiven hit 2", DOUBLET)
    label(axes, 0.7 + 5.2j, "window for hit 3,\ngiven hits 1 and 2", THIRD)
    label(axes, hits[2] + 0.9 + 0.3j, r"$\propto\sigma_z$", THIRD)
    axes.set(xlim=(-2.8, 4.8), ylim=(-0.7, 6.6), title="r-z plane")


def mark_hits(axes: Axes, hits: list[complex]) -> None:
    line(axes, hits, TRACK, "o")
    for number, hit in enumerate(hits, 1):
        label(axes, hit - 0.2 + 0.35j, str(number))


def main() -> None:
    for name, size, panels in (
        ("state", (4, 4), [draw_state]),
        ("seeding", (8, 4.2), [draw_transverse_windows, draw_longitudinal_windows]),
    ):
        figure = Figure(figsize=size, layout="constrained")
        for axes, draw in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
            draw(axes)
            axes.set_aspect("equal")
            axes.set_axis_off()
        figure.savefig(IMAGES / f"method-{name}.png", dpi=100)


if __name__ == "__main__":
    main()
