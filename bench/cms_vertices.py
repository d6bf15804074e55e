"""Compares vertices with those that CMS found in the same events."""

from pathlib import Path

import h5py
import numpy as np

MATCH_DISTANCE = 0.3  # mm along z


def match_cms_vertices(table: Path, tracks: Path) -> dict[str, float]:
    """How many CMS has, how many of those have one of ours near, and how many of ours have none of theirs."""
    theirs = np.genfromtxt(table, delimiter=",", names=True)
    found = others = 0
    with h5py.File(tracks) as file:
        offset, z = file["events/vertex_offset"][:], file["vertices/position"][:, 2]
        for row, event in enumerate(file["events/id"]):
            ours = z[offset[row] : offset[row + 1]]
            near = abs(theirs["z"][theirs["event"] == event, None] - ours) < MATCH_DISTANCE
            found += int(near.any(axis=1).sum())
            others += int((~near.any(axis=0)).sum())
    return {"cms_vertices": len(theirs), "cms_vertices_found": found, "other_vertices": others}
