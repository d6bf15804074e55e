"""Reconstructs ACTS's events with trkmpi, and prints two Markdown tables of both programs' figures.

Tracks are judged by `trkmpi score`, and vertices by vertex_positions.py.
If FOLDER has no events yet, run_acts.py makes them first. Options after `--` go to the reconstruction.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from vertex_positions import MATCH_DISTANCE, Points, judge, true_collisions

HERE = Path(__file__).resolve().parent
PAGE = HERE.parents[1] / "docs/acts-comparison.md"
RATES = {
    "efficiency_pt1": "efficiency, pT > 1 GeV",
    "efficiency_pt0.5": "efficiency, pT > 0.5 GeV",
    "fake_rate": "fake rate",
    "duplicate_rate": "duplicate rate",
    "completeness": "completeness",
    "pt_resolution": "pT resolution",
}
Figures = dict[str, Any]


def run(*command: str | Path | int) -> str:
    one_core = {**os.environ, "OMP_NUM_THREADS": "1"}
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, env=one_core).stdout


def children_cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def write_acts_tracks(folder: Path, events_file: Path, output: Path) -> None:
    """Writes ACTS's tracks as a tracks file, so that the same scorer reads them."""
    events = json.loads((folder / "acts-tracks.json").read_text())
    ids = sorted(map(int, events))
    tracks = [track for event in ids for track in events[str(event)]]
    hits = pd.concat(
        pd.read_csv(folder / f"event{event:09d}-measurements.csv", index_col="measurement_id").loc[
            [measurement for track in events[str(event)] for measurement in track["measurements"]]
        ]
        for event in ids
    )
    with h5py.File(events_file) as source, h5py.File(output, "w") as file:
        geometry_id = source["detector/modules/geometry_id"][:]
        file.attrs.update(format="trkmpi-tracks", format_version=1, complete=1)
        file["detector/modules/geometry_id"] = geometry_id
        file["inputs/beam_position"] = np.zeros((1, 3))
        file.create_group("events").update(id=ids, entry=range(len(ids)), input=[0] * len(ids), status=[0] * len(ids))
        file["events/track_offset"] = np.cumsum([0, *(len(events[str(event)]) for event in ids)])
        for column in ("parameters", "covariance", "chi2", "ndf", "holes"):
            file[f"tracks/{column}"] = [track[column] for track in tracks]
        file["tracks/hit_offset"] = np.cumsum([0, *(len(track["measurements"]) for track in tracks)])
        file["hits/module"] = pd.Index(geometry_id).get_indexer(hits.geometry_id.to_numpy(np.uint64))
        file["hits/local"] = hits[["local0", "local1"]].to_numpy()
        file["hits/measurement"] = hits.index.to_numpy()


def score(program: Path, events: Path, tracks: Path) -> Figures:
    figures: Figures = json.loads(run(program, "score", "--json", events, tracks))
    return figures


def judge_vertices(folder: Path, vertices: dict[int, Points]) -> Figures:
    return judge(list(vertices.values()), [true_collisions(folder, event) for event in vertices])


def trkmpi_vertices(tracks: Path) -> dict[int, Points]:
    with h5py.File(tracks) as file:
        positions = np.split(file["vertices/position"][:], file["events/vertex_offset"][1:-1].astype(int))
        return dict(zip(file["events/id"][:].tolist(), positions, strict=True))


def acts_vertices(folder: Path, events_file: Path) -> dict[int, Points]:
    with h5py.File(events_file) as file:
        paths = {event: folder / f"event{event:09d}-acts-vertices.csv" for event in file["events/id"][:].tolist()}
    return {event: pd.read_csv(path)[["x", "y", "z"]].to_numpy(float) for event, path in paths.items()}


def split_seconds(seconds: float, timing: Path) -> dict[str, float]:
    """Stages are timed by the wall clock, so vertexing is charged its share of the whole process's CPU time."""
    stages = json.loads(timing.read_text())["stage_ms_per_event"]
    share = stages["vertexing"] / sum(stages.values())
    return {"tracks": (1 - share) * seconds, "vertices": share * seconds}


def run_trkmpi(program: Path, folder: Path, start: str, options: list[str]) -> Figures:
    events, tracks, timing = (folder / f"{start}{ending}" for ending in (".h5", "-tracks.h5", "-timing.json"))
    detector = "--detector", folder / "detectors.csv", "--digitization", folder / "digitization.json"
    setup = "--setup", HERE / "generic.json", "--from", start
    run(program, "import", "acts", "--force", *detector, *setup, folder, events)
    before = children_cpu_seconds()
    run(program, "--force", "--device", "cpu", "--streams", 1, "--timing", timing, *options, events, tracks)
    seconds = children_cpu_seconds() - before
    figures = score(program, events, tracks)
    return {
        **figures,
        "vertex_positions": judge_vertices(folder, trkmpi_vertices(tracks)),
        "seconds": split_seconds(seconds / figures["events"], timing),
    }


def score_acts(program: Path, folder: Path) -> Figures:
    events, tracks = folder / "measurements.h5", folder / "acts-tracks.h5"
    write_acts_tracks(folder, events, tracks)
    return {
        **score(program, events, tracks),
        "vertex_positions": judge_vertices(folder, acts_vertices(folder, events)),
        "seconds": json.loads((folder / "acts-seconds.json").read_text()),
    }


def track_column(figures: Figures) -> dict[str, str]:
    column = {label: f"{figures[name]:.2%}" for name, label in RATES.items()}
    column |= {f"{row['parameter']} resolution, {row['unit']}": f"{row['width']:.3g}" for row in figures["resolutions"]}
    return column


def vertex_column(figures: Figures) -> dict[str, str]:
    vertices = figures["vertex_positions"]
    return {
        "vertices an event": f"{vertices['found']:.1f}",
        f"collisions with a vertex within {MATCH_DISTANCE} mm": f"{vertices['efficiency']:.1%}",
        "vertices without a collision, an event": f"{vertices['unpaired']:.1f}",
        "x and y resolution, mm": f"{vertices['xy_resolution']:.4f}",
        "z resolution, mm": f"{vertices['z_resolution']:.4f}",
    }


def time_column(seconds: float, acts_seconds: float) -> dict[str, str]:
    ratio = f"{acts_seconds / seconds:.1f}" if seconds else "–"  # an option may switch vertexing off
    return {"CPU seconds an event": f"{seconds:.3g}", "ACTS's time over this": ratio}


def table(results: dict[str, Figures], part: str, column_of: Callable[[Figures], dict[str, str]]) -> str:
    acts_seconds = results["ACTS"]["seconds"][part]
    columns = [column_of(each) | time_column(each["seconds"][part], acts_seconds) for each in results.values()]
    rows = [["", *results], ["---"] * (len(results) + 1)]
    rows += [[label, *(column[label] for column in columns)] for label in columns[0]]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets the events, the tracks and comparison.json")
    parser.add_argument("options", nargs="*")
    parser.add_argument("--program", type=Path, default=HERE.parents[1] / "build/trkmpi")
    parser.add_argument("--digitization", type=Path, help="ACTS's generic-digi-geometric-config.json, for new events")
    parser.add_argument("--acts-python", default=sys.executable, help="a Python that has pyacts")
    parser.add_argument("--events", type=int, default=5)
    parser.add_argument("--update-page", action="store_true", help=f"replace the tables in {PAGE.name}")
    arguments = parser.parse_intermixed_args()
    program, folder = arguments.program.resolve(), arguments.folder
    if not (folder / "acts-seconds.json").exists():
        if not arguments.digitization:
            parser.error(f"{folder} has no events, and making them needs --digitization")
        run(arguments.acts_python, HERE / "run_acts.py", "--events", arguments.events, arguments.digitization, folder)
    ours = {
        f"trkmpi from {start}": run_trkmpi(program, folder, start, arguments.options)
        for start in ("measurements", "cells")
    }
    results = {"ACTS": score_acts(program, folder), **ours}
    (folder / "comparison.json").write_text(json.dumps(results))
    tables = [table(results, "tracks", track_column), table(results, "vertices", vertex_column)]
    print("\n".join(tables), end="")
    if arguments.update_page:
        PAGE.write_text(re.sub(r"(?m)(^\|.*\n)+", lambda _: tables.pop(0), PAGE.read_text(), count=len(tables)))


if __name__ == "__main__":
    main()
