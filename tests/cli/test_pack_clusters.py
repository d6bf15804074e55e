"""`pack --clusters` keeps every cluster and all else of its input, and every command takes the packed file."""

import gzip
import json
import signal

import h5py
import numpy as np
import pytest
import saved_clusters
from jobs import (
    HIDE_THE_LIMIT,
    ONE_ROUND,
    SMALL_STEPS,
    assert_same,
    by_event,
    edited,
    messages,
    on_small_disk,
    parts,
    preloading,
    read,
    read_all,
    start,
    tables,
    wait_for,
)
from trkmpi import EventsFile, FormatError, TracksFile
from trkmpi.display import draw_event

pytest_plugins = ["jobs"]
EVENTS = 4
PACK = ("pack", "--clusters", "--device", "cpu")
COLUMNS = [f"measurements/{name}" for name in ("module", "local", "variance", "charge", "peak", "width", "flags")]
OFFSET, WORDS = "events/measurement_offset", "measurements/packed/words"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("clusters") / "saved.h5"
    path.write_bytes(gzip.decompress(saved_clusters.PACKED.read_bytes()))
    return path


@pytest.fixture(scope="module")
def cells(trkmpi, saved):
    """In the saved file's wedge of a TPC, whose tables are quickly built."""
    path = saved.with_name("cells.h5")
    trkmpi("simulate", "--detector", saved, "--events", EVENTS, "--particles", 60, "--eta", "0,0.9", path)
    with h5py.File(path, "r+") as file:
        file["events/weight"], file["notes/shift"] = np.arange(EVENTS) + 0.5, [7, 8]
        file["truth/hits/time"] = np.arange(3 * len(file["truth/hits/module"]), dtype="i2").reshape(-1, 3)
        file.create_dataset("truth/particles/born", data=file["truth/particles/id"][()] % 2 == 0, compression="gzip")
        file["cells/activation"].attrs["unit"], file["truth/hits/time"].attrs["unit"] = "ADC", "ns"
    return path


@pytest.fixture(scope="module")
def packed(trkmpi, cells):
    trkmpi(*PACK, cells, cells.with_name("packed.h5"))
    return cells.with_name("packed.h5")


@pytest.fixture(scope="module")
def plain(trkmpi, packed):
    trkmpi("unpack", "--device", "cpu", packed, packed.with_name("plain.h5"))
    return packed.with_name("plain.h5")


@pytest.fixture(scope="module")
def tracks(trkmpi, packed):
    trkmpi("--preset", "tpc", packed, packed.with_name("tracks.h5"))
    return packed.with_name("tracks.h5")


@pytest.fixture(scope="module")
def long(cells):
    """Has a column of several huge pages, in rows that straddle them."""
    with edited(cells, path := cells.with_name("long.h5")) as file:
        file["truth/hits/samples"] = np.arange(7 * 700000, dtype="u4").reshape(-1, 7)
    return path


def contents(path, *groups):
    """The datasets and attributes in these groups, or in all."""
    found = read_all(path)
    return {name: np.asarray(value) for name, value in found.items() if not groups or name.startswith(groups)}


def rows_by_event(path):
    offset, columns = read(path, OFFSET), [read(path, name) for name in COLUMNS]
    return [b"".join(c[first:end].tobytes() for c in columns) for first, end in zip(offset, offset[1:], strict=False)]


def test_both_decoders_read_the_saved_file(trkmpi, saved, out):
    expected = saved_clusters.EXPECTED.read_text().strip()
    trkmpi("unpack", saved, out)
    assert saved_clusters.digest(lambda name: read(out, name)) == expected
    with EventsFile(saved) as file, EventsFile(out) as unpacked:
        whole = {name: [] for name in saved_clusters.COLUMNS}
        for event in range(len(file)):
            assert np.array_equal(file.positions(event), unpacked.positions(event))
            for name, pieces in whole.items():
                pieces.append(file.read(f"measurements/{name}", file.rows_of(event, OFFSET)))
        columns = {f"measurements/{name}": np.concatenate(pieces) for name, pieces in whole.items()}
        assert saved_clusters.digest(lambda name: columns[name] if name in columns else file.read(name)) == expected
        with pytest.raises(FormatError, match="only `trkmpi unpack`"):
            file.read("measurements/variance")


def test_every_cluster_comes_back_rounded(trkmpi, cells, plain, out):
    trkmpi("--preset", "tpc", "--stop-after", "clustering", "--write", "measurements", cells, out)
    exact, back = tables(out), contents(plain)
    assert np.array_equal(back[OFFSET], exact[OFFSET]) and back[OFFSET][-1] > 5000
    event = np.repeat(np.arange(EVENTS), np.diff(back[OFFSET].astype(int)))
    pitch = read(cells, "detector/modules/pitch")

    def in_order(found):
        module = found["measurements/module"]
        steps = np.floor(64 * found["measurements/local"].astype(float) / pitch[module] + 0.5)
        return np.lexsort([steps[:, 0], steps[:, 1], module, event])

    assert np.array_equal(in_order(back), np.arange(len(event)))
    # Which of two neighbours comes first may hang on the rounding, so each is held against the nearest.
    for module in np.unique(back["measurements/module"])[::10]:
        was, now = (np.flatnonzero(found["measurements/module"] == module) for found in (exact, back))
        assert np.array_equal(event[was], event[now])
        apart = np.abs(exact["measurements/local"][was, None] - back["measurements/local"][now]) / pitch[module]
        now = now[(apart.max(axis=2) + (event[was, None] != event[now])).argmin(axis=1)]
        for name, relative, absolute in (
            ("local", 0, pitch[module] / 127),
            ("charge", 1 / 16, 0),
            ("peak", 1 / 16, 0),
            ("width", 1 / 8, 1 / 32),
            ("flags", 0, 0),
        ):
            before, after = (found[f"measurements/{name}"][rows] for found, rows in ((exact, was), (back, now)))
            assert np.all(np.abs(after.astype(float) - before) <= relative * before + absolute), name


def test_all_else_is_kept_at_next_to_no_cost(trkmpi, cells, packed, plain):
    kept = ("detector", "truth", "notes", "events/weight")
    for path in (packed, plain):
        assert_same(contents(path, *kept), contents(cells, *kept))
        with h5py.File(path) as file:
            assert file.attrs["format_version"] == 3 and "cells" not in file
            assert file["measurements/cells/activation"].attrs["unit"] == "ADC"
            assert file["truth/particles/born"].compression == "gzip"
    with h5py.File(packed) as file:
        stored = {name: file[name].id.get_storage_size() for name in contents(packed) if "@" not in name}
        assert json.loads(file["measurements/packed"].attrs["configuration"])["packing"] == {"drop_loopers": 0}
    assert stored[WORDS] == 4 * len(read(packed, WORDS)) and packed.stat().st_size - sum(stored.values()) < 40000
    counted = sum(size for name, size in stored.items() if not name.startswith(kept))
    assert f"at {8 * counted / read(packed, OFFSET)[-1]:.2f} bits each" in trkmpi("info", packed).stdout


def test_every_command_takes_the_packed_file(trkmpi, score, cells, packed, plain, tracks, tmp_path, out):
    trkmpi("--preset", "tpc", "--detector", packed, plain, packed, out, ranks=2)
    assert by_event(tables(out)) == 2 * by_event(tables(tracks))
    figures = score(packed, tracks)
    assert figures == score(cells, tracks) and figures["efficiency_pt0.5"] > 0.9
    for command in ("refit", "extend"):
        for source in (packed, plain):
            trkmpi(command, source, tracks, tmp_path / f"{command}-{source.name}")
        assert_same(*(tables(tmp_path / f"{command}-{source.name}") for source in (packed, plain)))
    trkmpi("export", "acts", packed, tracks, tmp_path / "csv")
    trkmpi("simulate", "--detector", packed, "--events", 1, "--particles", 2, "--smear", tmp_path / "more.h5")
    assert trkmpi("check", packed, plain, tmp_path / "more.h5").stdout.count("no fault") == 3


def test_tracks_are_drawn_over_packed_clusters(packed, tracks):
    with EventsFile(packed) as clusters, TracksFile(tracks) as found:
        assert draw_event(clusters, found, pt_min=1).axes[1].collections[0].get_segments()


def test_the_file_is_the_same_from_any_ranks_and_after_a_stop_and_a_kill(trkmpi, program, cells, packed, out):
    trkmpi(*PACK, *ONE_ROUND, cells, out, status=3)
    assert "another configuration" in trkmpi(*PACK, "--resume", "--drop-loopers", cells, out, status=2).stderr
    process = start([program, *PACK, *SMALL_STEPS, "--resume", cells, out])
    wait_for(parts(out) / "segment-000001.h5", process)
    process.send_signal(signal.SIGKILL)
    process.communicate()
    trkmpi(*PACK, "--resume", cells, out, ranks=3)
    assert_same(contents(out), contents(packed))
    assert not parts(out).exists()
    assert f"{EVENTS} of these events were packed earlier" in trkmpi(*PACK, "--resume", cells, out).stdout
    assert "was not packed from these" in trkmpi(*PACK, "--resume", "--events", "1:", cells, out, status=2).stderr


def test_a_damaged_segment_never_reaches_the_file(trkmpi, cells, out):
    trkmpi(*PACK, *ONE_ROUND, "--events", ":2", cells, out, status=3)
    with h5py.File(parts(out) / "segment-000000.h5", "r+") as file:
        file["words/word"][100] ^= 1
    assert (
        "segment-000000.h5: /words/word is damaged"
        in trkmpi(*PACK, "--resume", "--events", ":2", cells, out, status=1).stderr
    )
    assert not out.exists()


def test_a_full_disk_leaves_no_output(program, cells, tmp_path):
    done = on_small_disk("500k", [program, *PACK, cells, "disk/out.h5"], tmp_path)
    assert done.returncode == 1 and "No space left" in done.stderr and not (tmp_path / "out.h5").exists()


def test_other_forms_of_the_input_give_the_same_clusters(trkmpi, cells, packed, plain, tmp_path, out):
    trkmpi("pack", cells, tmp_path / "packed-cells.h5")
    trkmpi(*PACK, tmp_path / "packed-cells.h5", out)
    assert_same(contents(out, WORDS, "measurements/cells"), contents(packed, WORDS, "measurements/cells"))
    trkmpi(*PACK, "--force", "--stop-after", "clustering", packed, out)
    assert len(read(out, WORDS)) > len(read(packed, WORDS))
    trkmpi("unpack", out, tmp_path / "again.h5", ranks=3)
    assert_same(contents(tmp_path / "again.h5"), contents(plain))


def test_the_truth_follows_the_events_that_are_kept(trkmpi, cells, packed, out):
    trkmpi(*PACK, "--events", "2:5", cells, cells, out, ranks=2)
    order, found, whole = [2, 3, 0], contents(out), contents(packed)
    assert all(np.array_equal(found[name], whole[name][order]) for name in ("events/id", "events/weight"))
    owners = {"truth/hits/": "truth/hit_offset", "truth/particles/": "truth/particle_offset"}
    for table, offsets in {**owners, WORDS: "measurements/packed/offset"}.items():
        rows = [np.arange(*whole[offsets][event : event + 2].astype(int)) for event in order]
        assert found[offsets].tolist() == np.cumsum([0, *map(len, rows)]).tolist()
        names = [name for name in whole if name.startswith(table) and "@" not in name]
        assert_same({name: found[name] for name in names}, {name: whole[name][np.concatenate(rows)] for name in names})
    assert found["truth/hits/time@unit"] == "ns"


def test_ranks_share_a_long_column_of_the_truth(trkmpi, long, out):
    trkmpi(*PACK, "--stop-after", "clustering", long, out, ranks=2)
    assert_same(contents(out, "truth"), contents(long, "truth"))


def test_a_long_column_is_written_to_memory_or_finds_it_full(program, mpirun, long, tmp_path):
    job = [*mpirun(2), program, *PACK, "--stop-after", "clustering", long, "disk/out.h5"]
    done = on_small_disk("9m", job, tmp_path)
    assert done.returncode == 1 and "No space left" in done.stderr and not (tmp_path / "out.h5").exists()
    assert on_small_disk("30m", job, tmp_path).returncode == 0
    assert_same(contents(tmp_path / "out.h5", "truth"), contents(long, "truth"))


# A pause before a segment is closed gives any other writer the time to fill the disk.
CLOSE_SLOWLY = """
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
int unlink(const char *path)
{
    const int result = unlinkat(AT_FDCWD, path, 0);
    return strstr(path, ".room") ? sleep(1), result : result;
}
"""


def test_the_truth_leaves_the_segments_their_room_under_a_quota(program, mpirun, trkmpi, long, tmp_path, out):
    options = [*PACK, "--stop-after", "clustering", long]
    hiding = preloading(HIDE_THE_LIMIT + CLOSE_SLOWLY, tmp_path)
    done = on_small_disk("9m", [*mpirun(2), program, *options, f"disk/{out.name}"], tmp_path, hiding)
    assert done.returncode == 1 and "No space left" in done.stderr and not out.exists()
    assert list(parts(out).glob("segment-*.h5"))
    trkmpi(*options, "--resume", out, ranks=2, env=hiding)
    assert_same(contents(out, "truth"), contents(long, "truth"))


def test_an_edited_detector_costs_no_cluster(trkmpi, packed, plain, tmp_path, out):
    with edited(packed, moved := tmp_path / "moved.h5") as file:
        modules = file["detector/modules"]
        modules["center"][:] = modules["center"][()] * 1.01
        modules["gain"][:] = modules["gain"][()] * 2
        file["detector/field"].attrs["value"] = [0, 0, -0.2]
    trkmpi("unpack", moved, out)
    assert rows_by_event(out) == rows_by_event(plain)
    with h5py.File(moved, "r+") as file:
        file["detector/modules/pitch"][:, 1] *= 2
    assert "see its size and pitch" in trkmpi("check", moved, status=1).stderr


def test_a_shift_beyond_a_module_s_edge_costs_no_cluster(trkmpi, packed, plain, tmp_path, out):
    with edited(packed, shifted := tmp_path / "shifted.h5") as file:
        file["detector"].attrs["unusual"] = 1
        modules = file["detector/modules"]
        modules.pop("shift", None)
        modules["shift"] = np.tile([-900.0, 0], (len(modules["pitch"]), 1))
    trkmpi("unpack", shifted, out)
    trkmpi("check", out)
    assert np.allclose(read(out, "measurements/local"), read(plain, "measurements/local") - [900, 0], atol=1e-3)


def test_a_damaged_event_is_named_and_the_others_are_read(trkmpi, packed, plain, tracks, tmp_path, out):
    with edited(packed, damaged := tmp_path / "damaged.h5") as file:
        file[WORDS][int(file["measurements/packed/offset"][2]) - 9] ^= 4
    for command in (
        ["--preset", "tpc", damaged, out],
        ["check", damaged],
        ["unpack", damaged, out],
        [*PACK, damaged, out],
    ):
        said = messages(trkmpi(*command, status=1))[0]
        assert "damaged.h5: event 1" in said and "packed clusters are damaged" in said
    assert not out.exists()
    with EventsFile(damaged) as file, pytest.raises(FormatError, match="event 1: its packed clusters are damaged"):
        file.positions(1)
    trkmpi("--preset", "tpc", "--keep-going", damaged, out)
    assert read(out, "events/status").tolist() == [0, 8, 0, 0]
    assert by_event(tables(out))[2:] == by_event(tables(tracks))[2:]
    assert "1 bad event" in trkmpi("unpack", "--keep-going", "--force", damaged, out).stdout
    assert [a == b for a, b in zip(rows_by_event(out), rows_by_event(plain), strict=True)] == [True, False, True, True]
    assert "event 1: measurement 0 names module" in trkmpi("check", out, status=1).stderr


@pytest.mark.parametrize("name", ["events/id", OFFSET, "measurements/packed/offset", "measurements/packed/frames"])
def test_a_damaged_index_is_refused(trkmpi, packed, tmp_path, name):
    with edited(packed, damaged := tmp_path / "damaged.h5") as file:
        file[name][2] = file[name][2:3][0] + np.ones(1, file[name].dtype)[0]
    assert f"damaged.h5: /{name} is damaged" in trkmpi("check", damaged, status=1).stderr
    with pytest.raises(FormatError, match=f"/{name} is damaged"):
        EventsFile(damaged)


def test_a_bad_event_is_packed_only_on_request_and_stays_bad(trkmpi, cells, tmp_path, out):
    with edited(cells, bad := tmp_path / "bad.h5") as file:
        file["cells/activation"][int(file["events/cell_offset"][2])] = -1
    assert "event 2 (entry 2): cell 0 has activation -1" in trkmpi(*PACK, bad, out, status=1).stderr
    lost = "1 bad event was packed without clusters, by --keep-going; the first is event 2"
    assert lost in trkmpi(*PACK, "--keep-going", bad, out).stdout and lost in trkmpi("info", out).stdout
    assert "event 2: it has no clusters, because it was bad" in trkmpi("check", out, status=1).stderr
    trkmpi("--preset", "tpc", "--stop-after", "clustering", "--keep-going", out, tmp_path / "tracks.h5")
    assert read(tmp_path / "tracks.h5", "events/status").tolist() == [0, 0, 8, 0]


def test_later_legs_are_dropped_on_request_and_the_file_never_forgets_it(trkmpi, packed, tmp_path, out):
    assert "--drop-loopers" not in trkmpi("info", packed).stdout
    gun = ("--gun", "pion", "--pt", 0.12, "--eta", "0.05,0.15", "--particles", 3, "--events", 1)
    trkmpi("simulate", "--detector", "tpc", *gun, loopers := tmp_path / "loopers.h5")
    assert "by --drop-loopers" in trkmpi(*PACK, "--drop-loopers", loopers, out).stdout
    assert 3 * 50 < read(out, OFFSET)[-1] < len(read(loopers, "truth/hits/module")) / 2
    assert "by --drop-loopers" in trkmpi(*PACK, "--stop-after", "clustering", out, tmp_path / "again.h5").stdout
    trkmpi("unpack", out, tmp_path / "plain.h5")
    assert "by --drop-loopers" in trkmpi("info", tmp_path / "plain.h5").stdout


def test_options_that_make_no_sense_are_refused(trkmpi, cells, packed, out):
    for options in (["--compress"], ["--write", "seeds"], ["--omit", "hits"], ["--narrow"]):
        assert f"unknown option {options[0]}" in trkmpi(*PACK, *options, cells, out, status=2).stderr
    assert "unknown option --drop-loopers" in trkmpi("--drop-loopers", cells, out, status=2).stderr
    assert "--stop-after" in trkmpi(*PACK, "--drop-loopers", "--stop-after", "links", cells, out, status=2).stderr
    assert "is packed already" in trkmpi("pack", packed, out, status=2).stderr


def test_no_input_is_replaced(trkmpi, cells, packed, plain):
    assert "is also the input" in trkmpi(*PACK, "--force", packed, packed, status=2).stderr
    assert "never replaced" in trkmpi(*PACK, "--force", cells, plain, status=2).stderr
    assert "never replaced" in trkmpi("--preset", "tpc", "--force", cells, packed, status=2).stderr
    assert "pass --force" in trkmpi(*PACK, cells, packed, status=1).stderr


def add(name, value):
    return lambda file: file.create_dataset(name, data=value)


def scale(name, rows, factor):
    return lambda file: file[name].write_direct(file[name][rows] * factor, dest_sel=rows)


@pytest.mark.parametrize(
    ("change", "arguments", "cause"),
    [
        (scale("detector/modules/cloud_width", np.s_[7:8], 0), [], "module 7 is not gas"),
        (add("cells/time", [1, 2]), [], "has /cells/time, but packed clusters keep no cells"),
        (add("truth/vertices", [1, 2]), ["--events", "1:"], "which rows of /truth/vertices"),
        (scale("detector/modules/gain", np.s_[:], 2), ["first"], "has another detector"),
        (lambda file: file.pop("truth"), ["first"], "has no /truth, unlike the first"),
        (lambda file: None, ["first"], "has /notes/shift, and only the first input's is kept"),
    ],
)
def test_an_input_of_which_something_would_be_lost_is_refused(trkmpi, cells, tmp_path, out, change, arguments, cause):
    with edited(cells, odd := tmp_path / "odd.h5") as file:
        change(file)
    said = trkmpi(*PACK, *(cells if word == "first" else word for word in arguments), odd, out, status=2).stderr
    assert "odd.h5" in said and cause in said and not out.exists() and not parts(out).exists()


def test_plain_measurements_are_refused(trkmpi, plain, out):
    assert "plain.h5: has plain /measurements" in trkmpi(*PACK, plain, out, status=2).stderr


def test_what_one_device_packed_the_other_unpacks(trkmpi, gpu, cells, packed, plain, tmp_path, out):
    trkmpi("pack", "--clusters", "--device", "cuda", cells, out)
    assert_same(contents(out), contents(packed))
    trkmpi("unpack", "--device", "cuda", packed, tmp_path / "plain.h5")
    assert_same(contents(tmp_path / "plain.h5"), contents(plain))
