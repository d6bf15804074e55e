"""SIGKILL for one rank, at 100 seeded moments of a run that saves often and ends by joining its segments."""

import contextlib
import os
import random
import signal
import time
from pathlib import Path

import pytest
from jobs import EVENTS, assert_same, computed_events, parts, saved_events, start, tables, wait_for, wait_for_writing

pytest_plugins = ["jobs"]
FEW_MODULES = True
OPTIONS = ("--device", "cpu", "--streams", 1, "--batch", 3, "--round-memory", 0, "--checkpoint", 0)


@pytest.fixture
def launch(program, mpirun, events):
    def begin(ranks, output):
        writer = ("--writer", "hdf5" if ranks == 2 else "auto")
        command = [*(mpirun(ranks) if ranks > 1 else []), program, *OPTIONS, *writer, events, output]
        process = start(command)
        wait_for_writing(output, process)
        return process

    return begin


def segment_count(output):
    with contextlib.suppress(FileNotFoundError):  # the run has ended
        return sum(name.endswith(".h5") for name in os.listdir(parts(output)))
    return 0


def rank_ids(process, ranks):
    if ranks == 1:
        return [process.pid]
    return [
        int(pid)
        for task in Path(f"/proc/{process.pid}/task").iterdir()
        for pid in (task / "children").read_text().split()
    ]


@pytest.mark.parametrize(("ranks", "kills"), [(1, 50), (2, 25), (3, 25)])
def test_resuming_after_a_kill_gives_the_bits_of_an_unbroken_run(
    trkmpi, launch, events, reference, tmp_path, ranks, kills
):
    rounds = EVENTS // (3 * ranks)
    process = launch(ranks, tmp_path / "unbroken.h5")
    began = time.monotonic()
    wait_for(tmp_path / "unbroken.h5", process)
    round_seconds = (time.monotonic() - began) / rounds
    process.communicate(timeout=60)

    chance, saved_counts = random.Random(ranks), set()
    for kill in range(kills // 5 if os.environ.get("TRKMPI_SANITIZE") == "1" else kills):
        out, timing = tmp_path / f"{kill}.h5", tmp_path / f"{kill}.json"
        # A moment counts in rounds, from the checkpoint before it, and on a log scale: on a busy machine, the
        # unbroken run may have been many times slower than this one.
        segments, moment, victim = kill % (rounds + 1), 2 ** chance.uniform(-9, 0.5), chance.randrange(ranks)
        process = launch(ranks, out)
        pids = []
        with contextlib.suppress(OSError):
            pids = rank_ids(process, ranks)
        while process.poll() is None and segment_count(out) < segments:
            time.sleep(0.001)
        time.sleep(moment * round_seconds)
        with contextlib.suppress(OSError, IndexError):  # it may have ended
            os.kill(pids[victim], signal.SIGKILL)
        process.communicate(timeout=60)

        if out.exists():
            assert_same(tables(out), reference)
        saved = EVENTS if out.exists() else saved_events(out)
        saved_counts.add(saved)
        trkmpi("--resume", "--device", "cpu", "--timing", timing, events, out, ranks=2 if kill % 5 == 0 else None)
        assert_same(tables(out), reference)
        assert computed_events(timing) == EVENTS - saved
        assert not parts(out).exists()
    assert saved_counts - {0, EVENTS}, "no kill fell between two checkpoints"
