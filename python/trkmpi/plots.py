"""Plots from score and timing files. Every function overlays the runs that it is given."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FormatStrFormatter, NullFormatter
from numpy.typing import ArrayLike

from trkmpi.hdf5 import Array
from trkmpi.runs import Run

AXIS_LABELS = {"pt": "pT, GeV", "eta": "η", "phi": "φ", "radius": "production radius, mm"}
PARAMETER_LABELS = {"d0": "d0", "z0": "z0", "phi": "φ", "theta": "θ", "qop": "q/p"}
PULL_RANGE = 5
VERTEX_COUNTS = ("reconstructable", "found", "clean", "whole", "merged", "split", "fake")
MIN_TRACKS = 10  # a bin with fewer entries is too uncertain to draw


def efficiency(runs: Sequence[Run]) -> Figure:
    return _rates(runs, "found", "particles", "efficiency, %")


def fakes(runs: Sequence[Run]) -> Figure:
    return _rates(runs, "fakes", "judged", "fake rate, %")


def resolutions(runs: Sequence[Run]) -> Figure:
    figure, grid = _panels(2, len(PARAMETER_LABELS))
    for row, axis in zip(grid, ("pt", "eta"), strict=True):
        table = f"resolutions_by_{axis}"
        for axes, parameter in zip(row, runs[0].score["resolutions"], strict=True):
            name = parameter["parameter"]
            for run in runs:
                width = run.column(table, name)
                filled = (run.column(table, "tracks") >= MIN_TRACKS) & (width > 0)
                _draw_bins(axes, run, table, filled, width)
            _label_axis(axes, axis)
            axes.set_title(f"σ({PARAMETER_LABELS[name]}), {parameter['unit']}", fontsize="medium")
            if _has_points(axes):
                axes.set_yscale("log")
                axes.yaxis.set_minor_formatter(NullFormatter())
                axes.set_ylim(10 ** np.floor(np.log10(axes.get_ylim()[0])), 10 ** np.ceil(np.log10(axes.get_ylim()[1])))
    return _with_legend(figure, runs)


def pulls(runs: Sequence[Run]) -> Figure:
    figure, (row,) = _panels(1, len(PARAMETER_LABELS))
    x = np.linspace(-PULL_RANGE, PULL_RANGE, 201)
    for index, (axes, label) in enumerate(zip(row, PARAMETER_LABELS.values(), strict=True)):
        axes.fill_between(x, np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi), color="0.88", linewidth=0)
        for number, run in enumerate(runs):
            pull = run.score["pulls"][index]
            if not pull["tracks"]:
                continue
            edges = np.linspace(-PULL_RANGE, PULL_RANGE, len(pull["histogram"]) + 1)
            axes.stairs(np.array(pull["histogram"]) / pull["tracks"] / np.diff(edges), edges, color=f"C{number}")
            text, place = f"{pull['median']:+.2f} ± {pull['width']:.2f}", (0.03, 0.92 - 0.075 * number)
            axes.annotate(text, place, xycoords="axes fraction", color=f"C{number}", fontsize="x-small")
        axes.set(xlabel=f"pull of {label}", yticks=[], xlim=(-PULL_RANGE, PULL_RANGE))
        axes.set_ylim(0, max(0.55, axes.get_ylim()[1]))
    return _with_legend(figure, runs)


def p_values(runs: Sequence[Run]) -> Figure:
    figure = Figure(figsize=(5.5, 3), layout="constrained")
    axes = figure.subplots()
    axes.axhline(10, color="0.8")
    for run in runs:
        edges = np.append(run.column("p_values", "from"), 1)
        axes.stairs(100 * np.nan_to_num(run.column("p_values", "share")), edges, baseline=None, linewidth=1.5)
    axes.set(xlabel="p-value of the fit's χ²", ylabel="tracks, %", xlim=(0, 1), ylim=(0, max(15, axes.get_ylim()[1])))
    return _with_legend(figure, runs)


def vertices(runs: Sequence[Run]) -> Figure:
    if not any(run.vertices for run in runs):
        raise ValueError("no score has figures of vertices; `trkmpi score` without --json says why")

    def figures(*names: str) -> Array:
        return np.array([[run.vertices.get(name) for name in names] for run in runs], dtype=float)

    figure = Figure(figsize=(11, 2.9), layout="constrained")
    kinds, shares = figure.subplots(1, 2, gridspec_kw={"width_ratios": [2, 1]})
    _draw_bars(kinds, VERTEX_COUNTS, figures(*VERTEX_COUNTS))
    kinds.set_ylabel("in an event")
    attached = 100 * figures("track_share", "wrong_share")
    places = ["on their vertex", "on another", "on none"]
    _draw_bars(shares, places, np.column_stack([attached, 100 - attached.sum(axis=1)]))
    shares.set_ylabel("prompt tracks, %")
    return _with_legend(figure, runs)


def stage_times(runs: Sequence[Run]) -> Figure:
    figure = Figure(figsize=(11, 2.7), layout="constrained")
    axes = figure.subplots()
    times: list[dict[str, float]] = [run.timing["stage_ms_per_event"] if run.timing else {} for run in runs]
    named = dict.fromkeys(stage for each in times for stage in each)
    stages = [stage for stage in named if any(each.get(stage, 0) > 0 for each in times)]
    _draw_bars(axes, stages, [[each.get(stage, 0) for stage in stages] for each in times])
    axes.set_ylabel("ms an event, in its stream")
    return _with_legend(figure, runs)


PLOTS: dict[str, Callable[[Sequence[Run]], Figure]] = {
    "efficiency": efficiency,
    "fakes": fakes,
    "resolutions": resolutions,
    "pulls": pulls,
    "p-values": p_values,
    "vertices": vertices,
}


def available(runs: Sequence[Run]) -> list[str]:
    """The names of the plots for which these runs have figures."""
    return [name for name in PLOTS if name != "vertices" or any(run.vertices for run in runs)]


def _rates(runs: Sequence[Run], part: str, whole: str, label: str) -> Figure:
    figure, (row,) = _panels(1, len(AXIS_LABELS))
    for axes, axis in zip(row, AXIS_LABELS, strict=True):
        table = f"rates_by_{axis}"
        for run in runs:
            count = run.column(table, whole)
            rate = run.column(table, part) / np.maximum(count, 1)
            errors = _wilson_errors(rate, np.maximum(count, 1))
            _draw_bins(axes, run, table, count >= MIN_TRACKS, 100 * rate, 100 * errors)
        _label_axis(axes, axis)
        if axis != "pt":
            axes.set_title(_pt_cut(runs), fontsize="small")
        axes.ticklabel_format(axis="y", useOffset=False)
    row[0].set_ylabel(label)
    return _with_legend(figure, runs)


def _pt_cut(runs: Sequence[Run]) -> str:
    cuts = dict.fromkeys(f"{run.score['sample']['pt_min']:g}" for run in runs)
    return f"pT > {' or '.join(cuts)} GeV"


def _wilson_errors(rate: Array, count: Array) -> Array:
    """How far the 68% interval reaches below and above; it stays within 0 and 1."""
    center = (rate * count + 0.5) / (count + 1)
    half = np.sqrt(rate * (1 - rate) * count + 0.25) / (count + 1)
    return np.asarray(np.abs([rate - center + half, center + half - rate]))


def _panels(rows: int, columns: int) -> tuple[Figure, Array]:
    figure = Figure(figsize=(11, 0.5 + 2.2 * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def _draw_bins(axes: Axes, run: Run, table: str, filled: Array, y: Array, errors: Array | None = None) -> None:
    low, high = run.column(table, "from")[filled], run.column(table, "to")[filled]
    y_errors = None if errors is None else errors[:, filled]
    axes.errorbar((low + high) / 2, y[filled], y_errors, (high - low) / 2, fmt="o", markersize=2.5, linewidth=0.9)


def _draw_bars(axes: Axes, names: Sequence[str], heights: ArrayLike) -> None:
    """`heights` has a row for each run."""
    rows, places = np.asarray(heights), np.arange(len(names))
    width = 0.8 / len(rows)
    for number, row in enumerate(rows):
        axes.bar(places - 0.4 + (number + 0.5) * width, row, width, color=f"C{number}")
    axes.set_xticks(places, [_plain(name) for name in names])


def _has_points(axes: Axes) -> bool:
    return any(len(line.get_xdata()) for line in axes.lines)


def _label_axis(axes: Axes, axis: str) -> None:
    axes.set_xlabel(AXIS_LABELS[axis])
    axes.grid(color="0.92")
    if axis == "pt":
        axes.set_xlim(0.1, max(10, axes.get_xlim()[1]))
        axes.set_xscale("log")
    elif axis == "radius":
        axes.set_xscale("symlog", linthresh=2, linscale=0.5)
        axes.set(xlim=(0, 800), xticks=[0, 2, 10, 100])
    if axis in ("pt", "radius"):
        axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))


def _plain(text: str) -> str:
    """To Matplotlib, a dollar sign starts a formula and a leading underscore hides a label."""
    return " " * text.startswith("_") + text.replace("$", r"\$")


def _with_legend(figure: Figure, runs: Sequence[Run]) -> Figure:
    handles = [Line2D([], [], color=f"C{number}") for number in range(len(runs))]
    labels = [_plain(run.label) for run in runs]
    figure.legend(handles, labels, loc="upper center", ncol=max(1, int(figure.get_figwidth() / 1.8)), frameon=False)
    figure.get_layout_engine().set(rect=(0, 0, 1, 1 - 0.35 / figure.get_figheight()))
    return figure
