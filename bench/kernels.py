"""Finds a command's largest CUDA kernels with Nsight Compute, and how well they use the GPU."""

import csv
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from program import output_of

Launch = dict[str, float]
TIME = "gpu__time_duration.sum"
METRICS = {
    "active lanes of 32": "smsp__thread_inst_executed_per_inst_executed.ratio",
    "SM throughput, %": "sm__throughput.avg.pct_of_peak_sustained_elapsed",
    "memory throughput, %": "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed",
}
AS_IN_A_RUN = ("--clock-control", "none", "--cache-control", "none")
AS_A_TABLE = ("--csv", "--page", "raw", "--print-units", "base", "--print-kernel-base", "function")


def read_launches(log: str, metrics: Sequence[str]) -> dict[str, list[Launch]]:
    """By kernel. Among ncu's remarks, the log has a line of names, one of units, and one for each launch."""
    launches = defaultdict(list)
    for line in csv.DictReader(line for line in log.splitlines() if line.startswith('"')):
        if line["ID"]:
            launches[line["Kernel Name"]].append({name: float(line[name].replace(",", "")) for name in metrics})
    if not launches:
        raise RuntimeError(f"ncu measured no kernel: {log[-400:]}")
    return launches


def time_of(launches: Iterable[Launch]) -> float:
    return sum(launch[TIME] for launch in launches)


def mean_over_time(launches: Sequence[Launch], metric: str) -> float:
    return sum(launch[metric] * launch[TIME] for launch in launches) / time_of(launches)


def largest_kernels(command: Sequence[object], count: int, log: Path, limit: float) -> list[dict[str, str]]:
    """Runs the command twice, as all metrics but the time need each launch to be replayed, which is slow."""

    def profile(metrics: Sequence[str], *options: str) -> dict[str, list[Launch]]:
        ncu = ("ncu", *AS_IN_A_RUN, *AS_A_TABLE, "--log-file", log, "--metrics", ",".join(metrics), *options)
        try:
            output_of("env", "LC_ALL=C", *ncu, *command, limit=limit)
        except RuntimeError as failure:
            raise RuntimeError(f"ncu: {failure} {log.read_text()[-400:] if log.exists() else ''}") from None
        return read_launches(log.read_text(), metrics)

    times = {kernel: time_of(launches) for kernel, launches in profile([TIME]).items()}
    largest = sorted(times, key=lambda kernel: -times[kernel])[:count]
    details = profile([TIME, *METRICS.values()], "--kernel-name", f"regex:^({'|'.join(largest)})$")
    return [
        {"kernel": f"`{kernel.removesuffix('_kernel')}`", "share of time": f"{times[kernel] / sum(times.values()):.0%}"}
        | {name: f"{mean_over_time(details[kernel], metric):.1f}" for name, metric in METRICS.items()}
        for kernel in largest
    ]
