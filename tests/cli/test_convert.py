"""`trkmpi-convert` and `write_tables`: ROOT and Parquet."""

import os
import signal
import subprocess
import sys
import tarfile

import h5py
import numpy as np
import pytest
from handmade import replace, write_events, write_tracks, write_tracks_on_vertices
from trkmpi import TracksFile, convert, write_tables

uproot, parquet = pytest.importorskip("uproot"), pytest.importorskip("pyarrow.parquet")


def read(path):
    """Each table's columns, as lists."""
    if path.suffix == ".root":
        with uproot.open(path) as file:
            assert set(file.classnames().values()) == {"TTree"}
            trees = {name: file[name].arrays(library="np") for name in file.keys(cycle=False)}
        return {table: {name: values.tolist() for name, values in of.items()} for table, of in trees.items()}
    files = {each.suffixes[0][1:]: each for each in path.parent.glob(f"{path.stem}.*.parquet")} | {"tracks": path}
    return {table: parquet.ParquetFile(each).read().to_pydict() for table, each in files.items()}


@pytest.fixture(params=[".root", ".parquet"])
def target(request, tmp_path):
    (tmp_path / "tables").mkdir()
    return tmp_path / f"tables/made{request.param}"


@pytest.fixture
def run(monkeypatch):
    """The command, with one event a part."""
    monkeypatch.setattr(convert, "PART_HITS", 1)
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["trkmpi-convert", *map(str, arguments)])
        convert.main()

    return call


@pytest.fixture
def out(tmp_path):
    return write_tracks_on_vertices(tmp_path / "out.h5")


def test_rows_count_through_the_whole_output(run, out, target, tmp_path):
    run(write_events(tmp_path / "events.h5", (7, 8, 9)), out, target)
    found = read(target)
    tracks, hits = found["tracks"], found["hits"]
    assert found["events"]["event_id"] == [7, 8, 9] and tracks["event_id"] == found["vertices"]["event_id"] == [7, 9, 9]
    assert tracks["vertex"] == [0, 2, -1] and tracks["pt"] == pytest.approx([2, 0.7, 0.3])
    assert tracks["truth_particle"] == [0, 7, 8] and tracks["truth_id"] == [2**60, 2**60 + 1, 2**60 + 2]
    assert hits["track"] == [0] * 6 + [1] * 2 + [2] * 3 and hits["particle"] == [0] * 6 + [7] * 2 + [8] * 3
    assert hits["x"][6:8] == [100, 300] and found["particles"]["found"] == [True] + [False] * 8


def test_each_input_gives_its_own_truth_and_ids(run, target, tmp_path):
    plain, named = write_events(tmp_path / "a.h5"), write_events(tmp_path / "b.h5")
    replace(plain, "truth", None)
    with h5py.File(named, "r+") as file:
        file.create_dataset("truth/hits/measurement_id", data=500 + np.arange(18)).attrs["trkmpi"] = 1
    out = write_tracks(tmp_path / "out.h5", [["00"], ["11"]], ids=(7, 7), inputs=[0, 1], entries=[0, 0])
    with pytest.raises(SystemExit, match=r"out.h5 was made from 2 input\(s\), not 1"):
        run(named, out, target)
    run(plain, named, out, target)
    found = read(target)
    assert found["hits"]["id"] == [2**64 - 1] * 2 + [506, 507] and found["tracks"]["truth_judged"] == [False, True]


def test_files_of_the_first_release_without_hits_and_without_tracks_are_taken(run, root, out, target, tmp_path):
    with tarfile.open(root / "tests/releases/0.1.0.tar.gz") as archive:
        (tmp_path / "old.h5").write_bytes(archive.extractfile("tracks.h5").read())
    run(tmp_path / "old.h5", target)
    with h5py.File(tmp_path / "old.h5") as file:
        assert read(target)["hits"]["state_z"] == file["hits/state"][:, 2].tolist()

    for events in [], [[], []]:
        run("--force", write_tracks(tmp_path / "empty.h5", events, ids=np.arange(len(events))), target)
        assert read(target)["tracks"]["pt"] == read(target)["hits"]["u"] == []

    replace(out, "hits", None)
    with h5py.File(out, "r+") as file:
        file.attrs["optional_tables"] = 16
    run("--force", out, target)
    assert set(read(target)) == {"events", "tracks", "vertices"}


def test_nothing_is_replaced_unasked_or_left_half_written(run, out, target):
    target.write_text("mine")
    with pytest.raises(SystemExit, match="exists; pass --force"):
        run(out, target)
    replace(out, "tracks/vertex", np.uint32([0, 1, 2]))  # in the last event
    with pytest.raises(SystemExit, match="out.h5: /tracks/vertex is damaged"):
        run("--force", out, target)
    assert os.listdir(target.parent) == [target.name] and target.read_text() == "mine"
    out.replace(target)
    with pytest.raises(SystemExit, match="is an input"):
        run("--force", target, target)


def test_selections_in_memory_are_written_one_after_the_other(out, target):
    with TracksFile(out) as file:
        tracks = file.tracks()
    write_tables(target, [tracks[[2, 1]], tracks[:1]])
    found = read(target)
    assert found["tracks"]["event"] == [2, 2, 3] and found["tracks"]["vertex"] == [-1, 2, 3]
    assert found["hits"]["track"] == [0] * 3 + [1] * 2 + [2] * 6
    with pytest.raises(FileExistsError, match="overwrite=True"):
        write_tables(target, tracks)
    write_tables(target, tracks, omit=["hits", "vertices"], overwrite=True)
    assert set(read(target)) == {"events", "tracks"}


def test_a_missing_library_names_its_extra(run, out, target, monkeypatch):
    monkeypatch.setitem(sys.modules, "uproot", None)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(SystemExit, match=rf"trkmpi\[{target.suffix[1:]}\]"):
        run(out, target)
    assert not os.listdir(target.parent)


def test_the_module_runs_as_a_command(root, out):
    command = [sys.executable, "-m", "trkmpi.convert", out, "tracks.csv"]
    done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "PYTHONPATH": root / "python"})
    assert (done.returncode, done.stderr) == (1, "trkmpi-convert: tracks.csv: the name must end in .root or .parquet\n")
