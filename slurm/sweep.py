#!/usr/bin/env python3
"""Runs trkmpi on more and more ranks, and draws the speed-up, the efficiency and where the time goes.

It starts the ranks with srun inside a Slurm allocation, and with mpirun elsewhere. Start-up is left out of the times.
"""

import argparse
import json
import math
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

STREAM_PARTS = ("read", "copy", "compute", "wait")
PARTS = (*STREAM_PARTS, "write")


@dataclass(frozen=True)
class Point:
    ranks: int
    device: str
    rate: float
    seconds: dict[str, float]  # of each part, as the mean over the ranks

    @classmethod
    def load(cls, path: Path) -> "Point":
        timing = json.loads(path.read_text())
        ranks = timing["ranks"]
        seconds = {part: sum(rank[f"{part}_seconds"] for rank in ranks) / len(ranks) for part in PARTS}
        return cls(len(ranks), timing["device"], timing["events_per_second"], seconds)

    def speed_up(self, first: "Point") -> float:
        return self.rate / first.rate

    def efficiency(self, first: "Point") -> float:
        return self.speed_up(first) * first.ranks / self.ranks


def rank_counts(text: str) -> list[int]:
    counts = sorted({int(word) for word in text.split(",")})
    if counts[0] < 1:
        raise ValueError(text)
    return counts


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT.h5")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="for the timings and sweep.png")
    parser.add_argument("--ranks", type=rank_counts, metavar="1,2,4", help="default: doubling up to what there is")
    parser.add_argument("--weak", action="store_true", help="repeat the inputs once for each rank")
    parser.add_argument("--threads", type=int, default=1, metavar="N", help="of a rank on the CPU (1)")
    parser.add_argument("--options", type=shlex.split, default=[], help="for trkmpi: --options='--preset fast'")
    parser.add_argument("--launcher", type=shlex.split, help="in place of 'srun --mpi=pmix' or 'mpirun --bind-to none'")
    parser.add_argument("--program", type=Path, default=Path(__file__).resolve().parents[1] / "build" / "trkmpi")
    return parser.parse_args()


def doubling_counts(threads: int) -> list[int]:
    most = int(os.environ.get("SLURM_NTASKS", max(len(os.sched_getaffinity(0)) // threads, 1)))
    return sorted({2**power for power in range(most.bit_length())} | {most})


def launcher(chosen: list[str] | None, ranks: int) -> list[str]:
    in_slurm = "SLURM_JOB_ID" in os.environ
    words = chosen or (["srun", "--mpi=pmix"] if in_slurm else ["mpirun", "--oversubscribe", "--bind-to", "none"])
    if Path(words[0]).name == "srun" and "SLURM_NTASKS_PER_NODE" in os.environ:
        per_node = min(int(os.environ["SLURM_NTASKS_PER_NODE"]), ranks)
        words = [*words, f"--nodes={math.ceil(ranks / per_node)}", f"--ntasks-per-node={per_node}"]
    return [*words, "-n", str(ranks)]


def measure(arguments: argparse.Namespace, ranks: int) -> Point:
    timing, output = arguments.out / f"timing-{ranks}.json", arguments.out / "sweep-tracks.h5"
    inputs = arguments.inputs * (ranks if arguments.weak else 1)
    job = [arguments.program, *arguments.options, "--force", "--timing", timing, "--", *inputs, output]
    environment = {**os.environ, "OMP_NUM_THREADS": str(arguments.threads)}
    subprocess.run([*launcher(arguments.launcher, ranks), *job], env=environment, stdout=sys.stderr, check=True)
    output.unlink()
    return Point.load(timing)


def table(points: list[Point]) -> str:
    rows = [["ranks", "events/s", "speed-up", "efficiency", *(f"{part} s" for part in PARTS)]]
    for point in points:
        scaling = [f"{point.rate:.1f}", f"{point.speed_up(points[0]):.2f}", f"{point.efficiency(points[0]):.0%}"]
        rows.append([str(point.ranks), *scaling, *(f"{point.seconds[part]:.2f}" for part in PARTS)])
    return "\n".join("".join(f"{cell:>11}" for cell in row) for row in rows)


def draw_scaling(speed_up: Axes, efficiency: Axes, points: list[Point]) -> None:
    ranks = [point.ranks for point in points]
    speed_up.loglog(ranks, [count / ranks[0] for count in ranks], ":", color="gray", label="ideal", base=2)
    speed_up.plot(ranks, [point.speed_up(points[0]) for point in points], "o-", label="measured")
    speed_up.set_ylabel("speed-up")
    speed_up.yaxis.set_major_formatter("{x:g}")
    speed_up.legend()
    efficiency.semilogx(ranks, [100 * point.efficiency(points[0]) for point in points], "o-", base=2)
    efficiency.axhline(100, linestyle=":", color="gray")
    efficiency.set_ylim(bottom=0)
    efficiency.set_ylabel("efficiency, %")
    for axes in (speed_up, efficiency):
        axes.set_xticks(ranks, map(str, ranks))


def draw_parts(axes: Axes, points: list[Point]) -> None:
    labels = [str(point.ranks) for point in points]
    totals = [sum(point.seconds[part] for part in STREAM_PARTS) for point in points]
    shares = {part: [100 * p.seconds[part] / total for p, total in zip(points, totals, strict=True)] for part in PARTS}
    below = [0.0] * len(points)
    for part in STREAM_PARTS:
        axes.bar(labels, shares[part], bottom=below, label=part)
        below = [height + share for height, share in zip(below, shares[part], strict=True)]
    axes.plot(labels, shares["write"], "kD", label="write, meanwhile")
    axes.set_ylabel("share of the run, %")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def draw(points: list[Point], weak: bool, path: Path) -> None:
    figure = Figure(figsize=(13, 4), layout="constrained")
    figure.suptitle(f"{'Weak' if weak else 'Strong'} scaling on {points[0].device}")
    speed_up, efficiency, parts = (figure.add_subplot(1, 3, column, xlabel="ranks") for column in (1, 2, 3))
    draw_scaling(speed_up, efficiency, points)
    draw_parts(parts, points)
    figure.savefig(path, dpi=120)


def main() -> None:
    arguments = parse_arguments()
    try:
        arguments.out.mkdir(parents=True, exist_ok=True)
        points = [measure(arguments, ranks) for ranks in arguments.ranks or doubling_counts(max(arguments.threads, 1))]
    except OSError as error:
        sys.exit(f"sweep.py: {error}")
    except subprocess.CalledProcessError as error:
        sys.exit(f"sweep.py: trkmpi ended with status {error.returncode}")
    if points[0].rate == 0:
        sys.exit("sweep.py: the inputs have no events")
    print(table(points))
    draw(points, arguments.weak, arguments.out / "sweep.png")


if __name__ == "__main__":
    main()
