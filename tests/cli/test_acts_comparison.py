"""trkmpi against ACTS on events that ACTS makes, if TRKMPI_ACTS_PYTHON names a Python that has pyacts."""

import json
import os
import runpy
import subprocess
import sys

import numpy as np
import pytest

ACTS_PYTHON = os.environ.get("TRKMPI_ACTS_PYTHON")


@pytest.fixture(scope="module")
def results(root, program, shared, tmp_path_factory):
    if not ACTS_PYTHON:
        pytest.skip("TRKMPI_ACTS_PYTHON does not name a Python with pyacts")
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
    assert ours["fake_rate"] <= theirs["fake_rate"] + 2e-4  # one track of these is chance
    assert len(ours["resolutions"]) == 5
    for our_row, their_row in zip(ours["resolutions"], theirs["resolutions"], strict=True):
        assert our_row["width"] <= 1.1 * their_row["width"], our_row["parameter"]


@pytest.mark.parametrize("start", ["measurements", "cells"])
def test_vertices_are_about_as_many_and_as_precise_as_those_of_acts(results, start):
    ours, theirs = (results[name]["vertex_positions"] for name in (f"trkmpi from {start}", "ACTS"))
    assert theirs["efficiency"] > 0.8
    assert ours["efficiency"] >= theirs["efficiency"] - 0.03
    assert ours["unpaired"] <= theirs["unpaired"] + 3
    assert ours["z_resolution"] <= 1.2 * theirs["z_resolution"]


def test_vertices_and_collisions_pair_up_once_and_the_closest_first(root):
    judge = runpy.run_path(root / "bench/acts/vertex_positions.py")["judge"]

    def on_axis(*z):
        return np.outer(z, [0, 0, 1])

    # One collision is split, two are merged, one has a vertex too far away, and the second event has no vertex.
    figures = judge([on_axis(0.08, 0.01, 5.06, 9.2), on_axis()], [on_axis(0, 5, 5.09, 9), on_axis(1)])
    half_of_central_68 = 0.34 * (0.01 + 0.03)
    expected = {"found": 2, "efficiency": 2 / 5, "unpaired": 1, "xy_resolution": 0, "z_resolution": half_of_central_68}
    assert figures == pytest.approx(expected)
