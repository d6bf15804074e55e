"""Runs the programs of a build, and times a reconstruction as its user would."""

import re
import subprocess
import time
from dataclasses import dataclass

TIMED_OUT = 124  # timeout's exit status
SUMMARY = re.compile(r"([\d.]+) events/s on (.+), \d+ ranks? \(start-up ([\d.]+) s\)")


def output_of(*command: object, limit: float = 0) -> str:
    """The command is ended after `limit` seconds, unless that is 0."""
    words = [str(word) for word in command]
    done = subprocess.run(["timeout", "-k", "3", str(limit), *words], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        cause = f"took over {limit:g} s" if done.returncode == TIMED_OUT else (done.stderr or done.stdout).strip()
        raise RuntimeError(f"exit status {done.returncode}: {cause[-400:]}")
    return done.stdout


@dataclass(frozen=True)
class Summary:
    """The run's own summary line, whose clock goes from the first batch until the output has its name."""

    events_per_second: float
    device: str
    startup_seconds: float
    process_seconds: float  # from outside: with start-up and exit


def timed_run(*command: object, limit: float = 0) -> Summary:
    start = time.perf_counter()
    printed = output_of(*command, limit=limit)
    seconds = time.perf_counter() - start
    if not (line := SUMMARY.search(printed)):
        raise RuntimeError(f"no summary line in {printed!r}")
    return Summary(float(line[1]), line[2], float(line[3]), seconds)
