"""Makes and scores the events that speed.py times."""

import json
import os
from collections.abc import Iterable
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import h5py
from odd import import_odd
from program import output_of, timed_run
from repeats import shuffled_order, write_repeats
from variants import VARIANTS, read_events, write_events, write_variants

SIMULATED_EVENTS = 4
FILE_CELLS = 220_000_000  # 500 TrackML events, far more than any cache holds; a run names the file several times
MEMORY_CELLS = 28_000_000  # several batches
SCORED_POOL = "3G"  # small enough for all the scored runs to share a GPU


@dataclass(frozen=True)
class Work:
    """What a row of a table runs."""

    sample: str
    preset: str = "standard"
    form: str = "plain"  # one of write_repeats', "packed", or "memory" for a short plain file
    options: tuple[str, ...] = ()
    cores: int | None = None  # all

    @property
    def pileup(self) -> int:
        """That of a simulated sample; otherwise 0."""
        return int(self.sample.partition("pileup-")[2] or 0)


@dataclass(frozen=True)
class Inputs:
    build: Path
    shared: Path
    folder: Path
    device: str
    events: int

    @property
    def program(self) -> Path:
        return self.build / "trkmpi"

    def imported(self, work: Work) -> Path:
        return self.folder / f"{work.sample}-imported.h5"

    def distinct(self, work: Work) -> Path:
        return self.folder / f"{work.sample}.h5"

    def repeats(self, work: Work) -> Path:
        return self.folder / f"{work.sample}-{work.form}.h5"

    def scored(self, work: Work) -> Path:
        return self.folder / f"{work.sample}-{work.preset}-tracks.h5"

    def import_sample(self, work: Work) -> None:
        source = self.shared / work.sample
        layout = ("import", "trackml", "--detector", source / "detectors.csv.gz")
        arguments = {
            "odd": tuple(import_odd(self.shared, "odd/ttbar200", "cells")),
            "trackml": (*layout, source / "full"),
            "traccc-toy": (*layout, "--setup", Path(__file__).with_name("traccc-toy.json"), source / "events"),
        }
        output_of(self.program, *arguments[work.sample], self.imported(work))

    def simulate(self, work: Work, seed: int) -> Path:
        path = self.folder / f"{work.sample}-seed-{seed}.h5"
        output_of(self.program, "simulate", "--events", 1, "--pileup", work.pileup, "--seed", seed, path)
        return path

    def make_distinct(self, work: Work) -> None:
        if work.pileup:
            seeds = range(1, min(SIMULATED_EVENTS, self.events) + 1)
            with ProcessPoolExecutor(len(seeds)) as pool:
                paths = list(pool.map(self.simulate, [work] * len(seeds), seeds))
            write_events(self.distinct(work), paths[0], [read_events(path)[0] for path in paths])
        else:
            self.import_sample(work)
            write_variants(self.program, self.imported(work), self.distinct(work), min(VARIANTS, self.events))

    def make_repeats(self, work: Work) -> None:
        with h5py.File(self.distinct(work)) as file:
            distinct, cells = len(file["events/id"]), len(file["cells/module"])
        rounds = max((MEMORY_CELLS if work.form == "memory" else FILE_CELLS) // cells, 1)
        order = shuffled_order(distinct, min(rounds * distinct, self.events))
        if work.form == "packed":
            plain = write_repeats(self.distinct(work), self.repeats(work).with_suffix(".plain.h5"), order)
            output_of(self.program, "pack", plain, self.repeats(work))
            plain.unlink()
        else:
            write_repeats(
                self.distinct(work), self.repeats(work), order, "plain" if work.form == "memory" else work.form
            )

    def score(self, work: Work, events: Path, tracks: Path) -> dict[str, str]:
        options = ("--device", self.device, "--preset", work.preset, "--memory", SCORED_POOL)
        timed_run(self.program, *options, events, tracks)
        min_hits = 3 if work.sample == "traccc-toy" else 5
        score = json.loads(output_of(self.program, "score", "--json", "--min-hits", min_hits, events, tracks))
        return {"efficiency": f"{score['efficiency_pt1']:.2%}", "fakes": f"{score['fake_rate']:.2%}"}


class Prepared:
    """Makes all that these rows need side by side, before anything is timed. A failure waits for the rows it spoils."""

    def __init__(self, inputs: Inputs, works: Iterable[Work]) -> None:
        self.inputs = inputs
        self.made: dict[Path, Future[None]] = {}
        self.scores: dict[Path, Future[dict[str, str]]] = {}
        works = sorted(works, key=lambda work: work.pileup)  # the order in which the samples are ready
        with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            for work in works:
                if inputs.distinct(work) not in self.made:
                    self.made[inputs.distinct(work)] = pool.submit(inputs.make_distinct, work)
            for work in works:
                if self.made[inputs.distinct(work)].exception():
                    continue
                if inputs.repeats(work) not in self.made:
                    self.made[inputs.repeats(work)] = pool.submit(inputs.make_repeats, work)
                if (tracks := inputs.scored(work)) not in self.scores:
                    self.scores[tracks] = pool.submit(inputs.score, work, inputs.distinct(work), tracks)

    def physics(self, work: Work) -> dict[str, str]:
        """The efficiency and fake rate; raises whatever went wrong in making the row's inputs."""
        self.made[self.inputs.distinct(work)].result()
        self.made[self.inputs.repeats(work)].result()
        return self.scores[self.inputs.scored(work)].result()
