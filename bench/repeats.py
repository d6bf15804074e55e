"""Makes long inputs of several events, stored in various ways, and checks that a run gave each the tracks it should."""

import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

COMPARED_EVENTS = 32


def shuffled_order(distinct: int, events: int) -> NDArray[Any]:
    """Takes every event once in each round, in a new order, so that batches differ in size."""
    random = np.random.default_rng(1)
    return np.concatenate([random.permutation(distinct) for _ in range(0, events, distinct)])[:events]


def write_gzip(file: h5py.File, name: str, values: NDArray[Any]) -> None:
    """What h5py writes for compression="gzip" and shuffle=True, but with the chunks deflated side by side."""
    column = file.create_dataset(name, values.shape, values.dtype, compression="gzip", shuffle=True)
    rows, level = column.chunks[0], column.compression_opts

    def deflate(start: int) -> bytes:
        chunk = values[start : start + rows]
        return zlib.compress(np.pad(chunk, (0, rows - len(chunk))).view(np.uint8).reshape(rows, -1).T.tobytes(), level)

    starts = range(0, len(values), rows)
    with ThreadPoolExecutor() as pool:
        for start, chunk in zip(starts, pool.map(deflate, starts), strict=True):
            column.id.write_direct_chunk((start,), chunk)


def write_repeats(
    source: Path, target: Path, order: NDArray[Any], form: str = "plain", shares: Sequence[float] | None = None
) -> Path:
    """Event i is the source's row order[i], which becomes its id, or the first shares[i] of that row's cells.

    The form is "plain", "gzip", "wide" for int64 and float64, or "unsorted" for cells in random order.
    """
    with h5py.File(source) as old, h5py.File(target, "w") as new:
        new.attrs.update(old.attrs)
        old.copy("detector", new)
        offset = old["events/cell_offset"][: order.max() + 2].astype(np.int64)
        sizes, rows = np.diff(offset), np.arange(offset[-1])
        if form == "unsorted":
            random = np.random.default_rng(1)
            rows = np.concatenate([random.permutation(event) for event in np.split(rows, offset[1:-1])])
        kept = sizes[order] if shares is None else (sizes[order] * shares).astype(np.int64)
        starts = np.cumsum([0, *kept])
        new["events/id"], new["events/cell_offset"] = order.astype(np.uint64), starts.astype(np.uint64)
        for name, column in old["cells"].items():
            values = column[: offset[-1]][rows]
            if form == "wide":
                values = values.astype(np.float64 if name == "activation" else np.int64)
            events = [values[first : first + size] for first, size in zip(offset[order], kept, strict=True)]
            if form == "gzip":
                write_gzip(new, f"cells/{name}", np.concatenate(events))
                continue
            repeated = new.create_dataset(f"cells/{name}", (starts[-1],), values.dtype)
            for start, event in zip(starts, events, strict=False):
                repeated[start : start + len(event)] = event
    return target


def inputs_for(repeats: Path, events: int) -> tuple[list[object], NDArray[Any]]:
    """The arguments of a run that names the file as often as it takes, and the source's row for each of its events."""
    with h5py.File(repeats) as file:
        order = file["events/id"][:].astype(np.int64)
    return ["--events", f":{events}", *[repeats] * -(-events // len(order))], np.resize(order, events)


def event_bits(file: h5py.File, event: int, with_hits: bool) -> dict[str, bytes]:
    first, end = map(int, file["events/track_offset"][event : event + 2])
    columns = {f"tracks/{name}": column[first:end] for name, column in file["tracks"].items() if name != "hit_offset"}
    if with_hits:
        offset = file["tracks/hit_offset"][first : end + 1]
        columns["tracks/hit_offset"] = np.diff(offset)
        columns |= {f"hits/{name}": column[offset[0] : offset[-1]] for name, column in file["hits"].items()}
    return {name: values.tobytes() for name, values in columns.items()}


def check_repeats(scored: Path, repeated: Path, order: NDArray[Any], with_hits: bool = True) -> None:
    """Compares every event's number of tracks, and all the bits of a sample from the first event to the last."""
    with h5py.File(scored) as once, h5py.File(repeated) as many:
        if not np.array_equal(np.diff(many["events/track_offset"][:]), np.diff(once["events/track_offset"][:])[order]):
            raise RuntimeError("the events' numbers of tracks differ from the scored run's")
        expected = {row: event_bits(once, row, with_hits) for row in set(order)}
        for event in np.unique(np.linspace(0, len(order) - 1, COMPARED_EVENTS).astype(int)):
            found = event_bits(many, event, with_hits)
            if wrong := [name for name, bits in expected[order[event]].items() if found.get(name) != bits]:
                raise RuntimeError(f"event {event} differs from the scored run in {', '.join(wrong)}")
