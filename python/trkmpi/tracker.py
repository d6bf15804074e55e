"""Reconstructs events that are in memory, with the program's results."""

import json
import os
import re
import threading
import warnings
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_void_p, string_at
from operator import index
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trkmpi.arrays import Column, as_column, as_offsets, as_row
from trkmpi.detector import Detector
from trkmpi.events import rows_table
from trkmpi.given import Given, check_beam, check_reference, given_columns, track_offset, tracks_handle
from trkmpi.library import ANY_STREAM, CPU, TYPES, Handle, Input, c_text, detector_handle, library
from trkmpi.library_results import Lease, ResultColumns, ResultsPool
from trkmpi.propagation import DIRECTIONS, Propagated, propagate
from trkmpi.tracks import REFERENCE, ReferencePlane, Tracks

EXTRAS = {"measurements": 1, "cell-links": 2, "seeds": 4, "states": 8}
GPU_STREAMS = 16
EVENT_IDS = Column("u8")
Config = str | os.PathLike[str] | Mapping[str, Any] | None
Settings = Mapping[str, Any] | Iterable[str]


class BadEventError(ValueError):
    """An event cannot be reconstructed. The message names the cell or the measurement."""


class TrackerWarning(UserWarning):
    """Tracks may be lost or wrong: a bound on work was reached, or the detector is not as it is described."""


def choose_gpu(device: str) -> int:
    """Its ordinal, or CPU."""
    if not (match := re.fullmatch(r"auto|cpu|cuda(?::(\d{1,4}))?", str(device).lower())):
        raise ValueError(f'device is {device!r}, but must be "auto", "cpu", "cuda" or "cuda:NUMBER"')
    if match[0] == "cpu":
        return CPU
    # With the usual 8, a long kernel holds up another stream's. CUDA reads it at its first call.
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", str(GPU_STREAMS))
    return CPU if match[0] == "auto" and library().gpu_count() == 0 else int(match[1] or 0)


def extras_of(write: str | Iterable[str]) -> int:
    names = set(filter(None, write.split(",")) if isinstance(write, str) else write)
    for name in names - EXTRAS.keys():
        raise ValueError(f"write has {name!r}, but may have {', '.join(EXTRAS)}")
    return sum(EXTRAS[name] for name in names)


def config_handle(preset: str | None, config: Config, settings: Settings) -> Handle:
    handle = Handle("config", None if preset is None else c_text(preset))
    if isinstance(config, Mapping):
        library().config_apply_json(handle, c_text(json.dumps(config, default=lambda value: value.tolist())))
    elif config is not None:
        try:
            library().config_apply_json(handle, c_text(Path(config).read_text("utf-8-sig")))
        except ValueError as error:
            raise ValueError(f"{config}: {error}") from None
    if isinstance(settings, Mapping):
        settings = [f"{key}={int(it) if isinstance(it, bool | np.bool_) else it}" for key, it in settings.items()]
    for setting in [settings] if isinstance(settings, str) else settings:
        library().config_set(handle, c_text(setting))
    return handle


def dump(config: Handle) -> dict[str, Any]:
    text = c_void_p()
    library().config_dump(config, text)
    try:
        return dict(json.loads(string_at(text)))
    finally:
        library().free(text)


def call_interruptibly(arguments: tuple[Any, ...], lease: Lease) -> None:
    """Python sees Ctrl-C only in its main thread, and only outside C. So that waits while another makes the call."""
    with ThreadPoolExecutor(1) as other:
        try:
            other.submit(library().reconstruct, *arguments).result()
        except BaseException:
            lease.hand_back.detach()  # they may stay cancelled
            library().results_cancel(lease.results)
            raise


class Tracker:
    """A detector and a configuration on one device. Any number of threads may use it at once.

    `preset`, `config` (a JSON file, or its content as a dict), `settings` ({"fit.mass": 0.10566}) and `write` are the
    program's --preset, --config, --set and --write. `device` is "auto", "cpu", "cuda" or "cuda:NUMBER". `streams`
    and `memory`, in bytes, change only the speed.
    """

    def __init__(
        self,
        detector: Detector,
        preset: str | None = "standard",
        device: str = "auto",
        *,
        config: Config = None,
        settings: Settings = (),
        write: str | Iterable[str] = (),
        streams: int | None = None,
        memory: int | None = None,
    ) -> None:
        if not isinstance(detector, Detector):
            raise TypeError(f"a Tracker takes a Detector, such as events.detector, not {type(detector).__name__}")
        self.detector, self._beam = detector, detector.beam.position.copy()
        self._gpu = choose_gpu(device)
        self.device = "cpu" if self._gpu == CPU else f"cuda:{self._gpu}"
        usual_streams = len(os.sched_getaffinity(0)) if self._gpu == CPU else GPU_STREAMS
        self.streams = int(as_row("streams", usual_streams if streams is None else streams, Column("u2")))
        self._memory = int(as_row("memory", 0 if memory is None else memory, Column("u8")))
        self._results = ResultsPool(extras_of(write), most_idle=self.streams + 1)
        self._config, self._detector = config_handle(preset, config, settings), detector_handle(detector)
        self._extends = bool(self.config["extension"]["enabled"])
        self._warned: set[str] = set()
        self._lock = threading.Lock()
        self._handles: dict[bool, Handle] | None = {}
        plane = np.zeros(12, "f4")
        self._plane = plane if library().tracker_reference_plane(self._handle(self._extends), plane) else None

    @property
    def reference(self) -> ReferencePlane | None:
        """That of the tracks which it gives and takes; None if they are at the perigee."""
        return ReferencePlane.of(self._plane)

    @property
    def config(self) -> dict[str, Any]:
        """Every option, as `trkmpi config` prints them."""
        return dump(self._config)

    def _handle(self, extends: bool) -> Handle:
        """One of the library's trackers either extends or refits, so a second is made when the other is wanted."""
        if (handles := self._handles) is None:
            raise ValueError("the Tracker is closed")
        if extends not in handles:
            with self._lock:
                if extends not in handles:
                    config = config_handle(None, self.config, {"extension.enabled": extends})
                    handles[extends] = Handle("tracker", self._detector, config, self._gpu, self.streams, self._memory)
        return handles[extends]

    def reconstruct(self, **data: Any) -> Tracks:
        """Finds the tracks and vertices of one event, or with `offset` of several.

        Cells are module=, channel0=, channel1= and activation=. Measurements are module=, local= and variance=, and
        optionally charge=, peak=, width= and flags=. Event i owns rows offset[i] up to offset[i + 1].
        `ids` and `first_event` name the events in the result. With keep_going=True a bad event raises nothing, but has
        no tracks and a nonzero tracks.columns["events/status"].
        """
        return self._run(self._handle(self._extends), None, **data)

    def refit(self, tracks: Given, **data: Any) -> Tracks:
        """Fits each of the tracks to its hits. `data` are its events, as `reconstruct` takes them."""
        return self._run_given(False, tracks, data)

    def extend(self, tracks: Given, **data: Any) -> Tracks:
        """Follows each of the tracks into the outer layers, and updates it with the hits that it finds there."""
        return self._run_given(True, tracks, data)

    def follow(self, seeds: Given, **data: Any) -> Tracks:
        """Runs the CKF from each seed's first hits. One that gives no track has a row of NaN, without hits."""
        return self._run_given(self._extends, seeds, data, are_seeds=True)

    def _run_given(self, extends: bool, tracks: Given, data: dict[str, Any], are_seeds: bool = False) -> Tracks:
        check_reference(tracks, self.reference)
        columns = given_columns(tracks)
        if "tracks/hit_offset" not in columns:
            if are_seeds or not extends:
                raise ValueError("tracks/hit_offset is missing, and tracks without hits cannot be refitted or followed")
            check_beam(tracks, self._beam)
        if isinstance(tracks, Tracks):
            events = 1 if data.get("offset") is None else len(data["offset"]) - 1
            if events != len(tracks.events):
                advice = "a selection keeps all its events, so give them all, or take the tracks of these alone"
                raise ValueError(f"the tracks are of {len(tracks.events)} events, but the data of {events}: {advice}")
            columns["events/track_offset"] = track_offset(tracks)
            data.setdefault("first_event", tracks.events.start)
        if "events/id" in columns:
            ids = as_column("ids", np.ravel(data.setdefault("ids", columns["events/id"])), EVENT_IDS)
            if not np.array_equal(ids, columns["events/id"]):
                raise ValueError(f"the tracks are of the events {columns['events/id']}, but the data of {ids}")
        found = self._run(self._handle(extends), tracks_handle(columns, are_seeds), **data)
        status, limited = found.columns["events/status"], found.columns["events/limited"]
        status[:] = np.where(status, status, columns.get("events/status", 0))
        limited |= columns.get("events/limited", 0)
        return found

    def _run(
        self,
        tracker: Handle,
        given: Handle | None,
        /,
        offset: ArrayLike | None = None,
        ids: ArrayLike | None = None,
        first_event: int = 0,
        keep_going: bool = False,
        **columns: ArrayLike,
    ) -> Tracks:
        _, table = rows_table(columns)
        table.pop("id", None)
        rows = len(table["module"])
        offsets = as_offsets("offset", offset, rows)
        events = len(offsets) - 1
        own = {"inputs/beam_position": np.array([self._beam])}
        if self._plane is not None:
            own[REFERENCE] = self._plane.copy()
        if ids is not None:
            own["events/id"] = as_column("ids", [ids] if np.ndim(ids) == 0 else ids, EVENT_IDS, events).copy()
        described = [Input(name.encode(), TYPES[it.dtype], it.ctypes.data, it.size) for name, it in table.items()]
        inputs = (Input * len(table))(*described)
        inputs.arrays = table  # type: ignore[attr-defined]  # a call that outlives an interrupt still reads them
        lib, lease = library(), self._results.lease(rows)
        arguments = tracker, ANY_STREAM, events, offsets, len(table), inputs, given, lease.results
        if events > 1 and threading.current_thread() is threading.main_thread():
            call_interruptibly(arguments, lease)
        else:
            lib.reconstruct(*arguments)
        tracks = Tracks.from_columns(ResultColumns(lease, self._results.types, own), index(first_event))
        if not keep_going and (fault := lib.results_fault(lease.results)):
            row = int(np.flatnonzero(tracks.columns["events/status"])[0])
            event = first_event + row if ids is None else f"{own['events/id'][row]} (row {first_event + row})"
            raise BadEventError(f"event {event}: {fault.decode()}; keep_going=True marks such events and goes on")
        if lines := lib.results_warnings(lease.results):
            self._warn(lines.decode(), levels_up=4 if given is None else 5)
        return tracks

    def _warn(self, lines: str, levels_up: int) -> None:
        """Once for each kind, whatever its figures."""
        for line in lines.splitlines():
            if (kind := re.sub(r"[-+.\d]", "", line)) not in self._warned:
                warnings.warn(line, TrackerWarning, stacklevel=levels_up)
                self._warned.add(kind)

    def propagate_to_points(self, tracks: Given, points: ArrayLike) -> Propagated:
        """Takes each track to its closest approach to the line along z through its point, or through the one point."""
        check_reference(tracks, self.reference)
        check_beam(tracks, self._beam)
        return propagate(self._handle(self._extends), tracks, {"points": points})

    def propagate_to_planes(
        self, tracks: Given, center: ArrayLike, u: ArrayLike, v: ArrayLike, direction: str = "forward"
    ) -> Propagated:
        """Takes each track to its first crossing of its plane, or of the one plane. `u` and `v` are its unit axes."""
        if direction not in DIRECTIONS:
            raise ValueError(f"direction is {direction!r}, but must be one of {', '.join(DIRECTIONS)}")
        check_reference(tracks, self.reference)
        check_beam(tracks, self._beam)
        return propagate(self._handle(self._extends), tracks, {"center": center, "u": u, "v": v}, direction)

    def close(self) -> None:
        """Gives the device's memory back, once the calls in progress are done. Tracks stay valid."""
        self._handles = None
        self._results.close()

    def __enter__(self) -> "Tracker":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Tracker on {self.device}, {self.streams} streams{', closed' * (self._handles is None)}>"
