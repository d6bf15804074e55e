"""trkmpi against ACTS on events that ACTS makes. It runs if TRKMPI_ACTS_PYTHON names a Python that has pyacts."""

import json
import os
import subprocess
import sys

import pytest

ACTS_PYTHON = os.environ.get("TRKMPI_ACTS_PYTHON")
pytestmark = pytest.mark.skipif(not ACTS_PYTHON, reason="TRKMPI_ACTS_PYTHON does not name a Python with pyacts")


@pytest.fixture(scope="module")
def results(root, program, shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("acts")
    options = "--program", program, "--acts-python", ACTS_PYTHON, "--events", "2"
    digitization = "--digitization", shared / "acts/generic-digi-geometric-config.json.gz"
    subprocess.run([sys.executable, root / "bench/acts/compare.py", *options, *digitization, folder], check=True)
    return json.loads((folder / "comparison.json").read_text())


@pytest.mark.parametrize("start", ["measurements", "cells"])
def test_as_efficient_as_acts_with_no_more_fakes_and_resolutions_within_a_tenth(results, start):
    ours, theirs = results[f"trkmpi from {start}"], results["ACTS"]
    assert theirs["efficiency_pt1"] > 0.9  # or the comparison means nothing
    assert ours["efficiency_pt1"] >= theirs["efficiency_pt1"]
    assert ours["efficiency_pt0.5"] >= theirs["efficiency_pt0.5"]
    assert ours["fake_rate"] <= theirs["fake_rate"]
    assert len(ours["resolutions"]) == 5
    for our_row, their_row in zip(ours["resolutions"], theirs["resolutions"], strict=True):
        assert our_row["width"] <= 1.1 * their_row["width"], our_row["parameter"]
