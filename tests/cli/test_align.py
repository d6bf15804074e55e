"""`trkmpi align` finds where layers and modules are, and says how well."""

import json
import os
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pytest
from jobs import read, read_all

TELESCOPE = "--preset", "telescope"
PLANES = {"plane": [0, 30, 60, 140, 170, 200], "size": [20, 20], "pitch": [0.03, 0.03], "x_over_x0": 0.001}
BARREL = {"radius": [30, 50, 70, 100, 130, 160], "extent": [-150, 150], "size": [40, 310], "pitch": [0.04, 0.04]}
IN_PLANE = [0, 1, 5]  # u, v and rw


def misplace(path, constants):
    """Moves the file's modules so that these constants take them back."""
    with h5py.File(path, "r+") as file:
        modules = file["detector/modules"]
        axes = modules["rotation"][:].astype(float).reshape(-1, 3, 3)
        shift, turn = (np.einsum("mi,mij->mj", part, axes) for part in (constants[:, :3], constants[:, 3:]))
        once = np.cross(turn[:, None], axes)
        modules["center"][:] -= shift
        modules["rotation"][:] = (axes - once + np.cross(turn[:, None], once) / 2).reshape(modules["rotation"].shape)


def simulate(trkmpi, folder, table, *options):
    (folder / "layers.json").write_text(json.dumps(table))
    trkmpi("simulate", "--detector", "layers.json", "--gun", "muon", "--smear", *options, "events.h5", cwd=folder)
    return folder / "events.h5"


@pytest.fixture(scope="module")
def telescope(trkmpi, tmp_path_factory):
    """Its inner planes are off by up to 60 pixels. Gives the events, and the constants that would mend them."""
    table = {"field": {"kind": "constant", "value": [0, 0, 0]}, "beam": {"sigma": [3, 3, 0.1]}, "layers": [PLANES]}
    beam = "--momentum", 1, "--particles", 2, "--events", 300
    events = simulate(trkmpi, tmp_path_factory.mktemp("telescope"), table, *beam)
    truth = np.zeros((6, 6))
    truth[1:5, IN_PLANE] = [[0.9, -0.3, 0.004], [-0.9, 0.1, 0], [0.2, 0.8, -0.006], [0, -0.5, 0.002]]
    misplace(events, truth)
    return events, truth


@pytest.fixture(scope="module")
def barrel(trkmpi, tmp_path_factory):
    """Its modules are off as the prior says. Gives the events, their alignment, and the true constants."""
    folder = tmp_path_factory.mktemp("barrel")
    table = {"field": {"kind": "constant", "value": [0, 0, 2]}, "layers": [BARREL]}
    events = simulate(trkmpi, folder, table, "--pt", "1:10", "--eta", 0.8, "--particles", 50, "--events", 30)
    truth = np.random.default_rng(1).normal(0, [0.1, 0.1, 0.1, 0.0006, 0.0006, 0.0006], (len(layers_of(events)), 6))
    misplace(events, truth)
    done = trkmpi("align", events, folder / "aligned.h5")
    assert "warning" not in done.stderr
    return events, folder / "aligned.h5", truth


def layers_of(path):
    return read(path, "detector/modules/layer")


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def places(path):
    return np.hstack([read(path, "detector/modules/center"), read(path, "detector/modules/rotation").reshape(-1, 9)])


def test_a_barrels_constants_are_within_their_errors_of_the_truth(barrel):
    _, aligned, truth = barrel
    moved = read(aligned, "alignment/modules/is_aligned") == 1
    whole, errors, own, own_errors = (
        read(aligned, f"alignment/modules/{name}")[moved]
        for name in ("constants", "errors", "in_layer", "in_layer_errors")
    )
    assert moved.mean() > 0.9 and np.median(own_errors[:, 0]) < 0.04
    assert 0.8 < rms((own - truth[moved]) / own_errors) < 1.2
    assert 0.5 < rms((whole - truth[moved]) / errors) < 1.2  # the layers are not off, as their prior allows


def test_the_aligned_detector_restores_the_tracks(trkmpi, score, barrel, tmp_path):
    events, aligned, _ = barrel
    trkmpi("--detector", aligned, events, tmp_path / "tracks.h5")
    found = score(events, tmp_path / "tracks.h5")
    assert found["efficiency_pt1"] > 0.99
    assert read(tmp_path / "tracks.h5", "tracks/chi2").sum() < 1.1 * read(tmp_path / "tracks.h5", "tracks/ndf").sum()
    before, after = (read(aligned, f"alignment/layers/rms_{moment}") for moment in ("before", "after"))
    assert np.all(before > 0.07) and np.all(after < 0.04)
    assert "events        0" in trkmpi("info", aligned).stdout
    trkmpi("check", aligned)


def test_the_output_is_the_same_for_any_ranks_streams_and_batches(trkmpi, barrel, tmp_path):
    events, aligned, _ = barrel
    trkmpi("align", "--streams", 2, "--batch", 3, events, tmp_path / "three.h5", ranks=3)
    np.testing.assert_equal(read_all(tmp_path / "three.h5"), read_all(aligned))


def test_what_is_fixed_or_has_too_few_hits_stays(trkmpi, barrel, tmp_path):
    events, _, _ = barrel
    ids, layers, out = read(events, "detector/modules/geometry_id"), layers_of(events), tmp_path / "out.h5"
    fixed = "--fix-layers", layers[0], "--fix-modules", f"{ids[-1]},{ids[-4]}-{ids[-3]}"
    trkmpi("align", "--free", "u,v,w,rw", *fixed, "--events", ":10", events, out)
    is_fixed = (layers == layers[0]) | np.isin(ids, ids[[-1, -3, -4]])
    hits = read(out, "alignment/modules/hits")
    has_few, has_many = hits < 18, hits > 22  # 20 decide, in an earlier round
    assert np.sum(has_few & ~is_fixed) > 5 and np.sum(has_many & ~is_fixed) > 5
    moved = np.any(places(out) != places(events), axis=1)
    assert not moved[is_fixed].any() and np.array_equal(moved, read(out, "alignment/modules/is_aligned"))
    assert moved[has_many & ~is_fixed].all() and not moved[has_few].any()
    assert not read(out, "alignment/modules/constants")[:, 3:5].any()
    assert read(out, "alignment/modules/errors")[has_few & ~is_fixed, 0] == pytest.approx(0.1)


def test_planes_far_off_come_back_between_two_fixed_ones(trkmpi, root, telescope, tmp_path):
    events, truth = telescope
    labels, out = layers_of(events), tmp_path / "aligned.h5"
    trkmpi("align", *TELESCOPE, "--fix-layers", f"{labels[0]},{labels[-1]}", events, out)
    constants, errors = (read(out, f"alignment/layers/{name}") for name in ("constants", "errors"))
    assert np.all(errors[1:5, :2] < 0.003) and not errors[[0, 5]].any()
    assert 0.4 < rms((constants - truth)[1:5, IN_PLANE] / errors[1:5, IN_PLANE]) < 1.8
    assert not constants[:, 2:5].any()  # a parallel beam does not see them

    command = [sys.executable, "-m", "trkmpi", "report", out, "-o", tmp_path / "report.html"]
    subprocess.run(command, check=True, env={**os.environ, "PYTHONPATH": str(root / "python")})
    page = (tmp_path / "report.html").read_text()
    assert page.count("<img") == 2 and f"{1e3 * constants[1, 0]:.4g} ± {1e3 * errors[1, 0]:.3g}" in page


def test_the_test_beam_gives_its_reference_constants_and_residuals(trkmpi, shared, tmp_path):
    events, aligned, tracks = shared / "testbeam/events.h5", tmp_path / "aligned.h5", tmp_path / "tracks.h5"
    trkmpi("align", *TELESCOPE, events, aligned)
    centers = read(aligned, "detector/modules/center")
    centers -= centers[0]
    shifts = 1e3 * (centers - centers[:, 2:] / centers[3, 2] * centers[3])[1:3, :2]
    assert np.all(abs(shifts - [[-32.2, 204.6], [1012.8, 177.2]]) < [8, 3])

    trkmpi(*TELESCOPE, "--detector", aligned, "--write", "states", events, tracks)
    assert 3700 <= len(read(tracks, "tracks/chi2")) <= 3950
    planes, residuals = read(tracks, "hits/module"), read(tracks, "hits/residual")
    widths = np.array([residuals[planes == plane].std(axis=0) for plane in range(4)])
    expected = np.array([[132, 26.6], [110, 21.7], [109, 23.3], [131, 28.4]])
    assert 1e3 * widths == pytest.approx(expected, rel=0.1)
    assert 1e3 * read(aligned, "alignment/layers/rms_after") == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (("--free", "u,phi"), 2, "--free does not take 'phi'"),
        (("--fix-layers", "3-1"), 2, "--fix-layers needs whole numbers and ranges"),
        (("--fix-modules", "70-80"), 2, "no module has the geometry_id 70"),
        (("--fix-layers", "0-99"), 2, "nothing to align"),
        (("--events", ":0"), 1, "no events to align with"),
        (("--events", ":2"), 1, "nothing that is free with 20 hits"),
    ],
)
def test_a_run_that_can_align_nothing_is_refused(trkmpi, telescope, tmp_path, options, status, words):
    assert words in trkmpi("align", *TELESCOPE, *options, telescope[0], tmp_path / "out.h5", status=status).stderr
    assert not list(tmp_path.iterdir())


def test_only_an_earlier_alignment_is_replaced_and_only_by_force(trkmpi, telescope, barrel, tmp_path):
    events, last, earlier = telescope[0], tmp_path / "last-input.h5", tmp_path / "earlier.h5"
    shutil.copy(events, last)
    shutil.copy(barrel[1], earlier)
    assert "never replaced" in trkmpi("align", *TELESCOPE, "--force", events, last, status=2).stderr
    assert last.read_bytes() == events.read_bytes()
    assert "pass --force" in trkmpi("align", *TELESCOPE, events, earlier, status=1).stderr
    assert (
        "have not settled"
        in trkmpi("align", *TELESCOPE, "--force", "--set", "alignment.rounds=1", events, earlier).stderr
    )
    assert np.array_equal(places(earlier), places(events))  # the last round only measures
