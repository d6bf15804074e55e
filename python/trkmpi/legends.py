"""Says which run is which in a plot, and which particles it shows."""

import textwrap
from collections.abc import Sequence

from matplotlib.artist import Artist
from matplotlib.figure import Figure

from trkmpi.pictures import FONT_SIZE
from trkmpi.runs import Run

PT = r"$p_\mathrm{T}$"
MOMENTA = {"pt": PT, "p": "$p$"}
MAX_LISTED_MOMENTA = 4
CHARACTERS_AN_INCH = 12  # at least, even of capitals


def plain(text: str) -> str:
    """To Matplotlib, a dollar sign starts a formula."""
    return text.replace("$", r"\$")


def pt_condition(run: Run) -> str:
    """Of the tables that are not against pT."""
    lowest, symbol = run.score["sample"][f"{run.axes[0]}_min"], MOMENTA[run.axes[0]]
    momenta = [f"{pt:g}" for pt in run.momenta if pt >= lowest]
    if len(momenta) > MAX_LISTED_MOMENTA:
        return f"{len(momenta)} values of {symbol}, {momenta[0]}–{momenta[-1]} GeV"
    if momenta:
        return f"{symbol} = {', '.join(momenta)} GeV"
    return f"{symbol} > {lowest:g} GeV" if lowest or symbol == PT else f"any {symbol}"


def shared_pt_condition(runs: Sequence[Run]) -> str:
    """Empty if the runs differ in it."""
    conditions = {pt_condition(run) for run in runs}
    return conditions.pop() if len(conditions) == 1 else ""


def _selection(run: Run) -> list[str]:
    chosen, words = run.score.get("selection", {}), []
    if "species" in chosen:
        names = chosen["species"].split(",")
        words.append(plain(" + ".join(f"PDG ±{name}" if name.isdigit() else f"{name}s" for name in names)))
    if "eta_max" in chosen:
        low, high = chosen["eta_min"], chosen["eta_max"]
        words.append(rf"$|\eta|$ < {high:g}" if low == -high else rf"{low:g} < $\eta$ < {high:g}".replace("-", "−"))
    if "abs_eta_max" in chosen:
        low, high = chosen["abs_eta_min"], chosen["abs_eta_max"]
        words.append(f"{low:g} < " * (low > 0) + rf"$|\eta|$ < {high:g}")
    if "collision" in chosen:
        words.append("hardest collision" if chosen["collision"] == "hard" else f"collision {chosen['collision']:d}")
    return words


def describe(runs: Sequence[Run], width: float, with_pt: bool) -> tuple[str, list[str]]:
    """A heading with the conditions that all runs share, and each run's label with the rest; `width` is in inches."""
    conditions = [_selection(run) + ([pt_condition(run)] if with_pt else []) for run in runs]
    shared = [words for words in conditions[0] if all(words in each for each in conditions)]
    room, labels = int(CHARACTERS_AN_INCH * width), []
    for run, each in zip(runs, conditions, strict=True):
        own = [words for words in each if words not in shared]
        labels.append(_join([plain(textwrap.fill(run.label, room)), *own], room))
    return _join(shared, room), labels


def _join(phrases: list[str], room: int) -> str:
    """Lines break only between phrases, which may hold formulas."""
    text = ""
    for phrase in filter(None, phrases):
        length = len(f"{text}, {phrase}".rpartition("\n")[2].replace(PT, "pT").replace(r"$|\eta|$", "|n|"))
        text += (",\n" if length > room else ", ") * bool(text) + phrase
    return text


def add_legend(figure: Figure, heading: str, entries: Sequence[tuple[Artist, str]]) -> Figure:
    """Above the panels, where it hides no point, in as few rows as fit. The figure grows to make room for it."""
    entries = [entry for entry in entries if entry[1]]
    if not entries and not heading:
        return figure
    handles, style = [handle for handle, _ in entries], {"frameon": False, "borderpad": 0, "columnspacing": 1.2}
    for columns in range(max(len(entries), 1), 0, -1):
        legend = figure.legend(handles, ["."] * len(handles), loc="upper center", ncol=columns, title=heading, **style)
        for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
            text.set_text(label)  # as an argument, one that starts with an underscore would be dropped
        extent = legend.get_window_extent()
        if columns == 1 or extent.width < 0.96 * figure.bbox.width:
            break
        legend.remove()
    room = extent.height / figure.dpi + FONT_SIZE / 72
    figure.set_figheight(figure.get_figheight() + room)
    figure.get_layout_engine().set(rect=(0, 0, 1, 1 - room / figure.get_figheight()))
    return figure
