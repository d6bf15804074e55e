"""Run as a script, saves what build/trkmpi writes and offers, and its manual, in tests/releases/."""

import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import h5py
import numpy as np
from jobs import ROOT, commands_in, first_example, output_of

RELEASES = ROOT / "tests/releases"
FOR_DEVELOPERS = ("architecture.md", "developing.md")
EXTRAS = ("--write", "measurements,cell-links,seeds,states")
GUN = ("--gun", "muon", "--pt", "2", "--eta", "0.3", "--particles", "8", "--events", "3")


def options(output):
    """Each command's flags, with "" for the main job. `output` runs the program and returns what it prints."""
    commands = ["", *commands_in(output("--help"))]
    return {name: re.findall(r"^  (--[a-z-]+)", output(*name.split(), "--help"), re.M) for name in commands}


def run_the_manuals_example(folder):
    """It writes mine.h5."""
    example = first_example(ROOT / "docs/formats.md", "python")
    subprocess.run([sys.executable, "-c", example], cwd=folder, check=True)


def write_detector(folder):
    """The manual's example, which is small, with material and a dead cell."""
    run_the_manuals_example(folder)
    with h5py.File(folder / "mine.h5", "r+") as file:
        modules = file["detector/modules"]
        ones = np.ones(len(modules["layer"]))
        modules.update(thickness=0.15 * ones, x_over_x0=0.002 * ones, resolution=np.outer(ones, [0.01, 0.01]))
        file.create_group("detector/material").update(
            shape=[0], position=[20], min=[-500], max=[500], x_over_x0=[0.002]
        )
        file.create_group("detector/dead_cells").update(module=[3], channel0=[5], channel1=[7])


def write_snapshot(program, folder):
    def output(*arguments):
        return output_of(program, *arguments, cwd=folder)

    write_detector(folder)
    output("simulate", "--detector", "mine.h5", *GUN, "cells.h5")
    output("simulate", "--detector", "mine.h5", *GUN, "--smear", "measurements.h5")
    output(*EXTRAS, "--timing", "timing.json", "cells.h5", "tracks.h5")
    (folder / "score.json").write_text(output("score", "--json", "cells.h5", "tracks.h5"))
    (folder / "options.json").write_text(json.dumps(options(output)))
    for preset in (ROOT / "model/presets").glob("*.json"):
        (folder / f"preset-{preset.name}").write_text(output("config", "--preset", preset.stem))
    for source in ("lib/trkmpi.h", "examples/library/one_track.c"):
        shutil.copy(ROOT / source, folder)


def pack(paths, target):
    with tarfile.open(target, "x:gz") as archive:
        for path in sorted(paths):
            archive.add(path, path.name)


def save_release(program):
    name = f"{output_of(program, '--version').split()[1]}.tar.gz"
    with tempfile.TemporaryDirectory() as scratch:
        write_snapshot(program, Path(scratch))
        pack(Path(scratch).iterdir(), RELEASES / name)
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    pack([page for page in pages if page.name not in FOR_DEVELOPERS], RELEASES / "docs" / name)


if __name__ == "__main__":
    save_release(ROOT / "build/trkmpi")
