"""The Python package reads every events file that the program does, and writes files that the program takes."""

import dataclasses
import os

import h5py
import numpy as np
import pytest
from handmade import PLANES, replace
from handmade import write_events as write_handmade
from jobs import assert_same, edited, read_all
from test_missing_data import linked, raw, virtual
from trkmpi import Beam, Detector, EventsFile, EventsWriter, Field, FormatError, Material, write_events

pytest_plugins = ["jobs"]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """With every optional part of a detector."""
    path = write_handmade(tmp_path_factory.mktemp("plain") / "plain.h5", ids=(7, 8, 9))
    with h5py.File(path, "r+") as file:
        file["detector/modules"].update(dead=np.arange(PLANES) == 5, thickness=np.full(PLANES, 0.25))
        file.create_group("detector/dead_cells").update(module=[1], channel0=[2], channel1=[3])
        file.create_group("detector/material").update(shape=[0], position=[30], min=[-99], max=[99], x_over_x0=[0.5])
        file.create_group("detector/beam").attrs.update(position=[0, 0, 1], note="any text")
        file["truth/particles/collision"] = [0, 0, -1] * 3
    return path


def content(path):
    """All that the reader gives, as arrays by name."""
    with EventsFile(path) as file:
        detector = file.detector
        parts = [file.data(slice(1, 3)), {"positions": file.positions(1)}, vars(file.particles(2)), vars(detector)]
        parts += map(vars, (detector.field, detector.material, detector.beam, detector.dead_cells))
    return {
        f"{i}/{name}": np.asarray(values)
        for i, part in enumerate(parts)
        for name, values in part.items()
        if values is not None and not dataclasses.is_dataclass(values)
    }


def each_dataset(change, **storage):
    def store(file):
        for name, values in read_all(file.filename).items():
            if "@" not in name:
                del file[name]
                file.create_dataset(name, data=change(name, values), **storage)

    return store


def as_three_bytes(file):
    kind = h5py.h5t.STD_I32BE.copy()
    kind.set_size(3)
    values = file.pop("cells/channel0")[:]
    made = h5py.h5d.create(file.id, b"cells/channel0", kind, h5py.h5s.create_simple(values.shape))
    made.write(h5py.h5s.ALL, h5py.h5s.ALL, values)


def with_other_attributes(file):
    text = h5py.h5t.FORTRAN_S1.copy()
    text.set_size(20)
    del file.attrs["format"]
    padded = h5py.h5a.create(file.id, b"format", text, h5py.h5s.create(h5py.h5s.SCALAR))
    padded.write(np.array(b"trkmpi-events".ljust(20)), text)
    file.attrs["format_version"] = np.array([[1]], ">f4")
    file["detector/field"].attrs.update(kind=np.array([b"Constant"]), value=np.zeros((3, 1), "i1"), radius=5)
    file["detector/beam"].attrs["position"] = np.array([[0, 0, 1]], "f2")


def with_soft_links(file):
    for name in "detector", "events/id", "cells", "truth/particles":
        file.move(name, f"elsewhere/{name}")
        file[name] = h5py.SoftLink(f"/elsewhere/{name}")


def with_endless_sources(file):
    """One file for each event, and after a gap one more, which does not count."""
    values = file.pop("cells/activation")[:].reshape(3, -1)
    for number, part in zip((0, 1, 2, 4), [*values, values[0]], strict=True):
        with h5py.File(file.filename + f".{number}", "w") as source:
            source["part"] = part
    rows, properties = values.shape[1], h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    space = h5py.h5s.create_simple((values.size,), (h5py.h5s.UNLIMITED,))
    space.select_hyperslab((0,), (h5py.h5s.UNLIMITED,), (rows,), (rows,))
    properties.set_virtual(space, file.filename.encode() + b".%b", b"part", h5py.h5s.create_simple((rows,)))
    h5py.h5d.create(file.id, b"cells/activation", h5py.h5t.IEEE_F64LE, space, properties)


FORMS = {
    "columns": each_dataset(lambda name, values: values[..., None]),
    "matrices": each_dataset(lambda name, values: values.reshape(-1, 3, 3) if "rotation" in name else values),
    "floats": each_dataset(lambda name, values: values if name.endswith(("s/id", "collision")) else values * 1.0),
    "halves": each_dataset(lambda name, values: values.astype("f2") if name.startswith(("cells", "ev")) else values),
    "swapped": each_dataset(lambda name, values: values.astype(values.dtype.newbyteorder(">"))),
    "filtered": each_dataset(lambda name, values: values, compression="gzip", shuffle=True, fletcher32=True),
    "three-bytes": as_three_bytes,
    "attributes": with_other_attributes,
    "soft-links": with_soft_links,
    "endless": with_endless_sources,
}


def test_a_file_in_any_form_that_the_program_takes_reads_the_same(trkmpi, plain, tmp_path, monkeypatch):
    paths = []
    for name, change in FORMS.items():
        paths.append(tmp_path / f"{name}.h5")
        with edited(plain, paths[-1]) as file:
            change(file)
    for store in linked, raw, virtual:
        (tmp_path / store.__name__).mkdir()
        paths.append(store(plain, tmp_path / store.__name__)[0])
    paths.append(tmp_path / "link.h5")
    paths[-1].symlink_to(paths[-2])  # its source lies beside the real file
    trkmpi("pack", plain, tmp_path / "packed.h5")
    paths.append(tmp_path / "packed-columns.h5")
    with edited(tmp_path / "packed.h5", paths[-1]) as file:
        each_dataset(lambda name, values: values.astype(">i8")[:, None] if "packed" in name else values)(file)
    trkmpi("check", *paths)
    for path in paths:
        assert_same(content(path), content(plain))


def test_the_reader_gives_the_files_values_and_the_formats_defaults(plain):
    with EventsFile(plain) as file:
        detector, cells, particles = file.detector, file.cells(-1), file.particles(0)
    assert list(detector.dead) == [0] * 5 + [1] and set(detector.readout_side) == {1} and not detector.shift.any()
    assert list(detector.beam.position) == [0, 0, 1] and detector.beam.sigma[2] == 55 and detector.unread == ()
    assert list(detector.material.bin_offset) == [0, 1] and list(detector.material.areal_density) == [0]
    assert (list(cells["ids"]), cells["first_event"], list(cells["offset"])) == ([9], 2, [0, 18])
    assert list(particles.pdg) == [211] * 3 and list(particles.collision) == [0, 0, -1]


def test_rows_that_are_lost_or_missing_are_not_read_as_zeros(plain, tmp_path):
    def assert_refused(path, cause):
        with EventsFile(path) as file, pytest.raises(FormatError, match=cause):
            file.cells()

    assert_refused(virtual(plain, tmp_path, halves=1)[0], "source is missing")
    path, data = virtual(plain, tmp_path)
    replace(data, "cells/module", [0])
    assert_refused(path, "source is missing")
    path, data = raw(plain, tmp_path)
    os.truncate(data, 100)
    assert_refused(path, "source is missing")
    for name, values, cause in [
        ("events/cell_offset", [0, 18, 36, 50], "ends at 50, but module has 54 rows"),
        ("cells/channel0", np.full(54, 0.5), "in.h5: /cells/channel0: row 0 is 0.5"),
    ]:
        edited(plain, path).close()
        replace(path, name, values)
        assert_refused(path, cause)


def test_a_column_named_like_a_later_versions_is_the_users_own(plain, tmp_path):
    with EventsFile(plain) as file:
        write_events(tmp_path / "own.h5", file.detector, module=[0], local=[[0, 0]], variance=[[1, 1]])
    with h5py.File(tmp_path / "own.h5", "r+") as file:
        file["measurements"].update(charge=["+", "-"], id=[0.5])
    with EventsFile(tmp_path / "own.h5") as file:
        assert not {"charge", "id"} & file.measurements().keys()


def test_a_file_written_event_by_event_has_all_that_the_simulator_wrote(trkmpi, events, tmp_path):
    expected = read_all(events)
    with EventsFile(events) as file, EventsWriter(tmp_path / "copy.h5", file.detector) as writer:
        for event in range(len(file)):
            writer.append(**file.cells(event), **file.truth(event))
    copied = read_all(tmp_path / "copy.h5")
    assert expected.keys() == copied.keys()
    for name, values in expected.items():
        assert np.array_equal(np.ravel(copied[name]).astype(np.ravel(values).dtype), np.ravel(values)), name
    trkmpi("check", tmp_path / "copy.h5")


def toy(**changes):
    planes = {"geometry_id": [2**63 + 1, 1], "layer": [0, 1], "center": [[50, 0, 0], [90, 0, 0]], "field": 2}
    return Detector(
        **planes | {"axes": np.eye(3)[[1, 2, 0]], "half_u": [4, 6], "half_v": 9, "pitch": (0.1, 0.5)} | changes
    )


def test_a_number_or_a_row_stands_for_all_modules_and_a_detector_needs_no_events(trkmpi, tmp_path):
    write_events(tmp_path / "toy.h5", toy(beam=Beam(slope=(0.0625, 0)), material=Material(0, [30, 40], -99, 99, 0.25)))
    stored = {name: np.asarray(values).tolist() for name, values in read_all(tmp_path / "toy.h5").items()}
    assert stored["detector/modules/geometry_id"] == [2**63 + 1, 1]
    assert stored["detector/modules/half_u"] == [[4, 4], [6, 6]] and stored["detector/modules/half_v"] == [9, 9]
    assert stored["detector/modules/rotation"] == 2 * [[0, 1, 0, 0, 0, 1, 1, 0, 0]]
    assert stored["detector/field@value"] == [0, 0, 2] and stored["detector/beam@slope"] == [0.0625, 0]
    assert stored["detector/material/x_over_x0"] == [0.25, 0.25]
    assert "0 events, no fault" in trkmpi("check", tmp_path / "toy.h5").stdout
    with EventsFile(tmp_path / "toy.h5") as file:
        assert len(file) == 0 and list(file.data()["offset"]) == [0]


def test_a_change_in_place_reaches_no_other_detector():
    center = np.array([[50, 0, 0], [90, 0, 0]], "f4")
    first = toy(center=center)
    moved = dataclasses.replace(first)
    center[0, 0] = moved.center[0, 0] = moved.beam.position[0] = moved.field.value[2] = 7
    assert (first.center[0, 0], first.beam.position[0], first.field.value[2], toy().beam.position[0]) == (50, 0, 2, 0)


def test_a_closed_file_says_so(plain):
    with EventsFile(plain) as file:
        file.cells(np.uint64(1))["ids"] += np.uint64(1)
    assert list(file.ids) == [7, 8, 9]
    for read in file.cells, file.truth, lambda: file.detector:
        with pytest.raises(ValueError, match="plain.h5: is closed"):
            read()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: toy(layer=[0, -1]), "layer: row 1 is -1"),
        (lambda: toy(half_v=[1, 2, 3]), "half_v has 3 rows, but should have 2"),
        (lambda: toy(center=np.zeros((2, 2))), "center has 2 values a row, but should have 3"),
        (lambda: Field("dipole"), "must be one of constant"),
        (lambda: Field("solenoid", strength=2, radius=1), "needs `half_length`"),
        (lambda: Field("constant", value=(0, 0, 2), radius=1), "has no `radius`"),
        (lambda: Field("rz_map", min=(0, 0), max=(1, 1), map=np.zeros((2, 2, 3))), r"shape \(r, z, 2\)"),
        (lambda: Material(0, [30], 0, 1, [1, 2, 3], bin_offset=[0, 2]), "must go from 0 to 3"),
    ],
)
def test_a_wrong_detector_is_named(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()


def test_the_writer_replaces_nothing_unasked_and_leaves_nothing_after_a_failure(tmp_path):
    path, event = tmp_path / "toy.h5", {"module": [0], "local": [[0, 0]], "variance": [[1, 1]]}
    path.write_text("mine")
    with pytest.raises(FileExistsError, match="overwrite=True"):
        write_events(path, toy())
    with pytest.raises(ValueError, match="all events or none must have /measurements/charge"):  # noqa: SIM117
        with EventsWriter(path, toy(), overwrite=True) as writer:
            writer.append(**event)
            writer.append(**event, charge=[1])
    with pytest.raises(ValueError, match="its writer is closed"):
        writer.append(**event)
    assert path.read_text() == "mine" and list(tmp_path.iterdir()) == [path]
    write_events(path, toy(), overwrite=True, **event, id=[2**40])
    with EventsFile(path) as file:
        assert list(file.measurements()["id"]) == [2**40] and file.truth() == {}
