"""Stopping early, going on, and a full disk."""

import os
import shutil
import signal
import subprocess

import h5py
import pytest
from jobs import (
    EVENTS,
    ONE_ROUND,
    SMALL_STEPS,
    assert_same,
    by_event,
    computed_events,
    edited,
    messages,
    on_small_disk,
    parts,
    saved_events,
    start,
    tables,
    wait_for_writing,
)

pytest_plugins = ["jobs"]
FEW_MODULES = True


@pytest.mark.parametrize(
    ("number", "ranks"), [(signal.SIGUSR1, None), (signal.SIGTERM, None), (signal.SIGINT, None), (signal.SIGUSR1, 2)]
)
def test_a_signal_saves_the_work(trkmpi, program, mpirun, events, reference, out, number, ranks):
    inputs = [events] * 10
    process = start([*(mpirun(ranks) if ranks else []), program, *SMALL_STEPS, *inputs, out])
    wait_for_writing(out, process)
    process.send_signal(number)
    _, errors = process.communicate(timeout=60)
    assert process.returncode == 3 and not out.exists()
    assert f"{saved_events(out)} of {10 * EVENTS} events saved; --resume" in errors
    trkmpi("--resume", *inputs, out)
    assert by_event(tables(out)) == 10 * by_event(reference)


def test_resuming_on_other_ranks_repeats_nothing(trkmpi, events, reference, tmp_path, out):
    saved = 0
    for ranks in (None, 3, 2):
        trkmpi("--resume", *ONE_ROUND, events, out, ranks=ranks, status=3)
        assert saved_events(out) > saved
        saved = saved_events(out)
    trkmpi("--resume", "--timing", tmp_path / "timing.json", events, out, ranks=4)
    assert computed_events(tmp_path / "timing.json") == EVENTS - saved
    assert_same(tables(out), reference)
    assert not parts(out).exists()
    assert "is complete" in trkmpi("--resume", events, out).stdout


def test_a_limit_that_is_always_too_short_still_gets_to_the_end(trkmpi, events, reference, out):
    statuses = [trkmpi("--resume", "--events", ":2", *ONE_ROUND, events, out, status=None).returncode for _ in range(3)]
    assert statuses in ([3, 0, 0], [3, 3, 0])
    assert by_event(tables(out)) == by_event(reference)[:2]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--set", "fit.mass=0.25"), "mass"),
        (("--write", "seeds"), "--write"),
        (("--stop-after", "ckf"), "--stop-after"),
        (("--events", "1:"), "--events"),
    ],
)
def test_another_configuration_is_refused(trkmpi, events, out, options, cause):
    trkmpi(*ONE_ROUND, events, out, status=3)
    (message,) = messages(trkmpi("--resume", *options, events, out, status=2))
    assert cause in message and saved_events(out) == 1


def test_another_input_is_refused_but_a_moved_one_is_not(trkmpi, events, reference, tmp_path, out):
    trkmpi(*ONE_ROUND, events, out, status=3)
    other = tmp_path / "other.h5"
    with edited(events, other) as file:
        file["events/id"][5] = 77
    shutil.copystat(events, other)
    assert "another input" in trkmpi("--resume", other, out, status=2).stderr
    with edited(events, other) as file:
        file["cells/activation"][5] *= 2
    os.utime(other, (0, events.stat().st_mtime + 5))
    assert "modified" in trkmpi("--resume", other, out, status=2).stderr
    assert "1 inputs, not 2" in trkmpi("--resume", events, events, out, status=2).stderr
    trkmpi("--resume", shutil.copy2(events, other), out)
    assert_same(tables(out), reference)


def test_saved_work_is_dropped_only_by_force(trkmpi, events, reference, out):
    trkmpi("--events", "3:", *ONE_ROUND, events, out, status=3)
    assert "--resume" in trkmpi(events, out, status=1).stderr
    assert saved_events(out) == 1
    trkmpi("--force", events, out)
    assert_same(tables(out), reference)


def test_a_forced_run_replaces_the_old_file_when_it_is_resumed(trkmpi, events, reference, out):
    out.write_text("old")
    trkmpi("--force", *ONE_ROUND, events, out, status=3)
    assert out.read_text() == "old"
    trkmpi("--resume", events, out)
    assert_same(tables(out), reference)


def test_a_damaged_segment_is_named_and_may_be_deleted(trkmpi, events, reference, out):
    for _ in range(3):
        trkmpi("--resume", *ONE_ROUND, events, out, status=3)
    damaged = sorted(parts(out).glob("*.h5"))[1]
    os.truncate(damaged, 3000)
    (message,) = messages(trkmpi("--resume", events, out, status=1))
    assert damaged.name in message and "delete" in message and "--force" not in message
    damaged.unlink()
    trkmpi("--resume", *ONE_ROUND, events, out, status=3)
    assert sorted(path.name for path in parts(out).glob("*.h5")) == ["segment-000000.h5", "segment-000003.h5"]
    trkmpi("--resume", events, out)
    assert_same(tables(out), reference)


@pytest.mark.parametrize(
    ("dataset", "ranks"),
    [("tracks/parameters", None), ("hits/measurement", 3), ("events/id", 2), ("passes/seeds", None)],
)
def test_a_segment_with_other_bytes_never_reaches_the_output(trkmpi, events, reference, out, dataset, ranks):
    for _ in range(3):
        trkmpi("--resume", *ONE_ROUND, events, out, status=3)
    damaged = sorted(parts(out).glob("*.h5"))[1]
    with h5py.File(damaged, "r+") as file:
        file[dataset][0] += 1
    (message,) = messages(trkmpi("--resume", events, out, ranks=ranks, status=1))
    assert f"{damaged.name}: /{dataset} is damaged" in message and "delete" in message and not out.exists()
    damaged.unlink()
    trkmpi("--resume", events, out)
    assert_same(tables(out), reference)


def test_two_runs_cannot_write_one_output(trkmpi, program, events, reference, out):
    first = start([program, *SMALL_STEPS, events, events, out])
    wait_for_writing(out, first)
    first.send_signal(signal.SIGSTOP)
    second = trkmpi("--force", events, out, status=None)
    first.send_signal(signal.SIGCONT)
    first.communicate(timeout=60)
    assert first.returncode == 0 and second.returncode == 1 and "another run" in second.stderr
    assert by_event(tables(out)) == 2 * by_event(reference)


@pytest.mark.parametrize(
    ("size", "ranks", "options"),
    [
        ("4k", None, ()),
        ("12k", None, ()),
        ("12k", 3, ()),
        ("1m", None, ("--writer", "pwrite")),
        ("1m", None, ("--compress",)),
        ("1m", 3, ("--compress",)),
        ("1m", None, ("--writer", "hdf5")),
        ("1m", 3, ("--align", 1)),
        ("1500k", 3, ("--align", 1, "--writer", "hdf5")),
        ("2400k", 3, ("--writer", "hdf5")),
        ("3m", None, SMALL_STEPS),
        ("4m", 3, SMALL_STEPS),
    ],
)
def test_a_full_disk_is_reported_and_loses_nothing(
    trkmpi, program, mpirun, events, reference, tmp_path, out, size, ranks, options
):
    inputs = [events] * 20
    job = [*(mpirun(ranks) if ranks else []), program, *options, *inputs, f"disk/{out.name}"]
    done = on_small_disk(size, job, tmp_path)
    (message,) = messages(done)
    assert done.returncode == 1 and "No space left" in message and not out.exists()
    saved = saved_events(out)
    assert (saved > 0) == (options == SMALL_STEPS)
    trkmpi("--resume", "--timing", tmp_path / "timing.json", *inputs, out)
    assert computed_events(tmp_path / "timing.json") == 20 * EVENTS - saved
    assert by_event(tables(out)) == 20 * by_event(reference)


def test_a_limit_on_file_size_is_reported(program, events, out):
    job = ["env", "UCX_TLS=self", "prlimit", "--fsize=1000000", program, *[events] * 10, out]  # UCX has files too
    done = subprocess.run(job, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 1 and "File too large" in done.stderr and not out.exists()


def test_segments_are_compressed_as_they_are_written_and_mix_with_plain_ones(trkmpi, events, reference, out):
    trkmpi("--compress", *ONE_ROUND, events, out, ranks=2, status=3)
    with h5py.File(parts(out) / "segment-000000.h5") as segment:
        assert segment["hits/local"].compression == "gzip" and segment["hits/local"].shuffle
    trkmpi("--resume", *ONE_ROUND, events, out, status=3)
    trkmpi("--resume", "--compress", events, out)
    assert_same(tables(out), reference)
    trkmpi("check", out)
