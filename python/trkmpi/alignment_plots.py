"""Draws an alignment: its constants with their errors, and the residuals before and after."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from trkmpi.alignment import LAYER_CONSTANTS, MODULE_CONSTANTS, Alignment
from trkmpi.hdf5 import Array
from trkmpi.pictures import COLORS, PAGE_WIDTH, frame, new_figure, styled

UNITS = ("µm",) * 3 + ("mrad",) * 3  # both a thousandth of the file's
MOMENTS = {"before": COLORS[1], "after": COLORS[0]}
BINS = 60


def _by_layer(axes: Axes, alignment: Alignment, label: str) -> Axes:
    """Layers stand at their rows, since their labels may be far apart."""
    names = dict(enumerate(alignment.layers["label"].tolist()))
    frame(axes).set(xlabel="Layer", ylabel=label, xlim=(-0.5, len(names) - 0.5))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda row, _: str(names.get(row, ""))))
    axes.tick_params(axis="x", which="minor", length=0)
    return axes


def _histogram(axes: Axes, values: Array, reach: float, **style: object) -> None:
    """The end bins also hold what lies beyond them."""
    axes.hist(np.clip(values, -reach, reach), BINS, (-reach, reach), histtype="step", **style)


def _reach(values: Array) -> float:
    return (1.5 * float(np.quantile(abs(values), 0.95)) if len(values) else 0) or 1


@styled
def residuals(alignment: Alignment) -> Figure:
    """Each layer's rms, and the spread of the modules' means."""
    figure = new_figure(PAGE_WIDTH, 4.4)
    for k, (of_layers, of_modules) in enumerate(figure.subplots(2, 2).T):
        _by_layer(of_layers, alignment, f"rms of the residuals in {'uv'[k]} [µm]")
        frame(of_modules).set(xlabel=f"Mean residual in {'uv'[k]} [µm]", ylabel="Modules")
        measured = np.isfinite(alignment.modules["mean_before"][:, k])
        reach = _reach(1e3 * alignment.modules["mean_before"][measured, k])
        for moment, color in MOMENTS.items():
            of_layers.plot(1e3 * alignment.layers[f"rms_{moment}"][:, k], "o", ms=3, color=color, label=moment)
            _histogram(of_modules, 1e3 * alignment.modules[f"mean_{moment}"][measured, k], reach, color=color)
        if measured.any():
            of_layers.set_yscale("log")
    figure.axes[0].legend(frameon=False)
    return figure


@styled
def layer_constants(alignment: Alignment) -> Figure:
    figure = new_figure(PAGE_WIDTH, 4)
    constants, errors = 1e3 * alignment.layers["constants"], 1e3 * alignment.layers["errors"]
    for k, axes in enumerate(figure.subplots(2, 3).flat):
        _by_layer(axes, alignment, f"{LAYER_CONSTANTS[k]} [{UNITS[k]}]").axhline(0, color=COLORS[-1], lw=0.6)
        axes.errorbar(range(len(constants)), constants[:, k], errors[:, k], fmt="o", ms=2.5, lw=0.7, color=COLORS[0])
    return figure


@styled
def module_constants(alignment: Alignment) -> Figure:
    """Of the modules that were aligned, within their layers."""
    figure = new_figure(PAGE_WIDTH, 4)
    modules = alignment.modules
    for k, axes in enumerate(figure.subplots(2, 3).flat):
        moved = modules["in_layer"][:, k] != 0
        constants, errors = 1e3 * modules["in_layer"][moved, k], 1e3 * modules["in_layer_errors"][moved, k]
        frame(axes).set(xlabel=f"{MODULE_CONSTANTS[k]} in the layer [{UNITS[k]}]", ylabel="Modules")
        for values, label, color in (constants, "constant", COLORS[0]), (errors, "its error", COLORS[2]):
            _histogram(axes, values, _reach(np.concatenate([constants, errors])), color=color, label=label)
    figure.axes[0].legend(frameon=False, loc="upper left")
    return figure
