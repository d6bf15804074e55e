"""Draws trkmpi's events, physics plots and reports."""

import argparse
import sys
from contextlib import nullcontext
from itertools import zip_longest
from pathlib import Path

from h5py import is_hdf5

from trkmpi.alignment import Alignment
from trkmpi.display import draw_event
from trkmpi.events import EventsFile
from trkmpi.pictures import DPI, save_picture
from trkmpi.plots import PLOTS, WITHOUT_RATIO, available, single_panels
from trkmpi.report import render_report
from trkmpi.runs import Run, as_runs
from trkmpi.tracks_file import TracksFile


def _event(arguments: argparse.Namespace) -> None:
    tracks_file = TracksFile(arguments.tracks) if arguments.tracks else nullcontext()
    with tracks_file as tracks, EventsFile(arguments.events, arguments.detector) as events:
        if tracks is not None and not arguments.detector and (advice := tracks.detector_advice()):
            print(f"trkmpi-plot: warning: {advice}", file=sys.stderr)
        save_picture(draw_event(events, tracks, arguments.event, arguments.pt_min), arguments.output, arguments.dpi)


def _plots(arguments: argparse.Namespace) -> None:
    runs = _runs(arguments.scores, [], arguments.label)
    if arguments.ratio and len(runs) < 2:
        raise ValueError("--ratio needs two score files or more")
    arguments.output.mkdir(parents=True, exist_ok=True)
    for name in arguments.only or available(runs):
        ratio = {} if name in WITHOUT_RATIO else {"ratio": arguments.ratio}
        for stem, panel in (single_panels(name, runs) if arguments.single else {name: {}}).items():
            figure = PLOTS[name](runs, **panel, **ratio)
            for kind in arguments.format or ["png"]:
                save_picture(figure, arguments.output / f"{arguments.prefix}{stem}.{kind}", arguments.dpi)


def _report(arguments: argparse.Namespace) -> None:
    if arguments.output.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"{arguments.output}: a report's name must end in .html")
    alignments = [Alignment.load(path) for path in arguments.scores if is_hdf5(path)]
    scores = [path for path in arguments.scores if not is_hdf5(path)]
    runs = _runs(scores, arguments.timing, arguments.label) if scores or arguments.timing or arguments.label else []
    page = render_report(runs, arguments.ratio, alignments)
    arguments.output.write_text(page, encoding="utf-8")


def _runs(scores: list[Path], timings: list[Path], labels: list[str]) -> list[Run]:
    for option, values in (("--timing", timings), ("--label", labels)):
        if values and len(values) != len(scores):
            raise ValueError(f"give {option} once for each of the {len(scores)} score files, or not at all")
    if not labels and len({score.stem for score in scores}) < len(scores):
        labels = [str(score) for score in scores]
    return as_runs(Run.load(*files) for files in zip_longest(scores, timings, labels))


def _dpi(text: str) -> int:
    if not text.isdecimal() or not 20 <= int(text) <= 1200:
        raise argparse.ArgumentTypeError(f"needs a whole number from 20 to 1200, not {text!r}")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="trkmpi-plot", description=__doc__)
    commands = parser.add_subparsers(required=True, dest="command")

    pixels = argparse.ArgumentParser(add_help=False)
    pixels.add_argument(
        "--dpi", type=_dpi, default=DPI, help=f"of a PNG file, and of what others hold as pixels ({DPI})"
    )

    event = commands.add_parser("event", parents=[pixels], help="draw an event in two views, and its vertices")
    event.add_argument("events", type=Path, metavar="EVENTS.h5")
    event.add_argument("tracks", type=Path, metavar="OUT.h5", nargs="?")
    event.add_argument("--event", type=int, default=0, metavar="ROW", help="of OUT.h5 if that is given (0)")
    event.add_argument(
        "--pt-min",
        type=float,
        default=0.0,
        metavar="GEV",
        help="leave out softer tracks; among planes, by their momentum",
    )
    event.add_argument("--detector", type=Path, metavar="FILE.h5", help="place the cells by this one, as the run did")
    event.add_argument("-o", "--output", type=Path, required=True, metavar="PICTURE", help="a .png, .pdf or .svg file")
    event.set_defaults(run=_event)

    scores = argparse.ArgumentParser(add_help=False)
    scores.add_argument("scores", type=Path, metavar="SCORE.json", nargs="+", help="from `trkmpi score --json`")
    scores.add_argument(
        "--label", action="append", default=[], help="once for each run; the default is the file's name"
    )
    scores.add_argument("--ratio", action="store_true", help="add panels with each run's ratio to the first")

    plots = commands.add_parser("plots", parents=[scores, pixels], help="draw the physics plots")
    plots.add_argument("--only", action="append", choices=PLOTS, help="draw this plot; may be repeated")
    plots.add_argument("--format", action="append", choices=("png", "pdf", "svg"), help="may be repeated (png)")
    plots.add_argument("--single", action="store_true", help="a file for each panel, as wide as a journal's column")
    plots.add_argument("--prefix", default="", help="of the files' names")
    plots.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER")
    plots.set_defaults(run=_plots)

    report = commands.add_parser(
        "report",
        parents=[scores],
        help="write a one-file HTML report",
        description="Outputs of `trkmpi align` may stand among the score files, or in their place.",
    )
    report.add_argument("--timing", type=Path, action="append", default=[], metavar="FILE", help="once for each run")
    report.add_argument("-o", "--output", type=Path, required=True, metavar="REPORT.html")
    report.set_defaults(run=_report)
    return parser


def main() -> None:
    arguments = _parser().parse_args()
    try:
        arguments.run(arguments)
    except (OSError, ValueError, IndexError) as error:
        sys.exit(f"trkmpi-plot: {error}")
