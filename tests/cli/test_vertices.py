"""Vertices in the program's files, the measured beam spot, and the stop for a displaced beam."""

import json
import re

import numpy as np
import pytest
from jobs import SMALL_STEPS, assert_same, changed_copy, messages, parts, tables

pytest_plugins = ["jobs"]

POSITION, SIGMA, SLOPE = (1, -0.5, 12), (0.03, 0.06, 40), (0.0005, -0.001)


def listed(numbers):
    return ",".join(map(str, numbers))


@pytest.fixture(scope="module")
def events(trkmpi, tmp_path_factory):
    path = tmp_path_factory.mktemp("input") / "events.h5"
    beam = ("--beam", listed(POSITION), "--beam-sigma", listed(SIGMA), "--beam-slope", listed(SLOPE))
    trkmpi("simulate", "--events", 12, "--pileup", 20, "--noise", 0, *beam, path)
    return path


@pytest.fixture(scope="module")
def tracks(trkmpi, events):
    trkmpi(events, events.with_name("out.h5"))
    return events.with_name("out.h5")


def declared_at(events, position, path):
    return changed_copy(events, path, lambda file: file["detector/beam"].attrs.modify("position", position))


def measured_beam(trkmpi, tracks):
    return json.loads("{" + re.search(r"^beam spot +(.*)", trkmpi("info", tracks).stdout, re.M)[1] + "}")["beam"]


def assert_is_the_true_beam(beam):
    along = beam["position"][2] - POSITION[2]
    assert abs(along) < 10
    assert beam["position"][:2] == pytest.approx(np.add(POSITION[:2], np.multiply(SLOPE, along)), abs=0.015)
    assert beam["sigma"] == pytest.approx(SIGMA, rel=0.2)
    assert beam["slope"] == pytest.approx(SLOPE, abs=3e-4)


def named_position(done):
    (message,) = messages(done)
    return [float(word) for word in re.search(r"come from \((.*?)\)", message)[1].split(",")]


def test_vertices_come_by_falling_sum_of_their_tracks_pt_squared(tracks):
    found = tables(tracks)
    pt = np.sin(found["tracks/parameters"][:, 3].astype(float)) / found["tracks/parameters"][:, 4]
    for event, count in enumerate(np.diff(found["events/vertex_offset"]).astype(int)):
        rows = slice(*found["events/track_offset"][event : event + 2])
        vertex = found["tracks/vertex"][rows].astype("i4")
        sums = np.bincount(vertex[vertex >= 0], pt[rows][vertex >= 0] ** 2)
        assert len(sums) == count > 5 and np.all(np.diff(sums) < 1e-3)
        assert np.bincount(vertex[vertex >= 0]).min() >= 2


def test_vertices_and_the_beam_spot_are_the_same_on_any_ranks(trkmpi, events, tracks, out):
    trkmpi(*SMALL_STEPS, events, out, ranks=3)
    assert_same(tables(out), tables(tracks))


def test_info_gives_the_beam_spot_as_a_setup_file_takes_it(trkmpi, tracks):
    beam = measured_beam(trkmpi, tracks)
    assert list(beam) == ["position", "sigma", "slope"]
    assert_is_the_true_beam(beam)


def test_refit_finds_the_vertices_again(trkmpi, events, tracks, out):
    trkmpi("refit", events, tracks, out)
    before, after = (np.sort(tables(path)["vertices/position"][:, 2]) for path in (tracks, out))
    assert np.mean(abs(before[:, None] - after).min(axis=1) < 0.02) > 0.95


@pytest.mark.parametrize("option", ["--set=vertexing.enabled=0", "--stop-after=fit"])
def test_without_the_stage_the_tracks_are_the_same_and_have_no_vertex(trkmpi, events, tracks, out, option):
    trkmpi(option, "--events", ":2", events, out)
    found = tables(out)
    assert np.array_equal(found["tracks/parameters"], tables(tracks)["tracks/parameters"][: len(found["tracks/chi2"])])
    assert not found["events/vertex_offset"].any() and not found["tracks/vertex_weight"].any()
    assert np.all(found["tracks/vertex"] == 2**32 - 1)
    trkmpi("check", out)


@pytest.mark.parametrize("ranks", [None, 3])
def test_a_beam_1_mm_off_stops_the_run_with_its_position(trkmpi, events, out, ranks):
    wrong = declared_at(events, (0, -0.5, 12), out.with_name("wrong.h5"))
    done = trkmpi("--streams", 1, "--batch", 1, "--round-memory", 0, wrong, out, ranks=ranks, status=1)
    assert named_position(done)[:2] == pytest.approx(POSITION[:2], abs=0.05)
    assert "wrong.h5" in done.stderr and "--allow-displaced-beam" in done.stderr
    assert not out.exists() and not parts(out).exists()


def test_a_run_stops_at_a_later_input_and_goes_on_if_that_is_meant(trkmpi, events, out):
    job = (*SMALL_STEPS, "--events", "10:15", events, declared_at(events, (1, 1, 12), out.with_name("wrong.h5")), out)
    done = trkmpi(*job, status=1)
    assert messages(done)[0].startswith(f"trkmpi: {out.with_name('wrong.h5')}: tracks are being lost")
    assert "2 more events were reconstructed earlier" in trkmpi("--resume", "--allow-displaced-beam", *job).stdout
    assert "the inputs declare different ones" in trkmpi("info", out).stdout


def test_a_displaced_beam_that_is_meant_is_measured(trkmpi, events, out):
    done = trkmpi("--allow-displaced-beam", declared_at(events, (0, 0, 0), out.with_name("wrong.h5")), out)
    assert "the beam spot is wrong" in done.stderr
    assert_is_the_true_beam(measured_beam(trkmpi, out))


def test_a_beam_far_along_z_stops_the_run_unless_the_search_was_set(trkmpi, events, out):
    wrong = declared_at(events, (1.1, -0.65, 170), out.with_name("wrong.h5"))
    assert named_position(trkmpi(wrong, out, status=1))[2] == pytest.approx(POSITION[2], abs=20)
    trkmpi("--set", "passes.*.z0_max=400", "--events", ":5", wrong, out)


def simulated(trkmpi, path, *options):
    trkmpi("simulate", "--noise", 0, *options, path)
    return path


def test_a_beam_that_moves_is_named_where_it_then_is(trkmpi, events, out):
    moved = simulated(trkmpi, out.with_name("moved.h5"), "--events", 2, "--pileup", 20, "--beam", "3,-0.5,12")
    done = trkmpi("--events", "9:", events, declared_at(moved, POSITION, out.with_name("wrong.h5")), out, status=1)
    assert named_position(done)[:2] == pytest.approx((3, -0.5), abs=0.02)


def test_a_wide_or_tilted_beam_stops_a_run_only_if_it_is_not_declared(trkmpi, out):
    beam = ("--beam-sigma", "0.7,0.1,50", "--beam-slope", "0,0.015")
    wide = simulated(trkmpi, out.with_name("wide.h5"), "--events", 4, "--pileup", 25, *beam)
    assert "warning" not in trkmpi(*SMALL_STEPS, wide, out).stderr

    def narrow(file):
        file["detector/beam"].attrs.update(sigma=[0.015, 0.015, 50], slope=[0, 0])

    done = trkmpi("--force", changed_copy(wide, out.with_name("wrong.h5"), narrow), out, status=1)
    assert float(re.search(r"sigmas of \((.*?),", done.stderr)[1]) == pytest.approx(0.7, rel=0.25)


def test_small_events_resolve_no_width_and_stop_where_the_beam_would_pull_their_vertices(trkmpi, out):
    small = simulated(trkmpi, out.with_name("small.h5"), "--events", 400, "--particles", 7)
    trkmpi(small, out)
    assert all(0.015 < sigma < 0.06 for sigma in measured_beam(trkmpi, out)["sigma"][:2])
    assert "upper limit" in trkmpi("info", out).stdout
    done = trkmpi("--force", declared_at(small, (0.15, 0, 0), out.with_name("wrong.h5")), out, status=1)
    assert "vertices are being pulled aside" in done.stderr and abs(named_position(done)[0]) < 0.04


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        ("tracks/vertex", 999, "names row 999"),
        ("tracks/vertex_weight", 1.5, "holds 1.5"),
        ("vertices/position", np.nan, "holds nan"),
        ("vertices/covariance", 0, "not positive"),
    ],
)
def test_check_names_a_bad_vertex(trkmpi, tracks, out, path, value, cause):
    def spoil(file):
        file[path][0] = value
        del file[path].attrs["checksum"]

    done = trkmpi("check", changed_copy(tracks, out, spoil), status=1)
    assert f"/{path}" in done.stderr and cause in done.stderr


def test_the_beam_spot_of_a_cms_event_is_cmss_also_if_it_is_declared_elsewhere(trkmpi, shared, out):
    wrong = declared_at(shared / "cms/events.h5", (0, 0, 0), out.with_name("wrong.h5"))
    for events in (shared / "cms/events.h5", wrong):
        trkmpi("--force", "--allow-displaced-beam", "--events", "1:2", events, out)
        assert np.hypot(*np.subtract(measured_beam(trkmpi, out)["position"][:2], (0.70, 0.61))) < 0.05
