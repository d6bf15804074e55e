"""Draws a binned quantity against one of the score's axes, with its ratio between runs below it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FormatStrFormatter, LogLocator, MaxNLocator, NullFormatter

from trkmpi.hdf5 import Array
from trkmpi.legends import MOMENTA, PT, add_legend, describe, shared_pt_condition
from trkmpi.pictures import COLORS, COLUMN_WIDTH, PAGE_WIDTH, frame, new_figure
from trkmpi.runs import Run

AXIS_LABELS = {"pt": f"{PT} [GeV]", "eta": r"$\eta$", "phi": r"$\phi$ [rad]", "radius": "Production radius [mm]"}
AXIS_LABELS |= {"p": "$p$ [GeV]", "angle": "Angle to the axis [rad]"}
MARKERS = "os^v<>p"
LOG_SPAN = 10  # of the largest value over the smallest, from which widths get a logarithmic axis
MIN_EFFICIENCY_SPAN = 2  # points
SPREAD = 0.3  # the share of a bin over which the runs' points lie apart


@dataclass(frozen=True)
class Series:
    """One run's points, or those of one momentum of its gun."""

    run: int
    x: Array
    edges: Array  # 2 x N: the bins; both are x for a gun's momenta
    y: Array
    errors: Array  # 2 x N: below and above; NaN if unknown
    momentum: float | None = None


@dataclass(frozen=True)
class Panel:
    against: str
    label: str
    series: list[Series]
    kind: Literal["efficiency", "width", "other"] = "other"


def series_of(runs: Sequence[Run], number: int, table: str, rows: Array, y: Array, errors: Array) -> Series:
    """`y` and `errors` are whole columns, of which `rows` are drawn. A point stands at the mean pT of its particles.
    On other axes it is beside its bin's middle, so that one run's error bar does not hide another's."""
    run = runs[number]
    edges = np.array([run.column(table, "from"), run.column(table, "to")])
    x = edges.mean(axis=0)
    if table.endswith(("_by_pt", "_by_p")):
        x = np.where(np.isnan(mean := run.column(table, "at")), x, mean)
        edges = np.array([x, x]) if len(run.momenta) else edges
    else:
        x += SPREAD * ((number + 0.5) / len(runs) - 0.5) * (edges[1] - edges[0])
    rows = rows & np.isfinite(y)
    return Series(number, x[rows], edges[:, rows], y[rows], np.broadcast_to(errors, edges.shape)[:, rows])


def grid(count: int, columns: int, ratio: bool = False) -> tuple[Figure, list[Axes], list[Axes]]:
    """A figure as wide as a column for one panel in a row, and else as a page; its panels; and those of the ratios."""
    rows, heights = -(-count // columns), [2.3 if columns < 3 else 1.95, *[0.75] * ratio]
    figure = new_figure(COLUMN_WIDTH if columns == 1 else PAGE_WIDTH, rows * sum(heights))
    cells = figure.add_gridspec(rows * len(heights), columns, height_ratios=heights * rows)
    places = [(place // columns * len(heights), place % columns) for place in range(count)]
    upper = [frame(figure.add_subplot(cells[place])) for place in places]
    pairs = zip(upper, places, strict=True) if ratio else ()
    return figure, upper, [frame(figure.add_subplot(cells[row + 1, at], sharex=axes)) for axes, (row, at) in pairs]


def draw_panels(runs: Sequence[Run], panels: Sequence[Panel], columns: int, ratio: bool) -> Figure:
    if ratio and len(runs) < 2:
        raise ValueError("a ratio needs two runs or more")
    figure, upper, lower = grid(len(panels), columns, ratio)
    momenta = sorted({each.momentum for panel in panels for each in panel.series if each.momentum})
    styles = _Styles(len(runs), momenta)
    # The cut in pT is stated over the panels that it holds for, or with each run if they differ in it.
    is_cut = [panel.against not in MOMENTA and not any(each.momentum for each in panel.series) for panel in panels]
    cut = shared_pt_condition(runs)
    for place, (axes, panel) in enumerate(zip(upper, panels, strict=True)):
        for each in panel.series:
            _draw_points(axes, each, styles.of(each.run, each.momentum))
        _scale_y(axes, panel)
        axes.set_title(cut * is_cut[place], loc="right")
        if ratio:
            _draw_ratios(lower[place], panel, styles)
            axes.tick_params(labelbottom=False)
        _scale_x((lower or upper)[place], panel)
    figure.align_ylabels()
    heading, labels = describe(runs, figure.get_figwidth(), with_pt=any(is_cut) and not cut)
    labels[0] += " (ref.)" * ratio
    entries = [(Line2D([], [], **styles.of(number, None)), label) for number, label in enumerate(labels)]
    entries += [(Line2D([], [], **styles.of(None, pt)), f"{MOMENTA[runs[0].axes[0]]} = {pt:g} GeV") for pt in momenta]
    return add_legend(figure, heading, entries)


@dataclass(frozen=True)
class _Styles:
    """Markers differ as well as colours, for print in grey. With a gun's momenta, the markers are theirs."""

    runs: int
    momenta: list[float]

    def of(self, run: int | None, momentum: float | None) -> dict[str, Any]:
        color = "black" if run is None else COLORS[run % len(COLORS)]
        marker = "D" if self.momenta else MARKERS[(run or 0) % len(MARKERS)]
        if momentum:
            marker = MARKERS[self.momenta.index(momentum) % len(MARKERS)]
        if self.runs == 1 and self.momenta:
            color = COLORS[self.momenta.index(momentum) % len(COLORS)] if momentum else "black"
        outline = {"markerfacecolor": "none" if run else color, "markeredgewidth": 0.8}
        return {"color": color, "marker": marker, "markersize": 3.5, "linestyle": "none", **outline}


def _draw_points(axes: Axes, series: Series, style: dict[str, Any]) -> None:
    reach = np.maximum([series.x - series.edges[0], series.edges[1] - series.x], 0)  # an end bin's mean may lie beyond
    axes.errorbar(series.x, series.y, np.nan_to_num(series.errors), reach, elinewidth=0.7, **style)


def _draw_ratios(axes: Axes, panel: Panel, styles: _Styles) -> None:
    """Points have their own errors, and the band the first run's: runs on the same events are not independent."""
    axes.axhline(1, color="0.4", linewidth=0.6, zorder=1)
    references = {each.momentum: each for each in panel.series if each.run == 0}
    drawn: list[float] = []
    for each in panel.series:
        if each.momentum not in references:
            continue
        ratio = _divide(each, references[each.momentum])
        if each.run == 0:
            # A gun's bins have no width.
            left, right = np.where(ratio.edges[0] == ratio.edges[1], np.outer([0.9, 1.1], ratio.x), ratio.edges)
            below, above = np.nan_to_num(ratio.errors)
            axes.bar(left, below + above, right - left, 1 - below, align="edge", color="0.85", linewidth=0, zorder=0)
        else:
            _draw_points(axes, ratio, styles.of(each.run, each.momentum))
            drawn.extend(ratio.y)
    if not drawn:
        axes.text(0.5, 0.72, "no bin to compare", transform=axes.transAxes, ha="center", fontsize="small")
    axes.use_sticky_edges = False
    axes.margins(y=0.15)
    low, high = axes.get_ylim()
    axes.set_ylim(max(low, -0.2), min(high, 1.3 * max([1.7, *drawn])))
    axes.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.set_ylabel("Ratio")


def _divide(series: Series, reference: Series) -> Series:
    """In the bins that both have, where the reference is not zero."""
    same = np.isclose(series.edges[:, :, None], reference.edges[:, None, :]).all(axis=0) & (reference.y != 0)
    own, theirs = np.nonzero(same)
    y, errors = series.y[own] / reference.y[theirs], series.errors[:, own] / reference.y[theirs]
    return replace(series, x=series.x[own], edges=series.edges[:, own], y=y, errors=errors)


def _scale_y(axes: Axes, panel: Panel) -> None:
    axes.set_ylabel(panel.label)
    axes.ticklabel_format(axis="y", useOffset=False)
    values = np.concatenate([[], *(each.y for each in panel.series)])
    low, high = axes.get_ylim()
    if not len(values):
        axes.text(0.5, 0.5, "too few entries", transform=axes.transAxes, ha="center")
        axes.set_yticks([])
    elif panel.kind == "efficiency":
        low = max(min(low, 100 - MIN_EFFICIENCY_SPAN), -3)
        axes.set_yticks([tick for tick in MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, 100) if tick >= low])
        axes.set_ylim(low, 100 + 0.06 * (100 - low))
    elif panel.kind == "width" and values.max() > LOG_SPAN * values.min():
        axes.set_yscale("log")
        axes.set_ylim(values.min() / 1.8, values.max() * 1.8)
        _label_decades(axes.yaxis, values.max() < 100 * values.min())
    else:  # one long error bar must not flatten the rest
        tops = np.concatenate([each.y + np.nan_to_num(each.errors[1]) for each in panel.series])
        high = min(1.1 * high, max(2.5 * values.max(), 1.5 * np.median(tops))) if values.any() else 1
        axes.set_ylim(0 if values.all() else -0.03 * high, high)


def _scale_x(axes: Axes, panel: Panel) -> None:
    axes.set_xlabel(AXIS_LABELS[panel.against])
    reach = np.concatenate([[], *(np.append(each.edges, each.x) for each in panel.series)])
    if not len(reach):
        axes.set_xticks([])
    elif panel.against in MOMENTA:
        low, high = reach[reach > 0].min() / 1.4, reach.max() * 1.4
        axes.set_xlim(low, high)
        axes.set_xscale("log")
        _label_decades(axes.xaxis, high < 110 * low)
        if high < 4 * low:  # too narrow for those
            axes.set_xticks(np.unique(np.round([reach[reach > 0].min(), reach.max()], 4)))
    elif panel.against == "angle" and reach.max() > 0.01:
        axes.set_xscale("symlog", linthresh=0.001, linscale=0.5, subs=range(2, 10))
        axes.set(xticks=[0, 0.001, 0.01, 0.1, 1], xlim=(reach.min(), reach.max()))
        axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
    elif panel.against == "radius" and reach.max() > 20:
        axes.set_xscale("symlog", linthresh=2, linscale=0.5, subs=range(2, 10))
        axes.set(xticks=[0, 2, 10, 100, 1000], xlim=(reach.min(), reach.max()))
        axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
    else:
        axes.set_xlim(reach.min(), reach.max())


def _label_decades(axis: Axis, are_few: bool) -> None:
    """In plain numbers, with 2 and 5 if the decades are few."""
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if are_few else (1,), numticks=12))
    axis.set_minor_locator(LogLocator(subs=range(2, 10), numticks=12))
    axis.set_major_formatter(FormatStrFormatter("%g"))
    axis.set_minor_formatter(NullFormatter())
