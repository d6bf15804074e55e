#!/usr/bin/env python3
"""Measures speed, beside the efficiency and fake rate of the same events, and prints Markdown tables.

    bench/speed.py                               # every table but cpu
    bench/speed.py memory files/gzip '*/odd'     # tables, rows, or patterns for them

The events are 16 variants of each outside sample (see variants.py) or 4 simulated ones, repeated in random order. A
run on files has no --timing. Its rate is that of its summary line: by the clock, from the first batch until the output
has its name. Its tracks must be those of a run that was scored. The exit status is 1 if a row failed.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import h5py
from kernels import largest_kernels
from program import output_of, timed_run
from repeats import check_repeats, inputs_for
from speed_inputs import Inputs, Prepared, Work

Row = dict[str, str]
ROOT = Path(__file__).resolve().parent.parent
CORES = sorted(os.sched_getaffinity(0))
OMIT_HITS = ("--omit", "hits")
OTHER_PIPELINES_STAGES = ("given", "links", "tracklets", "selection", "extension", "loopers", "packing")
EVENTS_ALONE, EVENTS_FOR_STAGES = 320, 48
COLLISIONS_FOR_A_RATE = 40_000

FILES = {
    "trackml": Work("trackml"),
    "4-cores": Work("trackml", cores=4),
    "packed": Work("trackml", form="packed", options=OMIT_HITS, cores=4),
    "gzip": Work("trackml", form="gzip"),
    "wide": Work("trackml", form="wide"),
    "unsorted": Work("trackml", form="unsorted"),
    "compress": Work("trackml", options=("--compress",)),
    "odd": Work("odd"),
    "odd-packed": Work("odd", form="packed", options=OMIT_HITS, cores=4),
    "pileup-1000": Work("pileup-1000"),
}
IN_MEMORY = {
    "trackml-fast": Work("trackml", "fast", "memory"),
    "trackml": Work("trackml", "standard", "memory"),
    "trackml-full": Work("trackml", "full", "memory"),
    "odd": Work("odd", "standard", "memory"),
    "odd-full": Work("odd", "full", "memory"),
    "traccc-toy": Work("traccc-toy", "standard", "memory"),
}
PILEUPS = {str(mu): Work(f"pileup-{mu}", form="memory") for mu in (20, 200, 600, 2000)}


@dataclass
class Bench:
    inputs: Inputs
    prepared: Prepared
    limit: float

    def head(self, work: Work) -> Row:
        return {"events": work.sample, "preset": f"`{work.preset}`"} | self.prepared.physics(work)

    def in_memory_command(self, work: Work, events: int, streams: int, batch: int) -> list[object]:
        """With 0 streams or events in a batch, the engine chooses."""
        inputs = self.inputs
        arguments = (inputs.repeats(work), work.preset, inputs.device, min(events, inputs.events), streams, batch)
        return [inputs.build / "in_memory", *arguments]

    def in_memory(self, work: Work, events: int, streams: int = 0, batch: int = 0, *more: str) -> Any:
        return json.loads(output_of(*self.in_memory_command(work, events, streams, batch), *more, limit=self.limit))


def stage_columns(figures: Any, digits: int) -> Row:
    stages = figures["stage_ms_per_event"].items()
    return {stage: f"{ms:.{digits}f}" for stage, ms in stages if stage not in OTHER_PIPELINES_STAGES}


def files(bench: Bench, work: Work, scratch: Path) -> Iterator[Row]:
    """File to file, on one rank; MB an event"""
    head, inputs, tracks, cores = bench.head(work), bench.inputs, scratch / "tracks.h5", CORES[: work.cores]
    arguments, order = inputs_for(inputs.repeats(work), inputs.events)
    job = (inputs.program, "--device", inputs.device, "--preset", work.preset, *work.options, *arguments, tracks)
    run = timed_run("taskset", "--cpu-list", ",".join(map(str, cores)), *job, limit=bench.limit)
    check_repeats(inputs.scored(work), tracks, order, with_hits=work.options != OMIT_HITS)
    with h5py.File(inputs.repeats(work)) as file:
        bytes_in = inputs.repeats(work).stat().st_size / len(file["events/id"])
    yield head | {
        "input": work.form,
        "options": f"`{' '.join(work.options)}`" if work.options else "",
        "cores": str(len(cores)),
        "events/s": f"{run.events_per_second:,.0f}",
        "MB in": f"{bytes_in / 1e6:.2f}",
        "MB out": f"{tracks.stat().st_size / inputs.events / 1e6:.2f}",
        "start-up, s": f"{run.startup_seconds:.1f}",
        "whole process, s": f"{run.process_seconds:.1f}",
        "device": run.device,
    }


def memory(bench: Bench, work: Work, scratch: Path) -> Iterator[Row]:
    """Host memory to host memory; stages in ms an event, on one stream"""
    head, rate = bench.head(work), bench.in_memory(work, bench.inputs.events)["events_per_second"]
    stages = bench.in_memory(work, EVENTS_FOR_STAGES, 1, 0, "stages")
    yield head | {"events/s": f"{rate:,.0f}"} | stage_columns(stages, 3)


def alone(bench: Bench, work: Work, scratch: Path) -> Iterator[Row]:
    """One event at a time, from host memory to host memory"""
    yield bench.head(work) | {"ms": f"{bench.in_memory(work, EVENTS_ALONE, 1, 1)['ms_per_batch']:.2f}"}


def kernels(bench: Bench, work: Work, scratch: Path) -> Iterator[Row]:
    """The three largest kernels, by ncu, for batches of the default size on one stream"""
    head, batch = bench.head(work), round(bench.in_memory(work, 1)["batch"])
    for kernel in largest_kernels(bench.in_memory_command(work, batch, 1, batch), 3, scratch / "ncu.csv", bench.limit):
        yield head | {"batch": str(batch)} | kernel


def pileup(bench: Bench, work: Work, scratch: Path) -> Iterator[Row]:
    """Simulated pile-up, from host memory to host memory; stages in ms an event, on one stream"""
    head, inputs, timing = bench.head(work), bench.inputs, scratch / "timing.json"
    rate = bench.in_memory(work, COLLISIONS_FOR_A_RATE // work.pileup)["events_per_second"]
    one_event = ("--device", inputs.device, "--streams", 1, "--events", ":1", "--timing", timing)
    output_of(inputs.program, *one_event, inputs.distinct(work), scratch / "tracks.h5", limit=bench.limit)
    first = json.loads(timing.read_text())
    yield head | {
        "ms an event": f"{1e3 / rate:.3f}",
        "the first's cells": f"{first['cells']:,}",
        "its MiB": f"{first['peak_device_bytes'] / (1 << 20):.0f}",
        **stage_columns(bench.in_memory(work, 1, 1, 0, "stages"), 3),
    }


def yardstick(cells: Path, copies: int) -> float:
    """Seconds that gzip takes for the file, with this many copies running at once."""
    start = time.perf_counter()
    for process in [subprocess.Popen(["gzip", "-6", "-c", cells], stdout=subprocess.DEVNULL) for _ in range(copies)]:
        process.wait()
    return time.perf_counter() - start


def cpu(bench: Bench, work: Work, scratch: Path) -> Iterator[Row]:
    """The CPU back end, on the samples as imported; stages in ms an event"""
    inputs, cores, cells = bench.inputs, len(CORES), scratch / "cells.csv"
    head = bench.head(work) | inputs.score(work, inputs.imported(work), scratch / "tracks.h5")
    command = (inputs.build / "in_memory", inputs.imported(work), work.preset, "cpu")
    one = json.loads(output_of(*command, 4, 1, 1, "stages", limit=bench.limit))
    many = json.loads(output_of(*command, 4 * cores, cores, 1, limit=bench.limit))
    cells.write_bytes(gzip.decompress(next((inputs.shared / "trackml/full").glob("*-cells.csv.gz")).read_bytes()))
    seconds = yardstick(cells, 1)
    yield head | {
        "s an event": f"{1 / one['events_per_second']:.3f}",
        "yardstick, s": f"{seconds:.2f}",
        f"gain on {cores} cores": f"{many['events_per_second'] / one['events_per_second']:.1f}",
        "the yardstick's": f"{cores * seconds / yardstick(cells, cores):.1f}",
        **stage_columns(one, 0),
    }


Table = Callable[[Bench, Work, Path], Iterator[Row]]
TABLES: dict[Table, dict[str, Work]] = {
    memory: IN_MEMORY,
    alone: {name: IN_MEMORY[name] for name in ("trackml-fast", "trackml", "odd")},
    files: FILES,
    kernels: {name: IN_MEMORY[name] for name in ("trackml", "odd")},
    pileup: PILEUPS,
    cpu: IN_MEMORY,
}
ROWS = {f"{table.__name__}/{name}": (table, work) for table, rows in TABLES.items() for name, work in rows.items()}


def print_rows(bench: Bench, names: list[str]) -> list[str]:
    """Returns the names of those that failed."""
    failed, last_table = [], None
    for name in names:
        table, work = ROWS[name]
        try:
            with tempfile.TemporaryDirectory(dir=bench.inputs.folder) as scratch:
                rows = list(table(bench, work, Path(scratch)))
        except (RuntimeError, OSError, KeyError, ValueError) as failure:
            print(f"{name} failed: {failure}", file=sys.stderr)
            failed.append(name)
            continue
        if table != last_table:
            print(f"\n{table.__doc__}\n\n| {' | '.join(rows[0])} |\n|{' --- |' * len(rows[0])}")
            last_table = table
        for row in rows:
            print(f"| {' | '.join(row.values())} |", flush=True)
    return failed


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--skip", nargs="+", default=[], metavar="ROW", help="leave these out")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared", help="has odd/, trackml/, traccc-toy/")
    parser.add_argument("--work", default="/dev/shm", help="needs room for 60 GB (/dev/shm)")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--events", type=int, default=4000, help="in a run that gives events/s (4000)")
    parser.add_argument("--limit", type=float, default=40, help="seconds after which a run fails its row (40)")
    arguments = parser.parse_args()

    def matching(patterns: list[str]) -> list[str]:
        found = [[name for name in ROWS if fnmatch(name, each) or fnmatch(name, f"{each}/*")] for each in patterns]
        if [] in found:
            parser.error(f"no table or row is called {patterns[found.index([])]}")
        return list(dict.fromkeys(name for names in found for name in names))

    skipped = matching(arguments.skip)
    chosen = matching(arguments.rows or [table.__name__ for table in TABLES if table != cpu])
    arguments.rows = [name for name in chosen if name not in skipped]
    if arguments.events < 1:
        parser.error("--events must be at least 1")
    return arguments


def main() -> None:
    arguments, start = parse_arguments(), time.perf_counter()
    with tempfile.TemporaryDirectory(dir=arguments.work) as folder:
        inputs = Inputs(arguments.build, arguments.shared, Path(folder), arguments.device, arguments.events)
        prepared = Prepared(inputs, [ROWS[name][1] for name in arguments.rows])
        print(f"the inputs took {time.perf_counter() - start:.0f} s", file=sys.stderr)
        failed = print_rows(Bench(inputs, prepared, arguments.limit), arguments.rows)
    print(f"\nall took {time.perf_counter() - start:.0f} s", file=sys.stderr)
    sys.exit(f"failed: {' '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
