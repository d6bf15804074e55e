#!/usr/bin/env python3
"""Compares the pT of tracks beyond |eta| = 1 with CMS's own, with the end caps' strips taken as parallel and as fanned.

The sample describes them as parallel, and adds the error that this makes to their variances. The exit status is 1 if
the fan does not narrow pt_width.
"""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
from program import output_of

ROOT = Path(__file__).resolve().parents[1]


def write_fanned(source: Path, path: Path) -> None:
    """A trapezoid's strips point to where its sides meet."""
    shutil.copyfile(source, path)
    with h5py.File(path, "r+") as file:
        modules, measurements = file["detector/modules"], file["measurements"]
        (near, far), half_v = modules["half_u"][:].astype(float).T, modules["half_v"][:]
        inverse_radius = (far - near) / (half_v * (near + far))
        modules["fan_radius"] = np.divide(1, inverse_radius, out=np.zeros_like(near), where=near != far)
        lean = (half_v * inverse_radius)[measurements["module"][:]]
        measurements["variance"][:, 0] -= (measurements["local"][:, 0] * lean) ** 2 / 3


def write_hit_lists(sample: Path, path: Path) -> None:
    """CMS's tracks whose measurements are all known."""
    hits = np.genfromtxt(sample / "cms-hits.csv", delimiter=",", names=True, dtype=int)
    with h5py.File(sample / "events.h5") as events:
        ids = events["events/id"][:]
    owned = (hits[hits["event"] == event] for event in ids)
    lists = [[own["measurement"][own["track"] == track] for track in np.unique(own["track"])] for own in owned]
    lists = [[rows for rows in event if rows.min() >= 0] for event in lists]
    with h5py.File(path, "w") as file:
        file.attrs.update(format="trkmpi-tracks", format_version=1)
        file["events/id"], file["events/track_offset"] = ids, np.cumsum([0, *map(len, lists)])
        file["tracks/hit_offset"] = np.cumsum([0, *(len(rows) for event in lists for rows in event)])
        file["hits/measurement"] = np.concatenate([rows for event in lists for rows in event])


def write_forward_tracks(sample: Path, path: Path) -> None:
    header, *rows = (sample / "cms-tracks.csv").read_text().splitlines()
    eta = header.split(",").index("eta")
    path.write_text("\n".join([header, *(row for row in rows if abs(float(row.split(",")[eta])) > 1)]))


def residual_width(fanned: Path, tracks: Path) -> float:
    """Half the central 68% of the unbiased residuals on the modules that are fans."""
    with h5py.File(fanned) as events, h5py.File(tracks) as file:
        on_fan = events["detector/modules/fan_radius"][:][file["hits/module"][:]] != 0
        return float(np.ptp(np.nanpercentile(file["hits/residual"][:, 0][on_fan], [16, 84])) / 2)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build/trkmpi")
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared", help="the folder of outside data")
    parser.add_argument("--sample", default="cms", help="in that folder: cms, or cms/check")
    options = parser.parse_args()
    sample, scorer = options.shared / options.sample, options.shared / "tools/score_cms.py"
    narrows = True
    with tempfile.TemporaryDirectory() as folder:
        fanned, lists, forward, out = (Path(folder, name) for name in ("fan.h5", "lists.h5", "cms.csv", "out.h5"))
        write_fanned(sample / "events.h5", fanned)
        write_hit_lists(sample, lists)
        write_forward_tracks(sample, forward)
        for job, before, after in ("finding", [], []), ("refit", ["refit"], [lists]):
            widths = []
            for strips, events in ("parallel", sample / "events.h5"), ("fanned", fanned):
                output_of(options.program, *before, "--force", "--write", "states", events, *after, out)
                figures = json.loads(output_of(sys.executable, scorer, "--json", forward, out))["pt>0.5"]
                matched = round(figures["found"] * figures["cms_good"])
                print(
                    f"{job:8}{strips:9}{matched:4} of {figures['cms_good']} tracks, "
                    f"pt_width {figures['pt_width']:.2%}, residuals {residual_width(fanned, out):.2f} mm"
                )
                widths.append(figures["pt_width"])
            narrows &= widths[1] < widths[0]
    return 0 if narrows else 1


if __name__ == "__main__":
    sys.exit(main())
