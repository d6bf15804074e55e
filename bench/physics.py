#!/usr/bin/env python3
"""Measures physics performance against its targets, prints Markdown tables, and draws the plots.

Outside events are judged by the outside scorers, and skipped where they are absent; simulated ones, by `trkmpi score`.
Inputs are kept between runs. Each row leaves its tracks (.h5) and its score (.json) in the work folder.
The exit status is 1 if a target is missed or a row fails.
"""

import argparse
import hashlib
import json
import re
import subprocess
import sys
from fnmatch import fnmatch
from math import inf, nan
from pathlib import Path
from typing import Any

from cms_vertices import match_cms_vertices
from odd import import_odd
from physics_rows import PICTURES, PULLS, ROWS, Collisions, Geant4, Imported, Row, Simulated

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "python"))

from trkmpi.pictures import save_picture  # noqa: E402
from trkmpi.plots import PLOTS  # noqa: E402
from trkmpi.runs import Run  # noqa: E402

Figures = dict[str, float]
CHI2_CUT = re.compile(r"chi2(_\w+)?_max$|^(max|outlier)_chi2")  # the options that reject a hit or a track
OPEN_CHI2 = 1000  # no Gaussian error comes near it, and the search windows stay small

TABLES = [
    {
        "efficiency_pt1": "> 1 GeV",
        "efficiency_pt0.5": "> 0.5",
        "efficiency_pt0.15": "> 0.15",
        "fake_rate": "fakes",
        "duplicate_rate": "duplicates",
        "completeness": "complete",
        "pt_resolution": "σ(pT)",
        "shared_hit_share": "shared",
        "unjudged_share": "unjudged",
    },
    {"d0_tail": "d0 pull beyond 5"},
    {"found": "found", "found_long": "with 3/4 of the hits", "unmatched": "unmatched", "pt_width": "pT against CMS's"},
    {
        "reconstructable": "reconstructable",
        "clean": "clean",
        "whole": "whole",
        "merged": "merged",
        "split_and_fake": "split and fake",
        "z_resolution": "z resolution, mm",
        "z_pull": "z pull",
        "hard_first": "hard scatter first",
    },
    {"cms_vertices": "CMS's vertices", "cms_vertices_found": "found", "other_vertices": "others"},
    {"trackml_score": "TrackML score", "hit_purity": "hit purity"},
    {
        "largest_pull_mean": "largest \\|mean\\| of a pull",
        "narrowest_pull": "narrowest",
        "widest_pull": "widest",
        "largest_pull_rms": "largest rms",
        "fitted_share": "muons fitted",
    },
    {"emptiest_decile": "emptiest p-value decile", "fullest_decile": "fullest", "fitted_share": "muons fitted"},
    {
        "efficiency_p2": "> 2 GeV",
        "efficiency_p0": "all",
        "forward_fakes": "fakes",
        "p_resolution": "σ(p)",
        "narrowest_forward_pull": "narrowest pull",
        "widest_forward_pull": "widest",
    },
]
NOT_PERCENT = {"trackml_score", "largest_pull_rms", "z_pull", "narrowest_forward_pull", "widest_forward_pull", *PULLS}
AS_THEY_ARE = {"reconstructable", "clean", "whole", "merged", "split_and_fake", "z_resolution"}
AS_THEY_ARE |= {"cms_vertices", "cms_vertices_found", "other_vertices"}


def run(*command: object) -> str:
    return subprocess.run([str(word) for word in command], check=True, capture_output=True, text=True).stdout


def result_path(work: Path, row: Row, suffix: str) -> Path:
    return work / (row.name.replace("/", "-") + suffix)


def make_input(row: Row, options: argparse.Namespace) -> Path:
    """The name of a kept input covers the command and the sources that made it."""
    sample = row.sample
    command: list[object]
    if isinstance(sample, Collisions):
        return Path(options.shared / sample.events / "events.h5")
    if isinstance(sample, Geant4):
        command = import_odd(options.shared, sample.events, sample.source)
        sources = list((ROOT / "tools/import").rglob("*.*"))
    elif isinstance(sample, Imported):
        setup = [ROOT / "bench" / sample.setup] if sample.setup else []
        command = ["import", "trackml", "--detector", options.shared / sample.detector, options.shared / sample.events]
        command += ["--setup", *setup] if setup else []
        sources = [*setup, *(ROOT / "tools/import").rglob("*.*")]
    else:
        command = ["simulate", "--events", max(1, round(sample.events * options.scale)), *sample.options]
        sources = list((ROOT / "tools/sim").rglob("*.*"))
    recipe = " ".join(map(str, command)).encode() + b"".join(source.read_bytes() for source in sorted(sources))
    path: Path = options.work / "inputs" / f"{hashlib.sha256(recipe).hexdigest()[:16]}.h5"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        run(options.program, *command, path)
    return path


def open_chi2_cuts(program: Path, preset: str) -> list[str]:
    settings = []
    for section, content in json.loads(run(program, "config", "--preset", preset)).items():
        prefix, keys = (f"{section}.*", content[0]) if isinstance(content, list) else (section, content)
        settings += [f"{prefix}.{key}={OPEN_CHI2}" for key in keys if CHI2_CUT.search(key)]
    return settings


def fit_figures(score: dict[str, Any]) -> Figures:
    pulls, shares = score["pulls"], [decile["share"] for decile in score["p_values"]]
    if not pulls[0]["tracks"] or None in shares:
        return {}
    return {
        "largest_pull_mean": max(abs(pull["mean"]) for pull in pulls),
        "narrowest_pull": min(pull["width"] for pull in pulls),
        "widest_pull": max(pull["width"] for pull in pulls),
        "largest_pull_rms": max(pull["rms"] for pull in pulls),
        "emptiest_decile": min(shares),
        "fullest_decile": max(shares),
        "fitted_share": pulls[0]["tracks"] / sum(row["particles"] for row in score["rates_by_eta"]),
    }


def forward_figures(score: dict[str, Any]) -> Figures:
    """A momentum that was given, and not measured, has no width."""
    figures = {name: value for name, value in score["forward"].items() if isinstance(value, float) and value}
    widths = [value for name, value in figures.items() if name.endswith("_pull")] or [nan]
    pulls = {"narrowest_forward_pull": min(widths), "widest_forward_pull": max(widths)}
    return figures | pulls | {"forward_fakes": score.get("fake_rate", nan)}


def odd_truth(sample: Geant4, options: argparse.Namespace) -> Path:
    """In the form that the outside scorer reads."""
    folder: Path = options.work / "truth" / sample.events
    if not folder.exists():
        unfinished = folder.with_suffix(".part")
        unfinished.mkdir(parents=True, exist_ok=True)
        run(sys.executable, options.shared / "tools/odd_as_trackml.py", options.shared / sample.events, unfinished)
        unfinished.rename(folder)
    return folder


def d0_tail(program: Path, events: Path, tracks: Path) -> float:
    """Of found particles above 1 GeV. The histogram of the pulls ends at 5."""
    d0 = json.loads(run(program, "score", "--json", "--pt-min", 1, events, tracks))["pulls"][0]
    return 1 - sum(d0["histogram"]) / d0["tracks"] if d0["tracks"] else nan


def outside_score(options: argparse.Namespace, scorer: str, *arguments: object) -> dict[str, Any]:
    return dict(json.loads(run(sys.executable, options.shared / "tools" / scorer, *arguments)))


def outside_figures(row: Row, options: argparse.Namespace, detector: Path, truth: Path, tracks: Path) -> Figures:
    figures = outside_score(options, "score_trackml.py", detector, truth, tracks, "--json", "--min-hits", row.min_hits)
    if "clean" not in row.targets:
        return figures
    vertices = outside_score(options, "score_vertices.py", detector, truth, tracks, "--json")
    return vertices | {"split_and_fake": vertices["split"] + vertices["fake"]} | figures


def measure(row: Row, options: argparse.Namespace) -> Figures:
    events, tracks = make_input(row, options), result_path(options.work, row, ".h5")
    settings = [*row.settings, *options.set] + ([] if row.chi2_cuts else open_chi2_cuts(options.program, row.preset))
    job = ["--device", options.device, "--preset", row.preset, *(f"--set={setting}" for setting in settings)]
    scoring = ["--json", "--min-hits", row.min_hits]
    missed = ["--force", "--missed", result_path(options.work, row, "-missed.csv")] if options.trace else []
    run(options.program, *job, *(["--write", "seeds,measurements"] if options.trace else []), "--force", events, tracks)
    if isinstance(row.sample, Collisions):
        theirs = options.shared / row.sample.events
        figures = outside_score(options, "score_cms.py", "--json", theirs / "cms-tracks.csv", tracks)["pt>0.5"]
        return dict(figures) | match_cms_vertices(theirs / "cms-vertices.csv", tracks)
    text = run(options.program, "score", *scoring, *missed, events, tracks)
    result_path(options.work, row, ".json").write_text(text)
    if isinstance(row.sample, Geant4):
        truth = odd_truth(row.sample, options)
        figures = outside_figures(row, options, truth / "detectors.csv", truth, tracks)
        return figures | {"d0_tail": d0_tail(options.program, events, tracks)}
    if isinstance(row.sample, Imported):
        detector, truth = (options.shared / path for path in (row.sample.detector, row.sample.events))
        return outside_figures(row, options, detector, truth, tracks)
    score = json.loads(text)
    if "forward" in score:
        return forward_figures(score)
    return {name: value for name, value in score.items() if isinstance(value, float)} | fit_figures(score)


def misses(row: Row, figures: Figures) -> list[str]:
    return [name for name, (low, high) in row.targets.items() if not low <= figures.get(name, nan) <= high]


def show(name: str, value: float, exact: bool = False) -> str:
    if name in AS_THEY_ARE:
        return f"{value:.3g}"
    if name in NOT_PERCENT:
        return f"{value:g}" if exact else f"{value:.3f}"
    return f"{100 * value:g}%" if exact else f"{value:.2%}"


def cell(row: Row, figures: Figures, name: str) -> str:
    text = show(name, figures[name]) if name in figures else "-"
    if name not in misses(row, figures):
        return text
    low, high = row.targets[name]
    least, most = show(name, low, exact=True), show(name, high, exact=True)
    return f"**{text}** ({f'≥ {least}' if high == inf else f'≤ {most}' if low == -inf else f'{least} to {most}'})"


def print_tables(results: list[tuple[Row, Figures]]) -> None:
    for columns in TABLES:
        chosen = [(row, figures) for row, figures in results if {*row.targets, *row.reported} & columns.keys()]
        if not chosen:
            continue
        print(f"| row | {' | '.join(columns.values())} | targets |\n{'|---' * (len(columns) + 2)}|")
        for row, figures in chosen:
            cells = " | ".join(cell(row, figures, name) for name in columns)
            verdict = "**missed**" if misses(row, figures) else "met" if row.targets else "none"
            print(f"| {row.name} | {cells} | {verdict} |")
        print()


def draw_pictures(rows: list[Row], work: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, (plot, pattern) in PICTURES.items():
        runs = [Run.load(result_path(work, row, ".json"), label=row.name) for row in rows if fnmatch(row.name, pattern)]
        if runs:
            save_picture(PLOTS[plot](runs), folder / f"{name}.png", dpi=130)


def parse_options() -> tuple[argparse.Namespace, list[Row]]:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Rows: " + " ".join(row.name for row in ROWS))
    parser.add_argument("rows", nargs="*", metavar="ROW", help="names, their beginnings, or patterns like '*/muon10'")
    parser.add_argument("--device", choices=("auto", "cuda", "cpu"), default="auto")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="passed on to trkmpi")
    parser.add_argument("--trace", action="store_true", help="also list each row's missed particles, with the stage")
    parser.add_argument("--scale", type=float, default=1, help="factor on the number of simulated events")
    parser.add_argument("--program", type=Path, default=ROOT / "build/trkmpi", help="build/trkmpi")
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared", help="the outside data (../shared)")
    parser.add_argument("--work", type=Path, default=ROOT / "build/physics", help="the work folder (build/physics)")
    parser.add_argument("--plots", type=Path, metavar="FOLDER", help="where the plots go (the work folder)")
    options = parser.parse_args()
    options.program = options.program.resolve()
    if not options.program.is_file():
        parser.error(f"{options.program} does not exist; build it, or pass --program")

    def picked(pattern: str) -> list[Row]:
        rows = [row for row in ROWS if fnmatch(row.name, pattern)] or [r for r in ROWS if r.name.startswith(pattern)]
        return rows or parser.error(f"no row is called {pattern}; --help lists them")

    chosen = [row for pattern in options.rows or ["*"] for row in picked(pattern)]
    return options, [row for row in ROWS if row in chosen]


def main() -> int:
    options, rows = parse_options()
    results: list[tuple[Row, Figures]] = []
    for row in rows:
        if not isinstance(row.sample, Simulated) and not (options.shared / row.sample.events).is_dir():
            print(f"{row.name}: skipped, as {options.shared / row.sample.events} is absent", file=sys.stderr)
            continue
        print(row.name, file=sys.stderr)
        try:
            results.append((row, measure(row, options)))
        except subprocess.CalledProcessError as failure:
            print(f"{' '.join(failure.cmd)} failed:\n{failure.stderr}", file=sys.stderr)
            results.append((row, {}))
    print_tables(results)
    missed = sum(bool(misses(row, figures)) for row, figures in results)
    size = "" if options.scale == 1 else f" Simulated samples are {options.scale:g} times their usual size."
    met = sum(bool(row.targets) for row, _ in results) - missed
    print(f"{met} rows met their targets, {missed} missed, {len(rows) - len(results)} skipped.{size}")
    draw_pictures([row for row, figures in results if figures], options.work, options.plots or options.work)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
