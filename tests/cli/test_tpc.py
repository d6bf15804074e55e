"""The tpc preset, `extend` and `refit`, on a few small events of the built-in TPC."""

import csv
import json
import subprocess
import sys
from ctypes import c_size_t

import h5py
import numpy as np
import pytest
from jobs import ROOT, assert_same, changed_copy, read, sigmas, tables
from library import CPU, TYPES, Library, describe_detector

sys.path.insert(0, str(ROOT / "bench"))
import tpc_tracks  # noqa: E402

EVENTS = 3


@pytest.fixture(scope="module")
def folder(trkmpi, tmp_path_factory):
    """Events, their tracks in the pad rows, those in the local form, and both extended."""
    folder = tmp_path_factory.mktemp("tpc")
    trkmpi(
        "simulate", "--detector", "tpc", "--particles", 250, "--turns", 0.6, "--events", EVENTS, "events.h5", cwd=folder
    )
    trkmpi("--preset", "tpc", "--set", "extension.enabled=0", "events.h5", "inner.h5", cwd=folder)
    tpc_tracks.write_local_form(folder / "inner.h5", folder / "local.h5")
    trkmpi("extend", "--set", "fit.max_outliers=0", "events.h5", "inner.h5", "extended.h5", cwd=folder)
    trkmpi("extend", "events.h5", "local.h5", "extended-local.h5", cwd=folder)
    return folder


def shifts(path, reference):
    return (read(path, "tracks/parameters") - read(reference, "tracks/parameters")) / sigmas(reference)


def test_the_preset_finds_the_particles_with_right_errors(trkmpi, score, folder, tmp_path):
    trkmpi("--preset", "tpc", "--write", "states", folder / "events.h5", out := tmp_path / "out.h5")
    figures = score(folder / "events.h5", out)
    assert figures["efficiency_pt0.15"] > 0.98 and figures["fake_rate"] < 0.01 and figures["duplicate_rate"] < 0.03
    assert figures["completeness"] > 0.97
    assert [pull["width"] for pull in figures["pulls"]] == pytest.approx([1] * 5, abs=0.2)
    in_pad_rows = read(folder / "events.h5", "detector/modules/layer")[read(out, "hits/module")] <= 152
    pulls = (read(out, "hits/residual") / np.sqrt(read(out, "hits/residual_variance")))[in_pad_rows]
    assert np.quantile(abs(pulls), 0.6827, axis=0) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    ("words", "stages"),
    [
        (["--preset", "tpc", "events.h5"], "spacepoints links tracklets selection extension loopers fit vertexing"),
        (["--preset", "tpc", "--stop-after", "tracklets", "events.h5"], "spacepoints links tracklets"),
        (["extend", "events.h5", "inner.h5"], "given spacepoints extension fit vertexing"),
        (["refit", "events.h5", "inner.h5"], "given fit vertexing"),
    ],
)
def test_timing_shows_the_stages_of_each_job(trkmpi, folder, tmp_path, words, stages):
    trkmpi(*words, tmp_path / "out.h5", "--timing", timing := tmp_path / "timing.json", cwd=folder)
    timed = [stage for stage, ms in json.loads(timing.read_text())["stage_ms_per_event"].items() if ms > 0]
    assert timed == ["upload", "clustering", *stages.split(), "download"]


@pytest.mark.parametrize(("own", "silicon", "fates"), [("links", "seeding", {3}), ("tracklets", "ckf", {0, 1})])
def test_either_finder_s_stage_stops_a_run_at_the_same_depth(trkmpi, folder, tmp_path, own, silicon, fates):
    for stage in own, silicon:
        trkmpi("--preset", "tpc", "--write", "seeds", "--stop-after", stage, folder / "events.h5", tmp_path / stage)
        assert f"--stop-after {stage}" in trkmpi("score", folder / "events.h5", tmp_path / stage, status=1).stderr
    assert_same(tables(tmp_path / own), tables(tmp_path / silicon))
    assert set() < set(read(tmp_path / own, "seeds/fate")) <= fates


def test_both_forms_pick_the_same_right_hits(folder):
    for event in range(EVENTS):
        truth = tpc_tracks.Truth(folder / "events.h5", event)
        picks = [tpc_tracks.outer_picks(truth, folder / name, event) for name in ("extended.h5", "extended-local.h5")]
        assert sum(len(set(a) ^ set(b)) for a, b in zip(*picks, strict=True)) <= 1  # one may lie on the cut
        owners = tpc_tracks.track_particles(truth, folder / "inner.h5", event)
        well = tpc_tracks.extended_well(truth, owners, folder / "extended-local.h5", event)
        assert len(well) > 10 and np.mean(well) > 0.9


def test_a_track_that_picks_up_nothing_keeps_its_parameters(folder):
    """The local form came from numerical derivatives in double precision, so this checks the way back."""
    out, inner = folder / "extended-local.h5", folder / "inner.h5"
    alone = (np.diff(read(out, "tracks/hit_offset")) == 0) & (abs(read(inner, "tracks/parameters")[:, 0]) < 15)
    assert alone.sum() > 50
    assert abs(shifts(out, inner)[alone]).max() < 0.01
    assert (sigmas(out) / sigmas(inner))[alone] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("form", ["perigee", "local"])
def test_tracks_without_hits_are_updated_with_right_errors(trkmpi, tmp_path, form):
    """The given tracks are the truth, smeared. The gas is removed, as only material surfaces count on the way."""
    events, given, out = (tmp_path / f"{name}.h5" for name in ("events", "given", "out"))
    trkmpi("simulate", "--detector", "tpc", "--particles", 1, "--events", 1, "--noise", 0, tmp_path / "detector.h5")
    with h5py.File(tmp_path / "detector.h5", "r+") as file:
        modules = file["detector/modules"]
        for name, value in (("x_over_x0", 0), ("areal_density", 0), ("dead", 1)):
            modules[name][:] = np.where(modules["layer"][:] <= 152, value, modules[name][:])
    gun = ["--gun", "pion", "--pt", 2, "--particles", 600, "--eta", 0.8, "--smear", "--beam", "0,0,30"]
    trkmpi("simulate", "--detector", tmp_path / "detector.h5", *gun, "--events", 1, events)
    vertex, p, charge = (read(events, f"truth/particles/{name}") for name in ("vertex", "momentum", "charge"))
    phi, size = np.arctan2(p[:, 1], p[:, 0]), np.linalg.norm(p, axis=1)
    d0 = vertex[:, 1] * np.cos(phi) - vertex[:, 0] * np.sin(phi)
    truth = np.column_stack([d0, vertex[:, 2], phi, np.arccos(p[:, 2] / size), charge / size])
    errors = np.array([2, 3, 0.003, 0.004, 0.02])
    smeared = truth + errors * np.random.default_rng(1).normal(size=truth.shape)
    covariance = np.tile(np.diag(errors**2)[tpc_tracks.LOWER], (len(truth), 1))
    tpc_tracks.write_given(given, [0], [0, len(truth)], parameters=smeared, covariance=covariance)
    if form == "local":
        tpc_tracks.write_local_form(given, given := tmp_path / "local.h5")

    trkmpi("extend", events, given, out)
    updated = np.diff(read(out, "tracks/hit_offset")) >= 8
    pulls = ((read(out, "tracks/parameters") - truth) / sigmas(out))[updated]
    assert updated.mean() > 0.85
    assert np.quantile(abs(pulls), 0.6827, axis=0) == pytest.approx(1, abs=0.15)
    assert np.median(sigmas(out)[updated, 4]) < errors[4] / 2
    assert np.median(read(out, "tracks/chi2")[updated] / read(out, "tracks/ndf")[updated]) == pytest.approx(1, abs=0.15)


def test_extending_keeps_rows_and_hits_and_sharpens_the_momentum(trkmpi, folder, tmp_path):
    inner, out = folder / "inner.h5", folder / "extended.h5"
    for name in ("events/track_offset", "tracks/pass"):
        assert np.array_equal(read(out, name), read(inner, name))
    for before, after in zip(*(tpc_tracks.track_hits(path, 1, "measurement") for path in (inner, out)), strict=True):
        assert np.array_equal(after[: len(before)], before)
    stiff = abs(read(inner, "tracks/parameters")[:, 4]) < 0.6
    assert np.median((sigmas(out) / sigmas(inner))[stiff, 4]) < 0.8
    trkmpi("extend", "--set", "fit.max_outliers=0", folder / "events.h5", out, again := tmp_path / "again.h5")
    tracks = tpc_tracks.track_hits(again, 1, "measurement")
    assert len(tracks) > 100 and all(len(set(hits)) == len(hits) for hits in tracks)


@pytest.mark.parametrize(("given", "expected"), [("inner.h5", "extended.h5"), ("local.h5", "extended-local.h5")])
def test_ranks_streams_and_batches_give_the_same_bits(trkmpi, folder, tmp_path, given, expected):
    keep = ["--set", "fit.max_outliers=0", "--force", folder / "events.h5", folder / given, out := tmp_path / "out.h5"]
    trkmpi("extend", "--streams", 1, "--batch", EVENTS, *keep)
    assert_same(tables(out), tables(folder / expected))
    trkmpi("extend", "--streams", 2, "--batch", 1, *keep, ranks=2)
    assert_same(tables(out), tables(folder / expected))


def test_refitting_in_the_same_detector_changes_little(trkmpi, folder, tmp_path):
    trkmpi(
        "refit", "--set", "fit.max_outliers=0", folder / "events.h5", folder / "inner.h5", out := tmp_path / "out.h5"
    )
    assert np.array_equal(read(out, "hits/measurement"), read(folder / "inner.h5", "hits/measurement"))
    assert np.quantile(abs(shifts(out, folder / "inner.h5")), 0.95) < 0.1


@pytest.fixture(scope="module")
def loopers(trkmpi, tmp_path_factory):
    """An event whose soft particles make four turns, and its tracks."""
    folder = tmp_path_factory.mktemp("loopers")
    trkmpi("simulate", "--detector", "tpc", "--particles", 300, "--eta", 0.4, "--events", 1, "events.h5", cwd=folder)
    trkmpi("--preset", "tpc", "--write", "states,measurements", "events.h5", "tracks.h5", cwd=folder)
    return folder / "events.h5", folder / "tracks.h5"


def test_a_looper_is_one_track_for_every_command(trkmpi, score, loopers, tmp_path):
    figures, counts = score(*loopers), np.diff(read(loopers[1], "tracks/hit_offset"))
    assert figures["efficiency_pt0.15"] > 0.98 and figures["duplicate_rate"] < 0.02 and counts.max() > 700
    joins = tpc_tracks.judge_joins(tpc_tracks.Truth(loopers[0], 0), loopers[1], 0)
    assert len(joins) > 50 and np.mean(joins, axis=0).min() > 0.95
    assert np.isnan(read(loopers[1], "hits/state")[:, 0]).sum() == read(loopers[1], "tracks/later_hits").sum()
    trkmpi("check", loopers[1])
    trkmpi("export", "acts", *loopers, tmp_path)
    with open(tmp_path / "event000000000-tracks.csv") as file:
        assert [row["Hits_ID"].count(",") for row in csv.DictReader(file)] == list(counts)


@pytest.mark.parametrize("command", ["refit", "extend"])
def test_a_looper_s_first_leg_is_fitted_again_and_the_others_are_handed_on(trkmpi, loopers, tmp_path, command):
    trkmpi(command, "--set", "fit.max_outliers=0", *loopers, out := tmp_path / "out.h5")
    later = read(loopers[1], "tracks/later_hits").astype(int)
    assert np.array_equal(read(out, "tracks/later_hits"), later)
    hits = (tpc_tracks.track_hits(path, 0, "measurement") for path in (loopers[1], out))
    for count, before, after in zip(later, *hits, strict=True):
        assert np.array_equal(before[len(before) - count :], after[len(after) - count :])
    assert np.quantile(abs(shifts(out, loopers[1]))[later > 0], 0.9) < 0.2


def test_a_wrong_count_of_later_hits_is_refused(trkmpi, loopers, tmp_path):
    def change(file):
        del file["tracks/later_hits"].attrs["checksum"]
        file["tracks/later_hits"][3] = 5000

    bad = changed_copy(loopers[1], tmp_path / "bad.h5", change)
    assert "/tracks/later_hits is 5000" in trkmpi("check", bad, status=1).stderr
    assert "too many hits or later hits" in trkmpi("refit", loopers[0], bad, tmp_path / "out.h5", status=1).stderr


def refit_with(trkmpi, folder, tmp_path, change):
    detector = changed_copy(folder / "events.h5", tmp_path / "detector.h5", change)
    trkmpi("refit", "--detector", detector, folder / "events.h5", folder / "inner.h5", tmp_path / "out.h5")
    return read(tmp_path / "out.h5", "tracks/parameters"), read(folder / "inner.h5", "tracks/parameters")


@pytest.mark.parametrize("scale", [1.1, -1])
def test_refitting_in_another_field_scales_the_momenta(trkmpi, folder, tmp_path, scale):
    def change(file):
        file["detector/field"].attrs["value"] = [0, 0, 0.5 * scale]

    new, old = refit_with(trkmpi, folder, tmp_path, change)
    pions = read(folder / "inner.h5", "tracks/mass") < 0.2  # a slow particle's loss does not scale
    assert np.quantile((old[:, 4] / new[:, 4])[pions], [0.1, 0.9]) == pytest.approx(scale, abs=0.005)


def test_refitting_follows_the_alignment(trkmpi, folder, tmp_path):
    def change(file):
        file["detector/modules/center"][:, 2] += 7

    new, old = refit_with(trkmpi, folder, tmp_path, change)
    assert np.quantile(new[:, 1] - old[:, 1], [0.1, 0.9]) == pytest.approx(7, abs=0.3)


def test_refitting_without_material_narrows_the_errors(trkmpi, folder, tmp_path):
    def change(file):
        file["detector/material/x_over_x0"][:] = 0

    refit_with(trkmpi, folder, tmp_path, change)
    assert np.median((sigmas(tmp_path / "out.h5") / sigmas(folder / "inner.h5"))[:, 1]) < 0.7


def test_silicon_tracks_are_refitted_too(trkmpi, tmp_path):
    trkmpi(
        "simulate", "--detector", "stereo", "--events", 1, "--pileup", 10, "--beam", "1,-2,5", "events.h5", cwd=tmp_path
    )
    trkmpi("events.h5", "found.h5", cwd=tmp_path)
    trkmpi("refit", "events.h5", "found.h5", "out.h5", cwd=tmp_path)
    assert np.quantile(abs(shifts(tmp_path / "out.h5", tmp_path / "found.h5")), 0.95) < 0.2


def test_a_run_over_some_events_is_extended_over_those(trkmpi, folder, tmp_path):
    events, some, out = folder / "events.h5", tmp_path / "some.h5", tmp_path / "out.h5"
    trkmpi("refit", "--events", "1:2", events, folder / "inner.h5", some)
    assert "select them with --events 1:2" in trkmpi("extend", events, some, out, status=1).stderr
    trkmpi("extend", "--events", "1:2", "--force", events, some, out)
    assert list(read(out, "events/id")) == [1] and len(read(out, "hits/module")) > len(read(some, "hits/module"))


def setting(name, index, value):
    return lambda file: file[name].__setitem__(index, value)


@pytest.mark.parametrize(
    ("source", "change", "message"),
    [
        ("local.h5", lambda file: file.pop("tracks/x"), "/tracks/x"),
        ("local.h5", setting("events/id", 1, 77), "row 1 is event 77"),
        ("local.h5", setting("events/track_offset", 3, 10**5), "/events/track_offset overruns"),
        ("local.h5", setting("tracks/parameters", (5, 2), 1.5), "out of range"),
        ("local.h5", setting("tracks/alpha", 5, np.nan), "not finite"),
        ("local.h5", setting("tracks/covariance", (5, 1), 1e6), "positive definite"),
        ("inner.h5", setting("tracks/parameters", (5, 3), 0), "out of range"),
        ("inner.h5", setting("tracks/hit_offset", 5, 0), "/tracks/hit_offset falls"),
        ("inner.h5", setting("hits/measurement", 5, 10**9), "this event lacks"),
        ("inner.h5", setting("hits/module", 5, 6000), "on that module"),
    ],
)
def test_bad_tracks_are_named(trkmpi, folder, tmp_path, source, change, message):
    bad = changed_copy(folder / source, tmp_path / "bad.h5", change)
    assert message in trkmpi("extend", folder / "events.h5", bad, tmp_path / "out.h5", status=1).stderr
    assert not (tmp_path / "out.h5").exists()


def test_keep_going_marks_only_the_event_of_a_bad_track(trkmpi, folder, tmp_path):
    bad = changed_copy(folder / "local.h5", tmp_path / "bad.h5", setting("tracks/parameters", (0, 4), np.inf))
    trkmpi("extend", "--keep-going", "--batch", EVENTS, folder / "events.h5", bad, out := tmp_path / "out.h5")
    assert list(read(out, "events/status")) == [6, 0, 0]
    first = int(read(bad, "events/track_offset")[1])
    assert np.array_equal(
        read(out, "tracks/parameters"), read(folder / "extended-local.h5", "tracks/parameters")[first:]
    )


@pytest.mark.parametrize("source", ["inner.h5", "local.h5"])
def test_absurd_but_valid_tracks_keep_their_rows_and_spare_the_others(trkmpi, folder, tmp_path, source):
    random, count = np.random.default_rng(1), 200

    def change(file):
        wild = random.choice([-1, 1], (count, 5)) * 10 ** random.uniform(-8, 8, (count, 5))
        bounded = 2 if source == "local.h5" else 3
        wild[:, bounded] = random.uniform(1e-6, 0.999999, count)
        file["tracks/parameters"][:count] = wild
        file["tracks/covariance"][:count] *= 10 ** random.uniform(-8, 2, (count, 1))

    wild = changed_copy(folder / source, tmp_path / "wild.h5", change)
    trkmpi("extend", "--set", "fit.max_outliers=0", folder / "events.h5", wild, out := tmp_path / "out.h5")
    expected = read(folder / ("extended.h5" if source == "inner.h5" else "extended-local.h5"), "tracks/parameters")
    assert len(expected) > 2 * count
    assert np.array_equal(read(out, "tracks/parameters")[count:], expected[count:])


def test_requests_that_cannot_be_met_are_refused(trkmpi, folder, tmp_path):
    events, inner, local, out = folder / "events.h5", folder / "inner.h5", folder / "local.h5", tmp_path / "out.h5"
    assert "cannot be refitted" in trkmpi("refit", events, local, out, status=1).stderr
    assert "also the input" in trkmpi("refit", "--force", events, inner, inner, status=2).stderr
    assert "extension.r_min" in trkmpi("extend", "--set", "extension.r_min=5000", events, inner, out, status=2).stderr
    few_rows = ["--preset", "tpc", "--set", "automaton.r_max=880"]
    assert "automaton.r_max" in trkmpi(*few_rows, "--force", events, out, status=2).stderr
    other = changed_copy(events, tmp_path / "other.h5", setting("detector/modules/geometry_id", 0, 1))
    assert "other modules" in trkmpi("refit", "--force", "--detector", other, events, inner, out, status=1).stderr


@pytest.mark.usefixtures("unsanitized")
def test_the_library_extends_as_the_program_does(trkmpi, folder, build_dir, tmp_path):
    library = Library(build_dir / "lib/libtrkmpi.so")
    with h5py.File(folder / "events.h5") as events:
        detector = describe_detector(library, events["detector"])
        cells = [events[f"cells/{name}"][:] for name in ("module", "channel0", "channel1", "activation")]
        batch = [c_size_t(EVENTS), events["events/cell_offset"][:], *cells]
    tracker = library.create("tracker", detector, library.create("config", b"tpc"), CPU, 1, c_size_t(0))
    tracks, results = library.create("tracks"), library.create("results", 1)  # with measurements

    def assert_results_are(path):
        for name in ("tracks/parameters", "tracks/covariance", "hits/measurement"):
            expected = read(path, name)
            assert library.column(results, name, expected.dtype).tobytes() == expected.tobytes()

    def set_column(name):
        values = read(folder / "local.h5", name).astype("uint64" if name.endswith("offset") else "float32")
        library.tracks_set_column(tracks, name.encode(), TYPES[values.dtype.name], values, c_size_t(values.size))

    for name in ("events/track_offset", "tracks/parameters", "tracks/covariance", "tracks/alpha"):
        set_column(name)
    with pytest.raises(AssertionError, match="tracks/x was not set"):
        library.extend_cells(tracker, 0, *batch, tracks, results)
    set_column("tracks/x")
    library.extend_cells(tracker, 0, *batch, tracks, results)
    assert_results_are(folder / "extended-local.h5")

    types = {
        "events/measurement_offset": "u8",
        "measurements/module": "u4",
        "measurements/local": "f4",
        "measurements/variance": "f4",
    }
    clustered = [library.column(results, name, np.dtype(kind)).copy() for name, kind in types.items()]
    library.extend_measurements(tracker, 0, c_size_t(EVENTS), *clustered, tracks, results)
    with h5py.File(tmp_path / "clustered.h5", "w") as new, h5py.File(folder / "events.h5") as old:
        new.attrs.update(old.attrs)
        old.copy("detector", new)
        old.copy("events/id", new, "events/id")
        for name, values in zip(types, clustered, strict=True):
            new[name] = values.reshape(-1, 2) if values.dtype == "f4" else values
    trkmpi("extend", "--preset", "tpc", tmp_path / "clustered.h5", folder / "local.h5", tmp_path / "out.h5")
    assert_results_are(tmp_path / "out.h5")
    library.c.trkmpi_tracks_destroy(tracks)


def test_the_benchmark_marks_a_missed_target(root, program, mpirun, tmp_path):
    sample = ["--particles", "150", "--events", "1", "--sizes", "--set", "automaton.min_clusters=152"]
    where = ["--device", "cpu", "--program", program, "--mpirun", mpirun(1, hosts=True)[0], "--work", tmp_path]
    done = subprocess.run([sys.executable, root / "bench/tpc.py", *where, *sample], capture_output=True, text=True)
    rows = {line.split(" | ")[0][2:]: line for line in done.stdout.splitlines()}
    assert done.returncode == 1 and "MISSED" in rows["efficiency above 0.5 GeV"], done.stderr
    assert "MISSED" not in rows["same bits across ranks"] + rows["fake rate"]
