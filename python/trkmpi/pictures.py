"""Figures in the size and the fonts of a journal's page, and how they are saved."""

from collections.abc import Callable
from functools import wraps
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any, ParamSpec

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

COLUMN_WIDTH, PAGE_WIDTH = 3.4, 7.0  # inches
FONT_SIZE = 8  # points
DPI = 200
# After Okabe and Ito's, which the colour-blind can tell apart.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
DRAWING: Any = {"font.size": FONT_SIZE, "axes.titlesize": FONT_SIZE, "axes.titlepad": 3, "axes.linewidth": 0.6}
# Journals refuse Matplotlib's default, Type 3 fonts. The salt makes the same figure give the same file.
SAVING: Any = {"pdf.fonttype": 42, "ps.fonttype": 42, "svg.fonttype": "none", "svg.hashsalt": "trkmpi"}
NO_DATE = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
Arguments = ParamSpec("Arguments")


class PaperFigure(Figure):  # type: ignore[misc]
    """Keeps its text as text wherever it is saved, and shows itself in a notebook."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with rc_context(SAVING):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        return png_bytes(self, 130)


def styled(draw: Callable[Arguments, Figure]) -> Callable[Arguments, Figure]:
    """Draws with `DRAWING`, and leaves the user's settings as they are."""

    @wraps(draw)
    def in_style(*arguments: Arguments.args, **options: Arguments.kwargs) -> Figure:
        with rc_context(DRAWING):
            return draw(*arguments, **options)

    return in_style


def new_figure(width: float, height: float) -> Figure:
    return PaperFigure(figsize=(width, height), layout="constrained")


def frame(axes: Axes) -> Axes:
    """Ticks are made when they are first drawn, which is too late for `DRAWING`."""
    axes.tick_params(which="both", direction="in", top=True, right=True, labelsize=FONT_SIZE, width=0.6)
    axes.minorticks_on()
    return axes


def png_bytes(figure: Figure, dpi: float = DPI) -> bytes:
    """With a palette, which takes a third of the room of full colour."""
    full, small = BytesIO(), BytesIO()
    figure.savefig(full, format="png", dpi=dpi)
    # The default method neglects colours that few pixels have, such as the ends of a colour bar.
    Image.open(full).convert("RGB").quantize(256, Image.MAXCOVERAGE).save(small, format="png", optimize=True)
    return small.getvalue()


def save_picture(figure: Figure, path: str | PathLike[str], dpi: float = DPI) -> None:
    """In the format that the name's ending asks for. The file is not touched until the picture is drawn."""
    kind, content = Path(path).suffix[1:].lower(), BytesIO()
    if kind not in figure.canvas.get_supported_filetypes():
        raise ValueError(f"{path}: a picture's name must end in .png, .pdf or .svg")
    if kind == "png":
        content.write(png_bytes(figure, dpi))
    else:
        figure.savefig(content, format=kind, dpi=dpi, **({"metadata": NO_DATE[kind]} if kind in NO_DATE else {}))
    Path(path).write_bytes(content.getvalue())
