"""bench/physics.py judges what it measures, on samples too small to say anything of the physics."""

import subprocess
import sys

import pytest


@pytest.fixture
def bench(root, program, tmp_path):
    def run(*arguments):
        command = [sys.executable, root / "bench/physics.py", "--program", program, "--work", tmp_path, *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    return run


def test_a_missed_target_is_marked_and_the_input_is_kept(bench, tmp_path):
    # The p-values of 20 muons cannot put 8 to 12% in each decile unless every one gets exactly two.
    done = bench("barrel-endcap/smeared10", "--scale", "0.001")
    assert done.returncode == 1 and "failed" not in done.stderr
    (line,) = (line for line in done.stdout.splitlines() if line.startswith("| barrel-endcap/smeared10 |"))
    assert "%** (8% to 12%)" in line and line.endswith("| **missed** |")
    assert (tmp_path / "barrel-endcap-p-values.png").exists()

    (kept,) = (tmp_path / "inputs").iterdir()
    made = kept.stat().st_mtime_ns
    assert bench("barrel-endcap/smeared10", "--scale", "0.001").stdout == done.stdout
    assert kept.stat().st_mtime_ns == made


def test_absent_outside_data_is_skipped_and_an_unknown_row_is_refused(bench, tmp_path):
    done = bench("trackml/", "--shared", tmp_path / "absent")
    assert done.returncode == 0 and "0 missed, 3 skipped" in done.stdout
    done = bench("nothing")
    assert done.returncode != 0 and "no row is called nothing" in done.stderr
