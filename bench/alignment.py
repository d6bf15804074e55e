#!/usr/bin/env python3
"""Measures `trkmpi align`: simulates events, misplaces the modules of their detector, and aligns them again.

It prints the figures of the true, misplaced and aligned detector, the time of `align`, and its constants' pulls.
The exit status is 1 if the efficiency or a resolution is not restored.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from program import output_of

Array = Any
SHIFT, ROTATION = 0.05, 0.0005  # rms: along u and v in mm, and about the normal in radians
LEAST_EFFICIENCY, WIDEST = 0.995, 1.15  # the second against the true detector's resolutions
NAMES = ("u", "v", "w", "ru", "rv", "rw")


def misplace(detector: Path, seed: int) -> Array:
    """Changes the file, and returns the constants that undo that."""
    with h5py.File(detector, "r+") as file:
        modules = file["detector/modules"]
        u, v, w = modules["rotation"][:].astype(float).reshape(-1, 3, 3).transpose(1, 0, 2)
        along_u, along_v, angle = np.random.default_rng(seed).normal(
            0, [[[SHIFT]], [[SHIFT]], [[ROTATION]]], (3, len(u), 1)
        )
        modules["center"][:] += along_u * u + along_v * v
        turned = [np.cos(angle) * axis + np.sin(angle) * np.cross(w, axis) for axis in (u, v)]
        modules["rotation"][:] = np.hstack([*turned, w]).reshape(modules["rotation"].shape)
    return -np.hstack([along_u, along_v, np.zeros_like(u), angle])


def print_constants(aligned: Path, truth: Array) -> None:
    with h5py.File(aligned) as file:
        modules = file["alignment/modules"]
        moved = modules["is_aligned"][:] == 1
        wrong, errors = (modules["constants"][:] - truth)[moved], modules["errors"][:][moved]
        own_wrong, own_errors = (modules["in_layer"][:] - truth)[moved], modules["in_layer_errors"][:][moved]
    print("\n| constant | median error, um or urad | rms pull | the same within the layer | rms pull |")
    print("|---|---|---|---|---|")
    for k, name in enumerate(NAMES):
        cells = [name]
        for off, error in (wrong[:, k], errors[:, k]), (own_wrong[:, k], own_errors[:, k]):
            cells += [
                f"{np.median(error) * (1e3 if k < 3 else 1e6):.1f}",
                f"{np.sqrt(np.mean((off / error) ** 2)):.2f}",
            ]
        print(f"| {' | '.join(cells)} |")


def figures(arguments: argparse.Namespace, events: Path, detector: Path) -> dict[str, float]:
    """The efficiency and the fakes, and then resolutions: of all tracks above 1 GeV, and of stiff central ones."""
    program, tracks = arguments.program, arguments.work / "tracks.h5"
    scored = f":{arguments.scored}" if arguments.scored else ":"
    output_of(
        program, "--force", "--device", arguments.device, "--events", scored, "--detector", detector, events, tracks
    )
    every, stiff = (
        json.loads(output_of(program, "score", "--json", *selection, events, tracks))
        for selection in (("--pt-min", 1), ("--pt-min", 3, "--eta", 1))
    )
    tracks.unlink()
    widths = [{row["parameter"]: row["width"] for row in score["resolutions"]} for score in (every, stiff)]
    return {
        "efficiency above 1 GeV": every["efficiency_pt1"],
        "fake rate": every["fake_rate"],
        "d0 above 1 GeV, um": 1e3 * widths[0]["d0"],
        "pt_resolution, %": 100 * every["pt_resolution"],
        "d0 above 3 GeV at eta < 1, um": 1e3 * widths[1]["d0"],
        "q/p there, 1/TeV": 1e3 * widths[1]["qop"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path(__file__).resolve().parents[1] / "build/trkmpi")
    parser.add_argument("--device", default="auto", help="auto, cuda or cpu (auto)")
    parser.add_argument("--events", type=int, default=200, help="at pile-up 200 (200)")
    parser.add_argument("--scored", type=int, help="score only so many of them")
    parser.add_argument("--seed", type=int, default=1, help="of the misplacement (1)")
    parser.add_argument("--work", type=Path, required=True, help="a folder; simulated events in it are used again")
    parser.add_argument("options", nargs="*", help="for align, after --")
    arguments = parser.parse_args()
    program, work = arguments.program, arguments.work
    work.mkdir(parents=True, exist_ok=True)
    events, misplaced, aligned = work / f"events-{arguments.events}.h5", work / "misplaced.h5", work / "aligned.h5"
    if not events.exists():
        output_of(program, "simulate", "--events", arguments.events, events)
    output_of(program, "simulate", "--force", "--events", 0, misplaced)
    truth = misplace(misplaced, arguments.seed)

    start = time.perf_counter()
    options = ["--force", "--device", arguments.device, "--detector", misplaced, *arguments.options]
    done = subprocess.run([program, "align", *options, events, aligned], stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.returncode)
    print(f"{done.stdout.splitlines()[0]}\nalign took {time.perf_counter() - start:.1f} s from start to exit\n")

    true, before, after = (figures(arguments, events, detector) for detector in (events, misplaced, aligned))
    print("| | true | misplaced | aligned | aligned / true |\n|---|---|---|---|---|")
    for name, value in true.items():
        print(
            f"| {name} | {value:.5g} | {before[name]:.5g} | {after[name]:.5g} | {after[name] / (value or np.nan):.3f} |"
        )
    print_constants(aligned, truth)
    efficiency, _, *resolutions = true
    sys.exit(after[efficiency] < LEAST_EFFICIENCY or any(after[name] > WIDEST * true[name] for name in resolutions))


if __name__ == "__main__":
    main()
