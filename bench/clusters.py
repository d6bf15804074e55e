#!/usr/bin/env python3
"""Measures `trkmpi pack --clusters` on simulated heavy-ion events, and prints each figure beside its target.

The exit status is 1 if a target is missed. The targets for speed are an H100's, and are judged only on a GPU.
"""

import argparse
import json
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from math import inf
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from tpc import ROOT, Bench, Figure, show

PACK = ("pack", "--clusters")
ON_TRACKS = 2  # the word of an event that counts them


def stored_bytes(group: h5py.Group) -> int:
    sizes: list[int] = []
    group.visititems(lambda _, item: sizes.append(item.id.get_storage_size()) if hasattr(item, "dtype") else None)
    return sum(sizes)


def bytes_of(packed: Path) -> int:
    """The whole file, less the values of its detector and truth."""
    with h5py.File(packed) as file:
        return packed.stat().st_size - stored_bytes(file["detector"]) - stored_bytes(file["truth"])


def clusters_in(packed: Path) -> int:
    with h5py.File(packed) as file:
        return int(file["events/measurement_offset"][-1])


def sizes(bench: Bench, events: Path, packed: Path) -> list[Figure]:
    loose = bench.run("loose", "--stop-after", "clustering", events, command=PACK)
    dropped = bench.run("dropped", "--drop-loopers", events, command=PACK)
    clusters = clusters_in(packed)
    with h5py.File(packed) as file, h5py.File(events) as cells:
        starts = file["measurements/packed/offset"][:-1].astype(np.int64)
        on_tracks = int(file["measurements/packed/words"][starts + ON_TRACKS].sum())
        cell_bytes = stored_bytes(cells["cells"])
    return [
        Figure("clusters an event", clusters / len(starts)),
        Figure("share of them on tracks", on_tracks / clusters),
        Figure("bits a cluster", 8 * bytes_of(packed) / clusters, high=28),
        Figure("bits a cluster without tracks", 8 * bytes_of(loose) / clusters),
        Figure("share saved by tracks", 1 - bytes_of(packed) / bytes_of(loose), low=0.15),
        Figure("bytes of the cells over those of the file", cell_bytes / bytes_of(packed)),
        Figure("share of the clusters that --drop-loopers drops", 1 - clusters_in(dropped) / clusters),
        Figure("share of the bytes that it saves", 1 - bytes_of(dropped) / bytes_of(packed)),
    ]


def score_of(bench: Bench, events: Path) -> Any:
    return json.loads(bench.trkmpi("score", "--json", events, bench.run(f"tracks-of-{events.stem}", events)))


def physics(cells: Any, packed: Any) -> list[Figure]:
    figures = []
    for name in ("efficiency_pt0.5", "efficiency_pt0.15"):
        change = 100 * (packed[name] - cells[name])
        figures += [Figure(f"{name} from cells", cells[name]), Figure("points more when packed", change, -0.1, 0.1)]
    return [
        *figures,
        Figure("pT resolution from cells", cells["pt_resolution"]),
        Figure("times that when packed", packed["pt_resolution"] / cells["pt_resolution"], 0.98, 1.02),
        Figure("fake rate from cells", cells["fake_rate"]),
        Figure("fake rate when packed", packed["fake_rate"]),
    ]


def without_truth(events: Path) -> Path:
    """As a detector's data are."""
    bare = events.with_name(f"bare-{events.name}")
    with h5py.File(events) as source, h5py.File(bare, "w") as target:
        target.attrs.update(source.attrs)
        for name in set(source) - {"truth"}:
            source.copy(name, target)
    return bare


def rates(bench: Bench, events: Path, packed: Path) -> list[Figure]:
    def timing(events: Path, copies: int, *arguments: object, command: tuple[str, ...] = ()) -> Any:
        path = bench.work / "timing.json"
        bench.run("timed", "--timing", path, *arguments, *[events] * copies, command=command).unlink()
        return json.loads(path.read_text())

    def rate(name: str, measured: Any, target: float = -inf) -> Figure:
        return Figure(f"events/s {name}, over {measured['events']}", measured["events_per_second"], low=target)

    copies, decoding = bench.options.copies, ("--stop-after", "clustering")
    packing_alone = timing(events, 1, "--streams", 1, command=PACK)["stage_ms_per_event"]
    decoding_alone = timing(packed, 4, "--streams", 1, "--batch", 1, *decoding)["stage_ms_per_event"]
    return [
        rate("from cells to the packed file", timing(events, copies, command=PACK), 60),
        rate("the same without truth to copy", timing(without_truth(events), copies, command=PACK), 60),
        rate("decoded", timing(packed, 4 * copies, *decoding), 300),
        rate("from cells to tracks", timing(events, copies)),
        rate("from the packed file to tracks", timing(packed, copies)),
        Figure("packing on one stream, ms", packing_alone["packing"]),
        Figure("decoding on one stream, ms", decoding_alone["clustering"]),
    ]


def measure(bench: Bench) -> bool:
    print(f"{bench.options.particles} particles, --device {bench.options.device}")
    print("\n| figure | value | target | |\n|---|---|---|---|")
    bench.simulate(bench.options.particles)
    events = bench.events(bench.options.particles)
    packed = bench.run("packed", events, command=PACK)
    missed = [show(sizes(bench, events, packed))]
    with ThreadPoolExecutor(2 if bench.on_gpu else 1) as pool:
        missed.append(show(physics(*pool.map(lambda source: score_of(bench, source), (events, packed)))))
    if bench.on_gpu:
        missed.append(show(rates(bench, events, packed)))
    return any(missed)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="the CPU leaves out the rates")
    parser.add_argument("--program", type=Path, default=ROOT / "build" / "trkmpi")
    parser.add_argument("--mpirun", default="mpirun")
    parser.add_argument("--work", type=Path, default=Path("/dev/shm"), help="where files stand meanwhile: up to 20 GB")
    parser.add_argument("--particles", type=int, default=10000)
    parser.add_argument("--events", type=int, default=4, help="distinct ones")
    parser.add_argument("--copies", type=int, default=64, help="of those in a timed run")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="changes the tpc preset")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="trkmpi-clusters-", dir=options.work) as work:
        return measure(Bench(options, Path(work)))


if __name__ == "__main__":
    sys.exit(int(main()))
