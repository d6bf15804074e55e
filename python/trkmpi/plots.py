"""Plots of what `trkmpi score --json` writes. Each function overlays the runs, and returns a Matplotlib figure.

`scores` is a score file, a list of them, or a dictionary of them by their labels. `against` and `parameters` choose the
panels, by a name or a list of names; a single panel is as wide as a journal's column. `ratio` adds each run's ratio to
the first.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from trkmpi.hdf5 import Array
from trkmpi.legends import PT, add_legend, describe, plain
from trkmpi.panels import Panel, Series, draw_panels, grid, series_of
from trkmpi.pictures import COLORS, PAGE_WIDTH, frame, new_figure, styled
from trkmpi.runs import Run, Scores, as_runs

Names = str | Sequence[str]
SYMBOLS = {"d0": "$d_0$", "z0": "$z_0$", "phi": r"$\phi$", "theta": r"$\theta$", "qop": "$q/p$"}
SYMBOLS |= {"u": "$u$", "v": "$v$", "slope_u": "d$u$/d$w$", "slope_v": "d$v$/d$w$"}
RESOLUTIONS = {  # the label, and the factor from the score's unit to its own
    "pt": (rf"$\sigma$({PT}) / {PT} [%]", 100),
    "d0": (r"$\sigma(d_0)$ [µm]", 1000),
    "z0": (r"$\sigma(z_0)$ [µm]", 1000),
    "phi": (r"$\sigma(\phi)$ [mrad]", 1000),
    "theta": (r"$\sigma(\theta)$ [mrad]", 1000),
    "qop": (r"$\sigma(q/p)$ [TeV$^{-1}$]", 1000),
    "p": (r"$\sigma(p)$ / $p$ [%]", 100),
    "u": (r"$\sigma(u)$ [µm]", 1000),
    "v": (r"$\sigma(v)$ [µm]", 1000),
    "slope_u": (r"$\sigma$(d$u$/d$w$) [mrad]", 1000),
    "slope_v": (r"$\sigma$(d$v$/d$w$) [mrad]", 1000),
}
POSITIONS = ("d0", "z0", "u", "v")
PULL_RANGE = 5
VERTEX_COUNTS = ("reconstructable", "found", "clean", "whole", "merged", "split", "fake")
MIN_TRACKS = 10  # a bin with fewer entries is too uncertain to draw
MAX_CURVES = 5  # of a gun's momenta in one panel
LINES = ("-", "--", ":", "-.")


def efficiency(scores: Scores, against: Names | None = None, ratio: bool = False) -> Figure:
    return _rates(as_runs(scores), "found", against, ratio)


def fakes(scores: Scores, against: Names | None = None, ratio: bool = False) -> Figure:
    return _rates(as_runs(scores), "fakes", against, ratio)


def duplicates(scores: Scores, against: Names | None = None, ratio: bool = False) -> Figure:
    runs = as_runs(scores)
    return _rates(runs, "duplicates", against or runs[0].axes, ratio)


def hits(scores: Scores, against: Names | None = None, ratio: bool = False) -> Figure:
    return _means(as_runs(scores), "hits", against, ratio)


def holes(scores: Scores, against: Names | None = None, ratio: bool = False) -> Figure:
    return _means(as_runs(scores), "holes", against, ratio)


@styled
def resolutions(
    scores: Scores, parameters: Names | None = None, against: Names | None = None, ratio: bool = False
) -> Figure:
    """Of the momentum and the two positions, unless `parameters` names others, such as phi, theta or qop."""
    runs = as_runs(scores)
    names, axes = (
        _chosen(parameters or _main_parameters(runs), RESOLUTIONS),
        _chosen(against or runs[0].axes, runs[0].axes),
    )
    panels = []
    for axis in axes:
        for name in names:
            _require(runs, f"resolutions_by_{axis}", name)
            series = [each for number in range(len(runs)) for each in _widths(runs, number, name, axis)]
            panels.append(Panel(axis, RESOLUTIONS[name][0], series, "width"))
    return draw_panels(runs, panels, min(len(names), 3) if len(names) > 1 else len(axes), ratio)


def angles(
    scores: Scores, parameters: Names | None = None, against: Names | None = None, ratio: bool = False
) -> Figure:
    runs = as_runs(scores)
    return resolutions(runs, parameters or _other_parameters(runs), against, ratio)


@styled
def pulls(scores: Scores, parameters: Names | None = None, log: bool = True) -> Figure:
    runs = as_runs(scores)
    names = _chosen(parameters or _fitted(runs), SYMBOLS)
    figure, panels, _ = grid(len(names), min(len(names), 3))
    x = np.linspace(-PULL_RANGE, PULL_RANGE, 201)
    most = max(pull["tracks"] for run in runs for pull in run.score["pulls"])
    floor = min(2 / max(most, 1), 0.01) if log else 0  # half of what one track gives
    for axes, name in zip(panels, names, strict=True):
        axes.fill_between(x, np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi), color="0.88", linewidth=0)
        peak = max(0.4, *(_draw_pull(axes, number, run, name) for number, run in enumerate(runs)))
        filled = max(0.95 - 0.085 * len(runs), 0.4)  # of the height; the figures stand above
        axes.set_yscale("log" if log else "linear")
        axes.set_ylim(floor, floor * (peak / floor) ** (1 / filled) if log else peak / filled)
        axes.set(xlabel=f"Pull of {SYMBOLS[name]}", ylabel="Probability density", xlim=(-PULL_RANGE, PULL_RANGE))
        axes.set_xticks(range(-4, 5, 2))
    heading, labels = describe(runs, figure.get_figwidth(), with_pt=True)
    entries = [(Line2D([], [], **_line(number)), label) for number, label in enumerate(labels)]
    return add_legend(figure, heading, [*entries, (Patch(color="0.88"), "unit Gaussian")])


@styled
def p_values(scores: Scores) -> Figure:
    runs = as_runs(scores)
    figure, (axes,), _ = grid(1, 1)
    axes.axhline(10, color="0.8", linewidth=0.8)
    for number, run in enumerate(runs):
        edges, counts = np.append(run.column("p_values", "from"), 1), run.column("p_values", "tracks")
        if total := counts.sum():
            share, errors = 100 * counts / total, 100 * _wilson_errors(counts / total, total)
            axes.stairs(share, edges, baseline=None, **_line(number))
            color = _line(number)["color"]
            axes.errorbar((edges[1:] + edges[:-1]) / 2, share, errors, fmt="none", color=color, linewidth=0.7)
    axes.set(xlabel=r"$p$-value of the fit's $\chi^2$", ylabel="Tracks [%]", xlim=(0, 1))
    axes.set_ylim(0, max(15, axes.get_ylim()[1]))
    heading, labels = describe(runs, figure.get_figwidth(), with_pt=True)
    return add_legend(figure, heading, [(Line2D([], [], **_line(n)), label) for n, label in enumerate(labels)])


@styled
def vertices(scores: Scores) -> Figure:
    runs = as_runs(scores)
    if not any(run.vertices for run in runs):
        raise ValueError("no score has figures of vertices; `trkmpi score` without --json says why")

    def figures(*names: str) -> Array:
        return np.array([[run.vertices.get(name) for name in names] for run in runs], dtype=float)

    figure = new_figure(PAGE_WIDTH, 2.2)
    kinds, shares = figure.subplots(1, 2, gridspec_kw={"width_ratios": [2.3, 1]})
    _draw_bars(kinds, VERTEX_COUNTS, figures(*VERTEX_COUNTS), "Vertices per event")
    kinds.set_xticklabels(["recon-\nstructable", *VERTEX_COUNTS[1:]])
    attached = 100 * figures("track_share", "wrong_share")
    places = ["on their\nvertex", "on\nanother", "on\nnone"]
    _draw_bars(shares, places, np.column_stack([attached, 100 - attached.sum(axis=1)]), "Prompt tracks [%]")
    return _with_bar_legend(figure, runs)


@styled
def stage_times(runs: Sequence[Run]) -> Figure:
    figure = new_figure(PAGE_WIDTH, 2.2)
    axes = figure.subplots()
    times: list[dict[str, float]] = [run.timing["stage_ms_per_event"] if run.timing else {} for run in runs]
    named = dict.fromkeys(stage for each in times for stage in each)
    stages = [stage for stage in named if any(each.get(stage, 0) > 0 for each in times)]
    heights = [[each.get(stage, 0) for stage in stages] for each in times]
    _draw_bars(axes, stages, heights, "Time per event and stream [ms]")
    axes.tick_params(axis="x", labelrotation=30)
    return _with_bar_legend(figure, runs)


PLOTS: dict[str, Callable[..., Figure]] = {
    "efficiency": efficiency,
    "fakes": fakes,
    "duplicates": duplicates,
    "hits": hits,
    "holes": holes,
    "resolutions": resolutions,
    "angles": angles,
    "pulls": pulls,
    "p-values": p_values,
    "vertices": vertices,
}
WITHOUT_RATIO = ("pulls", "p-values", "vertices")


def available(runs: Sequence[Run]) -> list[str]:
    """The names of the plots for which these runs have figures."""
    tables = {"duplicates": "rates_by_", "hits": "hits_by_", "holes": "hits_by_"}
    lacking = {name for name, table in tables.items() if not any(run.has(table + run.axes[1], name) for run in runs)}
    if not any(run.vertices.get("reconstructable") for run in runs):  # as with a gun
        lacking.add("vertices")
    return [name for name in PLOTS if name not in lacking]


def single_panels(name: str, runs: Sequence[Run]) -> dict[str, dict[str, str]]:
    """For each panel of a plot, a name and the arguments that draw it alone."""
    if name in ("resolutions", "angles"):
        names = _main_parameters(runs) if name == "resolutions" else _other_parameters(runs)
        pairs = [(parameter, axis) for parameter in names for axis in runs[0].axes]
        return {f"resolution-{each}-vs-{axis}": {"parameters": each, "against": axis} for each, axis in pairs}
    if name == "pulls":
        return {f"pull-{parameter}": {"parameters": parameter} for parameter in _fitted(runs)}
    if name in WITHOUT_RATIO:
        return {name: {}}
    axes = _filled_axes(runs) if name in ("efficiency", "fakes") else runs[0].axes
    return {f"{name}-vs-{axis}": {"against": axis} for axis in axes}


def _chosen(names: Names, known: Collection[str]) -> list[str]:
    chosen = [names] if isinstance(names, str) else list(names)
    if not chosen or not set(chosen) <= set(known):
        raise ValueError(f"choose among {', '.join(known)}, not {names!r}")
    return chosen


def _require(runs: Sequence[Run], table: str, name: str) -> None:
    if not any(run.has(table, name) for run in runs):
        raise ValueError(f"no score has `{name}` in `{table}`; score the tracks again with this version")


def _fitted(runs: Sequence[Run]) -> list[str]:
    """The parameters of any run, but for a q/p that no field measures."""
    rows = [row for run in runs for row in run.score["pulls"]]
    measured = [row for row in rows if row["tracks"] and row["width"]] or rows
    return list(dict.fromkeys(row["parameter"] for row in measured))


def _main_parameters(runs: Sequence[Run]) -> list[str]:
    fitted, axis = _fitted(runs), runs[0].axes[0]
    momentum = axis if all(run.has(f"resolutions_by_{axis}", axis) for run in runs) else "qop"
    return [momentum] * ("qop" in fitted) + [name for name in fitted if name in POSITIONS]


def _other_parameters(runs: Sequence[Run]) -> list[str]:
    return [name for name in _fitted(runs) if name not in POSITIONS]


def _filled_axes(runs: Sequence[Run]) -> list[str]:
    """The radius is left out where all particles start in one bin of it."""
    are_spread = any(np.sum(run.column("rates_by_radius", "particles") >= MIN_TRACKS) > 1 for run in runs)
    return [*runs[0].axes, "phi", *["radius"] * are_spread]


@styled
def _rates(runs: Sequence[Run], part: str, against: Names | None, ratio: bool) -> Figure:
    label = {"found": "Efficiency [%]", "fakes": "Fake rate [%]", "duplicates": "Duplicate rate [%]"}[part]
    panels = []
    for axis in _chosen(against or _filled_axes(runs), [*runs[0].axes, "phi", "radius"]):
        _require(runs, table := f"rates_by_{axis}", part)
        series = []
        for number, run in enumerate(runs):
            count = np.maximum(run.column(table, "particles" if part == "found" else "judged"), 1)
            rate = run.column(table, part) / count
            errors = _wilson_errors(rate, count)
            series.append(series_of(runs, number, table, count >= MIN_TRACKS, 100 * rate, 100 * errors))
        panels.append(Panel(axis, label, series, "efficiency" if part == "found" else "other"))
    return draw_panels(runs, panels, 2 if len(panels) == 4 else len(panels), ratio)


@styled
def _means(runs: Sequence[Run], name: str, against: Names | None, ratio: bool) -> Figure:
    panels = []
    for axis in _chosen(against or runs[0].axes, runs[0].axes):
        _require(runs, table := f"hits_by_{axis}", name)
        series = []
        for number, run in enumerate(runs):
            tracks, mean, error = (run.column(table, column) for column in ("tracks", name, f"{name}_error"))
            series.append(series_of(runs, number, table, tracks >= MIN_TRACKS, mean, error))
        panels.append(Panel(axis, f"{name.capitalize()} per track", series))
    return draw_panels(runs, panels, len(panels), ratio)


def _widths(runs: Sequence[Run], number: int, name: str, axis: str) -> Iterator[Series]:
    """Against eta, each momentum of a gun has a curve of its own."""
    run = runs[number]
    by_both = "resolutions_by_" + "_and_".join(run.axes)
    is_split = axis == run.axes[1] and run.has(by_both, name)
    table, factor = by_both if is_split else f"resolutions_by_{axis}", RESOLUTIONS[name][1]
    width, error = factor * run.column(table, name), factor * run.column(table, f"{name}_error")
    filled = (run.column(table, "tracks") >= MIN_TRACKS) & (width > 0)
    if not is_split:
        yield series_of(runs, number, table, filled, width, error)
        return
    places = np.unique(np.linspace(0, len(run.momenta) - 1, MAX_CURVES).round().astype(int))
    for pt in run.momenta[places]:
        yield replace(
            series_of(runs, number, table, filled & (run.column(table, f"gun_{run.axes[0]}") == pt), width, error),
            momentum=pt,
        )


def _wilson_errors(rate: Array, count: Array) -> Array:
    """How far the 68% interval reaches below and above; it stays within 0 and 1."""
    center = (rate * count + 0.5) / (count + 1)
    half = np.sqrt(rate * (1 - rate) * count + 0.25) / (count + 1)
    return np.asarray(np.abs([rate - center + half, center + half - rate]))


def _line(number: int) -> dict[str, str | float]:
    return {"color": COLORS[number % len(COLORS)], "linestyle": LINES[number % len(LINES)], "linewidth": 0.9}


def _draw_pull(axes: Axes, number: int, run: Run, name: str) -> float:
    """Returns the height of its peak."""
    pull = next((row for row in run.score["pulls"] if row["parameter"] == name), None)
    if not pull or not pull["tracks"]:
        return 0
    edges = np.linspace(-PULL_RANGE, PULL_RANGE, len(pull["histogram"]) + 1)
    density = np.array(pull["histogram"]) / pull["tracks"] / np.diff(edges)
    axes.stairs(density, edges, **_line(number))
    text = f"median {round(pull['median'], 2) + 0:.2f}, width {pull['width']:.2f}".replace("-", "−")
    style = {"color": _line(number)["color"], "fontsize": 7, "ha": "center", "va": "top"}
    axes.text(0.5, 0.955 - 0.085 * number, text, transform=axes.transAxes, **style)
    return float(density.max())


def _draw_bars(axes: Axes, names: Sequence[str], heights: ArrayLike, label: str) -> None:
    """`heights` has a row for each run."""
    rows, places = np.asarray(heights), np.arange(len(names))
    width = 0.8 / len(rows)
    for number, row in enumerate(rows):
        axes.bar(places - 0.4 + (number + 0.5) * width, row, width, color=COLORS[number % len(COLORS)])
    frame(axes).tick_params(axis="x", which="both", length=0)
    axes.set_xticks(places, [plain(name) for name in names])
    axes.set_ylabel(label)


def _with_bar_legend(figure: Figure, runs: Sequence[Run]) -> Figure:
    heading, labels = describe(runs, figure.get_figwidth(), with_pt=False)
    return add_legend(figure, heading, [(Patch(color=COLORS[n % len(COLORS)]), text) for n, text in enumerate(labels)])
