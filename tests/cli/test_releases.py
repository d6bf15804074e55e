"""Each release's files still open, and its flags, keys and functions still exist. snapshot.py saves a release."""

import json
import re
import subprocess

import h5py
import numpy as np
import pytest
from jobs import EXAMPLES_TRACK, assert_same, tables
from snapshot import EXTRAS, ROOT, options
from trkmpi import EventsFile, TracksFile

ARCHIVES = sorted((ROOT / "tests/releases").glob("*.tar.gz"))
assert ARCHIVES


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda path: path.name)
def old(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    subprocess.run(["tar", "-xf", request.param, "--no-same-owner", "-C", folder], check=True)
    return folder


def key_paths(value, path=""):
    """Of a JSON value, where all the items of a list count as one."""
    if isinstance(value, dict):
        return {path}.union(*(key_paths(item, f"{path}.{key}") for key, item in value.items()))
    if isinstance(value, list):
        return {path}.union(*(key_paths(item, path) for item in value))
    return {path}


def layout(path):
    """The attributes' names, and each dataset's kind and width."""
    with h5py.File(path) as file:
        names = ["/"]
        file.visit(names.append)
        attributes = {(name, key) for name in names for key in file[name].attrs}
        datasets = [file[name] for name in names if isinstance(file[name], h5py.Dataset)]
        return attributes | {(d.name, "text" if d.dtype.kind in "SO" else d.dtype.str, d.shape[1:]) for d in datasets}


def functions(header):
    code = re.sub(r"/\*.*?\*/", "", header.read_text(), flags=re.DOTALL)
    return {" ".join(found.split()) for found in re.findall(r"^\w[\w *]*\btrkmpi_\w+\([^;]*\);", code, re.M)}


@pytest.mark.parametrize("name", ["cells.h5", "measurements.h5"])
def test_its_events_give_their_tracks(trkmpi, old, tmp_path, name):
    trkmpi("check", old / name)
    trkmpi(old / name, tmp_path / "out.h5")
    score = json.loads(trkmpi("score", "--json", old / name, tmp_path / "out.h5").stdout)
    assert (score["tracks"], score["efficiency_pt1"], score["completeness"]) == (24, 1, 1)
    assert score["pt_resolution"] < 0.01


def test_its_tracks_are_read_whole(trkmpi, old, tmp_path):
    trkmpi("check", old / "tracks.h5")
    trkmpi("merge", old / "tracks.h5", tmp_path / "copy.h5")
    expected, copy = tables(old / "tracks.h5"), tables(tmp_path / "copy.h5")
    assert_same({name: copy[name] for name in expected}, expected)
    with TracksFile(old / "tracks.h5") as tracks, EventsFile(old / "cells.h5") as events:
        assert np.array_equal(tracks.tracks().parameters, expected["tracks/parameters"])
        assert np.array_equal(tracks.ids, events.ids)


def test_its_tracks_are_refitted_to_the_same_values(trkmpi, old, tmp_path):
    trkmpi("refit", old / "cells.h5", old / "tracks.h5", tmp_path / "out.h5")
    before, after = tables(old / "tracks.h5"), tables(tmp_path / "out.h5")
    errors = np.sqrt(before["tracks/covariance"][:, [0, 2, 5, 9, 14]])
    assert np.all(abs(after["tracks/parameters"] - before["tracks/parameters"]) < errors)


def test_its_tracks_get_the_same_score_under_the_same_keys(trkmpi, old):
    before = json.loads((old / "score.json").read_text())
    after = json.loads(trkmpi("score", "--json", old / "cells.h5", old / "tracks.h5").stdout)
    assert key_paths(before) <= key_paths(after)
    figures = {key: value for key, value in before.items() if isinstance(value, int | float)}
    assert {key: after[key] for key in figures} == figures


def test_a_run_still_writes_all_that_it_wrote(trkmpi, old, tmp_path):
    trkmpi(*EXTRAS, "--timing", tmp_path / "timing.json", old / "cells.h5", tmp_path / "tracks.h5")
    assert layout(old / "tracks.h5") <= layout(tmp_path / "tracks.h5")
    before, after = (key_paths(json.loads((folder / "timing.json").read_text())) for folder in (old, tmp_path))
    assert before <= after


def test_its_flags_exist(trkmpi, old):
    present = options(lambda *arguments: trkmpi(*arguments).stdout)
    for command, flags in json.loads((old / "options.json").read_text()).items():
        assert flags and set(flags) <= set(present[command]), command


def test_its_presets_and_configurations_load(trkmpi, old):
    saved = sorted(old.glob("preset-*.json"))
    assert saved
    for path in saved:
        trkmpi("config", "--preset", path.stem.removeprefix("preset-"), "--config", path)


@pytest.mark.usefixtures("unsanitized")
def test_a_program_built_with_its_header_runs(old, build_dir, tmp_path):
    assert set() < functions(old / "trkmpi.h") <= functions(ROOT / "lib/trkmpi.h")
    library = build_dir / "lib"
    link = [library / "libtrkmpi.so.0", f"-Wl,-rpath,{library}", "-lm"]
    subprocess.run(["cc", "-I", old, old / "one_track.c", *link, "-o", tmp_path / "one_track"], check=True)
    assert subprocess.check_output(tmp_path / "one_track", text=True) == EXAMPLES_TRACK
