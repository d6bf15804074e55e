#!/usr/bin/env python3
"""Rewrites the figures of docs/scaling.md from what scaling.py measured."""

import argparse
import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

Json = dict[str, Any]
PAGE = Path(__file__).resolve().parents[1] / "docs" / "scaling.md"
STREAM_PARTS = ("read", "copy", "compute", "wait")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def share(run: Json, part: str) -> str:
    return f"{sum(rank[f'{part}_seconds'] for rank in run['ranks']) / len(run['ranks']) / run['run_seconds']:.0%}"


def rate(run: Json) -> float:
    return float(run["events_per_second"])


def round_seconds(run: Json) -> float:
    return float(run["run_seconds"] / run["rounds"])


def setting(result: Json) -> str:
    facts = result["prepare"]
    return (
        f"Measured on {facts['cores']} cores ({facts['cpu']}) with `{facts['mpi']}`.\n"
        f"The {facts['distinct']} events have {facts['cells']:,.0f} cells on average. With the `{facts['preset']}` "
        f"preset, efficiency above 1 GeV is {facts['efficiency']:.1%} and the fake rate {facts['fake_rate']:.2%}."
    )


def cpu_ranks(result: Json) -> str:
    runs = result["cpu_ranks"]
    rows = []
    for run in runs:
        ranks = len(run["ranks"])
        figures = [ranks, run["events"], f"{rate(run):.1f}", f"{rate(run) / rate(runs[0]) / ranks:.0%}"]
        rows.append([*figures, *(share(run, part) for part in STREAM_PARTS)])
    return table(["ranks", "events", "events/s", "parallel efficiency", *STREAM_PARTS], rows)


def gpu_ranks(result: Json) -> str:
    runs = result["gpu_ranks"]
    header = [f"ranks on one {runs[0]['device']}", "events", "events/s", "start-up, s", "pool, MiB", "host memory, MiB"]
    rows = []
    for run in runs:
        memory = [run["ranks"][0]["pool_bytes"] >> 20, run["peak_host_bytes"] >> 20]
        rows.append([len(run["ranks"]), run["events"], f"{rate(run):,.0f}", f"{run['startup_seconds']:.1f}", *memory])
    return table(header, rows)


def broadcasts(result: Json) -> str:
    routes = {"cuda": "from GPU to GPU", "host": "through the host"}
    return table(
        ["two ranks", "route of the detector's tables"], ([how, routes[by]] for how, by in result["broadcasts"].items())
    )


def writers(result: Json) -> str:
    rows = []
    for method, run in result["writers"].items():
        speed = run["bytes_written"] / run["ranks"][0]["write_seconds"] / 1e9
        rows.append([f"`{method}`", f"{rate(run):,.0f}", f"{speed:.1f}"])
    return table(["`--writer`", "events/s", "GB/s while writing"], rows)


def round_cost(result: Json) -> str:
    pairs = zip(result["round_cost"]["pwrite"], result["round_cost"]["hdf5"], strict=True)
    rows = ([len(runs[0]["ranks"]), *(f"{1e3 * round_seconds(run):.1f}" for run in runs)] for runs in pairs)
    return table(["ranks", "ms a round, `--writer pwrite`", "with the collective `--writer hdf5`"], rows)


def balance(result: Json) -> str:
    rows = []
    for name, case in (
        ("uneven_events", "event sizes vary tenfold"),
        ("slow_rank", "rank 0 has one thread, not three"),
    ):
        run = result[name]
        busy = sum(rank["streams"] * (run["run_seconds"] - rank["wait_seconds"]) for rank in run["ranks"])
        ideal = busy / sum(rank["streams"] for rank in run["ranks"])
        seconds = [f"{run['run_seconds']:.2f}", f"{ideal:.2f}", f"{run['run_seconds'] / ideal - 1:.0%}"]
        rows.append([case, len(run["ranks"]), run["events"], *seconds])
    return table(["case", "ranks", "events", "run, s", "ideal, s", "excess"], rows)


SECTIONS: list[Callable[[Json], str]] = [
    setting,
    cpu_ranks,
    gpu_ranks,
    broadcasts,
    writers,
    round_cost,
    balance,
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("result", type=Path, metavar="RESULT.json")
    parser.add_argument("--page", type=Path, default=PAGE)
    arguments = parser.parse_args()
    result, page = json.loads(arguments.result.read_text()), arguments.page.read_text()
    for section in SECTIONS:
        try:
            text = section(result)
        except KeyError as missing:
            print(f"{section.__name__} stays as it is: the result lacks {missing}")
            continue
        before, rest = page.split(f"<!-- {section.__name__} -->\n")
        page = f"{before}<!-- {section.__name__} -->\n{text}\n{rest[rest.index('<!-- end -->') :]}"
    arguments.page.write_text(page)


if __name__ == "__main__":
    main()
