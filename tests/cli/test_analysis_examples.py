"""The examples from arrays to a ROOT file, and from tracks to a mass peak."""

import runpy
import sys

import h5py
import numpy as np
import pytest


@pytest.fixture
def example(root, monkeypatch):
    """Runs one, and gives its variables."""

    def run(name, *arguments):
        path = root / "examples" / name
        assert len(path.read_text().splitlines()) < 60
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        return runpy.run_path(str(path), run_name="__main__")

    return run


def test_arrays_become_a_root_file_with_the_particles_momenta(example, tmp_path, unsanitized):
    uproot = pytest.importorskip("uproot")
    true_pt = example("arrays_to_root.py", tmp_path / "tracks.root")["pt"].ravel()
    with uproot.open(tmp_path / "tracks.root") as file:
        pt, hits = file["tracks/pt"].array(library="np"), file["hits"].num_entries
    np.testing.assert_allclose(np.sort(pt), np.sort(true_pt[true_pt > 2]), rtol=0.02)
    assert hits == 6 * len(pt)


def test_the_k0s_peak_lies_at_its_mass_and_follows_the_momentum_scale(trkmpi, shared, example, tmp_path):
    pytest.importorskip("scipy")
    pytest.importorskip("matplotlib").use("agg")
    odd, events, out = shared / "odd", tmp_path / "events.h5", tmp_path / "out.h5"
    detector = "--detector", odd / "detectors.csv.gz", "--digitization", odd / "odd-digi-geometric-config.json"
    trkmpi("import", "acts", *detector, "--setup", odd / "setup.json", "--from", "cells", odd / "ttbar200", events)
    trkmpi("--preset", "full", events, out)
    height, mass, width, *_ = example("k0s_peak.py", out, 2, tmp_path / "k0s.png")["fit"]
    assert mass == pytest.approx(497.6, abs=2) and 2 < abs(width) < 6 and height > 20
    assert (tmp_path / "k0s.png").stat().st_size > 10000

    # The same helices in a field that is 10% stronger. A decay across the flight then has 532 MeV, others a bit less.
    with h5py.File(out, "r+") as file:
        file["tracks/parameters"][:, 4] /= 1.1
    assert 515 < example("k0s_peak.py", out, 2.2, tmp_path / "k0s.png")["fit"][1] < 535
