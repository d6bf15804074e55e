"""Events files as h5py users write them: `check`, `info` and the main job on good and bad ones."""

import os
import re
import resource

import h5py
import numpy as np
import pytest
from csv_files import contents
from handmade import replace, write_events, write_tracks
from jobs import read
from snapshot import run_the_manuals_example

CELL_TYPES = {"module": "u4", "channel0": "u2", "channel1": "u2", "activation": "f4"}
MAX_EVENT_CELLS = 2**26


@pytest.fixture
def events(tmp_path):
    """Three events of 18 cells, with the ids 7, 8 and 9."""
    return write_events(tmp_path / "in.h5", ids=(7, 8, 9))


def put(dataset, row, value, dtype=None):
    def change(path):
        values = read(path, dataset)
        values = values.astype(dtype or values.dtype)
        values[row] = value
        replace(path, dataset, values)

    return change


def swap(dataset, values):
    return lambda path: replace(path, dataset, values)


def add(datasets):
    def change(path):
        with h5py.File(path, "r+") as file:
            file.update(datasets)

    return change


def label(group, **attributes):
    def change(path):
        with h5py.File(path, "r+") as file:
            file[group].attrs.update(attributes)

    return change


def foreign(path):
    h5py.File(path, "w").close()


def damage_a_compressed_chunk(path):
    store_cells(path, compression="gzip")
    with h5py.File(path, "r+") as file:
        file["cells/module"].id.write_direct_chunk((0,), b"not deflated")


BAD_FILES = {
    "No such file": os.remove,
    "is empty": lambda path: path.write_text(""),
    "is not an HDF5 file": lambda path: path.write_text("hit_id,x,y,z\n" * 500),
    "truncated": lambda path: os.truncate(path, path.stat().st_size // 2),
    "cannot read /cells/module": damage_a_compressed_chunk,
    "no root attribute `format`": foreign,
    '`format` is "nexus"': label("/", format="nexus"),
    "format_version 4, but": label("/", format_version=4),
    "/cells/channel1 is missing": swap("cells/channel1", None),
    "/detector/modules/pitch is missing": swap("detector/modules/pitch", None),
    "/detector/field is missing": swap("detector/field", None),
    "/detector/field lacks the attribute `strength`": label("detector/field", kind="solenoid"),
    "/cells/activation has 53 rows, but should have 54": swap("cells/activation", np.ones(53)),
    "/cells/module does not hold plain numbers": swap("cells/module", [b"a"] * 54),
    "/detector/modules/center has 2 values a row": swap("detector/modules/center", np.ones((6, 2))),
    "/events/cell_offset has 3 rows, but should have 4": swap("events/cell_offset", [0, 18, 36]),
    "/events/cell_offset starts at 1": put("events/cell_offset", 0, 1),
    "/events/cell_offset falls from 18 to 17 at the event in row 1": put("events/cell_offset", 2, 17),
    "/events/cell_offset overruns: the event in row 2": put("events/cell_offset", 3, 55),
    "/events/cell_offset ends at 53": put("events/cell_offset", 3, 53),
    "/events/id: row 1 is not an exact integer": put("events/id", 1, -8),
    "both /cells and /measurements": add({"measurements/module": [0]}),
    "module 4 (geometry_id 14): rotation is none": put("detector/modules/rotation", 4, 0),
    "reflection": put("detector/modules/rotation", (0, 6), -1),
    "center is nan": put("detector/modules/center", 2, np.nan),
    "two modules have the geometry_id 10": put("detector/modules/geometry_id", 5, 10),
    "channels along u, but the limit is 65535": put("detector/modules/pitch", 0, 1e-4),
    "/detector/dead_cells: row 0 names module 6": add(
        {f"detector/dead_cells/{name}": [6] for name in ("module", "channel0", "channel1")}
    ),
}

# The cause, the status that --keep-going gives, and the change. Row 20 is cell 2 of event 8.
BAD_EVENTS = [
    ("names module 6, but the detector has 6; see /cells/module", 1, put("cells/module", 20, 6)),
    ("may be negative", 1, put("cells/module", 20, -1)),
    ("larger still", 1, put("cells/module", 20, 2**32)),
    ("has channel0 401, but module 2 has 401 channels; see /cells/channel0", 2, put("cells/channel0", 20, 401)),
    ("has channel1 65535", 2, put("cells/channel1", 20, -3, ">i2")),
    ("fractional", 2, put("cells/channel1", 20, 2.5, "f8")),
    ("has activation nan", 3, put("cells/activation", 20, np.nan)),
    ("has activation -1", 3, put("cells/activation", 20, -1)),
    ("has activation inf", 3, put("cells/activation", 20, 1e300)),
]


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_named_with_its_cause(trkmpi, events, cause):
    BAD_FILES[cause](events)
    for command in ["check", events], [events, events.with_name("out.h5")]:
        refusal = trkmpi(*command, status=1).stderr
        assert re.search(f"{re.escape(str(events))}: .*{re.escape(cause)}", refusal), refusal
    assert not events.with_name("out.h5").exists()


@pytest.mark.parametrize(("cause", "status", "change"), BAD_EVENTS)
def test_a_bad_event_ends_the_run_or_is_marked(trkmpi, events, cause, status, change):
    change(events)
    output = events.with_name("out.h5")
    for command in ["check", events], [events, output]:
        refusal = trkmpi(*command, status=1).stderr
        assert re.search(f"in.h5: event 8.*: cell 2 .*{re.escape(cause)}", refusal), refusal
    trkmpi("--keep-going", "--force", events, output)
    assert read(output, "events/status").tolist() == [0, status, 0]


def test_check_names_every_bad_event_of_every_file_on_any_number_of_ranks(trkmpi, events, tmp_path):
    put("cells/module", 0, 99)(events)
    put("truth/hits/particle", 40, 3)(events)
    done = trkmpi("check", events, write_events(tmp_path / "good.h5"), ranks=4, status=1)
    for message in "event 7: cell 0", "event 9: /truth/hits/particle", "2 of 3 events are bad", "in 1 of 2 files":
        assert done.stderr.count(message) == 1
    assert "good.h5: 1 event, no fault" in done.stdout


def test_a_measurement_is_checked_only_in_what_its_module_measures(trkmpi, events):
    swap("cells", None)(events)
    put("detector/modules/pitch", (0, 1), 10.1)(events)
    rows = {"module": [0, 1, 1], "local": [[1, np.nan], [1, 11], [0, 0]], "variance": [[1, 0], [1, 1], [1, 0]]}
    add({"events/measurement_offset": range(4), **{f"measurements/{name}": rows[name] for name in rows}})(events)
    refusal = trkmpi("check", events, status=1).stderr
    assert "event 7" not in refusal
    assert "event 8: measurement 0 has v = 11" in refusal
    assert "event 9: measurement 0 has variance 0 in v" in refusal


def capped_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))


@pytest.mark.parametrize(
    ("datasets", "rows", "message"),
    [
        ([f"cells/{name}" for name in CELL_TYPES], 2**36, f"but the limit is {MAX_EVENT_CELLS}"),
        (["detector/modules/geometry_id"], 2**33, "but the limit is 1048576"),
        (["events/id"], 2**40, "but the limit is 268435456"),
    ],
)
def test_input_past_a_limit_is_refused_without_being_read(trkmpi, events, datasets, rows, message):
    with h5py.File(events, "r+") as file:
        for name in datasets:
            del file[name]
            file.create_dataset(name, (rows,), "u4", chunks=(2**20,))[0] = 0
        file["cells/activation"][:54] = 1
        file["events/cell_offset"][3] = len(file["cells/module"])
    cap = None if os.environ.get("TRKMPI_SANITIZE") == "1" else capped_memory  # ASan reserves terabytes
    for command in ["check", events], ["--device", "cpu", "--memory", "256M", events, events.with_name("out.h5")]:
        assert message in trkmpi(*command, status=1, timeout=60, preexec_fn=cap).stderr


def store_cells(path, types=CELL_TYPES, **storage):
    with h5py.File(path, "r+") as file:
        for name, dtype in types.items():
            values = file.pop(f"cells/{name}")[:]
            file.create_dataset(f"cells/{name}", data=values.astype(dtype), **storage)


def move_cells_to_another_file(path):
    store_cells(path)
    with h5py.File(path, "r+") as file, h5py.File(path.with_name("cells.h5"), "w") as other:
        other["padding"] = np.ones(999)
        file.copy("cells", other)
        del file["cells"]
        file["cells"] = h5py.ExternalLink("cells.h5", "cells")


def rewrite(path, **options):
    store_cells(path, chunks=(5,), maxshape=(None,))
    old = path.rename(path.with_name("old.h5"))
    with h5py.File(old) as source, h5py.File(path, "w", **options) as file:
        file.attrs.update(format=np.bytes_("trkmpi-events"), format_version=np.uint8(1))
        for name in source:
            source.copy(name, file)


STORAGE = {
    "contiguous": (True, store_cells),
    "chunked": (True, lambda path: store_cells(path, chunks=(7,))),
    "newest file format": (True, lambda path: rewrite(path, libver="latest")),
    "user block": (False, lambda path: rewrite(path, userblock_size=512)),
    "compressed": (True, lambda path: store_cells(path, compression="gzip", shuffle=True, fletcher32=True)),
    "big-endian": (True, lambda path: store_cells(path, {name: ">" + code for name, code in CELL_TYPES.items()})),
    "half floats": (False, lambda path: store_cells(path, dict.fromkeys(CELL_TYPES, "f2"))),
    "external link": (False, move_cells_to_another_file),
}


@pytest.mark.parametrize("form", STORAGE)
def test_any_storage_gives_the_same_measurements(trkmpi, events, form):
    direct, change = STORAGE[form]
    add({"detector/modules/dead": np.zeros(6, bool)})(events)
    change(events)
    assert ("read directly" in trkmpi("info", events).stdout) == direct
    output = events.with_name("out.h5")
    trkmpi("--write", "measurements", "--stop-after", "clustering", events, output)
    assert read(output, "measurements/module").tolist() == np.repeat(range(6), 3).tolist() * 3
    np.testing.assert_allclose(read(output, "measurements/local"), [[0, 0], [1, 0], [2, 0]] * 18, atol=1e-5)


@pytest.mark.parametrize("chunks", [None, (2**25,)])
def test_rows_beyond_32_bits_are_found_in_a_sparse_file_of_50_gigabytes(trkmpi, events, chunks):
    rows = 2**32 + 18
    with h5py.File(events, "r+") as file:
        for name, dtype in CELL_TYPES.items():
            last_event = file.pop(f"cells/{name}")[-18:]
            unfilled = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            unfilled.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
            unfilled.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
            if chunks:
                unfilled.set_chunk(chunks)
            kind, space = h5py.h5t.py_create(np.dtype(dtype)), h5py.h5s.create_simple((rows,))
            h5py.h5d.create(file["cells"].id, name.encode(), kind, space, unfilled)
            file[f"cells/{name}"][-18:] = last_event
        file["cells/module"][-1] = 77
        file["events/cell_offset"][:] = [0, 0, rows - 18, rows]
    try:
        assert "read directly" in trkmpi("info", events).stdout
        assert "event 9: cell 17 names module 77" in trkmpi("check", events, status=1).stderr
    finally:
        events.unlink()


def test_info_describes_both_kinds_of_file(trkmpi, events, tmp_path):
    words = " ".join(trkmpi("info", events, ranks=2).stdout.split())
    for fact in "events 3", "cells 54, from 18 to 18", "modules 6 in 6 layers", "truth yes", "field constant":
        assert words.count(fact) == 1
    tracks = write_tracks(tmp_path / "tracks.h5", [["000000", "1111  "], []], ids=(7, 8), complete=0)
    put("events/status", 1, 2)(tracks)
    words = " ".join(trkmpi("info", tracks).stdout.split())
    for fact in "complete no", "events 2", "marked 1: a channel", "tracks 2", "hits 10":
        assert fact in words


def test_check_reads_tracks_files_too(trkmpi, tmp_path):
    tracks = write_tracks(tmp_path / "tracks.h5", [["000000", "1111  "]])
    assert "no fault" in trkmpi("check", tracks).stdout
    put("tracks/parameters", 1, np.nan)(tracks)
    assert "event 7: /tracks: the parameters, covariance or chi2 of track 1" in trkmpi("check", tracks, status=1).stderr


def test_the_manuals_example_gives_its_track(trkmpi, tmp_path):
    run_the_manuals_example(tmp_path)
    trkmpi("check", tmp_path / "mine.h5")
    trkmpi(tmp_path / "mine.h5", tmp_path / "out.h5")
    (d0, z0, phi, theta, qop), *others = contents(tmp_path / "out.h5")["tracks/parameters"]
    assert not others
    np.testing.assert_allclose([d0, z0], 0, atol=0.1)
    np.testing.assert_allclose([phi, 1 / np.tan(theta), np.sin(theta) / qop], [0.1, 0.5, 2], rtol=0.03)


def test_the_manual_lists_every_module_column(root):
    columns = re.findall(r"X\(\w+, (\w+), \d", (root / "model/detector.h").read_text())
    manual = (root / "docs/formats.md").read_text()
    assert len(columns) > 10
    assert [name for name in columns if f"`{name}`" not in manual] == []
