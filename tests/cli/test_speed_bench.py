"""The speed benchmarks' inputs are what they claim to be, and their check of a run's tracks can fail."""

import importlib
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pytest


@pytest.fixture
def repeats(root, monkeypatch):
    monkeypatch.syspath_prepend(root / "bench")
    return importlib.import_module("repeats")


@pytest.fixture(scope="module")
def scored(trkmpi, tmp_path_factory):
    folder = tmp_path_factory.mktemp("speed")
    trkmpi("simulate", "--events", 3, "--pileup", 3, folder / "events.h5")
    trkmpi(folder / "events.h5", folder / "tracks.h5")
    return folder / "events.h5", folder / "tracks.h5"


@pytest.mark.parametrize("form", ["plain", "gzip", "wide", "unsorted"])
def test_every_form_of_the_repeats_gives_the_scored_tracks(trkmpi, repeats, scored, tmp_path, form):
    path = repeats.write_repeats(scored[0], tmp_path / "repeats.h5", repeats.shuffled_order(3, 6), form)
    with h5py.File(path) as file:
        module = file["cells/module"]
        assert (module.compression == "gzip" and module.shuffle) == (form == "gzip")
        assert (module.dtype == np.int64) == (form == "wide")
        assert np.any(np.diff(module[: file["events/cell_offset"][1]].astype(int)) < 0) == (form == "unsorted")
    arguments, order = repeats.inputs_for(path, 8)
    trkmpi(*arguments, tmp_path / "out.h5")
    repeats.check_repeats(scored[1], tmp_path / "out.h5", order)


def test_other_events_and_a_changed_hit_are_noticed(repeats, scored, tmp_path):
    with pytest.raises(RuntimeError, match="numbers of tracks"):
        repeats.check_repeats(scored[1], scored[1], np.array([1, 2, 0]))
    changed = shutil.copy(scored[1], tmp_path)
    with h5py.File(changed, "r+") as file:
        file["hits/local"][-1] += 1
    with pytest.raises(RuntimeError, match="event 2 differs from the scored run in hits/local"):
        repeats.check_repeats(scored[1], changed, np.arange(3))


def test_a_failing_row_spoils_no_other(root, build_dir, tmp_path):
    options = ["--build", build_dir, "--shared", tmp_path / "absent", "--work", tmp_path, "--device", "cpu"]
    command = [sys.executable, root / "bench/speed.py", "files/odd", "pileup/20", "--events", "2", *options]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr.endswith("failed: files/odd\n")
    assert "| pileup-20 | `standard` |" in done.stdout
