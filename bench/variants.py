#!/usr/bin/env python3
"""Makes several different events, with truth, of one or a few at pile-up 200.

Each variant loses a random choice of its particles, from none to about 7%, with the cells that lie nearest to their
true hits. It gains about ten collisions that trkmpi simulates in the same detector. So the variants differ in size and
in their tracks. They are no easier than their source: on average they gain a few more cells and particles than they
lose, and a lost particle's unlabelled hits stay behind.
"""

import argparse
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray
from program import output_of
from scipy.spatial import KDTree

Table = dict[str, NDArray[Any]]
Event = dict[str, Table]
OFFSETS = {"cells": "events/cell_offset", "truth/hits": "truth/hit_offset", "truth/particles": "truth/particle_offset"}
LEFT_OUT = {"measurement_id"}  # the simulated collisions have none
VARIANTS = 16
ADDED_COLLISIONS = 10
LOSS_OVER_GAIN = 0.8  # with 1, TrackML's variants have 1% fewer tracks than their source
FEWEST_HITS = 3  # of a particle that can be found
MODULE_SPACING = 1e4  # mm: keeps a cell from the hits of other modules


def read_events(path: Path) -> list[Event]:
    with h5py.File(path) as file:
        events: list[Event] = [{} for _ in file["events/id"]]
        for group, offsets in OFFSETS.items():
            for event, first, end in zip(events, file[offsets][:-1], file[offsets][1:], strict=True):
                event[group] = {name: column[first:end] for name, column in file[group].items() if name not in LEFT_OUT}
    return events


def write_events(path: Path, detector_file: Path, events: list[Event]) -> None:
    with h5py.File(detector_file) as old, h5py.File(path, "w") as new:
        new.attrs.update(old.attrs)
        old.copy("detector", new)
        new["events/id"] = np.arange(len(events), dtype=np.uint64)
        for group, offsets in OFFSETS.items():
            for name in events[0][group]:
                pieces = [event[group][name] for event in events]
                new[f"{group}/{name}"] = np.concatenate(pieces)
            new[offsets] = np.cumsum([0, *map(len, pieces)], dtype=np.uint64)


def rows_of(table: Table, rows: NDArray[Any]) -> Table:
    return {name: column[rows] for name, column in table.items()}


def particle_of_cells(event: Event, modules: Table) -> NDArray[Any]:
    """That of the nearest true hit on the cell's module; negative for none."""
    cells, hits = event["cells"], event["truth/hits"]
    half = np.column_stack([modules["half_u"].max(axis=1), modules["half_v"]])
    measured = modules["pitch"] < 1.5 * half  # a strip is one cell long

    def places(module: NDArray[Any], local: NDArray[Any]) -> NDArray[Any]:
        return np.column_stack([module * MODULE_SPACING, local * measured[module]])

    channels = np.column_stack([cells["channel0"], cells["channel1"]])
    local = (channels + 0.5) * modules["pitch"][cells["module"]] - half[cells["module"]]
    _, nearest = KDTree(places(hits["module"], hits["local"])).query(places(cells["module"], local))
    return np.where(hits["module"][nearest] == cells["module"], hits["particle"][nearest], -1)


def copy_activations(cells: Table, model: Table, layer: NDArray[Any]) -> None:
    """Rounds each activation to one that the model has in that layer, so that the cells compress as the model's do."""
    own_layer, model_layer = layer[cells["module"]], layer[model["module"]]
    for label in np.intersect1d(own_layer, model_layer):
        values, here = np.unique(model["activation"][model_layer == label]), own_layer == label
        cells["activation"][here] = values[np.searchsorted(values[:-1], cells["activation"][here])]


def findable_particles(event: Event) -> int:
    particle = event["truth/hits"]["particle"]
    return int(np.count_nonzero(np.bincount(particle[particle >= 0]) >= FEWEST_HITS))


def without(event: Event, cell_particle: NDArray[Any], lost: NDArray[Any]) -> Event:
    """The lost particles keep their rows, but without labelled hits they do not count in a score."""
    hits = event["truth/hits"]
    return event | {
        "cells": rows_of(event["cells"], ~np.isin(cell_particle, lost)),
        "truth/hits": rows_of(hits, ~np.isin(hits["particle"], lost)),
    }


def overlaid(event: Event, added: Event) -> Event:
    both = {
        group: {name: np.concatenate([column, added[group][name]]) for name, column in table.items()}
        for group, table in event.items()
    }
    cells, hits, particles = both["cells"], both["truth/hits"], both["truth/particles"]
    new = hits["particle"][len(event["truth/hits"]["particle"]) :]
    new[new >= 0] += len(event["truth/particles"]["id"])
    for table in (hits, particles):
        table["id"] = np.arange(1, len(table["id"]) + 1, dtype=table["id"].dtype)
    return both | {"cells": rows_of(cells, np.lexsort((cells["channel0"], cells["channel1"], cells["module"])))}


def write_variants(program: Path, source: Path, target: Path, count: int = VARIANTS) -> None:
    simulated = target.with_suffix(".added.h5")
    collisions = ("--pileup", ADDED_COLLISIONS, "--noise", 0)
    output_of(program, "simulate", "--detector", source, "--events", count, *collisions, simulated)
    events, additions = read_events(source), read_events(simulated)
    simulated.unlink()
    with h5py.File(source) as file:
        modules = {name: column[:] for name, column in file["detector/modules"].items()}
    owners = [particle_of_cells(event, modules) for event in events]
    mean_loss = LOSS_OVER_GAIN * min(
        np.mean([len(added["cells"]["module"]) for added in additions]) / np.mean([(o >= 0).sum() for o in owners]),
        np.mean([*map(findable_particles, additions)]) / np.mean([*map(findable_particles, events)]),
    )
    random, variants = np.random.default_rng(1), []
    losses = random.permutation(2 * mean_loss * (np.arange(count) + 0.5) / count)
    for row, (added, loss) in enumerate(zip(additions, losses, strict=True)):
        event, owner = events[row % len(events)], owners[row % len(events)]
        lost = np.flatnonzero(random.random(len(event["truth/particles"]["id"])) < loss)
        copy_activations(added["cells"], event["cells"], modules["layer"])
        variants.append(overlaid(without(event, owner, lost), added))
    write_events(target, source, variants)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", type=Path, metavar="EVENTS.h5", help="a few imported events, with cells and truth")
    parser.add_argument("target", type=Path, metavar="VARIANTS.h5")
    parser.add_argument("--program", type=Path, default=Path(__file__).resolve().parents[1] / "build" / "trkmpi")
    arguments = parser.parse_args()
    if arguments.target.exists():
        parser.error(f"{arguments.target} exists")
    write_variants(arguments.program, arguments.source, arguments.target)


if __name__ == "__main__":
    main()
