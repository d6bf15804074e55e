#!/usr/bin/env python3
"""Times Tracker.reconstruct beside the C library's calls: the same tracker, arrays, batches and threads.

The file's events, which must be cells, are repeated in memory up to --events. Each row goes through them all, once to
warm up and to check that its tracks' parameters have the same bits as the other rows', and then --repeats times.
"""

import argparse
import ctypes
import json
import os
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_bool, c_int, c_size_t, c_void_p
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from program import output_of

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "python"))

import trkmpi  # noqa: E402
from trkmpi.library import Handle, Pointer  # noqa: E402

COLUMNS = "module", "channel0", "channel1", "activation"
ENGINE_CELLS = 80_000_000  # in_memory reads under 1 GiB
Cells = dict[str, Any]
Pass = Callable[[bool], int]  # goes through all events; if asked, gives the sum of their parameters' words


def repeated(cells: Cells, events: int) -> Cells:
    offset = np.append(0, np.cumsum(np.resize(np.diff(cells["offset"].astype(int)), events))).astype("u8")
    return {"offset": offset, **{name: np.resize(cells[name], int(offset[-1])) for name in COLUMNS}}


def part(cells: Cells, first: int, count: int) -> Cells:
    offset = cells["offset"][first : first + count + 1]
    return {"offset": offset - offset[0], **{name: cells[name][offset[0] : offset[-1]] for name in COLUMNS}}


def engine_figures(options: argparse.Namespace, detector: trkmpi.Detector, cells: Cells) -> dict[str, Any]:
    """From pinned memory to pinned memory, below the library. It also chooses the streams and the batch."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "events.h5")
        trkmpi.write_events(path, detector, **part(cells, 0, int(np.searchsorted(cells["offset"], ENGINE_CELLS))))
        job = options.preset, options.device, options.events * options.repeats, options.streams, options.batch
        return dict(json.loads(output_of(options.build / "in_memory", path, *job)))


def from_c(build: Path, tracker: trkmpi.Tracker, cells: Cells, batch: int, threads: int, any_stream: bool) -> Pass:
    run_calls = ctypes.CDLL(str(build / "bench/liblibrary_calls.so")).run_calls
    kinds: list[Any] = [Pointer, c_int, Pointer, c_bool, c_size_t, c_size_t, *6 * [Pointer]]
    run_calls.argtypes = kinds
    handle = tracker._handle(tracker._extends)
    results = [Handle("results", 0) for _ in range(threads)]
    arrays = [cells[name] for name in ("offset", *COLUMNS)]

    def run(checks: bool) -> int:
        pointers, total = (c_void_p * threads)(*(each._as_parameter_ for each in results)), np.zeros(1, "u8")
        events = len(cells["offset"]) - 1
        if run_calls(handle, threads, pointers, any_stream, events, batch, *arrays, total if checks else None):
            raise RuntimeError("a call from C failed")
        return int(total[0])

    return run


def from_python(tracker: trkmpi.Tracker, cells: Cells, batch: int, threads: ThreadPoolExecutor | None) -> Pass:
    batches = [part(cells, first, batch) for first in range(0, len(cells["offset"]) - 1, batch)]

    def run(checks: bool) -> int:
        def call(data: Cells) -> int:
            parameters = tracker.reconstruct(**data).parameters
            return int(parameters.view("u4").sum(dtype="u8")) if checks else 0

        return sum(threads.map(call, batches) if threads else map(call, batches)) % 2**64

    return run


def rates(passes: dict[str, Pass], events: int, repeats: int, expected: int) -> dict[str, float]:
    """The passes take turns, so that a busy moment of the machine does not fall on one of them."""
    for name, run in passes.items():
        if run(True) != expected:
            raise RuntimeError(f"{name} gives other tracks")
    seconds: dict[str, list[float]] = {name: [] for name in passes}
    for _ in range(repeats):
        for name, run in passes.items():
            start = time.perf_counter()
            run(False)
            seconds[name].append(time.perf_counter() - start)
    return {name: events / median(times) for name, times in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="an events file")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--preset", default="standard")
    parser.add_argument("--events", type=int, default=1536, help="in a pass; a TrackML event takes 5 MB (%(default)s)")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--streams", type=int, default=0, help="by default, the engine chooses")
    parser.add_argument("--batch", type=int, default=0, help="events; by default, the engine chooses")
    options = parser.parse_args()
    options.build = options.build.resolve()
    os.environ["TRKMPI_LIBRARY"] = str(options.build / "lib/libtrkmpi.so")
    os.environ["OMP_WAIT_POLICY"] = "passive"  # or the threads of one row spin on into the next
    warnings.simplefilter("ignore", trkmpi.TrackerWarning)  # repeated events make chance look like misalignment

    with trkmpi.EventsFile(options.file) as file:
        detector, cells = file.detector, repeated(file.cells(slice(options.events)), options.events)
    engine = engine_figures(options, detector, cells)
    streams, batch = engine["streams"], engine["batch"]
    tracker = trkmpi.Tracker(detector, options.preset, options.device, streams=streams)
    expected = from_c(options.build, tracker, cells, batch, streams, False)(True)
    print(f"{options.events} events, {tracker.device}, {streams} streams, {options.preset}; events a second")
    print(f"the engine alone, in pinned memory, {batch} a batch: {engine['events_per_second']:.1f}\n")
    print(
        "| threads | events a call | C, numbered streams | C, any stream | Python | of the faster C | of the engine |"
    )
    print("|---" * 7 + "|")
    with ThreadPoolExecutor(streams) as pool:
        for threads, size in dict.fromkeys([(streams, batch), (streams, 1), (1, options.events)]):
            passes = {
                "numbered": from_c(options.build, tracker, cells, size, threads, False),
                "any": from_c(options.build, tracker, cells, size, threads, True),
                "python": from_python(tracker, cells, size, pool if threads > 1 else None),
            }
            numbered, any_stream, python = rates(passes, options.events, options.repeats, expected).values()
            shares = f"{python / max(numbered, any_stream):.0%} | {python / engine['events_per_second']:.0%}"
            print(f"| {threads} | {size} | {numbered:.1f} | {any_stream:.1f} | {python:.1f} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
