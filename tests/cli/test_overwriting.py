"""Nothing is replaced that the user did not name for it."""

import fcntl
import os
import shutil
import signal

import h5py
import pytest
from jobs import ONE_ROUND, SMALL_STEPS, assert_same, parts, preloading, saved_events, start, tables, wait_for_writing

pytest_plugins = ["jobs"]
FEW_MODULES = True


@pytest.mark.parametrize("state", ["locked", "truncated", "unlabelled"])
def test_what_may_be_an_events_file_is_never_replaced(trkmpi, events, out, state):
    shutil.copy(events, out)
    if state == "truncated":
        os.truncate(out, 100000)
    if state == "unlabelled":
        with h5py.File(out, "r+") as file:
            file.attrs.clear()
    before = out.read_bytes()
    with out.open() as held:
        if state == "locked":
            fcntl.flock(held, fcntl.LOCK_EX)
        assert "out.h5 exists" in trkmpi("--force", events, out, status=2 if state == "unlabelled" else 1).stderr
        assert "is an HDF5 file" in trkmpi("--timing", out, events, out.with_name("other.h5"), status=2).stderr
    assert out.read_bytes() == before


def test_a_runs_own_configuration_and_detector_are_never_replaced(trkmpi, events, tmp_path, out):
    config, detector = tmp_path / "cuts", shutil.copy(events, tmp_path / "detector.h5")
    config.write_text("{}")
    assert "is also" in trkmpi("--config", config, "--timing", config, events, out, status=2).stderr
    assert "is also" in trkmpi("--force", "--config", config, events, config, status=2).stderr
    assert "is also" in trkmpi("simulate", "--force", "--detector", detector, detector, status=2).stderr
    assert config.read_text() == "{}" and detector.read_bytes() == events.read_bytes()


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_second_writer_of_one_events_file_is_refused(trkmpi, program, events, out, ranks):
    first = start(
        [program, "simulate", "--events", 40, "--particles", 40, out], env=os.environ | {"OMP_NUM_THREADS": "1"}
    )
    wait_for_writing(out, first)
    first.send_signal(signal.SIGSTOP)
    second = [trkmpi(*command, "--force", out, ranks=ranks, status=None) for command in (["simulate"], [events])]
    first.send_signal(signal.SIGCONT)
    first.communicate(timeout=120)
    assert all(done.returncode == 1 and "another run" in done.stderr for done in second)
    assert first.returncode == 0
    assert "40 events, no fault" in trkmpi("check", out).stdout and not parts(out).exists()


def test_a_killed_forced_run_lets_only_its_own_job_replace_the_output(trkmpi, program, events, reference, out):
    trkmpi("--events", ":2", events, out)
    before = out.read_bytes()
    killed = start([program, "--force", *[events] * 50, out])
    wait_for_writing(out, killed)
    killed.kill()
    killed.communicate()
    assert "cannot resume" in trkmpi("--resume", events, out, status=2).stderr
    assert out.read_bytes() == before


def test_a_stopped_forced_run_replaces_only_the_output_that_it_found(trkmpi, events, tmp_path, out):
    trkmpi("--events", ":2", events, out)
    trkmpi("--force", *ONE_ROUND, events, out, status=3)
    assert "is complete" in trkmpi("--resume", "--events", ":2", events, out).stdout
    assert saved_events(out) == 1
    trkmpi("--events", ":3", events, tmp_path / "newer.h5")
    (tmp_path / "newer.h5").rename(out)
    assert "cannot resume" in trkmpi("--resume", events, out, status=2).stderr
    assert len(tables(out)["events/id"]) == 3


NOTE_RENAMES = """
#include <fcntl.h>
#include <stdio.h>
int rename(const char *from, const char *to)
{
    printf("name %s\\nname %s\\n", from, to);
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
"""


def test_no_name_is_used_for_two_files(trkmpi, events, reference, tmp_path, out):
    """For a minute, an NFS client would open the earlier one."""
    noting = preloading(NOTE_RENAMES, tmp_path)
    runs = [(3, "--force", *ONE_ROUND), (3, "--force", *ONE_ROUND), (0, "--resume", *SMALL_STEPS, "--compress")]
    said = "".join(trkmpi(*options, events, out, ranks=2, env=noting, status=code).stdout for code, *options in runs)
    names = [line for line in said.splitlines() if line.startswith("name") and ".parts/" in line]
    assert len(set(names)) == len(names) > 10
    assert_same(tables(out), reference)


@pytest.mark.parametrize("name", ["tracks.root", "tracks.CSV", "tracks.csv.gz"])
def test_an_output_named_for_another_format_is_refused(trkmpi, events, tmp_path, name):
    for command in [events], ["simulate"], ["merge", events]:
        assert "is an HDF5 file, so name it .h5" in trkmpi(*command, tmp_path / name, status=2).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("words", [["scroe"], ["simluate", "--gun", "muon"], ["--force", "score"]])
def test_a_mistyped_command_is_called_one(trkmpi, events, out, words):
    said = trkmpi(*words, events, out, ranks=2, status=2, cwd=out.parent).stderr
    assert "no command" in said and "import, info" in said
