"""A detector that can be read, but cannot be meant."""

import h5py
import numpy as np
import pytest
from jobs import assert_same, edited, messages, tables

pytest_plugins = ["jobs"]


def in_unit(size):
    def change(file):
        for name in "center", "half_u", "half_v", "pitch":
            file[f"detector/modules/{name}"][:] /= size

    return change


def in_micrometres(name):
    def change(file):
        file[f"detector/modules/{name}"][:] *= 1000

    return change


def setting(name, value):
    def change(file):
        file[f"detector/modules/{name}"][:] = value

    return change


def in_kilogauss(file):
    file["detector/field"].attrs["strength"] *= 10


def transposed(file):
    rotation = file["detector/modules/rotation"]
    rotation[:] = rotation[:].reshape(-1, 3, 3).transpose(0, 2, 1).reshape(-1, 9)


def with_map(kind="rz_map", unit=1, radial=lambda br: br, polarity=1):
    """A solenoid's field, to first order in r."""

    def change(file):
        def on_axis(z):
            return polarity * ((z + 3000) / np.hypot(z + 3000, 1200) - (z - 3000) / np.hypot(z - 3000, 1200))

        across = [np.linspace(0, 1200, 13)] if kind == "rz_map" else [np.linspace(-1200, 1200, 13)] * 2
        axes = [*across, np.linspace(-3200, 3200, 33)]
        *transverse, z = np.meshgrid(*axes, indexing="ij")
        br_over_r = radial((on_axis(z - 0.5) - on_axis(z + 0.5)) / 2)
        field = file["detector/field"]
        field["map"] = np.stack([*(br_over_r * each for each in transverse), on_axis(z)], -1)
        field.attrs.update(kind=kind, min=[axis[0] / unit for axis in axes], max=[axis[-1] / unit for axis in axes])

    return change


def moving(old, new):
    return lambda file: file.move(f"detector/{old}", f"detector/{new}")


def beam_as_dataset(file):
    file["detector/beam/position"] = file["detector/beam"].attrs.pop("position")


def labelling(group, **attributes):
    return lambda file: file[group].attrs.update(attributes)


def beam_in_missing_file(file):
    del file["detector/beam"]
    file["detector/beam"] = h5py.ExternalLink("gone.h5", "beam")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (in_unit(1000), "not in metres or centimetres"),
        (in_unit(10), "not in metres or centimetres"),
        (in_micrometres("thickness"), "has a thickness of"),
        (in_micrometres("resolution"), "has a resolution of"),
        (in_micrometres("shift"), "has a shift of"),
        (in_kilogauss, "not in kilogauss"),
        (transposed, "rotation seems transposed"),
        (with_map(unit=10), "the map covers"),
        (with_map("xyz_map", unit=1.2), "the map covers"),
        (with_map(radial=abs), "Br has the wrong sign"),
        (with_map(radial=abs, polarity=-1), "Br has the wrong sign"),
        (with_map("xyz_map", radial=np.negative), "Br has the wrong sign"),
        (moving("modules/x_over_x0", "modules/x_over_X0"), "/detector/modules/x_over_X0 is not read"),
        (moving("material", "materials"), "/detector/materials is not read"),
        (moving("material/areal_density", "material/density"), "/detector/material/density is not read"),
        (beam_as_dataset, "must be an attribute"),
        (labelling("detector/field", centre=[0, 0, 5]), "`centre` of /detector/field is not read"),
        (labelling("detector", beam=[1, 0, 0]), "`beam` of /detector is not read"),
        (beam_in_missing_file, "gone.h5"),
    ],
)
def test_it_is_refused_and_named(trkmpi, events, tmp_path, out, change, cause):
    with edited(events, tmp_path / "odd.h5") as file:
        change(file)
    for command in ["check", tmp_path / "odd.h5"], [tmp_path / "odd.h5", out]:
        (message,) = messages(trkmpi(*command, status=1))
        assert "odd.h5" in message and cause in message


@pytest.mark.parametrize(
    "change",
    [
        with_map(),
        with_map("xyz_map", polarity=-1),
        with_map(radial=np.zeros_like),
        labelling("detector", note="mine"),
        setting("resolution", 1),  # not aligned yet
        setting("thickness", 3),
    ],
)
def test_a_sound_one_passes(trkmpi, events, tmp_path, change):
    with edited(events, tmp_path / "sound.h5") as file:
        change(file)
    trkmpi("check", tmp_path / "sound.h5")


def test_its_file_still_opens_and_can_be_mended_or_vouched_for(trkmpi, events, reference, tmp_path, out):
    odd = tmp_path / "odd.h5"
    with edited(events, odd) as file:
        in_kilogauss(file)
    trkmpi("info", odd)
    assert "kilogauss" in trkmpi("--detector", odd, events, out, status=1).stderr
    trkmpi("--detector", events, odd, out)
    assert_same(tables(out), reference)
    trkmpi("score", odd, out)
    with h5py.File(odd, "r+") as file:
        file["detector"].attrs["unusual"] = True
    trkmpi("simulate", "--detector", odd, "--particles", 1, tmp_path / "more.h5")
    trkmpi("--force", tmp_path / "more.h5", out)
