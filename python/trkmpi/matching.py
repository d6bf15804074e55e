"""Brings tracks together with their events files: for the hits' places and the user's ids, and for the truth."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, fields, replace
from itertools import pairwise
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trkmpi import verdicts
from trkmpi.arrays import Array, Column, as_type, check_type
from trkmpi.events import OPTIONAL_COLUMNS_VERSION, TRUE_HIT_COLUMNS, TRUE_HIT_IDS, EventsFile
from trkmpi.hdf5 import FormatError
from trkmpi.particles import MatchedParticles, Particles
from trkmpi.table import owners
from trkmpi.tracks import Hits, Tracks, beam_positions
from trkmpi.verdicts import UNLABELLED, UNMATCHED

NO_ID = 2**64 - 1
SAMPLE_HITS = 200  # enough to tell tracks of these events from tracks of others
MOST_ROWS = 1 << 19  # of true hits or measurements that are read at once, unless one event has more
MOST_EVENTS = verdicts.MOST_GROUPS // 2**20  # with the largest detector
MEASUREMENT_IDS = "measurements/id"
NOT_ITS_TRACKS = "the tracks were not made from it"
NO_PARTICLES = Particles(*(np.zeros(0, kind) for kind in ("u8", "f4", "3f8", "3f8", "i8", "i4", "u4")))

Source = EventsFile | str | PathLike[str]


def _ids_in(file: EventsFile) -> str | None:
    """Without the version or the attribute, a dataset of such a name is the user's own."""
    if MEASUREMENT_IDS in file.h5 and "measurements/module" in file.h5:
        return MEASUREMENT_IDS if file.version == OPTIONAL_COLUMNS_VERSION else None
    return TRUE_HIT_IDS if file.has_true_hit_ids else None


@dataclass
class _Run:
    """Consecutive events of one file, and the tracks' hits in them."""

    file: EventsFile
    entries: range
    event: Array  # of each hit, from the run's first
    hits: Hits

    def rows(self, offsets: str) -> tuple[slice, Array]:
        return self.file.rows_in(self.entries, offsets)

    def read(self, dataset: str, column: Column, rows: slice) -> Array:
        values = self.file.read_column(dataset, column, rows)
        self.require(len(values) == rows.stop - rows.start, f"/{dataset} has too few rows")
        return values

    def require(self, holds: Any, fault: str) -> None:
        if not np.all(holds):
            raise FormatError(f"{self.file.path}: {fault}")

    def measurement_ids(self) -> Array:
        rows, offset = self.rows("events/measurement_offset")
        row = offset[self.event] + self.hits.measurement.astype(np.int64)
        fault = f"{NOT_ITS_TRACKS}: their hits are not its measurements"
        self.require(row < offset[self.event + 1], fault)
        # Tracks from the same events' cells pass every other check. A hit has 0 for what a strip does not measure.
        local = self.read("measurements/local", Column("f4", (2,)), rows)[row]
        self.require((self.hits.local == local) | (self.hits.local == 0), fault)
        return np.asarray(self.read(MEASUREMENT_IDS, Column("u8"), rows)[row])

    def true_hits(self, particle_offset: Array) -> tuple[Array, Array]:
        """The true hit that each hit lies on, and each true hit's particle. Both count from the run's first."""
        rows, offset = self.rows("truth/hit_offset")
        names = "module", "local", "particle"
        module, local, label = (self.read(f"truth/hits/{name}", TRUE_HIT_COLUMNS[name], rows) for name in names)
        event, pitch = owners(np.diff(offset)), self.file.detector.pitch.astype(np.float64)
        self.require(module < len(pitch), "/truth/hits/module names a module that the detector lacks")
        is_known = (label >= UNLABELLED) & (label < np.diff(particle_offset)[event])
        self.require(is_known, "/truth/hits/particle names a row that its event does not have")
        own = self.hits.module
        to_grid = self.file.detector.to_grid
        places = self.event * len(pitch) + own, to_grid(own, self.hits.local) / pitch[own]
        found = verdicts.nearest(*places, event * len(pitch) + module, to_grid(module, local) / pitch[module])
        # Other events may have the same detector and ids, as those of another random seed do. Only their hits tell.
        stray = (found == UNMATCHED)[np.diff(offset)[self.event] > 0]
        fault = f"{NOT_ITS_TRACKS}: {stray.sum()} of {len(stray)} hits lie on no true hit"
        self.require(len(stray) < SAMPLE_HITS or 2 * stray.sum() <= len(stray), fault)
        return found, np.where(label >= 0, particle_offset[event] + label, label)


class Matcher:
    """Serves any number of Tracks of one run, and gives them all the same columns. One path is open at a time."""

    def __init__(
        self, events: Source | Sequence[Source], min_hits: int = 5, detector: str | PathLike[str] | None = None
    ) -> None:
        self._sources = [events] if isinstance(events, EventsFile | str | PathLike) else list(events)
        self._min_hits, self._detector, self._opened = min_hits, detector, ExitStack()
        self._current: tuple[int, EventsFile] | None = None
        self.has_truth = self.has_ids = False
        self.particles_an_event = 0.0
        for file in map(self._open, range(len(self._sources))):
            self.has_ids |= _ids_in(file) is not None
            if "truth" in file.h5:
                self.has_truth = True
                mean = len(file.find("truth/particles/id")) / max(len(file), 1)
                self.particles_an_event = max(self.particles_an_event, mean)

    def close(self) -> None:
        self._current = None
        self._opened.close()

    def _open(self, place: int) -> EventsFile:
        if self._current is None or self._current[0] != place:
            self.close()
            source = self._sources[place]
            if not isinstance(source, EventsFile):
                source = self._opened.enter_context(EventsFile(source, self._detector))
            self._current = place, source
        return self._current[1]

    def _origins(self, tracks: Tracks, entries: ArrayLike | None) -> tuple[Array, Array]:
        """For each of the tracks' events, its file among the sources and its row there."""
        count, given = len(tracks.events), len(self._sources)
        if entries is None and "events/entry" in tracks.columns:
            place, entry = (tracks.columns[f"events/{name}"].astype(np.int64) for name in ("input", "entry"))
            if given == 1 and np.all(place == place[:1]):
                return np.zeros_like(place), entry
            if given != (inputs := len(tracks.columns["inputs/beam_position"])):
                raise ValueError(f"the tracks are from {inputs} input(s), not {given}: give all, in the run's order")
            return place, entry
        if given != 1:
            raise ValueError(f"give the one events file that these tracks are from, not {given}")
        file = self._open(0)
        are_first = np.array_equal(tracks.columns.get("events/id", ()), file.ids[:count])
        if entries is None and tracks.events.start == 0 and count != len(file) and not are_first:
            raise ValueError(f"{file.path} has {len(file)} events, the tracks {count}: give their rows as `entries`")
        rows = tracks.events if entries is None else as_type("entries", entries, "i8").ravel()
        if len(rows) != count:
            raise ValueError(f"the tracks are of {count} events, but `entries` has {len(rows)} rows")
        return np.zeros(count, np.int64), np.array([file.row(row) for row in rows], np.int64)

    def _runs(self, place: Array, entry: Array) -> Iterator[tuple[EventsFile, slice]]:
        breaks = 1 + np.flatnonzero((np.diff(place) != 0) | (np.diff(entry) != 1))
        for first, end in pairwise([0, *breaks, len(entry)] if len(entry) else []):
            file = self._open(place[first])
            tables = [name for name in ("truth/hits/module", MEASUREMENT_IDS) if name in file.h5]
            rows = max((file.find(name).size for name in tables), default=0)
            step = int(np.clip(MOST_ROWS * len(file) // max(rows, 1), 1, MOST_EVENTS))
            yield from ((file, slice(start, min(start + step, end))) for start in range(first, end, step))

    def match(self, tracks: Tracks, entries: ArrayLike | None = None) -> Tracks:
        if tracks.hits is None:
            raise ValueError("the tracks cannot be matched to events, as their hits were omitted")
        place, entry = self._origins(tracks, entries)
        found = _Findings(tracks, tracks.hits, self._min_hits)
        for file, events in self._runs(place, entry):
            found.add(file, range(entry[events.start], entry[events.stop - 1] + 1), events)
        columns = {**tracks.columns, "events/id": found.event_ids}
        columns |= {"hits/geometry_id": found.geometry_id, "hits/position": found.position}
        if self.has_ids:
            columns["hits/id"] = found.ids
        if not self.has_truth:
            return replace(tracks, columns=columns)
        return found.with_truth(replace(tracks, columns={**columns, "hits/particle": found.label}))


class _Findings:
    """What the files have told so far of one Tracks."""

    def __init__(self, tracks: Tracks, hits: Hits, min_hits: int) -> None:
        self.tracks, self.hits, self.min_hits = tracks, hits, min_hits
        self.beams = beam_positions(tracks)
        self.event = tracks.event[hits.track] - tracks.events.start
        self.by_event = np.argsort(self.event, kind="stable")
        self.hit_offset = np.searchsorted(self.event[self.by_event], np.arange(len(tracks.events) + 1))
        self.event_ids, self.geometry_id = np.zeros(len(tracks.events), "u8"), np.zeros(len(hits), "u8")
        self.position, self.ids = np.zeros((len(hits), 3), "f4"), np.full(len(hits), NO_ID, "u8")
        self.true_hit, self.label = np.full(len(hits), UNMATCHED), np.full(len(hits), UNLABELLED)
        self.particle_count = 0
        nothing = {"event": np.zeros(0, int), "listed": np.zeros(0, int), "counted": np.zeros(0, bool)}
        self.particles: list[dict[str, Array]] = [vars(NO_PARTICLES) | nothing]

    def add(self, file: EventsFile, entries: range, events: slice) -> None:
        rows = self.by_event[self.hit_offset[events.start] : self.hit_offset[events.stop]]
        run = _Run(file, entries, self.event[rows] - events.start, self.hits[rows])
        self._check_origin(run, events)
        self.event_ids[events] = file.ids[entries.start : entries.stop].ravel()
        self.geometry_id[rows] = file.detector.geometry_id[run.hits.module]
        self.position[rows] = file.detector.to_global(run.hits.module, run.hits.local)
        if _ids_in(file) == MEASUREMENT_IDS:
            self.ids[rows] = run.measurement_ids()
        if "truth" in file.h5:
            self._add_truth(run, events, rows)

    def _check_origin(self, run: _Run, events: slice) -> None:
        columns, own = self.tracks.columns, run.file.detector.geometry_id
        same = np.array_equal(columns.get("detector/modules/geometry_id", own), own)
        run.require(same and np.all(run.hits.module < len(own)), f"{NOT_ITS_TRACKS}: their detectors differ")
        run.require(run.entries.stop <= len(run.file), f"{NOT_ITS_TRACKS}: it has only {len(run.file)} events")
        if "events/id" in columns:
            ids = run.file.ids[run.entries.start : run.entries.stop].ravel()
            run.require(ids == columns["events/id"][events], f"{NOT_ITS_TRACKS}: their events have other ids")

    def _add_truth(self, run: _Run, events: slice, rows: Array) -> None:
        particle_rows, offset = run.rows("truth/particle_offset")
        particles = run.file.particles_in(particle_rows)
        whole = [len(column) == offset[-1] for column in vars(particles).values() if column is not None]
        run.require(whole, "/truth/particles has too few rows")
        true_hit, label = run.true_hits(offset)
        matched = true_hit != UNMATCHED
        rows, true_hit = rows[matched], true_hit[matched]
        self.true_hit[rows] = true_hit
        self.label[rows] = np.where(label >= 0, self.particle_count + label, label)[true_hit]
        if _ids_in(run.file) == TRUE_HIT_IDS:
            self.ids[rows] = run.read(TRUE_HIT_IDS, Column("u8"), run.rows("truth/hit_offset")[0])[true_hit]

        listed = np.bincount(label[label >= 0], minlength=len(particles))
        defaults = {"hits": listed.astype("u4"), "collision": np.full(len(particles), -1)}
        particles = replace(particles, **{name: of for name, of in defaults.items() if vars(particles)[name] is None})
        detector = run.file.detector
        beam = detector.beam.position if self.beams is None else self.beams[events.start]
        event = self.tracks.events.start + events.start + owners(np.diff(offset))
        counted = verdicts.counted(particles, listed, detector, None if self.tracks.reference else beam, self.min_hits)
        self.particles.append(vars(particles) | {"event": event, "listed": listed, "counted": counted})
        self.particle_count += len(particles)

    def with_truth(self, tracks: Tracks) -> Tracks:
        joined = {name: np.concatenate([part[name] for part in self.particles]) for name in self.particles[0]}
        plain = Particles(**{each.name: joined[each.name] for each in fields(Particles)})
        listed = joined.pop("listed")
        truth = verdicts.judge(self.hits.track, self.true_hit, self.label, tracks.index_in_event, plain, listed)
        found = np.bincount(truth.particle[truth.finds], minlength=len(plain)) > 0
        return replace(tracks, truth=truth, particles=MatchedParticles(**joined, found=found, events=tracks.events))


def match(
    tracks: Tracks, events: Source | Sequence[Source], *, entries: ArrayLike | None = None, min_hits: int = 5
) -> Tracks:
    """The same tracks, with `truth` and `particles`, and with their hits' `position`, `geometry_id`, `id`, `particle`.

    `events` is the events file or its path, or a list of the run's inputs. Tracks from a file know their events' rows
    there. The tracker's need those as `entries`, unless they are all of the file's or came from `events.data()`.
    """
    check_type("tracks", tracks, Tracks)
    matcher = Matcher(events, min_hits)
    try:
        return matcher.match(tracks, entries)
    finally:
        matcher.close()
