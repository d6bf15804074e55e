#!/usr/bin/env python3
"""Measures speed and memory, each beside the efficiency and fake rate of the same run, and prints Markdown tables.

bench/speed.py [files] [memory] [cpu] [pileup]
"""

import argparse
import gzip
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from odd import import_odd
from repeats import differing_columns, write_repeats

ROOT = Path(__file__).resolve().parent.parent
RUNS = (
    ("odd", "standard"),
    ("odd", "full"),
    ("trackml", "fast"),
    ("trackml", "standard"),
    ("trackml", "full"),
    ("traccc-toy", "standard"),
)
PILEUPS = (20, 200, 600, 2000)
GIB = 1 << 30
Row = dict[str, str]


def output_of(*command: object) -> str:
    return subprocess.run([str(word) for word in command], check=True, stdout=subprocess.PIPE, text=True).stdout


@dataclass
class Bench:
    build: Path
    shared: Path
    work: Path
    device: str
    events: int

    def trkmpi(self, *arguments: object) -> str:
        return output_of(self.build / "trkmpi", *arguments)

    def sample(self, name: str) -> Path:
        path, source = self.work / f"{name}.h5", self.shared / name
        if name == "odd" and not path.exists():
            self.trkmpi(*import_odd(self.shared, "odd/ttbar200", "cells"), path)
        if not path.exists():
            toy = ["--setup", ROOT / "bench/traccc-toy.json", source / "events"]
            folder = [source / "full"] if name == "trackml" else toy
            self.trkmpi("import", "trackml", "--detector", source / "detectors.csv.gz", *folder, path)
        return path

    def repeats(self, source: Path, events: int) -> Path:
        path = self.work / f"{source.stem}-{events}.h5"
        if not path.exists():
            write_repeats(source, path, events)
        return path

    def reconstruct(self, events: Path, preset: str, *options: object) -> tuple[Path, dict[str, Any]]:
        tracks, timing = self.work / f"{events.stem}-tracks.h5", self.work / "timing.json"
        tracks.unlink(missing_ok=True)
        self.trkmpi("--device", self.device, "--preset", preset, "--timing", timing, *options, events, tracks)
        return tracks, json.loads(timing.read_text())

    def physics(self, events: Path, preset: str) -> tuple[Path, Row]:
        tracks, timing = self.reconstruct(events, preset)
        min_hits = 3 if events.stem == "traccc-toy" else 5
        score = json.loads(self.trkmpi("score", "--json", "--min-hits", min_hits, events, tracks))
        row = {"events": events.stem, "preset": preset, "device": timing["device"]}
        return tracks, row | {"efficiency": f"{score['efficiency_pt1']:.2%}", "fakes": f"{score['fake_rate']:.2%}"}

    def in_memory(self, events: Path, preset: str, *arguments: object) -> Any:
        return json.loads(output_of(self.build / "in_memory", events, preset, *arguments))


def read_rate(path: Path) -> float:
    """Bytes a second for one thread, from the page cache."""
    buffer, start, total = bytearray(64 << 20), time.perf_counter(), 0
    with path.open("rb", buffering=0) as file:
        while total < 4 * GIB and (count := file.readinto(buffer)):
            total += count
    return total / (time.perf_counter() - start)


def stage_columns(timing: Any, digits: int) -> Row:
    return {stage: f"{ms:.{digits}f}" if ms > 0 else "" for stage, ms in timing["stage_ms_per_event"].items()}


def files(bench: Bench) -> Iterator[Row]:
    """File to file, on one rank"""
    samples = [bench.sample(name) for name in dict(RUNS)]
    with ProcessPoolExecutor() as pool:
        list(pool.map(bench.repeats, samples, [bench.events] * len(samples)))
    for name, preset in RUNS:
        first, row = bench.physics(bench.sample(name), preset)
        events = bench.repeats(bench.sample(name), bench.events)
        tracks, timing = bench.reconstruct(events, preset)
        if wrong := differing_columns(first, tracks):
            raise SystemExit(f"{name}, {preset}: repeats differ from their first in {', '.join(wrong)}")
        tracks.unlink()
        bytes_in = timing["bytes_read"] / timing["events"]
        yield row | {
            "events/s": f"{timing['events_per_second']:.0f}",
            "start-up, s": f"{timing['startup_seconds']:.2f}",
            "device GiB": f"{timing['ranks'][0]['pool_bytes'] / GIB:.1f}",
            "host GiB": f"{timing['peak_host_bytes'] / GIB:.2f}",
            "MB in": f"{bytes_in / 1e6:.1f}",
            "MB out": f"{timing['bytes_written'] / timing['events'] / 1e6:.1f}",
            "one thread reads, events/s": f"{read_rate(events) / bytes_in:.0f}",
        }


def memory(bench: Bench) -> Iterator[Row]:
    """Host memory to host memory; stages in ms an event, on one stream"""
    for name, preset in RUNS:
        _, row = bench.physics(bench.sample(name), preset)
        events = bench.repeats(bench.sample(name), 64)
        rate = bench.in_memory(events, preset, bench.device, bench.events, 0, 0)["events_per_second"]
        alone = bench.in_memory(events, preset, bench.device, 20, 1, 1)["ms_per_batch"]
        stages = bench.in_memory(events, preset, bench.device, 50, 1, 0, "stages")
        yield row | {"events/s": f"{rate:.0f}", "one alone, ms": f"{alone:.2f}"} | stage_columns(stages, 3)


def yardstick(bench: Bench, copies: int = 1) -> float:
    """Seconds that gzip takes for the TrackML event's cells, with this many copies running at once."""
    cells = bench.work / "cells.csv"
    cells.write_bytes(gzip.decompress(next((bench.shared / "trackml/full").glob("*-cells.csv.gz")).read_bytes()))
    start = time.perf_counter()
    for process in [subprocess.Popen(["gzip", "-6", "-c", cells], stdout=subprocess.DEVNULL) for _ in range(copies)]:
        process.wait()
    return time.perf_counter() - start


def cpu(bench: Bench) -> Iterator[Row]:
    """The CPU back end; stages in ms an event"""
    cores = len(os.sched_getaffinity(0))
    on_cpu = Bench(bench.build, bench.shared, bench.work, "cpu", bench.events)
    for name, preset in RUNS:
        events = bench.sample(name)
        _, row = on_cpu.physics(events, preset)
        one = bench.in_memory(events, preset, "cpu", 3, 1, 1, "stages")
        many = bench.in_memory(events, preset, "cpu", 5 * cores, cores, 1)
        alone = yardstick(bench)
        yield row | {
            "s an event": f"{1 / one['events_per_second']:.3f}",
            "yardstick, s": f"{alone:.2f}",
            f"gain on {cores} cores": f"{many['events_per_second'] / one['events_per_second']:.1f}",
            "the yardstick's": f"{cores * alone / yardstick(bench, cores):.1f}",
            **stage_columns(one, 0),
        }


def pileup(bench: Bench) -> Iterator[Row]:
    """Simulated pile-up; stages in ms an event, on one stream"""
    paths = {mu: bench.work / f"pileup-{mu}.h5" for mu in PILEUPS}
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda mu: bench.trkmpi("simulate", "--events", 1, "--pileup", mu, paths[mu]), PILEUPS))
    for mu, path in paths.items():
        _, row = bench.physics(path, "standard")
        _, alone = bench.reconstruct(path, "standard", "--streams", 1)
        events = bench.repeats(path, max(4000 // mu, 2))
        rate = bench.in_memory(events, "standard", bench.device, 40_000 // mu, 0, 0)["events_per_second"]
        stages = bench.in_memory(events, "standard", bench.device, 1, 1, 0, "stages")
        yield row | {
            "cells": str(alone["cells"]),
            "ms an event": f"{1e3 / rate:.3f}",
            "MiB an event": f"{alone['peak_device_bytes'] / (1 << 20):.0f}",
            **stage_columns(stages, 3),
        }


def print_table(table: Callable[[Bench], Iterator[Row]], bench: Bench) -> None:
    rows = list(table(bench))
    columns = [name for name in rows[0] if any(row[name] for row in rows)]  # presets differ in their stages
    print(f"\n{table.__doc__}\n\n| {' | '.join(columns)} |\n|{' --- |' * len(columns)}")
    for row in rows:
        print(f"| {' | '.join(row[name] for name in columns)} |", flush=True)


def main() -> None:
    tables = {table.__name__: table for table in (files, memory, cpu, pileup)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="*", help="the tables to measure (all)")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument(
        "--shared", type=Path, default=ROOT.parent / "shared", help="holds odd/, trackml/ and traccc-toy/"
    )
    parser.add_argument("--work", default="/dev/shm", help="where the inputs go: 20 MB an event")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--events", type=int, default=4000)
    args = parser.parse_args()
    if unknown := set(args.tables) - set(tables):
        parser.error(f"no such table: {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory(dir=args.work) as work:
        bench = Bench(args.build, args.shared, Path(work), args.device, args.events)
        for name in args.tables or tables:
            print_table(tables[name], bench)


if __name__ == "__main__":
    main()
