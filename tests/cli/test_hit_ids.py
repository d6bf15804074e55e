"""The user's own hit ids, from the importers to the exports."""

import h5py
import numpy as np
import pandas as pd
import pytest
from csv_files import ACTS, BIG_ID, INNER, OUTER, STRIPS, Importer
from handmade import replace, write_tracks
from trkmpi import EventsFile, FormatError, TracksFile, match, write_events

# The measurements on OUTER, INNER and STRIPS, in the order of the CSV file. The track has them by module.
OWN_IDS = {"0": BIG_ID, "1": 0, "2": 70}
ALONG_TRACK = f"[0,{BIG_ID},70,]"
TRACK = {
    "module": [0, 1, 2],
    "local": [[0.5, 4], [1.5, -2.25], [-2, 0]],
    "measurement": [0, 1, 2],
    "parameters": [0, 0, 0, 1, 1],
}
CLUSTERED_AGAIN = TRACK | {"local": [[0.51, 4], [1.5, -2.25], [-2, 0]]}


def renamed(kind):
    header, *rows = ACTS[kind].split("\n")[:-1]
    return "\n".join([header, *(f"{OWN_IDS[row[0]]}{row[1:]}" for row in rows)])


@pytest.fixture
def acts(trkmpi, tmp_path):
    """Imports events 5 and 6 with OWN_IDS, and gives the file's path and contents."""
    run = Importer(trkmpi, tmp_path, "acts")
    setup = run.json("digi", {"entries": [{"value": {"geometric": {"segmentation": {"binningdata": [
        {"value": "binX", "bins": 200, "min": -5, "max": 5}, {"value": "binY", "bins": 400, "min": -20, "max": 20}
    ]}}}}]})  # fmt: skip

    def imported(start, ranks=None, **changes):
        files = {kind: renamed(kind) for kind in ("measurements", "measurement-simhit-map")} | changes
        found = run("--bz", 2, "--digitization", setup, "--from", start, events=(5, 6), ranks=ranks, **files)
        return tmp_path / f"run {run.runs}/events.h5", found

    return imported


@pytest.fixture
def exported(trkmpi, tmp_path):
    """Hits_ID of a track in event 6, or the message of a failure. Python must agree."""

    def run(events, track=TRACK, status=0):
        out = write_tracks(tmp_path / "out.h5", [[track]], (6,), entries=[1], geometry_id=[INNER, OUTER, STRIPS])
        done = trkmpi("export", "acts", "--force", events, out, tmp_path / "csv", status=status)
        with TracksFile(out) as file:
            tracks = file.tracks()
        if status:
            with pytest.raises(FormatError, match="their hits are not its measurements"):
                match(tracks, events)
            return done.stderr
        row = pd.read_csv(tmp_path / "csv/event000000006-tracks.csv").iloc[0]
        hits = match(tracks, events).hits
        in_python = [own for own in (hits.measurement if hits.id is None else hits.id).tolist() if own != 2**64 - 1]
        assert row.Hits_ID == row.Measurements_ID == "[" + "".join(f"{own}," for own in in_python) + "]"
        return row.Hits_ID

    return run


def test_measurements_keep_their_ids_through_the_sorting_and_the_export(acts, exported):
    events, found = acts("measurements", ranks=2)
    assert found["measurements/id"] == [0, BIG_ID, 70] * 2
    assert exported(events) == ALONG_TRACK
    assert "are not the measurements of" in exported(events, CLUSTERED_AGAIN, status=1)


def test_rows_are_the_ids_where_there_are_none_and_need_no_truth(acts, exported):
    without = "\n".join(line.partition(",")[2] for line in ACTS["measurements"].split("\n"))
    events, _ = acts("measurements", measurements=without, hits=None)
    assert exported(events) == "[1,0,2,]"


def test_clusters_of_cells_take_the_ids_of_their_true_hits_also_when_packed(trkmpi, acts, exported, tmp_path):
    events, _ = acts("cells", ranks=2)
    trkmpi("pack", events, tmp_path / "packed.h5")
    trkmpi("unpack", tmp_path / "packed.h5", tmp_path / "plain.h5")
    assert exported(tmp_path / "plain.h5") == ALONG_TRACK
    assert exported(tmp_path / "packed.h5", TRACK | {"local": [[0.5, 4], [-4, 9], [-2, 0]]}) == "[0,70,]"


@pytest.mark.parametrize("start", ["measurements", "cells"])
def test_a_copy_made_in_python_keeps_the_ids(acts, exported, tmp_path, start):
    with EventsFile(acts(start)[0]) as file:
        write_events(tmp_path / "copy.h5", file.detector, **file.data(), **file.truth())
    assert exported(tmp_path / "copy.h5") == ALONG_TRACK


def test_trackml_s_hit_ids_are_kept(trkmpi, tmp_path):
    run = Importer(trkmpi, tmp_path, "trackml")
    assert run(cells=None)["measurements/id"] == [14, 12, 11, 13]
    assert run()["truth/hits/measurement_id"] == [11, 12, 13, 14]


def test_a_user_s_own_datasets_of_these_names_are_not_read(acts, exported):
    measurements, cells = acts("measurements")[0], acts("cells")[0]
    with h5py.File(measurements, "r+") as file:
        file.attrs["format_version"] = 1
    replace(cells, "truth/hits/measurement_id", np.arange(6) + 9)
    assert exported(measurements) == exported(cells) == "[0,1,2,]"
    with EventsFile(cells) as file:
        assert "measurement_id" not in file.truth()["hits"]


def test_faulty_ids_fail_the_check_but_not_the_reconstruction(trkmpi, acts, tmp_path):
    events, _ = acts("measurements")
    replace(events, "measurements/id", [1, 2, 3])
    assert "/measurements/id" in trkmpi("check", events, status=1).stderr
    trkmpi("--device", "cpu", "--stop-after", "clustering", events, tmp_path / "found.h5")
