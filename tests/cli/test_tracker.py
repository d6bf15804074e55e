"""trkmpi.Tracker gives the program's tracks, from whatever arrays, and names what is wrong with them."""

import dataclasses
import gc
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from jobs import ROOT, TALLIES, assert_same, edited, tables
from trkmpi import (
    BadEventError,
    Beam,
    DeadCells,
    EventsFile,
    Field,
    Outcome,
    Tracker,
    TrackerError,
    TrackerWarning,
    TracksFile,
    match,
    write_events,
)

pytest_plugins = ["jobs"]
pytestmark = [pytest.mark.usefixtures("unsanitized"), pytest.mark.filterwarnings("error::trkmpi.TrackerWarning")]
COLUMNS = "module", "channel0", "channel1", "activation"
EXTRAS = "measurements,cell-links,seeds,states"


def results_in(columns):
    """Without what tells of the run."""
    apart = (*TALLIES, "events/input", "events/entry", "inputs/")
    return {name: values for name, values in columns.items() if not name.startswith(apart)}


@pytest.fixture(scope="module")
def file(events):
    with EventsFile(events) as opened:
        yield opened


@pytest.fixture(scope="module")
def tracker(file):
    return Tracker(file.detector, streams=3)


@pytest.fixture
def cells(file):
    """The first event's bare columns."""
    return {name: file.cells(0)[name] for name in COLUMNS}


@pytest.fixture(scope="module")
def first(reference):
    """Its tracks' parameters."""
    return reference["tracks/parameters"][: int(reference["events/track_offset"][1])].tobytes()


def test_one_call_on_several_streams_gives_the_programs_bits(tracker, file, reference):
    tracks = tracker.reconstruct(**file.cells())
    assert len(tracks.vertices) >= len(file)
    assert_same(results_in(tracks.columns), results_in(reference))


def test_more_threads_than_streams_each_get_their_events(tracker, file, reference):
    batches = [file.cells(slice(first, first + 3)) for first in range(0, len(file), 3)]
    with ThreadPoolExecutor(8) as threads:
        found = list(threads.map(lambda data: tracker.reconstruct(**data), batches))
    assert np.concatenate([each.parameters for each in found]).tobytes() == reference["tracks/parameters"].tobytes()
    counts = np.diff(reference["events/track_offset"].astype(int))
    assert np.array_equal(np.concatenate([each.event for each in found]), np.repeat(np.arange(len(file)), counts))


def test_options_and_extras_are_the_programs(trkmpi, file, events, tmp_path, out):
    (tmp_path / "own.json").write_text('{"fit": {"max_outliers": 1}}', "utf-8-sig")
    options = "--config", tmp_path / "own.json", "--set", "fit.mass=0.5", "--write", EXTRAS
    trkmpi("--preset", "fast", *options, "--events", "1:3", events, out)
    for config, settings in (
        (tmp_path / "own.json", ["fit.mass=0.5"]),
        ({"fit": {"max_outliers": 1}}, {"fit.mass": 0.5}),
    ):
        tracker = Tracker(file.detector, "fast", config=config, settings=settings, write=EXTRAS, memory=2**28)
        assert_same(results_in(tracker.reconstruct(**file.cells(slice(1, 3))).columns), results_in(tables(out)))


def mapped(axes):
    """Not uniform, so that a map in another order would give other tracks."""
    low, high = {2: ((0, -4000), (1500, 4000)), 3: ((-1500, -1500, -4000), (1500, 1500, 4000))}[axes]
    values = np.zeros((*range(3, 3 + axes), axes))
    values[..., -1] = 2 + np.random.default_rng(1).uniform(-0.01, 0.01, values.shape[:-1])
    return Field("rz_map" if axes == 2 else "xyz_map", map=values, min=low, max=high)


@pytest.mark.parametrize("field", [2, mapped(2), mapped(3)])
def test_every_part_of_a_detector_reaches_the_library(trkmpi, file, cells, first, tmp_path, out, field):
    dead = DeadCells(*(cells[name][::7] for name in COLUMNS[:3]))
    beam = Beam((0.01, 0, 3), (0.02, 0.02, 60), (1e-5, 0))
    detector = dataclasses.replace(file.detector, field=field, dead_cells=dead, beam=beam)
    write_events(tmp_path / "events.h5", detector, **cells)
    trkmpi(tmp_path / "events.h5", out)
    tracks = Tracker(detector).reconstruct(**cells, ids=0)
    assert len(tracks) > 10 and tracks.parameters.tobytes() != first
    assert_same(results_in(tracks.columns), results_in(tables(out)))


def test_measurements_with_their_charge_give_the_programs_bits(trkmpi, file, cells, tmp_path, out):
    tracker = Tracker(file.detector, write=["measurements"])
    made = tracker.reconstruct(**cells).columns
    data = {name: made[f"measurements/{name}"] for name in ("module", "local", "variance", "charge")}
    write_events(tmp_path / "events.h5", file.detector, **data)
    trkmpi("--write", "measurements", tmp_path / "events.h5", out)
    with EventsFile(tmp_path / "events.h5") as written:
        tracks = tracker.reconstruct(**written.measurements())
    assert np.array_equal(tracks.columns["measurements/charge"], data["charge"])
    assert_same(results_in(tracks.columns), results_in(tables(out)))


def unaligned(values):
    return np.frombuffer(b"x" + values.tobytes(), values.dtype, offset=1)


@pytest.mark.parametrize(
    "change",
    [
        lambda values: values.astype("f8"),
        lambda values: values.astype(values.dtype.newbyteorder(">")),
        lambda values: values.astype("i8" if values.dtype.kind == "u" else np.longdouble),
        lambda values: np.repeat(values, 2)[::2],
        lambda values: values[:, None],
        lambda values: values.astype(object),
        lambda values: pd.Series(values, index=np.arange(len(values))[::-1]).convert_dtypes(),
        np.ndarray.tolist,
        unaligned,
    ],
)
def test_any_numeric_type_or_layout_gives_the_same_tracks(tracker, cells, first, change):
    assert tracker.reconstruct(**{name: change(cells[name]) for name in cells}).parameters.tobytes() == first


@pytest.mark.parametrize(
    ("name", "kind", "value"),
    [
        ("module", "i4", -1),
        ("module", "u8", 2**32),
        ("module", "f4", 2**32),
        ("module", "f8", np.nan),
        ("module", object, 2**70),
        ("module", object, None),
        ("module", object, pd.NA),
        ("module", object, "7"),
        ("channel0", "f8", 1.5),
        ("channel0", "f2", np.inf),
        ("channel1", "i8", 65536),
        ("activation", "f8", 1e39),
    ],
)
def test_a_value_that_does_not_fit_is_named_with_its_row(tracker, cells, name, kind, value):
    cells[name] = cells[name].astype(kind)
    cells[name][5] = value
    with pytest.raises(ValueError, match=f"cells/{name}: row 5 is "):
        tracker.reconstruct(**cells)


def test_a_wrong_call_is_named(tracker, cells):
    rows = len(cells["module"])
    for change, cause in [
        ({"module": cells["module"][1:]}, f"channel0 has {rows} rows, but should have {rows - 1}"),
        ({"module": np.ma.masked_array(cells["module"], np.arange(rows) == 4)}, "module: row 4 is masked"),
        ({"activation": None}, "need the column `activation`"),
        ({"activation": 1}, "is a single value"),
        ({"activation": cells["activation"] * 1j}, "not plain numbers"),
        ({"chanel0": cells["channel0"]}, "no column `chanel0`"),
        ({"offset": [0, rows - 1]}, f"must go from 0 to {rows}"),
        ({"offset": [0, rows + 1, rows]}, f"falls from {rows + 1} to {rows}"),
        ({"offset": []}, "is empty"),
        ({"ids": [1, 2]}, "ids has 2 rows"),
    ]:
        with pytest.raises(ValueError, match=cause):
            tracker.reconstruct(**cells | change)


def test_empty_events_and_no_events_have_no_tracks(tracker):
    for offset in [0], None, [0, 0, 0]:
        tracks = tracker.reconstruct(**dict.fromkeys(COLUMNS, []), offset=offset)
        assert tracks.parameters.shape == (0, 5) and len(tracks.events) == (len(offset) - 1 if offset else 1)


def test_a_bad_event_raises_in_the_programs_words_or_is_marked(trkmpi, tracker, file, tmp_path, out):
    data = file.cells(slice(2, 5)) | {"ids": [70, 71, 72]}
    good = tracker.reconstruct(**data)
    data["module"][int(data["offset"][1]) + 17] = 99999
    write_events(tmp_path / "bad.h5", file.detector, **data)
    cause = trkmpi(tmp_path / "bad.h5", out, status=1).stderr.split("(entry 1): ")[1].split("; --keep")[0]
    with pytest.raises(BadEventError) as raised:
        tracker.reconstruct(**data)
    assert "cell 17" in cause and str(raised.value).startswith(f"event 71 (row 3): {cause}")
    with pytest.raises(BadEventError, match="^event 3: cell 17"):
        tracker.reconstruct(**data | {"ids": None})
    kept = tracker.reconstruct(**data, keep_going=True)
    assert list(kept.columns["events/status"]) == [0, 1, 0]
    assert np.array_equal(kept.parameters, good.parameters[good.event != 3])


def test_a_wrong_tracker_is_named(file, cells, events, tmp_path):
    for options, cause in [
        ({"preset": "quick"}, "quick"),
        ({"device": "tpu"}, "tpu"),
        ({"settings": {"fit.mas": 1}}, "fit.mas"),
        ({"config": {"fit": {"mass": -1}}}, "mass"),
        ({"write": "state"}, "'state'"),
        ({"streams": 0}, "streams"),
        ({"streams": 2**32 + 1}, "streams"),
        ({"memory": -1}, "memory"),
    ]:
        with pytest.raises(ValueError, match=cause):
            Tracker(file.detector, **options)
    with pytest.raises((TrackerError, ValueError), match="GPU|CUDA|NVIDIA"):
        Tracker(file.detector, device="cuda:99")
    with pytest.raises(TrackerError, match="kilogauss"):
        Tracker(dataclasses.replace(file.detector, field=20))
    Tracker(dataclasses.replace(file.detector, field=20, unusual=True))
    with pytest.raises(TrackerError, match="row 0: needs a pool of at least"):
        Tracker(file.detector, memory=4096).reconstruct(**file.cells())
    with edited(events, tmp_path / "misspelt.h5") as h5:
        h5.move("detector/modules/x_over_x0", "detector/modules/x_over_X0")
    with EventsFile(tmp_path / "misspelt.h5") as misspelt, pytest.raises(ValueError, match="x_over_X0 is not read"):
        Tracker(misspelt.detector)


def test_a_displaced_beam_is_warned_of_once(file):
    tracker = Tracker(dataclasses.replace(file.detector, beam=Beam((0.5, 0, 0))))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for event in range(8):
            tracker.reconstruct(**file.cells(event))
    (warning,) = (each for each in caught if "the beam spot is wrong" in str(each.message))
    assert "(-0." in str(warning.message) and (warning.category, warning.filename) == (TrackerWarning, __file__)


def test_an_event_that_is_run_again_and_again_raises_no_warning(file, cells, first):
    tracker = Tracker(file.detector)
    assert {tracker.reconstruct(**cells).parameters.tobytes() for _ in range(30)} == {first}


def test_a_bound_that_is_reached_is_warned_of(tracker, cells):
    local = np.random.default_rng(1).uniform(-0.1, 0.1, (3000, 2))
    with pytest.warns(TrackerWarning, match="1 of 1 events reached the bound on hits in a bin"):
        tracker.reconstruct(module=np.zeros(len(local)), local=local, variance=np.full_like(local, 1e-4))


def test_arrays_outlive_later_calls_and_the_tracker(file, cells, first):
    with Tracker(file.detector, streams=1) as tracker:
        view = tracker.reconstruct(**cells).parameters[:]
        copy = pickle.loads(pickle.dumps(tracker.reconstruct(**cells)))
        cycle = [tracker.reconstruct(**cells)]
        cycle.append(cycle)
        del cycle
        gc.collect()
        places = {tracker.reconstruct(**file.cells(1)).columns["events/status"].ctypes.data for _ in range(3)}
    assert len(places) == 1
    with pytest.raises(ValueError, match="closed"):
        tracker.reconstruct(**cells)
    del tracker
    gc.collect()
    assert view.tobytes() == copy.parameters.tobytes() == first


def test_python_runs_during_a_call_and_may_close_the_tracker(file, reference):
    """With this switch interval, a thread only gives the GIL up of its own accord."""
    tracker, data, found = Tracker(file.detector, streams=1), file.cells(), []
    other = threading.Thread(target=lambda: found.append(tracker.reconstruct(**data)))
    usual = sys.getswitchinterval()
    sys.setswitchinterval(100)
    try:
        other.start()
        assert not found
        tracker.close()
    finally:
        sys.setswitchinterval(usual)
    other.join()
    assert found[0].parameters.tobytes() == reference["tracks/parameters"].tobytes()


def test_an_interrupt_ends_a_long_call_and_the_tracker_goes_on(tracker, cells, first):
    usual = signal.signal(signal.SIGALRM, signal.default_int_handler)
    data = {name: np.tile(cells[name], 2000) for name in cells} | {"offset": np.arange(2001) * len(cells["module"])}
    signal.setitimer(signal.ITIMER_REAL, 0.02)
    with pytest.raises(KeyboardInterrupt):
        tracker.reconstruct(**data)
    signal.signal(signal.SIGALRM, usual)
    assert tracker.reconstruct(**cells).parameters.tobytes() == first


@pytest.mark.parametrize("command", ["refit", "extend"])
def test_given_tracks_give_the_programs_bits(trkmpi, file, events, reference, out, command):
    found = events.with_name("reference.h5")
    trkmpi(command, "--set", "extension.r_min=800", "--events", "0:3", events, found, out)
    tracker = Tracker(file.detector, settings={"extension.r_min": 800, "extension.enabled": command == "refit"})
    with TracksFile(found) as stored:
        everything, second = stored.tracks(), stored.tracks(1)
    run = getattr(tracker, command)
    expected = results_in(tables(out))
    ends = expected["events/track_offset"]
    whole = run(everything, **file.cells())
    assert whole[: int(ends[3])].parameters.tobytes() == expected["tracks/parameters"].tobytes()
    chosen = run(second[::2], **file.cells(1))
    assert set(chosen.event) == {1} and np.array_equal(chosen.parameters, whole[ends[1] : ends[2] : 2].parameters)
    with pytest.raises(ValueError, match="the tracks are of the events"):
        run(second, **file.cells(2))
    with pytest.raises(ValueError, match="but the data of 1: a selection keeps all its events"):
        run(everything[everything.event == 1], **file.cells(1))
    with pytest.raises(ValueError, match="order of their events"):
        run(everything[::-1], **file.cells())


def test_tracks_without_hits_are_extended_but_not_refitted(file, cells):
    tracker = Tracker(file.detector, settings={"extension.r_min": 800})
    tracks = tracker.reconstruct(**cells)
    bare = {name: tracks.columns[name].tolist() for name in ("tracks/parameters", "tracks/covariance")}
    bare["events/track_offset"] = [0, len(tracks)]
    outer = tracker.extend(bare, **cells).hits
    assert len(outer) > 0 and np.hypot(*file.detector.center[outer.module, :2].T).min() > 800
    with pytest.raises(ValueError, match="without hits cannot be refitted"):
        tracker.refit(bare, **cells)
    with pytest.raises(ValueError, match="no column `tracks/hole`"):
        tracker.extend(bare | {"tracks/hole": []}, **cells)


def test_tracks_follow_their_helices_to_planes_and_points(file):
    tracker = Tracker(dataclasses.replace(file.detector, field=2))
    track = {"tracks/parameters": 2 * [[0, 0, 0, np.pi / 2, 1]], "tracks/mass": [0.14, -1]}
    radius, x = 1 / (0.299792458e-3 * 2), 10  # inside the beam pipe
    y = np.sqrt(radius**2 - x**2) - radius
    at = tracker.propagate_to_planes(track, (x, 0, 0), (0, 1, 0), (0, 0, 1))
    assert list(at.outcome) == [Outcome.REACHED, Outcome.INVALID] and len(at[at.reached].to_pandas()) == 1
    np.testing.assert_allclose([*at.parameters[0, :2], at.path[0]], [y, 0, radius * np.arcsin(x / radius)], atol=1e-4)
    assert tracker.propagate_to_planes(track, (-x, 0, 0), (0, 1, 0), (0, 0, 1), "backward").path[0] < 0
    np.testing.assert_allclose(tracker.propagate_to_points(track, (x, y, 2)).parameters[0, :2], [0, -2], atol=1e-4)
    with pytest.raises(ValueError, match="perpendicular unit vectors"):
        tracker.propagate_to_planes(track, (x, 0, 0), (0, 2, 0), (0, 0, 1))
    with pytest.raises(ValueError, match="center is a single number"):
        tracker.propagate_to_planes(track, 3000, (1, 0, 0), (0, 1, 0))


def test_a_track_at_its_own_perigee_keeps_its_errors(tracker, cells):
    tracks = tracker.reconstruct(**cells)
    np.testing.assert_allclose(tracker.propagate_to_points(tracks, (0, 0, 0)).errors, tracks.errors, rtol=1e-3)


def test_tracks_of_another_beam_spot_are_propagated_only_after_a_refit(tracker, file, events, cells, reference):
    moved = Tracker(dataclasses.replace(file.detector, beam=Beam((0.03, 0, 0))))
    with TracksFile(events.with_name("reference.h5")) as stored:
        tracks = stored.tracks(0)
    for given in tracks, tracker.reconstruct(**cells)[::2]:
        with pytest.raises(ValueError, match="d0 counts from a beam at"):
            moved.propagate_to_points(given, (0, 0, 0))
    at_origin = moved.propagate_to_points(moved.refit(tracks, **cells), (0, 0, 0))
    assert np.median(abs(at_origin.parameters[:, 0] - tracks.d0)) < 0.003


def test_the_first_event_of_a_file_is_matched_like_any_other(tracker, file, cells):
    assert match(tracker.reconstruct(**file.cells(0)), file).truth.finds.mean() > 0.8
    with pytest.raises(ValueError, match="give their rows as `entries`"):
        match(tracker.reconstruct(**cells), file)


def test_the_manuals_examples_run(events, tmp_path, monkeypatch, capsys):
    (tmp_path / "events.h5").symlink_to(events)
    monkeypatch.chdir(tmp_path)
    first, *others = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    exec("\n".join([first, 'events = trkmpi.EventsFile("events.h5")', *others]), {})
    assert "tracks above 1 GeV, and 1 vertices" in capsys.readouterr().out
    with EventsFile("some.h5") as some, EventsFile(events) as whole:
        assert list(some.ids) == list(whole.ids[::2]) and len(some.read("truth/hits/module"))


def test_without_the_library_only_the_tracker_is_missing(events):
    script = "import sys, trkmpi; trkmpi.Tracker(trkmpi.EventsFile(sys.argv[1]).detector)"
    environment = {**os.environ, "TRKMPI_LIBRARY": "", "PYTHONPATH": str(ROOT / "python")}
    done = subprocess.run([sys.executable, "-c", script, events], env=environment, capture_output=True, text=True)
    assert "TrackerError: this trkmpi package was installed without the tracker" in done.stderr
