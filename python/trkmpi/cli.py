"""Draws trkmpi's events, physics plots and reports."""

import argparse
import sys
from contextlib import nullcontext
from itertools import zip_longest
from pathlib import Path

from trkmpi.display import draw_event
from trkmpi.events import EventsFile
from trkmpi.pictures import save_picture
from trkmpi.plots import PLOTS, available
from trkmpi.report import render_report
from trkmpi.runs import Run
from trkmpi.tracks_file import TracksFile


def _event(arguments: argparse.Namespace) -> None:
    tracks_file = TracksFile(arguments.tracks) if arguments.tracks else nullcontext()
    with EventsFile(arguments.events) as events, tracks_file as tracks:
        save_picture(draw_event(events, tracks, arguments.event, arguments.pt_min), arguments.output)


def _plots(arguments: argparse.Namespace) -> None:
    runs = _runs(arguments.scores, [], arguments.label)
    arguments.output.mkdir(parents=True, exist_ok=True)
    for name in arguments.only or available(runs):
        save_picture(PLOTS[name](runs), arguments.output / f"{arguments.prefix}{name}.png")


def _report(arguments: argparse.Namespace) -> None:
    if arguments.output.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"{arguments.output}: a report's name must end in .html")
    page = render_report(_runs(arguments.scores, arguments.timing, arguments.label))
    arguments.output.write_text(page, encoding="utf-8")


def _runs(scores: list[Path], timings: list[Path], labels: list[str]) -> list[Run]:
    for option, values in (("--timing", timings), ("--label", labels)):
        if values and len(values) != len(scores):
            raise ValueError(f"give {option} once for each of the {len(scores)} score files, or not at all")
    if not labels and len({score.stem for score in scores}) < len(scores):
        labels = [str(score) for score in scores]
    return [Run.load(*files) for files in zip_longest(scores, timings, labels)]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="trkmpi-plot", description=__doc__)
    commands = parser.add_subparsers(required=True, dest="command")

    event = commands.add_parser("event", help="draw an event in x-y and r-z, and its vertices")
    event.add_argument("events", type=Path, metavar="EVENTS.h5")
    event.add_argument("tracks", type=Path, metavar="OUT.h5", nargs="?")
    event.add_argument("--event", type=int, default=0, metavar="ROW", help="of OUT.h5 if that is given (0)")
    event.add_argument("--pt-min", type=float, default=0.0, metavar="GEV", help="leave out softer tracks")
    event.add_argument("-o", "--output", type=Path, required=True, metavar="PICTURE", help="a .png, .pdf or .svg file")
    event.set_defaults(run=_event)

    scores = argparse.ArgumentParser(add_help=False)
    scores.add_argument("scores", type=Path, metavar="SCORE.json", nargs="+", help="from `trkmpi score --json`")
    scores.add_argument(
        "--label", action="append", default=[], help="once for each run; the default is the file's name"
    )

    plots = commands.add_parser("plots", parents=[scores], help="draw the physics plots as PNG files")
    plots.add_argument("--only", action="append", choices=PLOTS, help="draw this plot; may be repeated")
    plots.add_argument("--prefix", default="", help="of the files' names")
    plots.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER")
    plots.set_defaults(run=_plots)

    report = commands.add_parser("report", parents=[scores], help="write a one-file HTML report")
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
