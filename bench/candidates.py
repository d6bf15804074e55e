#!/usr/bin/env python3
"""Gives `score`, `refit` and `follow` the true particles' hits as bare lists, and prints what each makes of them."""

import argparse
import json
import sys
import tempfile
from itertools import pairwise
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray
from program import output_of
from scipy.spatial import cKDTree

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "python"))

import trkmpi  # noqa: E402

Lists = list[list[NDArray[Any]]]  # by event and particle: rows among the event's measurements
FARTHEST = 12  # cells from a true hit to its measurement, as in `score`
MODULES_APART = 1e6  # cells, so that no hit is near another module's


def true_lists(events: Path, clustered: Path, pt_min: float) -> Lists:
    """Each particle's measurements, by their distance from its vertex. `clustered` has /measurements."""
    with h5py.File(events) as file, h5py.File(clustered) as found:
        modules, truth = file["detector/modules"], file["truth"]
        center, axes, pitch = modules["center"][:], modules["rotation"][:].reshape(-1, 3, 3), modules["pitch"][:]

        def in_cells(group: h5py.Group, rows: slice) -> NDArray[Any]:
            module = group["module"][rows]
            return np.column_stack([MODULES_APART * module, group["local"][rows] / pitch[module]])

        lists = []
        offsets = truth["hit_offset"], truth["particle_offset"], found["events/measurement_offset"]
        for spans in zip(*(pairwise(offset[:].astype(int)) for offset in offsets), strict=True):
            hits, particles, measurements = (slice(*span) for span in spans)
            miss, nearest = cKDTree(in_cells(found["measurements"], measurements)).query(in_cells(truth["hits"], hits))
            module, owner = truth["hits/module"][hits], truth["hits/particle"][hits]
            place = center[module] + np.einsum("ni,nij->nj", truth["hits/local"][hits], axes[module, :2])
            distance = np.linalg.norm(place - truth["particles/vertex"][particles][np.maximum(owner, 0)], axis=1)
            stiff = np.hypot(*truth["particles/momentum"][particles, :2].T) > pt_min
            order = np.lexsort([distance, owner])
            order = order[(owner[order] >= 0) & stiff[np.maximum(owner[order], 0)] & (miss[order] < FARTHEST)]
            of_particles = np.split(nearest[order], np.flatnonzero(np.diff(owner[order])) + 1)
            lists.append([np.array(list(dict.fromkeys(rows))) for rows in of_particles])
        return lists


def write_lists(path: Path, events: Path, lists: Lists) -> Path:
    with trkmpi.EventsFile(events) as file:
        trkmpi.write_hit_lists(path, file, *lists, overwrite=True)
    return path


def measure(program: Path, events: Path, pt_min: float, options: list[str], work: Path) -> dict[str, Any]:
    """The score of each row."""
    own = work / "own.h5"
    output_of(program, *options, "--write", "measurements", events, own)
    lists, shuffle = true_lists(events, own, pt_min), np.random.default_rng(1).permutation
    given = {
        "refit, all hits, shuffled": [[shuffle(hits) for hits in event] for event in lists],
        "follow, first four hits": [[hits[:4] for hits in event] for event in lists],
    }
    outputs = {"the program's own seeds": own}
    for row, chosen in given.items():
        command = row.partition(",")[0]
        outputs[row] = work / f"{command}.h5"
        output_of(program, command, *options, events, write_lists(work / "lists.h5", events, chosen), outputs[row])
    return {row: json.loads(output_of(program, "score", "--json", events, out)) for row, out in outputs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to the program.")
    parser.add_argument("events", type=Path, metavar="EVENTS.h5", help="with truth")
    parser.add_argument("--program", type=Path, default=ROOT / "build/trkmpi")
    parser.add_argument("--pt-min", type=float, default=1, metavar="GEV", help="of the particles that are given (1)")
    arguments, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as work:
        scores = measure(arguments.program, arguments.events, arguments.pt_min, options, Path(work))
    print("| | > 1 GeV | > 0.5 | > 0.15 | fakes | pT resolution | q/p pull |\n|---|---|---|---|---|---|---|")
    for row, score in scores.items():
        shares = "efficiency_pt1", "efficiency_pt0.5", "efficiency_pt0.15", "fake_rate", "pt_resolution"
        cells = " | ".join(f"{score.get(name, np.nan):.2%}" for name in shares)
        print(f"| {row} | {cells} | {score['pulls'][-1]['width']:.2f} |")


if __name__ == "__main__":
    main()
