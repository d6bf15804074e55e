"""dE/dx and the masses that it tells, in gas and in silicon."""

import sys

import h5py
import numpy as np
import pytest
from jobs import ROOT, changed_copy, read

sys.path[:0] = [str(ROOT / "bench"), str(ROOT / "python")]

import dedx as bench  # noqa: E402
from trkmpi.tracks_file import TracksFile  # noqa: E402

PION, PROTON = bench.MASSES[bench.PION], bench.MASSES[bench.PROTON]


@pytest.fixture(scope="module")
def gas(trkmpi, tmp_path_factory):
    """An event of the built-in TPC, and its tracks."""
    events, tracks = (tmp_path_factory.mktemp("gas") / name for name in ("events.h5", "tracks.h5"))
    trkmpi("simulate", "--detector", "tpc", "--particles", 600, "--turns", 0.4, "--events", 1, events)
    trkmpi("--preset", "tpc", events, tracks)
    return events, tracks


@pytest.fixture(scope="module")
def silicon(trkmpi, tmp_path_factory):
    """An event of ready measurements without charge."""
    events = tmp_path_factory.mktemp("silicon") / "events.h5"
    trkmpi("simulate", "--particles", 1500, "--eta", 0.8, "--noise", 0, "--smear", "--events", 1, events)
    return events


@pytest.fixture
def changed(trkmpi, tmp_path):
    """The tracks of a changed copy of the events."""

    def run(events, change, *options):
        changed_copy(events, tmp_path / "changed.h5", change)
        trkmpi(*options, "--force", tmp_path / "changed.h5", tmp_path / "out.h5")
        return tmp_path / "out.h5"

    return run


def in_a_fifth_of_phi(file):
    center = file["detector/modules/center"][:]
    return abs(np.arctan2(center[:, 1], center[:, 0])) < np.pi / 5


def amplify(file, factor):
    """Each module's cells and threshold, by its factor."""
    file["cells/activation"][:] *= factor[file["cells/module"][:]]
    file["detector/modules/threshold"][:] *= factor


def test_gas_cells_are_counts_of_ten_bits(gas):
    activation = read(gas[0], "cells/activation")
    assert (activation.min(), activation.max()) == (3, 1023)
    assert np.array_equal(activation, activation.round())


def test_gas_tells_slow_kaons_and_protons_from_pions(gas):
    sample = bench.sample_of(*gas)
    pions = (sample.pdg == bench.PION) & (sample.p > 0.35) & (sample.p < 0.7) & (sample.clusters >= 120)
    assert np.isfinite(sample.dedx[pions]).all()
    assert 0.04 < sample.dedx[pions].std() / sample.dedx[pions].mean() < 0.065
    # The gain is 14, and the lowest 60% of the simulator's charges have 0.53 of their mean.
    assert sample.dedx[pions].mean() == pytest.approx(0.53 * 14, rel=0.03)
    assert np.isclose(sample.mass[sample.pdg == bench.PION], PION).mean() > 0.995
    for pdg in (bench.KAON, bench.PROTON):
        slow = (sample.pdg == pdg) & (sample.p > 0.25) & (sample.p < 0.55)
        assert slow.sum() > 5 and sample.mass[slow] == pytest.approx(bench.MASSES[pdg])


def test_the_mass_mends_the_pulls_of_slow_protons(trkmpi, tmp_path):
    events, tracks = tmp_path / "events.h5", tmp_path / "tracks.h5"
    trkmpi("simulate", "--detector", "tpc", "--gun", "proton", "--pt", 0.36, "--particles", 300, "--events", 1, events)
    trkmpi("--preset", "tpc", events, tracks)
    assert bench.sample_of(events, tracks).pulls.std(axis=0) == pytest.approx(1, abs=0.17)
    trkmpi("--preset", "tpc", "--set", "fit.identify=0", "--force", events, tracks)
    assert read(tracks, "tracks/mass") == pytest.approx(PION)
    assert bench.sample_of(events, tracks).pulls.std(axis=0).min() > 1.5


def test_declared_gains_do_not_shift_it(gas, changed):
    def change(file):
        factor = np.where(in_a_fifth_of_phi(file), 4, 1).astype("f4")
        amplify(file, factor)
        file["detector/modules/gain"][:] *= factor

    out = changed(gas[0], change, "--preset", "tpc")
    for name in ("tracks/dedx", "tracks/mass"):
        assert np.array_equal(read(out, name), read(gas[1], name), equal_nan=True)


def test_undeclared_gains_make_no_heavy_tracks(gas, changed):
    out = changed(gas[0], lambda file: amplify(file, np.where(in_a_fifth_of_phi(file), 2, 1)), "--preset", "tpc")
    assert read(out, "tracks/mass") == pytest.approx(PION)


def test_refit_and_the_python_reader_have_both_columns(trkmpi, gas, tmp_path):
    trkmpi("refit", *gas, out := tmp_path / "out.h5")
    with TracksFile(gas[1]) as found, TracksFile(out) as refitted:
        before, after = found.tracks(), refitted.tracks()
    whole = (before.outliers == 0) & np.isfinite(before.dedx)
    assert whole.mean() > 0.9 and np.array_equal(after.dedx[whole], before.dedx[whole])
    assert np.mean(after.mass == before.mass) > 0.99 and after.mass.max() == pytest.approx(PROTON)


def test_it_is_the_mean_of_the_lowest_three_fifths_of_charge_over_path(trkmpi, tmp_path):
    """Without a field the path is known. There are few different charges, so that some tie at the cut."""
    events, out = tmp_path / "events.h5", tmp_path / "out.h5"
    gun = ["--gun", "muon", "--pt", 100, "--particles", 100, "--eta", 1, "--field-scale", 0]
    trkmpi("simulate", *gun, "--smear", "--events", 1, events)
    with h5py.File(events, "r+") as file:
        charge = np.random.default_rng(1).choice([1, 2, 3, 50], len(file["measurements/module"])).astype("f4")
        file["measurements/charge"], file.attrs["format_version"] = charge, 3
        modules = file["detector/modules"]
        modules["gain"][:] = 0
        thickness, normal = modules["thickness"][:], modules["rotation"][:].reshape(-1, 9)[:, 6:]
    trkmpi(events, out)
    with TracksFile(out) as file:
        tracks = file.tracks()
    sine, hits = np.sin(tracks.theta), tracks.hits
    direction = np.column_stack([sine * np.cos(tracks.phi), sine * np.sin(tracks.phi), np.cos(tracks.theta)])
    cosine = abs(np.sum(direction[hits.track] * normal[hits.module], axis=1))
    by_track = np.split(charge[hits.measurement] * cosine / thickness[hits.module], np.cumsum(tracks.hit_count)[:-1])
    expected = np.array([np.sort(values)[: round(0.6 * len(values))].mean() for values in by_track])
    whole = tracks.outliers == 0
    assert whole.sum() > 80 and tracks.dedx[whole] == pytest.approx(expected[whole], rel=0.01)


def test_silicon_whose_charge_rises_as_one_over_beta_squared_tells_protons(silicon, changed):
    def change(file):
        """Measurements are the true hits, by module."""
        modules, particles = file["detector/modules"], file["truth/particles"]
        module = file["measurements/module"][:]
        particle = file["truth/hits/particle"][:][np.argsort(file["truth/hits/module"][:], kind="stable")]
        momentum = particles["momentum"][:][particle]
        mass = np.array([bench.MASSES[abs(pdg)] for pdg in particles["pdg"][:]])[particle]
        p = np.linalg.norm(momentum, axis=1)
        normal = modules["rotation"][:].reshape(-1, 9)[module, 6:]
        path = modules["thickness"][:][module] * p / abs(np.sum(momentum * normal, axis=1))
        tails = 1 + 0.1 * np.random.default_rng(1).pareto(1.5, len(p))
        file.attrs["format_version"] = 3
        file["measurements/charge"] = (7e4 * path * (1 + (mass / p) ** 2) ** 0.8 * tails).astype("f4")

    sample = bench.sample_of(silicon, changed(silicon, change))
    assert np.isclose(sample.mass[sample.pdg == bench.PION], PION).mean() > 0.995
    slow = (sample.pdg == bench.PROTON) & (sample.p < 0.75)
    assert slow.sum() > 5 and np.isclose(sample.mass[slow], PROTON).mean() > 0.8


def test_flat_charge_and_merged_clusters_make_no_heavy_tracks(trkmpi, changed, tmp_path):
    """The simulator's silicon reads the path, in mm. With a binary readout instead, nothing is measured."""
    events, out = tmp_path / "events.h5", tmp_path / "jet.h5"
    trkmpi("simulate", "--particles", 500, "--jet", 200, "--eta", 2, "--events", 1, events)
    trkmpi(events, out)
    assert np.nanmedian(read(out, "tracks/dedx")) == pytest.approx(0.95, abs=0.05)
    assert read(out, "tracks/mass") == pytest.approx(PION)

    def make_binary(file):
        file["cells/activation"][:] = 1
        file["detector/modules/charge_spread"][:] = file["detector/modules/gain"][:] = 0

    binary = read(changed(events, make_binary), "tracks/dedx")
    assert len(binary) > 100 and np.isnan(binary).all()


def test_measurements_without_charge_have_none(silicon, changed):
    dedx = read(changed(silicon, lambda file: None), "tracks/dedx")
    assert len(dedx) > 100 and np.isnan(dedx).all()
