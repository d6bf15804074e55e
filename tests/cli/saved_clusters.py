"""The packed clusters that tests/formats/ keeps. Run as a script, it saves them anew with build/trkmpi.

Users have only such files left, so once a format is released, its file is never saved again.
"""

import gzip
import hashlib
import tempfile
from pathlib import Path

import h5py
import numpy as np
from jobs import ROOT, output_of

PACKED = ROOT / "tests/formats/clusters-3.h5.gz"
EXPECTED = ROOT / "tests/formats/clusters-3.sha256"
COLUMNS = ("module", "local", "charge", "peak", "width", "flags")  # the variances follow the calibration of the day


def digest(read):
    """Of the clusters, given a function that reads a dataset."""
    names = ["events/id", "events/measurement_offset", *(f"measurements/{name}" for name in COLUMNS)]
    return hashlib.sha256(b"".join(read(name).tobytes() for name in names)).hexdigest()


def cut_to_a_wedge(whole, path):
    """Four sectors on one side, which keeps the file small."""
    with h5py.File(whole) as old, h5py.File(path, "w") as new:
        new.attrs.update(old.attrs)
        old.copy("detector", new)
        x, y, z = old["detector/modules/center"][()].T
        kept = (np.abs(np.arctan2(y, x) - 0.5) < 0.7) & (z >= 0) & (z < 2000)
        for name, column in old["detector/modules"].items():
            del new[f"detector/modules/{name}"]
            new[f"detector/modules/{name}"] = column[()][kept]
        new["events/id"], new["events/cell_offset"] = np.zeros(0, "u8"), [0]
        new.create_group("cells").update({name: column[:0] for name, column in old["cells"].items()})


def save(folder):
    def trkmpi(*arguments):
        print(output_of(ROOT / "build/trkmpi", *arguments, cwd=folder), end="")

    trkmpi("simulate", "--detector", "tpc", "--events", 1, "--particles", 1, "whole.h5")
    cut_to_a_wedge(folder / "whole.h5", folder / "wedge.h5")
    trkmpi("simulate", "--detector", "./wedge.h5", "--events", 2, "--particles", 120, "--eta", "0,0.9", "cells.h5")
    with h5py.File(folder / "cells.h5", "r+") as file:
        del file["truth"]
    trkmpi("pack", "--clusters", "cells.h5", "packed.h5")
    trkmpi("unpack", "packed.h5", "plain.h5")
    PACKED.write_bytes(gzip.compress((folder / "packed.h5").read_bytes(), mtime=0))
    with h5py.File(folder / "plain.h5") as file:
        EXPECTED.write_text(digest(lambda name: file[name][()]) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        save(Path(temporary))
