#!/usr/bin/env python3
"""Measures the TPC tracker and the extension on simulated heavy-ion events, and prints each figure beside its target.

The exit status is 1 if a target is missed. The targets for speed are an H100's, and are judged only on a GPU.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
from tpc_tracks import Truth, extended_well, judge_joins, outer_picks, track_hits, track_particles, write_local_form

ROOT = Path(__file__).resolve().parents[1]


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


class Timed(NamedTuple):
    inputs: list[Path]
    tracks: Path
    timing: dict[str, Any]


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
        count = max(self.options.events * self.options.particles // particles, 1)
        arguments = ["--detector", "tpc", "--particles", particles, "--events", count, self.events(particles)]
        self.trkmpi("simulate", *arguments, ranks=min(count, 4))

    def run(self, name: str, *arguments: object, command: tuple[str, ...] = (), ranks: int = 1) -> Path:
        output = self.work / f"{name}.h5"
        settings = [word for setting in self.options.set for word in ("--set", setting)]
        common = ["--preset", "tpc", "--device", self.options.device, *settings, "--force"]
        self.trkmpi(*command, *common, *arguments, output, ranks=ranks)
        return output

    def timed(self, name: str, inputs: list[Path], *arguments: object) -> Timed:
        timing = self.work / f"{name}.json"
        output = self.run(name, *self.options.flags.split(), "--timing", timing, *arguments, *inputs)
        return Timed(inputs, output, json.loads(timing.read_text()))

    def repeated(self, particles: int) -> list[Path]:
        """Enough copies of an input for --volume particles, or half that beside the main sample."""
        volume = self.options.volume / (1 if particles == self.options.particles else 2)
        with h5py.File(self.events(particles)) as file:
            count = len(file["events/id"])
        return [self.events(particles)] * max(round(volume / (count * particles)), 1)


def score_of(bench: Bench, run: Timed) -> Any:
    return json.loads(bench.trkmpi("score", "--json", *run.inputs, run.tracks))


def physics(bench: Bench, run: Timed) -> list[Figure]:
    score = score_of(bench, run)
    return [
        Figure("efficiency above 0.5 GeV", score["efficiency_pt0.5"], low=0.99),
        Figure("efficiency above 0.15 GeV", score["efficiency_pt0.15"], low=0.95),
        Figure("fake rate", score["fake_rate"], high=0.01),
        Figure("duplicate rate", score["duplicate_rate"], high=0.01),
        Figure("hit purity", score["hit_purity"]),
        Figure("pT resolution above 1 GeV", score["pt_resolution"]),
        *(Figure(f"pull width of {pull['parameter']}", pull["width"], 0.9, 1.1) for pull in score["pulls"]),
    ]


def speed(bench: Bench, timing: dict[str, Any]) -> list[Figure]:
    rank = timing["ranks"][0]
    alone = (
        bench.timed("stages", [bench.events(bench.options.particles)], "--streams", 1).timing
        if bench.on_gpu
        else timing
    )
    return [
        Figure(f"events/s over {timing['events']} events", timing["events_per_second"], 50 if bench.on_gpu else -inf),
        Figure("ns a cluster", nanoseconds_a_hit(bench, bench.options.particles, timing)),
        Figure("MB of cells an event", timing["bytes_read"] / timing["events"] / 1e6),
        Figure("pool, GiB", rank["pool_bytes"] / 2**30, high=16 if bench.on_gpu else inf),
        Figure("streams", rank["streams"]),
        Figure("used of it, GiB", rank["peak_device_bytes"] / 2**30),
        *(Figure(f"{part} seconds", rank[f"{part}_seconds"]) for part in ("read", "copy", "compute", "wait", "write")),
        *(Figure(f"{stage} on one stream, ms", ms) for stage, ms in alone["stage_ms_per_event"].items() if ms > 0),
    ]


def nanoseconds_a_hit(bench: Bench, particles: int, timing: dict[str, Any]) -> float:
    with h5py.File(bench.events(particles)) as file:
        hits = int(file["truth/hit_offset"][-1]) / len(file["events/id"])
    return float(1e9 / timing["events_per_second"] / hits)


def scaling(bench: Bench, particles: int, run: Timed, main: Timed) -> list[Figure]:
    """Time counts as linear while a cluster costs at most half as much again as in the main sample."""
    limit = round(1.5 * nanoseconds_a_hit(bench, bench.options.particles, main.timing), 1)
    return [
        Figure(f"events/s at {particles} particles", run.timing["events_per_second"]),
        Figure(f"ns a cluster at {particles} particles", nanoseconds_a_hit(bench, particles, run.timing), high=limit),
    ]


def quality(bench: Bench, particles: int, run: Timed) -> list[Figure]:
    score = score_of(bench, run)
    return [
        Figure(f"efficiency above 0.15 GeV at {particles} particles", score["efficiency_pt0.15"]),
        Figure(f"fake rate at {particles} particles", score["fake_rate"]),
        Figure(f"duplicate rate at {particles} particles", score["duplicate_rate"]),
    ]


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


def loopers(bench: Bench) -> list[Figure]:
    events, count = bench.events(bench.options.particles), min(bench.options.events, 2)
    tracks = bench.run("loopers", "--write", "measurements", "--events", f"0:{count}", events)
    joins = [join for event in range(count) for join in judge_joins(Truth(events, event), tracks, event)]
    used = sum(len(np.unique(np.concatenate(track_hits(tracks, event, "measurement")))) for event in range(count))
    with h5py.File(tracks) as file:
        clusters = len(file["measurements/module"])
    names = ("are one particle's", "begin with its first leg", "have its charge")
    return [
        Figure("share of clusters on tracks", used / clusters),
        Figure("tracks with later legs, an event", len(joins) / count),
        *(
            Figure(f"share of those that {name}", float(np.mean(good)))
            for name, good in zip(names, zip(*joins, strict=True), strict=False)
        ),
    ]


def same_bits(first: Path, second: Path) -> bool:
    with h5py.File(first) as a, h5py.File(second) as b:
        paths = [f"{table}/{name}" for table in ("events", "tracks", "hits") for name in a[table]]
        return all(a[path][:].tobytes() == b[path][:].tobytes() for path in paths)


def bits(bench: Bench) -> list[Figure]:
    events = bench.work / "small.h5"
    bench.trkmpi("simulate", "--detector", "tpc", "--particles", bench.options.particles // 20, "--events", 4, events)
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
    """The timed runs have the machine to themselves. What comes before and after them runs side by side."""
    options = bench.options
    print(f"{options.particles} particles, --device {options.device}")
    print("\n| figure | value | target | |\n|---|---|---|---|")
    with ThreadPoolExecutor() as pool:
        samples = [pool.submit(bench.simulate, particles) for particles in options.sizes]
        untimed = [] if options.timed_only else [pool.submit(bits, bench)]
        bench.simulate(options.particles)
        untimed += [] if options.timed_only else [pool.submit(part, bench) for part in (extension, loopers)]
        missed = [show(part.result()) for part in untimed]
        for sample in samples:
            sample.result()

        main = bench.timed("main", bench.repeated(options.particles))
        missed.append(show(speed(bench, main.timing)))
        others = {}
        for particles in options.sizes:
            others[particles] = bench.timed(f"size-{particles}", bench.repeated(particles))
            missed.append(show(scaling(bench, particles, others[particles], main)))
        scored = [pool.submit(physics, bench, main)]
        scored += [pool.submit(quality, bench, particles, run) for particles, run in others.items()]
        missed += [show(part.result()) for part in scored]
    print(f"\nMeasured on: {main.timing['device']}")
    return any(missed)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--program", type=Path, default=ROOT / "build" / "trkmpi")
    parser.add_argument("--mpirun", default="mpirun")
    parser.add_argument("--work", type=Path, default=Path("/dev/shm"), help="where files stand meanwhile: up to 16 GB")
    parser.add_argument("--particles", type=int, default=10000, help="of the main sample")
    parser.add_argument("--events", type=int, help="distinct ones in the main sample (4; 2 on the CPU)")
    parser.add_argument("--sizes", type=int, nargs="*", default=[1000, 3000, 30000], help="particles of other samples")
    parser.add_argument("--volume", type=int, help="particles in a timed run, by repeating its input (2560000; CPU: 0)")
    parser.add_argument("--timed-only", action="store_true", help="leave out the extension, loopers and the bits")
    parser.add_argument("--flags", default="", help="for the timed runs, as in --flags='--streams 6'")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="changes the tpc preset")
    options = parser.parse_args()
    on_gpu = options.device == "cuda"
    options.events = options.events or (4 if on_gpu else 2)
    options.volume = options.volume or (2560000 if on_gpu else 0)
    options.sizes = sorted(set(options.sizes) - {options.particles})
    return options


def main() -> int:
    options = parse_options()
    with tempfile.TemporaryDirectory(prefix="trkmpi-tpc-", dir=options.work) as work:
        return measure(Bench(options, Path(work)))


if __name__ == "__main__":
    sys.exit(int(main()))
