"""Makes long inputs of a few events, and checks that a run gave every repeat the same tracks."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import h5py
import numpy as np

CHUNK_ROWS = 1 << 20
EVENTS_AT_ONCE = 64


def write_repeats(source: Path, target: Path, events: int) -> None:
    """Interleaves repeats of the source's events, stored as the importer stores them: chunked and unfiltered."""
    with h5py.File(source) as old, h5py.File(target, "w") as new:
        new.attrs.update(old.attrs)
        old.copy("detector", new)
        ids, offsets = old["events/id"][:], old["events/cell_offset"][:]
        rounds = -(-events // len(ids))
        new["events/id"] = np.tile(ids, rounds)
        new["events/cell_offset"] = np.cumsum(np.insert(np.tile(np.diff(offsets), rounds), 0, 0), dtype=np.uint64)
        for name, column in old["cells"].items():
            block = np.tile(column[:], -(-min(events, EVENTS_AT_ONCE) // len(ids)))
            rows = rounds * len(column)
            copy = new.create_dataset(f"cells/{name}", (rows,), column.dtype, chunks=(min(CHUNK_ROWS, rows),))
            for start in range(0, rows, len(block)):
                copy[start : start + len(block)] = block[: rows - start]


def repeats_itself(first: Path, repeated: Path, name: str) -> bool:
    with h5py.File(first) as once, h5py.File(repeated) as many:
        rounds = len(many["events/id"]) // len(once["events/id"])
        expected, found = once[name][:], many[name]
        if name.endswith("_offset"):
            expected, found = np.diff(expected), np.diff(found[:])
        rows = len(expected)
        pieces = (found[start * rows : (start + 1) * rows].tobytes() for start in range(rounds))
        return len(found) == rounds * rows and all(piece == expected.tobytes() for piece in pieces)


def differing_columns(first: Path, repeated: Path) -> list[str]:
    """The columns of `repeated` that are not, bit for bit, `first`'s again and again."""
    with h5py.File(first) as once:
        names = [f"{group}/{column}" for group in ("tracks", "hits") for column in once[group]]
    with ProcessPoolExecutor() as pool:
        same = list(pool.map(partial(repeats_itself, first, repeated), names))
    return [name for name, equal in zip(names, same, strict=True) if not equal]
