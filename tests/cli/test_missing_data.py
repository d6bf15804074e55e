"""Rows that are not there, or whose file changes, are never read as zeros. Those that are there are read."""

import os
import shutil

import h5py
import pytest
from jobs import ONE_ROUND, SMALL_STEPS, assert_same, by_event, edited, meanwhile, messages, rearranged, tables
from trkmpi import EventsFile, FormatError

pytest_plugins = ["jobs"]
FEW_MODULES = True
CELLS = ("cells/module", "cells/channel0", "cells/channel1", "cells/activation")


def half_written(events, path, names=CELLS, share=2, **storage):
    with edited(events, path) as file:
        for name in names:
            values = file.pop(name)[:]
            copy = file.create_dataset(name, values.shape, values.dtype, **storage)
            if share:
                copy[: len(values) // share] = values[: len(values) // share]
    return path


def linked(events, folder):
    """Returns the events file, and the one that holds its cells."""
    with edited(events, folder / "in.h5") as file:
        del file["cells"]
        file["cells"] = h5py.ExternalLink("data.h5", "cells")
    return folder / "in.h5", shutil.copy(events, folder / "data.h5")


def virtual(events, folder, halves=2):
    """The same; that file has the later half of the cells."""
    with edited(events, folder / "in.h5") as file, h5py.File(folder / "data.h5", "w") as data:
        for name in CELLS:
            values = file.pop(name)[:]
            half, layout = len(values) // 2, h5py.VirtualLayout(values.shape, values.dtype)
            file[f"early/{name}"], data[name] = values[:half], values[half:]
            layout[:half] = h5py.VirtualSource(".", f"early/{name}", (half,))
            if halves == 2:
                layout[half:] = h5py.VirtualSource("data.h5", name, (len(values) - half,))
            file.create_virtual_dataset(name, layout)
    return folder / "in.h5", folder / "data.h5"


def raw(events, folder):
    with edited(events, folder / "in.h5") as file:
        file.create_dataset(CELLS[3], data=file.pop(CELLS[3])[:], external=str(folder / "data.bin"))
    return folder / "in.h5", folder / "data.bin"


def compressed(events, folder):
    with edited(events, folder / "in.h5") as file:
        for name in CELLS:
            file.create_dataset(name, data=file.pop(name)[:], compression="gzip", chunks=(200,))
    return folder / "in.h5", folder / "in.h5"


def plain(events, folder):
    return shutil.copy(events, folder / "in.h5"), folder / "in.h5"


def assert_refused(trkmpi, path, out, cause):
    for command in ["check", path], [path, out]:
        said = "\n".join(messages(trkmpi(*command, status=1)))
        assert path.name in said and cause in said
    assert not out.exists()


@pytest.mark.parametrize(
    ("names", "storage", "cause"),
    [
        (CELLS, {"chunks": (500,)}, "never written"),
        (CELLS, {"fillvalue": 0}, "zeros in every column"),
        (CELLS[3:], {"chunks": (500,), "compression": "gzip", "fillvalue": 1}, "never written"),
        (CELLS[2:3], {"share": 0}, "/cells/channel1: row 0 was never written"),
        (["events/id"], {"chunks": (4,)}, "/events/id: row 12 was never written"),
        (["detector/modules/shift"], {"chunks": (100, 1)}, "/detector/modules/shift: row"),
    ],
)
def test_rows_that_were_never_written_are_refused(trkmpi, events, tmp_path, out, names, storage, cause):
    assert_refused(trkmpi, half_written(events, tmp_path / "in.h5", names, **storage), out, cause)


def test_the_written_events_of_an_unfinished_file_can_be_used(trkmpi, events, reference, tmp_path, out):
    path = half_written(events, tmp_path / "in.h5", chunks=(500,))
    assert "never written" in trkmpi("--events", "1:", path, out, status=1).stderr
    trkmpi("--events", ":5", path, out)
    assert by_event(tables(out)) == by_event(reference)[:5]
    with EventsFile(path) as file:
        assert len(file.positions(0)) > 0
        with pytest.raises(FormatError, match="never written"):
            file.positions(-1)


def test_truth_that_was_never_written_is_not_scored(trkmpi, events, tmp_path, out):
    path = half_written(events, tmp_path / "in.h5", ["truth/hits/particle"], chunks=(50,))
    trkmpi(path, out)
    assert "never written" in trkmpi("score", path, out, status=1).stderr


@pytest.mark.parametrize("store", [linked, virtual, raw])
def test_rows_in_another_file_are_read_while_it_is_there(trkmpi, events, reference, tmp_path, out, store):
    path, data = store(events, tmp_path)
    trkmpi(path, tmp_path / "whole.h5", cwd="/")
    assert_same(tables(tmp_path / "whole.h5"), reference)
    os.truncate(data, data.stat().st_size // 2)
    assert_refused(trkmpi, path, out, data.name)
    data.unlink()
    assert_refused(trkmpi, path, out, data.name)


def test_a_virtual_dataset_needs_a_source_for_every_row(trkmpi, events, tmp_path, out):
    assert_refused(trkmpi, virtual(events, tmp_path, halves=1)[0], out, "have no source")
    path, data = virtual(events, tmp_path)
    with h5py.File(data, "r+") as file:
        values = file.pop(CELLS[3])[:]
    assert_refused(trkmpi, path, out, "cells/activation in")
    with EventsFile(path) as file, pytest.raises(FormatError, match="source is missing"):
        file.read(CELLS[3])
    for rows, cause in (len(values) - 1, "fewer rows"), (len(values), "never written"):
        with h5py.File(data, "r+") as file:
            file.pop(CELLS[3], None)
            file.create_dataset(CELLS[3], (rows,), "f4", chunks=(100,))[:100] = values[:100]
        assert_refused(trkmpi, path, out, cause)


@pytest.mark.parametrize("store", [plain, compressed, linked, virtual, raw])
def test_a_file_that_is_cut_short_during_the_run_ends_it(program, events, tmp_path, out, store):
    path, data = store(events, tmp_path)
    status, errors = meanwhile(lambda: os.truncate(data, 5000), [program, *SMALL_STEPS, path, path, path], out)
    assert status == 1 and "in.h5" in errors and not out.exists()


@pytest.mark.parametrize("role", ["input", "detector"])
def test_a_file_that_is_replaced_before_its_turn_ends_the_run(program, events, tmp_path, out, role):
    later, new = tmp_path / "later.h5", tmp_path / "new.h5"
    with edited(events, later) as file:
        file["detector/field"].attrs["strength"] *= 1.1
    with edited(later, new) as file:
        if role == "input":
            file["cells/activation"][3000] *= 2
        else:
            file["detector/field"].attrs["strength"] *= -1
    if role == "detector":
        shutil.copystat(later, new)
    status, errors = meanwhile(lambda: new.rename(later), [program, *SMALL_STEPS, events, events, events, later], out)
    assert status == 1 and "later.h5" in errors and "changed since the run began" in errors


@pytest.mark.parametrize("store", [plain, linked, virtual])
def test_no_run_is_resumed_after_one_cell_has_changed(trkmpi, events, tmp_path, out, store):
    path, data = store(events, tmp_path)
    trkmpi(*ONE_ROUND, path, out, status=3)
    with h5py.File(data, "r+") as file:
        file["cells/activation"][3000] *= 2
    assert "modified since" in trkmpi("--resume", path, out, status=2).stderr


def test_a_missing_filter_is_named(trkmpi, events, tmp_path, out):
    path = rearranged(events, tmp_path / "in.h5", [0, 1], compression="lzf")
    assert_refused(trkmpi, path, out, 'needs the filter "lzf"')


def test_a_layout_from_the_future_is_named(trkmpi, events, tmp_path, out):
    path = rearranged(events, tmp_path / "in.h5", [0, 1])
    with h5py.File(path) as file:
        address = file["cells/module"].id.get_offset()
    layout = bytes([3, 1]) + address.to_bytes(8, "little")  # version 3 of the message, contiguous
    path.write_bytes(path.read_bytes().replace(layout, bytes([9]) + layout[1:]))
    assert_refused(trkmpi, path, out, "newer HDF5")
