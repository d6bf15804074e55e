"""`pack` and `unpack` lose nothing, every reader takes a packed file, and a damaged one is refused."""

import json
import shutil

import h5py
import numpy as np
import pytest
from jobs import (
    EVENTS,
    assert_same,
    by_event,
    edited,
    messages,
    on_small_disk,
    parts,
    read,
    read_all,
    rearranged,
    tables,
)
from trkmpi import EventsFile, FormatError

pytest_plugins = ["jobs"]
COLUMNS = [f"cells/{name}" for name in ("module", "channel0", "channel1", "activation")]


@pytest.fixture(scope="module")
def packed(trkmpi, events):
    path = events.with_name("packed.h5")
    trkmpi("pack", events, path)
    return path


def contents(path):
    """With text as its characters, not as the addresses of Python's strings."""
    found = {name: np.asarray(value) for name, value in read_all(path).items()}
    return {name: np.asarray(value.tolist()) if value.dtype == object else value for name, value in found.items()}


def test_all_that_a_file_holds_comes_back(trkmpi, events, tmp_path, out):
    odd = rearranged(events, tmp_path / "odd.h5", [None, 3, 1, None, None, 7, None], compression="gzip")
    with h5py.File(odd, "r+") as file:
        file["cells/activation"][:5] = np.array([0x7F800001, 0xFFC12345, 1 << 31, 0xFF800000, 1], "u4").view("f4")
        file["cells/module"][9], file["cells/channel1"][10] = 2**32 - 1, 65535
        file["cells/time"], file["notes/shift"] = np.arange(len(file["cells/module"])), ["day", "night"]
        file["cells/activation"].attrs["unit"], file["cells"].attrs["runs"], file.attrs["by"] = "keV", [3, 4], "me"
        file["notes/version"], file["notes/kind"] = "7b", np.dtype("i2")
        file.create_dataset("notes/sparse", (50, 9), "f8", chunks=(8, 4), compression="gzip", fillvalue=3)[20:30, 5] = 1
        file["alias"] = h5py.SoftLink("/notes")
    trkmpi("pack", odd, tmp_path / "packed.h5")
    trkmpi("unpack", tmp_path / "packed.h5", out, ranks=3)
    assert_same(contents(out), contents(odd))
    with h5py.File(out) as back, EventsFile(tmp_path / "packed.h5") as file:
        assert (back.attrs["format_version"], file.h5.attrs["format_version"], back.attrs["by"]) == (1, 2, "me")
        assert back["notes/sparse"].id.get_num_chunks() == 2 and back["notes/kind"].dtype == "i2"
        assert back.get("alias", getlink=True).path == "/notes"
        for rows in (slice(None), slice(5, -700, 3), slice(4, 4)):
            assert_same({name: file.read(name, rows) for name in COLUMNS}, {name: back[name][rows] for name in COLUMNS})


def test_attributes_of_over_64_kib_come_back(trkmpi, events, tmp_path, out):
    owners, table = ["/", "cells", "cells/module", "events", "events/id"], np.arange(20000.0)
    with h5py.File(events) as old, h5py.File(large := tmp_path / "large.h5", "w", libver=("v108", "v110")) as file:
        file.attrs.update(old.attrs)
        old.copy("detector", file)
        for name in (*COLUMNS, "events/id", "events/cell_offset"):
            file[name] = old[name][()]
        for name in owners:
            file[name].attrs["gains"] = table
    trkmpi("pack", large, tmp_path / "packed.h5", ranks=2)
    trkmpi("unpack", tmp_path / "packed.h5", out)
    with h5py.File(out) as back:
        assert all(np.array_equal(back[name].attrs["gains"], table) for name in owners)


def test_references_are_refused_by_their_path(trkmpi, events, tmp_path, out):
    with edited(events, pointing := tmp_path / "pointing.h5") as file:
        file["events/id"].attrs["of"] = file["truth"].ref
    assert "pointing.h5: /events/id has references" in trkmpi("pack", pointing, out, status=1).stderr


def test_any_number_of_ranks_packs_the_same_bytes(trkmpi, events, packed, out):
    trkmpi("pack", events, out, ranks=3)
    assert_same(read_all(out), read_all(packed))
    assert not parts(out).exists()


def test_a_file_without_events_is_packed(trkmpi, events, tmp_path, out):
    trkmpi("pack", rearranged(events, tmp_path / "none.h5", []), out)
    assert "0 events, no fault" in trkmpi("check", out).stdout


def test_what_lay_in_other_files_is_brought_in(trkmpi, events, packed, tmp_path, out):
    source = shutil.copy(events, tmp_path / "source.h5")
    with edited(events, tmp_path / "linked.h5") as file:
        del file["detector"]
        file["detector"] = h5py.ExternalLink("source.h5", "detector")
        for name in ("cells/module", "truth/hits/local"):
            layout = h5py.VirtualLayout(file[name].shape, file[name].dtype)
            layout[...] = h5py.VirtualSource("source.h5", name, file[name].shape)
            del file[name]
            file.create_virtual_dataset(name, layout)
    assert "lies in the output" in trkmpi("pack", "--force", tmp_path / "linked.h5", source, status=2).stderr
    trkmpi("pack", tmp_path / "linked.h5", out)
    source.unlink()
    assert_same(read_all(out), read_all(packed))


def test_wider_types_are_packed_unless_a_value_would_change(trkmpi, events, packed, tmp_path, out):
    with edited(events, wide := tmp_path / "wide.h5") as file:
        for name in COLUMNS:
            file[name] = file.pop(name)[()].astype("f8" if "activation" in name else "i8")
    trkmpi("pack", wide, out)
    assert_same(read_all(out), read_all(packed))
    with h5py.File(wide, "r+") as file:
        file["cells/activation"][6] = 0.1
    assert "wide.h5: /cells/activation has 0.1" in trkmpi("pack", "--force", wide, out, status=1).stderr
    assert_same(read_all(out), read_all(packed))
    trkmpi("pack", "--force", "--narrow", wide, out)
    with EventsFile(out) as file:
        assert file.read("cells/activation")[6] == np.float32(0.1)


def test_wrong_inputs_and_outputs_are_refused(trkmpi, events, packed, tmp_path, out):
    trkmpi("simulate", "--events", 1, "--particles", 1, "--smear", ready := tmp_path / "ready.h5")
    assert "ready.h5: has ready /measurements" in trkmpi("pack", ready, out, status=2).stderr
    assert "is packed already" in trkmpi("pack", packed, out, status=2).stderr
    assert "is not packed" in trkmpi("unpack", events, out, status=2).stderr
    assert "is also the input" in trkmpi("pack", "--force", events, events, status=2).stderr
    assert "pass --force" in trkmpi("unpack", packed, ready, status=1).stderr
    assert list(tmp_path.iterdir()) == [ready]


@pytest.mark.parametrize(("size", "ranks"), [("100k", 2), ("2m", 1)])
def test_a_full_disk_leaves_no_output(program, mpirun, events, tmp_path, size, ranks):
    done = on_small_disk(size, [*mpirun(ranks), program, "pack", events, "disk/out.h5"], tmp_path)
    assert done.returncode == 1 and "No space left" in messages(done)[0]
    assert not list(tmp_path.glob("out.h5*"))


def test_packed_and_plain_inputs_give_the_same_tracks_in_one_run(trkmpi, events, packed, reference, tmp_path, out):
    with edited(packed, filtered := tmp_path / "filtered.h5") as file:
        words = file.pop("cells/packed/words")[()]
        file.create_dataset("cells/packed/words", data=words.astype(">u4"), fletcher32=True)
    trkmpi("--batch", 5, packed, events, filtered, out, ranks=2)
    assert by_event(tables(out)) == 3 * by_event(reference)


def test_a_packed_file_stands_in_for_the_plain_one(trkmpi, score, events, packed, reference, tmp_path, out):
    trkmpi("--timing", timing := tmp_path / "timing.json", packed, out)
    assert_same(tables(out), reference)
    moved, plain_bytes = json.loads(timing.read_text()), 12 * len(read(events, "cells/module"))
    assert max(moved["bytes_read"], moved["bytes_to_device"]) < plain_bytes / 2
    found = events.with_name("reference.h5")
    assert score(packed, found) == score(events, found)
    for source in (events, packed):
        trkmpi("refit", source, found, tmp_path / source.name)
    assert_same(tables(tmp_path / packed.name), tables(tmp_path / events.name))
    assert f"packed        in {read(packed, 'cells/packed/words').nbytes} bytes" in trkmpi("info", packed).stdout
    with EventsFile(packed) as file, EventsFile(events) as plain:
        np.testing.assert_array_equal(file.positions(-1), plain.positions(-1))


def test_a_damaged_event_is_refused_by_every_reader(trkmpi, packed, reference, tmp_path, out):
    with edited(packed, damaged := tmp_path / "damaged.h5") as file:
        file["cells/packed/words"][int(file["cells/packed/offset"][6]) - 9] ^= 4
        event = f"damaged.h5: event {file['events/id'][5]}"
    for command in ([damaged, out], ["check", damaged], ["unpack", damaged, out]):
        said = messages(trkmpi(*command, status=1, ranks=2))[0]
        assert event in said and "packed cells are damaged" in said
    assert not out.exists()
    with EventsFile(damaged) as file, pytest.raises(FormatError, match=f"{event}: .* does not match its checksum"):
        file.positions(5)
    with edited(packed, linked := tmp_path / "linked.h5") as file:
        del file["cells"]
        file["cells"] = h5py.ExternalLink(damaged.name, "cells")
    for source in (damaged, linked):
        trkmpi("--keep-going", "--force", source, out)
        assert read(out, "events/status").tolist() == [8 * (i == 5) for i in range(EVENTS)]
        assert by_event(tables(out))[6:] == by_event(reference)[6:]


@pytest.mark.parametrize(
    ("index", "change", "cause"),
    [
        ("cells/packed/offset", 10**6, "/cells/packed/offset overruns"),
        ("cells/packed/offset", -1, "packed cells are damaged"),
        ("events/cell_offset", 1, "packed cells are damaged"),
    ],
)
def test_a_damaged_index_is_refused(trkmpi, packed, tmp_path, out, index, change, cause):
    with edited(packed, damaged := tmp_path / "damaged.h5") as file:
        file[index][3] = int(file[index][3]) + change
    assert cause in trkmpi(damaged, out, status=1).stderr
    with EventsFile(damaged) as file, pytest.raises(FormatError, match="damaged"):
        file.positions(2)


def test_no_event_has_more_words_than_its_cells_can_take(trkmpi, packed, tmp_path, out):
    with edited(packed, damaged := tmp_path / "damaged.h5") as file:
        file["events/cell_offset"][1] = 1
    assert "damaged.h5: is damaged: the event in row 0 cannot have 1 cells" in trkmpi(damaged, out, status=1).stderr


@pytest.mark.parametrize("sample", ["trackml", "odd"])
def test_real_cells_take_at_most_a_third_of_their_bytes(trkmpi, shared, tmp_path, out, sample):
    folder, plain = shared / sample, tmp_path / "plain.h5"
    setup = ["--digitization", folder / "odd-digi-geometric-config.json", "--setup", folder / "setup.json"]
    source = ["trackml", folder / "full"] if sample == "trackml" else ["acts", *setup, folder / "ttbar200"]
    trkmpi("import", *source, "--detector", folder / "detectors.csv.gz", plain)
    trkmpi("pack", plain, out)
    with EventsFile(out) as file:
        assert_same({name: file.read(name) for name in COLUMNS}, {name: read(plain, name) for name in COLUMNS})
        assert file.h5["cells/packed/words"].id.get_storage_size() < 12 * len(read(plain, "cells/module")) / 3
