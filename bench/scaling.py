#!/usr/bin/env python3
"""Makes the measurements of docs/scaling.md, in about two minutes on 16 cores and one GPU.

It repeats the first 16 events of EVENTS.h5 in random order, and checks that every run on them writes the bits of a
scored one. They must hold cells and truth; variants.py makes 16 of one. `scaling_page.py RESULT.json` then rewrites the
page's tables.
The exit status is 1 if a run failed, differed or found no time.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from program import output_of
from repeats import check_repeats, inputs_for, shuffled_order, write_repeats

Json = dict[str, Any]
Words = Sequence[object]
ROOT = Path(__file__).resolve().parents[1]
DISTINCT_EVENTS = 16
FILE_EVENTS = 512  # longer runs name the file several times
MPIRUN = ("mpirun", "--oversubscribe", "--bind-to", "none")
ONE_CORE = ("--device", "cpu", "--streams", 1)
GPU_RANKS = (1, 2, 4, 16, 64)
MANY_RANKS = (16, 64)
ROUNDS = 10


class Bench:
    def __init__(self, arguments: argparse.Namespace, folder: Path) -> None:
        self.program, self.preset, self.source = arguments.program, arguments.preset, arguments.events
        self.run_seconds, self.deadline = arguments.seconds, time.monotonic() + arguments.limit
        self.folder, self.cores = folder, len(os.sched_getaffinity(0))
        self.scored, self.repeats, self.output = (folder / f"{name}.h5" for name in ("scored", "repeats", "out"))
        with h5py.File(self.source) as file:
            self.distinct = min(len(file["events/id"]), DISTINCT_EVENTS)
        self.order = shuffled_order(self.distinct, FILE_EVENTS)
        self.core_rate = self.gpu_rate = 0.0

    def time_left(self) -> float:
        return round(max(self.deadline - time.monotonic(), 0.01), 2)

    def call(self, *command: object, **environment: str) -> str:
        settings = (f"{name}={value}" for name, value in environment.items())
        return output_of("env", *settings, *command, limit=self.time_left())

    def job(self, *arguments: object) -> Words:
        return [self.program, "--preset", self.preset, "--timing", self.folder / "timing.json", *arguments, self.output]

    def on_repeats(self, events: float) -> Words:
        return inputs_for(self.repeats, max(round(events), 1))[0]

    def run(self, ranks: int, *arguments: object, **environment: str) -> Json:
        return self.launch([*MPIRUN, "-n", ranks, *self.job(*arguments)], **environment)

    def launch(self, command: Words, **environment: str) -> Json:
        self.output.unlink(missing_ok=True)
        self.call(*command, **environment)
        timing: Json = json.loads((self.folder / "timing.json").read_text())
        if self.repeats in command:
            check_repeats(self.scored, self.output, np.resize(self.order, timing["events"]))
        print(f"  {len(timing['ranks'])} ranks: {timing['events_per_second']:.1f} events/s", file=sys.stderr)
        return timing

    def prepare(self) -> Json:
        timing = self.run(1, "--device", "cpu", "--events", f":{self.distinct}", self.source)
        self.core_rate = timing["events_per_second"] / timing["ranks"][0]["streams"]
        self.output.rename(self.scored)
        score = json.loads(self.call(self.program, "score", "--json", self.source, self.scored))
        write_repeats(self.source, self.repeats, self.order)
        models = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")]
        return {
            "cpu": models[0].split(":")[1].strip() if models else "CPU",
            "cores": self.cores,
            "mpi": self.call("mpirun", "--version").splitlines()[0],
            "preset": self.preset,
            "cells": timing["cells"] / self.distinct,
            "distinct": self.distinct,
            "efficiency": score["efficiency_pt1"],
            "fake_rate": score["fake_rate"],
        }

    def cpu_ranks(self) -> list[Json]:
        counts = [2**power for power in range(self.cores.bit_length())]
        warmed_up = self.run(1, *ONE_CORE, *self.on_repeats(1.5 * self.core_rate))
        self.core_rate = warmed_up["events_per_second"]
        return [self.run(n, *ONE_CORE, *self.on_repeats(n * self.core_rate * self.run_seconds)) for n in counts]

    def uneven_events(self) -> Json:
        events = round(self.cores * self.core_rate * self.run_seconds * 1.5)
        shares = np.random.default_rng(1).uniform(0.1, 1, min(events, FILE_EVENTS))
        path = write_repeats(self.source, self.folder / "uneven.h5", self.order[: len(shares)], shares=list(shares))
        return self.run(self.cores, *ONE_CORE, *inputs_for(path, events)[0])

    def slow_rank(self) -> Json:
        others = min(max((self.cores - 1) // 3, 1), 3)
        inputs = self.on_repeats((3 * others + 1) * self.core_rate * self.run_seconds)
        slow, fast = (self.job("--device", "cpu", "--streams", streams, *inputs) for streams in (1, 3))
        return self.launch([*MPIRUN, "-n", 1, *slow, ":", "-n", others, *fast])

    def round_cost(self) -> Json:
        tiny = self.folder / "tiny.h5"
        self.call(self.program, "simulate", "--events", ROUNDS * max(MANY_RANKS), "--particles", 3, "--noise", 0, tiny)
        one_each = (*ONE_CORE, "--batch", 1, "--round-memory", 0)
        return {
            method: [self.run(n, *one_each, "--writer", method, "--events", f":{ROUNDS * n}", tiny) for n in MANY_RANKS]
            for method in ("pwrite", "hdf5")
        }

    def broadcasts(self) -> Json:
        job = ("--device", "cuda", *self.on_repeats(FILE_EVENTS))
        runs = {
            "by default": self.run(2, *job),
            "with `--host-broadcast`": self.run(2, "--host-broadcast", *job),
            "with MPI's CUDA support off": self.run(
                2, *job, OMPI_MCA_accelerator="null", OMPI_MCA_opal_cuda_support="0"
            ),
        }
        self.gpu_rate = max(run["events_per_second"] for run in runs.values())
        routes = {name: run["broadcast"] for name, run in runs.items()}
        if list(routes.values())[1:] != ["host", "host"]:
            raise RuntimeError(f"the tables should have gone through the host: {routes}")
        return routes

    def on_gpu(self, ranks: int, *options: object) -> Json:
        events = max(self.gpu_rate * self.run_seconds / 2, FILE_EVENTS)
        return self.run(ranks, "--device", "cuda", *options, *self.on_repeats(events))

    def gpu_ranks(self) -> list[Json]:
        return [self.on_gpu(ranks) for ranks in GPU_RANKS]

    def writers(self) -> Json:
        return {method: self.on_gpu(1, "--writer", method) for method in ("hdf5", "pwrite")}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("events", type=Path, metavar="EVENTS.h5")
    parser.add_argument("result", type=Path, metavar="RESULT.json", help="measurements that are not made again stay")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="such as cpu_ranks or round_cost")
    parser.add_argument("--preset", default="standard")
    parser.add_argument("--seconds", type=float, default=4, help="that a run on the CPU should take (4)")
    parser.add_argument("--limit", type=float, default=145, help="seconds after which the rest is dropped (145)")
    parser.add_argument("--scratch", default="/dev/shm", help="needs room for 20 GB (/dev/shm)")
    parser.add_argument("--program", type=Path, default=ROOT / "build" / "trkmpi")
    return parser.parse_args()


def measure(bench: Bench, only: list[str] | None, result: Json) -> None:
    on_gpu: list[Callable[[], object]] = [bench.broadcasts, bench.writers, bench.gpu_ranks]
    steps = [
        bench.cpu_ranks,
        *(on_gpu if only or shutil.which("nvidia-smi") else []),
        bench.uneven_events,
        bench.slow_rank,
        bench.round_cost,
    ]
    result["failures"] = {}
    for step in [bench.prepare, *steps]:
        name = step.__name__
        if only and name not in ("prepare", *only):
            continue
        print(name, file=sys.stderr)
        try:
            result[name] = step()
        except RuntimeError as failure:
            result["failures"][name] = str(failure)
            print(f"  failed: {failure}", file=sys.stderr)
            if name == "prepare":
                return


def main() -> None:
    arguments = parse_arguments()
    result: Json = json.loads(arguments.result.read_text()) if arguments.result.exists() else {}
    with tempfile.TemporaryDirectory(dir=arguments.scratch) as folder:
        measure(Bench(arguments, Path(folder)), arguments.only, result)
    arguments.result.write_text(json.dumps(result) + "\n")
    sys.exit(1 if result["failures"] else 0)


if __name__ == "__main__":
    main()
