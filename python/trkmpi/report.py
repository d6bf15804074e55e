"""A report of one run, or of several side by side, as one HTML file that needs nothing else."""

from base64 import b64encode
from collections.abc import Callable, Iterable, Sequence
from html import escape

from matplotlib.figure import Figure

from trkmpi import alignment_plots, plots
from trkmpi.alignment import LAYER_CONSTANTS, Alignment
from trkmpi.pictures import png_bytes
from trkmpi.runs import Json, Run, as_runs

DPI = 150  # a page-wide figure then fills the body
STYLE = """
body { font: 15px/1.4 system-ui, sans-serif; max-width: 1100px; margin: 2em auto; padding: 0 1em; }
h2 { margin-top: 1.6em; }
img { max-width: 100%; display: block; }
table { border-collapse: collapse; margin: 1em 0; font-variant-numeric: tabular-nums; }
th, td { padding: 0.15em 0.9em; text-align: right; border-bottom: 1px solid #ddd; }
th:first-child, td:first-child { text-align: left; }
"""


def render_report(runs: Sequence[Run], ratio: bool = False, alignments: Sequence[Alignment] = ()) -> str:
    """Either the runs or the alignments may be none."""
    runs = as_runs(runs) if runs or not alignments else []
    title = escape("trkmpi: " + " and ".join([run.label for run in runs] or [each.path for each in alignments]))
    sections = _sections(runs, ratio) if runs else {}
    sections |= {escape(f"Alignment in {each.path}"): _alignment(each) for each in alignments}
    body = "\n".join(f"<h2>{heading}</h2>\n" + "\n".join(parts) for heading, parts in sections.items() if parts)
    head = f'<meta charset="utf-8"><title>{title}</title><style>{STYLE}</style>'
    return f'<!DOCTYPE html>\n<html lang="en"><head>{head}</head><body><h1>{title}</h1>\n{body}\n</body></html>\n'


def _sections(runs: Sequence[Run], ratio: bool) -> dict[str, list[str]]:
    names = plots.available(runs)

    def binned(*wanted: str) -> list[str]:
        return [_picture(plots.PLOTS[name](runs, ratio=ratio), name) for name in wanted if name in names]

    sections = {
        "Summary": [_side_by_side(runs, _summary)],
        "Efficiency": [*binned("efficiency"), _rows_of(runs, "losses")],
        "Fakes and duplicates": [*binned("fakes", "duplicates"), _rows_of(runs, "passes")],
        "Hits and holes": binned("hits", "holes"),
        "Resolutions": [*binned("resolutions", "angles"), _rows_of(runs, "resolutions")],
        "Pulls": [_picture(plots.pulls(runs), "pulls"), _rows_of(runs, "pulls")],
        "Fit probability": [_picture(plots.p_values(runs), "p-values")],
    }
    if "vertices" in names:
        sections["Vertices"] = [_picture(plots.vertices(runs), "vertices"), _side_by_side(runs, _vertices)]
    if any(run.timing for run in runs):
        sections["Timing"] = [_picture(plots.stage_times(runs), "time by stage"), _side_by_side(runs, _timing)]
    return sections


def _alignment(alignment: Alignment) -> list[str]:
    rounds, layers = alignment.rounds, alignment.layers
    names = [f"{name}, {unit}" for name, unit in zip(LAYER_CONSTANTS, alignment_plots.UNITS, strict=True)]
    constants = (
        [label, hits, *(f"{1e3 * value:.4g} ± {1e3 * error:.3g}" for value, error in zip(values, errors, strict=True))]
        for label, hits, values, errors in zip(
            *(layers[name] for name in ("label", "hits", "constants", "errors")), strict=True
        )
    )
    return [
        *([] if alignment.converged else ["<p>The constants had not settled when the rounds ended.</p>"]),
        _table(["round", *rounds], zip(range(1, len(rounds["step"]) + 1), *rounds.values(), strict=True)),
        _picture(alignment_plots.residuals(alignment), "residuals before and after"),
        _picture(alignment_plots.layer_constants(alignment), "the layers' constants"),
        _table(["layer", "hits", *names], constants),
        *(
            [_picture(alignment_plots.module_constants(alignment), "the modules' constants")]
            if rounds["modules"].any()
            else []
        ),
    ]


def _scalars(content: Json) -> Json:
    return {name: value for name, value in content.items() if not isinstance(value, dict | list)}


def _summary(run: Run) -> Json:
    speed = {name: run.timing[name] for name in ("device", "events_per_second")} if run.timing else {}
    return _scalars(run.score) | _scalars(run.score.get("selection", {})) | _scalars(run.score["sample"]) | speed


def _vertices(run: Run) -> Json:
    return _scalars(run.vertices)


def _timing(run: Run) -> Json:
    return {"ranks": len(run.timing["ranks"]), **_scalars(run.timing)} if run.timing else {}


def _side_by_side(runs: Sequence[Run], values_of: Callable[[Run], Json]) -> str:
    columns = [values_of(run) for run in runs]
    names = dict.fromkeys(name for column in columns for name in column)
    rows = ([name, *(column.get(name) for column in columns)] for name in names)
    return _table(["", *(run.label for run in runs)], rows)


def _rows_of(runs: Sequence[Run], table: str) -> str:
    """One of the score's tables, with the runs' like rows together."""
    numbered = [(place, run, row) for run in runs for place, row in enumerate(run.score[table])]
    rows = [{"run": run.label, **_scalars(row)} for _, run, row in sorted(numbered, key=lambda entry: entry[0])]
    names = dict.fromkeys(name for row in rows for name in row)
    return _table(names, ([row.get(name) for name in names] for row in rows))


def _table(heading: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    def line(tag: str, values: Iterable[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{_text(value)}</{tag}>" for value in values) + "</tr>\n"

    return "<table>\n" + line("th", heading) + "".join(line("td", row) for row in rows) + "</table>"


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.5g}"
    return "–" if value is None else escape(str(value))


def _picture(figure: Figure, description: str) -> str:
    return f'<img alt="{description}" src="data:image/png;base64,{b64encode(png_bytes(figure, DPI)).decode()}">'
