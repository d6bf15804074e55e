#!/usr/bin/env python3
"""Measures the TPC tracker and the extension on simulated heavy-ion events, and prints each figure beside its target.

The exit status is 1 if a target is missed. The targets for speed are an H100's, and are judged only on a GPU.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
from tpc_tracks import Truth, extended_well, outer_picks, track_particles, write_local_form

ROOT = Path(__file__).resolve().parents[1]
MAIN_SIZE = 10000


class Figure(NamedTuple):
    name: str
    value: float
    low: float = -inf
    high: float = inf

    def missed(self) -> bool:
        return not self.low <= self.value <= self.high

    def row(self) -> str:
        bounds = [f"{sign} {bound:g}" for sign, bound in (("≥", self.low), ("≤", self.high)) if abs(bound) < inf]
        return f"| {self.name} | {self.value:.5g} | {', '.join(bounds)} | {'MISSED' if self.missed() else ''} |"


class Bench:
    def __init__(self, options: argparse.Namespace, work: Path) -> None:
        self.options, self.work = options, work
        self.on_gpu = options.device == "cuda"

    def trkmpi(self, *arguments: object, ranks: int = 1) -> str:
        launcher = [self.options.mpirun, "--oversubscribe", "--bind-to", "none", "-n", ranks] if ranks > 1 else []
        command = [str(word) for word in (*launcher, self.options.program, *arguments)]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    def events(self, particles: int) -> Path:
        return self.work / f"events-{particles}.h5"

    def simulate(self, particles: int) -> None:
        count = self.options.events if particles == self.options.particles else 1 if particles > MAIN_SIZE else 4
        arguments = ["--detector", "tpc", "--particles", particles, "--events", count, self.events(particles)]
        self.trkmpi("simulate", *arguments, ranks=min(count, len(os.sched_getaffinity(0))))

    def run(self, name: str, *arguments: object, command: tuple[str, ...] = (), ranks: int = 1) -> Path:
        output = self.work / f"{name}.h5"
        settings = [word for setting in self.options.set for word in ("--set", setting)]
        common = ["--preset", "tpc", "--device", self.options.device, *settings, "--force"]
        self.trkmpi(*command, *common, *arguments, output, ranks=ranks)
        return output

    def timed(self, name: str, inputs: list[Path], *arguments: object) -> tuple[Path, dict[str, Any]]:
        timing = self.work / f"{name}.json"
        output = self.run(name, *self.options.flags.split(), "--timing", timing, *arguments, *inputs)
        return output, json.loads(timing.read_text())

    def repeated(self, particles: int) -> list[Path]:
        """Enough copies of an input for --volume particles."""
        with h5py.File(self.events(particles)) as file:
            count = len(file["events/id"])
        return [self.events(particles)] * max(round(self.options.volume / (count * particles)), 1)


def physics(bench: Bench, tracks: Path, inputs: list[Path]) -> list[Figure]:
    score = json.loads(bench.trkmpi("score", "--json", *inputs, tracks))
    return [
        Figure("efficiency above 0.5 GeV", score["efficiency_pt0.5"], low=0.99),
        Figure("efficiency above 0.15 GeV", score["efficiency_pt0.15"], low=0.95),
        Figure("fake rate", score["fake_rate"], high=0.01),
        Figure("duplicate rate", score["duplicate_rate"], high=0.03),
        Figure("hit purity", score["hit_purity"]),
        Figure("pT resolution above 1 GeV", score["pt_resolution"]),
        *(Figure(f"pull width of {pull['parameter']}", pull["width"], 0.9, 1.1) for pull in score["pulls"]),
    ]


def speed(bench: Bench, timing: dict[str, Any]) -> list[Figure]:
    rank = timing["ranks"][0]
    alone = (
        bench.timed("stages", [bench.events(bench.options.particles)], "--streams", 1)[1] if bench.on_gpu else timing
    )
    return [
        Figure(f"events/s over {timing['events']} events", timing["events_per_second"], 50 if bench.on_gpu else -inf),
        Figure("MB of cells an event", timing["bytes_read"] / timing["events"] / 1e6),
        Figure("pool, GiB", rank["pool_bytes"] / 2**30, high=16 if bench.on_gpu else inf),
        Figure("streams", rank["streams"]),
        Figure("used of it, GiB", rank["peak_device_bytes"] / 2**30),
        *(Figure(f"{part} seconds", rank[f"{part}_seconds"]) for part in ("read", "copy", "compute", "wait", "write")),
        *(Figure(f"{stage} on one stream, ms", ms) for stage, ms in alone["stage_ms_per_event"].items()),
    ]


def nanoseconds_a_hit(bench: Bench, particles: int, timing: dict[str, Any]) -> float:
    with h5py.File(bench.events(particles)) as file:
        hits = int(file["truth/hit_offset"][-1]) / len(file["events/id"])
    return float(1e9 / timing["events_per_second"] / hits)


def scaling(bench: Bench, main_timing: dict[str, Any]) -> list[Figure]:
    """Time counts as linear while a cluster costs at most half as much again as in the main sample."""
    reference = nanoseconds_a_hit(bench, bench.options.particles, main_timing)
    figures = [Figure(f"ns a cluster at {bench.options.particles} particles", reference)]
    for particles in bench.options.sizes:
        inputs = bench.repeated(particles)
        tracks, timing = bench.timed("scaling", inputs)
        score = json.loads(bench.trkmpi("score", "--json", *inputs, tracks))
        cost = nanoseconds_a_hit(bench, particles, timing)
        figures += [
            Figure(f"ns a cluster at {particles} particles", cost, high=float(f"{1.5 * reference:.3g}")),
            Figure("  its efficiency above 0.15 GeV", score["efficiency_pt0.15"]),
            Figure("  its fake rate", score["fake_rate"]),
        ]
    return figures


def extension(bench: Bench) -> list[Figure]:
    events, count = bench.events(bench.options.particles), min(bench.options.events, 2)
    some = ["--events", f"0:{count}", events]
    inner = bench.run("inner", "--set", "extension.enabled=0", *some)
    write_local_form(inner, local := bench.work / "local.h5")
    # With no outliers, the fit keeps all that the search has picked.
    keep = ["--set", "fit.max_outliers=0"]
    outputs = {
        "as the last stage": bench.run("chain", *some),
        "from perigee parameters": bench.run("from-perigee", *keep, *some, inner, command=("extend",)),
        "from the local form": bench.run("from-local", *keep, *some, local, command=("extend",)),
    }
    well: dict[str, list[bool]] = {name: [] for name in outputs}
    agree: list[bool] = []
    for event in range(count):
        truth = Truth(events, event)
        owners = track_particles(truth, inner, event)
        for name, output in outputs.items():
            own = track_particles(truth, output, event) if name == "as the last stage" else owners
            well[name] += extended_well(truth, own, output, event)
        picks = (outer_picks(truth, output, event) for output in list(outputs.values())[1:])
        agree += [a == b for a, b in zip(*picks, strict=True)]
    return [
        *(
            Figure(f"right hits in four outer layers, {name}", float(np.mean(good)), low=0.9)
            for name, good in well.items()
        ),
        Figure("same picks from both forms", float(np.mean(agree)), low=0.999),
    ]


def same_bits(first: Path, second: Path) -> bool:
    with h5py.File(first) as a, h5py.File(second) as b:
        paths = [f"{table}/{name}" for table in ("events", "tracks", "hits") for name in a[table]]
        return all(a[path][:].tobytes() == b[path][:].tobytes() for path in paths)


def bits(bench: Bench) -> list[Figure]:
    events = bench.events(min([*bench.options.sizes, bench.options.particles]))
    reference = bench.run("bits", "--streams", 1, "--batch", 1, events)
    others = {
        "streams and batches": bench.run("bits-batch", "--streams", 2, "--batch", 3, events),
        "ranks": bench.run("bits-ranks", "--memory", "2G", events, ranks=2),
    }
    if bench.on_gpu:
        others["CPU and GPU"] = bench.run("bits-cpu", "--device", "cpu", events)
    figures = [Figure(f"same bits across {name}", same_bits(reference, other), low=1) for name, other in others.items()]
    if bench.on_gpu:
        write_local_form(reference, local := bench.work / "bits-local.h5")
        for command, given in (("extend", local), ("refit", reference)):
            pair = (
                bench.run(f"bits-{on}", "--device", on, events, given, command=(command,)) for on in ("cpu", "cuda")
            )
            figures.append(Figure(f"same bits across CPU and GPU in {command}", same_bits(*pair), low=1))
    return figures


def show(figures: list[Figure]) -> bool:
    print("\n".join(figure.row() for figure in figures), flush=True)
    return any(figure.missed() for figure in figures)


def measure(bench: Bench) -> bool:
    with ThreadPoolExecutor() as pool:
        list(pool.map(bench.simulate, {bench.options.particles, *bench.options.sizes}))
        inputs = bench.repeated(bench.options.particles)
        tracks, timing = bench.timed("main", inputs)
        print(f"{timing['device']}, {bench.options.particles} particles")
        print("\n| figure | value | target | |\n|---|---|---|---|")
        missed = [show(speed(bench, timing)), show(scaling(bench, timing))]
        # Nothing is timed from here on, so the rest may run side by side.
        rest = [pool.submit(physics, bench, tracks, inputs), pool.submit(extension, bench), pool.submit(bits, bench)]
        return any([*missed, *(show(part.result()) for part in rest)])


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--program", type=Path, default=ROOT / "build" / "trkmpi")
    parser.add_argument("--mpirun", default="mpirun")
    parser.add_argument("--work", type=Path, default=Path("/dev/shm"), help="where files stand meanwhile: up to 8 GB")
    parser.add_argument("--particles", type=int, default=MAIN_SIZE, help="of the main sample")
    parser.add_argument("--events", type=int, help="distinct ones in the main sample (8; 2 on the CPU)")
    parser.add_argument("--sizes", type=int, nargs="*", default=[1000, 3000, 30000], help="particles of other samples")
    parser.add_argument("--volume", type=int, help="particles in a timed run, by repeating its input (1280000; CPU: 0)")
    parser.add_argument("--flags", default="", help="for the timed runs, as in --flags='--streams 6'")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="changes the tpc preset")
    options = parser.parse_args()
    on_gpu = options.device == "cuda"
    options.events = options.events or (8 if on_gpu else 2)
    options.volume = options.volume or (1280000 if on_gpu else 0)
    return options


def main() -> int:
    options = parse_options()
    with tempfile.TemporaryDirectory(prefix="trkmpi-tpc-", dir=options.work) as work:
        return measure(Bench(options, Path(work)))


if __name__ == "__main__":
    sys.exit(int(main()))
