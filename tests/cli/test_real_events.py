"""The physics benchmark's rows of outside events, whose targets lie just under what is measured."""

import functools
import json
import re
import subprocess
import sys

import pytest
from jobs import assert_vertices_agree


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return tmp_path_factory.mktemp("physics")


@pytest.fixture(scope="module")
def physics(root, program, shared, work, unsanitized):
    """Runs these rows once, however many tests ask for them."""
    command = [sys.executable, root / "bench/physics.py", "--program", program, "--shared", shared, "--work", work]

    @functools.cache
    def run(rows):
        done = subprocess.run([*command, rows], capture_output=True, text=True)
        if done.returncode == 0 and " is absent" in done.stderr:
            pytest.skip(done.stderr)
        return done

    return run


@pytest.mark.parametrize(
    "rows", ["odd/standard", "odd/full", "odd-guns/*1-cells", "odd-guns/*10-m*", "cms/[sf]*", "tra*"]
)
def test_every_target_is_met(physics, rows):
    done = physics(rows)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"^[1-9]\d* rows met their targets, 0 missed, 0 skipped", done.stdout, re.M), done.stdout


def test_the_vertices_of_top_pairs_are_scored_as_by_the_outside_scorer(physics, shared, work):
    physics("odd/standard")
    summary, truth = json.loads((work / "odd-standard.json").read_text()), work / "truth/odd/ttbar200"
    assert_vertices_agree(summary, shared, truth / "detectors.csv", truth, work / "odd-standard.h5")
