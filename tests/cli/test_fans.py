"""Fanned strips and annulus modules, from ACTS's files or a table of layers to the fitted tracks."""

import json
import subprocess
import sys

import annulus_discs as discs
import numpy as np
import pandas as pd
import pytest
from annulus_discs import SURFACES
from csv_files import Importer
from jobs import edited, read_all
from trkmpi import EventsFile

PARTICLES, DIGITIZATION = 150, discs.digitization()
STEPS, BINS = np.array([s.steps for s in SURFACES]), np.array([s.bins for s in SURFACES])
LOWEST = np.array([s.ranges[:, 0] for s in SURFACES])
NO_EVENTS = dict.fromkeys(("cells", "measurements", "hits", "measurement-simhit-map", "particles_initial"))


@pytest.fixture(scope="module")
def event():
    """ACTS's files of one event, and its crossings with the cells that they lie in."""
    random = np.random.default_rng(1)
    phi, pt, pz_over_pt = random.uniform([-np.pi, 1, 2.8], [np.pi, 5, 3.4], (PARTICLES, 3)).T
    momentum = pt[:, None] * np.column_stack([np.cos(phi), np.sin(phi), pz_over_pt])
    vertex, charge = random.normal(0, [0, 0, 10], (PARTICLES, 3)), random.choice([-1, 1], PARTICLES)
    particles = pd.DataFrame(np.hstack([vertex, momentum]), columns=["vx", "vy", "vz", "px", "py", "pz"])
    hits = discs.crossings(vertex, momentum, charge)
    polar, steps, bins = hits[["r", "phi"]].to_numpy(), STEPS[hits.module], BINS[hits.module]
    hits[["channel0", "channel1"]] = ((polar - LOWEST[hits.module]) // steps).clip(0, bins - 1).astype(int)
    hits[["local0", "local1"]] = np.where(bins > 1, random.normal(polar, steps / 12**0.5), 0)
    hits[["var_local0", "var_local1"]] = np.where(bins > 1, steps**2 / 12, 0)
    hits = hits.assign(local_key=np.where(bins[:, 0] > 1, 6, 4), value=1, particle_id=hits.particle + 1)
    text = hits.to_csv(index=False)  # each kind of file takes its own columns
    particles_text = particles.assign(particle_id=np.arange(PARTICLES) + 1, q=charge).to_csv(index=False)
    files = {"cells": text, "measurements": text, "hits": text, "particles_initial": particles_text}
    return NO_EVENTS | files | {"detectors": discs.detectors().to_csv(index=False)}, hits


@pytest.fixture
def run(trkmpi, tmp_path, event):
    """Imports the event, with changes. Gives the path of the result, or the message of a failure."""
    importer = Importer(trkmpi, tmp_path, "acts")

    def run(*options, digitization=None, status=0, **changes):
        digitised = (
            () if digitization == {} else ("--digitization", importer.json("digi", digitization or DIGITIZATION))
        )
        found = importer("--bz", discs.BZ, *digitised, *options, status=status, **event[0] | changes)
        return found if status else tmp_path / f"run {importer.runs}/events.h5"

    return run


def detector_of(path):
    with EventsFile(path) as file:
        return file.detector


def assert_fitted_right(trkmpi, score, events, particles):
    """Every particle is found whole, and the pulls of the parameters and of the hits across their strips are normal."""
    out = events.with_name("out.h5")
    trkmpi("--write", "states", events, out)
    figures, tracks = score(events, out), read_all(out)
    assert (figures["tracks"], figures["efficiency_pt1"]) == (particles, 1)
    assert figures["completeness"] > 0.99 and figures["unmatched_hit_share"] == 0
    assert all(0.8 < pull["width"] < 1.2 and abs(pull["mean"]) < 0.4 for pull in figures["pulls"])
    fanned = detector_of(events).fan_radius[tracks["hits/module"]] != 0
    pulls = tracks["hits/residual"][fanned, 0] / np.sqrt(tracks["hits/residual_variance"][fanned, 0])
    assert len(pulls) > 6 * particles and pulls.std() == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize(
    ("source", "digitization"),
    [("cells", None), ("measurements", None), ("measurements", discs.digitization(smeared=True))],
    ids=["cells", "measurements", "smeared"],
)
def test_helices_through_acts_annuli_are_found_and_fitted_with_unit_pulls(run, trkmpi, score, source, digitization):
    assert_fitted_right(trkmpi, score, run("--from", source, digitization=digitization), PARTICLES)


def test_a_cell_is_measured_at_its_own_r_and_phi(run, trkmpi, event):
    hits = event[1].drop_duplicates("module")
    events = run(cells=hits.to_csv(index=False))
    trkmpi("--write", "measurements", "--stop-after", "clustering", events, events.with_name("out.h5"))
    found, cells, detector = read_all(events.with_name("out.h5")), read_all(events), detector_of(events)
    module, local = found["measurements/module"], found["measurements/local"]
    assert module.tolist() == hits.module.tolist()
    points = detector.to_global(module, local)
    polar = np.vstack([SURFACES[row].polar(point[None]) for row, point in zip(module, points, strict=True)])
    channels = (polar - LOWEST[module]) / STEPS[module] - 0.5
    measured = BINS[module] > 1
    np.testing.assert_allclose(channels[measured], hits[["channel0", "channel1"]].to_numpy()[measured], atol=0.003)
    stored = np.column_stack([cells["cells/channel0"], cells["cells/channel1"]])
    np.testing.assert_allclose(detector.cell_centers(module, stored), local, atol=1e-4)
    assert detector.channel_counts(module).tolist() == BINS[module, ::-1].tolist()


def test_the_simulator_crosses_an_annulus_within_its_arcs_and_lights_the_right_cell(run, trkmpi, tmp_path):
    gun = "--gun", "muon", "--pt", 3, "--particles", 300, "--eta", "1.5,2.2", "--events", 1
    trkmpi("simulate", "--detector", run(), *gun, tmp_path / "made.h5")
    made = read_all(tmp_path / "made.h5")
    hits = discs.crossings(
        *(made[f"truth/particles/{name}"].astype(float) for name in ("vertex", "momentum", "charge"))
    )
    crossed = zip(made["truth/hits/particle"], made["truth/hits/module"], strict=True)
    assert len(hits) > 1000 and set(crossed) == set(zip(hits.particle, hits.module, strict=True))
    ring, strip = ((hits[["r", "phi"]].to_numpy() - LOWEST[hits.module]) // STEPS[hits.module]).T
    expected = set(zip(hits.module, strip, ring.clip(0, BINS[hits.module, 0] - 1), strict=True))
    cells = set(zip(*(made[f"cells/{name}"] for name in ("module", "channel0", "channel1")), strict=True))
    assert len(cells ^ expected) < 0.02 * len(hits)  # rounding decides on a cell's edge


def test_detray_describes_the_same_annuli(run, tmp_path):
    (tmp_path / "geometry.json").write_text(discs.detray_json())
    theirs, ours = detector_of(run("--detector", tmp_path / "geometry.json")), detector_of(run())
    for name in "center", "axes", "half_u", "half_v", "pitch", "fan_radius", "annulus":
        np.testing.assert_allclose(getattr(theirs, name), getattr(ours, name), atol=1e-4)


def test_a_sector_of_a_disc_is_an_annulus_around_its_focus(run):
    table = discs.detectors().head(1)
    table = table.assign(bounds_type=3, bound_param0=60, bound_param1=120, bound_param2=0.1, bound_param3=np.pi / 2)
    events = run(
        detectors=table.to_csv(index=False),
        digitization={},
        **NO_EVENTS | {"cells": "geometry_id,channel0,channel1,value\n"},
    )
    detector = detector_of(events)
    np.testing.assert_allclose(detector.center[0], SURFACES[0].point(90, np.pi / 2), atol=1e-4)
    np.testing.assert_allclose(detector.annulus[0], [0, -90, 60, 120], atol=1e-4)


def test_an_events_file_as_detector_needs_the_digitisation_to_know_phi(run):
    first = run("--from", "measurements")
    again = run("--from", "measurements", "--detector", first)
    np.testing.assert_allclose(read_all(again)["measurements/local"], read_all(first)["measurements/local"], atol=1e-3)
    assert "where its phi begins" in run("--from", "measurements", "--detector", first, digitization={}, status=1)


def test_an_annulus_that_cannot_be_described_is_refused(run, event):
    table = discs.detectors()
    for changed, message in [
        (table.drop(columns="bound_param6"), "needs the column bound_param6"),
        (table.assign(bound_param3=3), "spans 3.13 radians"),
        (table.assign(bound_param5=70), "enclose the strips' focus"),
    ]:
        assert message in run(detectors=changed.to_csv(index=False), status=1)
    cartesian = json.loads(json.dumps(DIGITIZATION).replace("binR", "binX"))
    assert "must run along r and phi" in run(digitization=cartesian, status=1)
    assert "outside the annulus" in run(measurements=event[1].assign(local1=3).to_csv(index=False), status=1)


@pytest.fixture(scope="module")
def fanned_table(tmp_path_factory):
    """On one side the modules' v points outwards, and on the other inwards."""
    pixels = {"z": [300, 450, 600], "extent": [60, 240], "pitch": [0.05, 0.1], "thickness": 0.15, "charge_spread": 0.1}
    strips = {"z": [900, 1200, 1500], "extent": [230, 560], "pitch": [0.08, 90], "stereo": 0.05, "shift": [0.02, 0]}
    layers = [
        layer | {"z": [side * z for z in layer["z"]], "fanned": True} for layer in (pixels, strips) for side in (1, -1)
    ]
    path = tmp_path_factory.mktemp("table") / "layers.json"
    path.write_text(json.dumps({"field": {"kind": "constant", "value": [0, 0, 2]}, "layers": layers}))
    return path


@pytest.mark.parametrize(
    "options", [("--eta", "1.75,1.95"), ("--eta", "-1.95,-1.75"), ("--eta", "1.75,1.95", "--smear")]
)
def test_fanned_discs_of_a_table_give_unit_pulls(trkmpi, score, fanned_table, tmp_path, options):
    gun = "--gun", "muon", "--pt", 10, "--particles", 10, "--events", 20, "--beam-sigma", "0,0,10"
    trkmpi("simulate", "--detector", fanned_table, *gun, *options, tmp_path / "events.h5")
    detector = detector_of(tmp_path / "events.h5")
    focus = detector.center - detector.fan_radius[:, None] * detector.axes[:, 1]
    assert (np.hypot(*focus.T[:2]) < 0.026 * abs(detector.fan_radius)).all()  # half the stereo angle from the beam
    assert_fitted_right(trkmpi, score, tmp_path / "events.h5", 200)


def test_a_fan_that_cannot_be_is_refused(run, trkmpi, tmp_path):
    events = run()
    for name, value, message in [
        ("fan_radius", 20, "the strips would meet within"),
        ("pitch", [50, 0.1], "a fan's strips must run along v"),
        ("cloud_width", 1, "the cells of a gas must be parallel"),
        ("annulus", [0, -90, 120, 60], "they must rise"),
        ("annulus", [60, 120, 0, 90], "does not cover the module's centre"),
    ]:
        with edited(events, tmp_path / "bad.h5") as file:
            file[f"detector/modules/{name}"][0] = value
        assert message in trkmpi("check", tmp_path / "bad.h5", status=1).stderr


def test_the_fan_narrows_the_pt_of_cmss_forward_tracks(root, program, shared):
    command = sys.executable, root / "bench/cms_fans.py", "--program", program, "--shared", shared
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
