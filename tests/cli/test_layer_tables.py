"""Detectors from a table of layers, and detectors without events."""

import json
import os
import sys

import numpy as np
import pytest
from csv_files import ACTS, TRACKML, contents, write_folder
from jobs import first_example, output_of, read_all

FIELD = {"kind": "constant", "value": [0, 0, 2]}
BARREL = {"radius": 50, "extent": [-100, 300], "pitch": [0.05, 0.1]}
DISC = {"z": -400, "extent": [40, 300], "pitch": [0.05, 0.1]}


@pytest.fixture
def tiled(trkmpi, tmp_path):
    """The datasets of a table's detector, or the message that refuses it."""

    def run(*layers, status=0, options=("--events", 0), ranks=None, **sections):
        table, output = tmp_path / "layers.json", tmp_path / "events.h5"
        table.write_text(json.dumps({"field": FIELD, "layers": layers, **sections}))
        done = trkmpi("simulate", "--force", "--detector", table, *options, output, status=status, ranks=ranks)
        assert output.exists() == (status == 0)
        return done.stderr if status else {k.removeprefix("detector/"): v for k, v in read_all(output).items()}

    return run


def test_the_manuals_table_gives_a_detector_that_finds_its_tracks(trkmpi, score, root, tmp_path):
    (tmp_path / "layers.json").write_text(first_example(root / "docs/detectors.md", "json"))
    gun = "--gun", "muon", "--pt", "1:100", "--eta", 2, "--particles", 300, "--events", 1
    trkmpi("simulate", "--detector", "layers.json", *gun, "events.h5", cwd=tmp_path)
    trkmpi("events.h5", "tracks.h5", cwd=tmp_path)
    assert score("events.h5", "tracks.h5", cwd=tmp_path)["efficiency_pt1"] > 0.97


def test_a_copy_of_a_built_in_table_gives_the_built_in_detector(trkmpi, root, tmp_path):
    for detector, output in ("stereo", "a.h5"), (root / "tools/sim/tables/stereo.json", "b.h5"):
        assert "32570 modules" in trkmpi("simulate", "--detector", detector, "--events", 0, output, cwd=tmp_path).stdout
    assert (tmp_path / "a.h5").read_bytes() == (tmp_path / "b.h5").read_bytes()


def test_layers_of_default_sensors_leave_no_gap_and_few_double_hits(tiled):
    strips = {"radius": 400, "extent": [-900, 900], "pitch": [0.1, 70], "stereo": 0.04}
    gun = "--gun", "muon", "--pt", 1000, "--particles", 4000, "--events", 1, "--eta", 3, "--smear"
    found = tiled(BARREL, DISC, strips, options=gun)
    hits = np.zeros((4000, 4))
    np.add.at(hits, (found["truth/hits/particle"], found["modules/layer"][found["truth/hits/module"]]), 1)
    z, (px, py, pz) = found["truth/particles/vertex"][:, 2], found["truth/particles/momentum"].T
    slope = pz / np.hypot(px, py)
    aimed = abs(z + 50 * slope - 100) < 180, abs((-400 - z) / slope - 170) < 125, abs(z + 400 * slope) < 860
    for layer, sensors in (1, 1), (2, 1), (3, 2):
        counts = hits[aimed[layer - 1] & (abs(z) < 165), layer]
        assert len(counts) > 500 and counts.min() == sensors and counts.mean() < 1.45 * sensors


def test_a_stereo_pair_has_the_angle_between_its_strips(tiled):
    found = tiled({**BARREL, "pitch": [0.1, 50], "stereo": 0.04})
    assert set(found["modules/half_v"]) == {25}
    u_z = found["modules/rotation"][:, 2]
    assert np.unique(np.arcsin(u_z).round(6)) == pytest.approx([-0.02, 0.02])
    assert np.sign(u_z).sum() == 0


def test_sensors_and_supports_have_the_material_asked_for(tiled):
    layers = (
        {**BARREL, "thickness": 0.1, "support": {"thickness": 2, "material": "foam", "offset": -5}},
        {**BARREL, "radius": 90, "x_over_x0": 0.02, "resolution": [0.003, 0]},
        {**DISC, "material": "foam", "material_thickness": 4, "support": {"thickness": 0.937}},
    )
    found = tiled(*layers, materials={"foam": {"x0": 400, "density": 0.5}})
    first = np.unique(found["modules/layer"], return_index=True)[1]
    assert found["modules/x_over_x0"][first] == pytest.approx([0.1 / 93.7, 0.02, 0.01])
    assert found["modules/areal_density"][first] == pytest.approx([0.02329, 0.02 * 21.82, 0.2], rel=1e-3)
    given, measured = found["modules/resolution"][first[1]]
    assert given == pytest.approx(0.003) and 0.01 < measured < 0.1 / 12**0.5
    assert found["material/x_over_x0"] == pytest.approx([0.005, 0.01])
    assert found["material/position"] == pytest.approx([45, found["modules/center"][:, 2].min() - 0.5])
    assert [*found["material/min"], *found["material/max"]] == [-100, 40, 300, 300]


@pytest.mark.parametrize(
    ("layers", "cause"),
    [
        ([], 'needs "layers"'),
        ([{**BARREL, "pich": 1}], 'layers[0]: the key "pich" is unknown'),
        ([{**BARREL, "z": 500}], 'either "radius"'),
        ([{**BARREL, "radius": [50, "60 mm"]}], '"radius" should be a number'),
        ([{**BARREL, "radius": 0.5}], "the radius is 0.5"),
        ([{**BARREL, "extent": [100, -100]}], "should rise"),
        ([{**BARREL, "pitch": [50, 50]}], "another unit"),
        ([{**BARREL, "thickness": 300}], "another unit"),
        ([{**BARREL, "x_over_x0": 1.5}], "another unit"),
        ([{**BARREL, "stereo": 2.3}], "radians"),
        ([{**BARREL, "size": [20, 8], "clearance": 2}], "would have to overlap"),
        ([DISC, {**BARREL, "extent": [-450, 0]}], "layers[1]: radius 50: its modules fill"),
        ([{**BARREL, "radius": 19000, "extent": [-9e4, 9e4], "size": [2, 9]}], "more modules than the limit"),
        ([{**DISC, "extent": [40, 50], "z": list(range(500, 20000, 10))}], "more layers than the limit"),
    ],
)
def test_a_faulty_table_is_refused_with_its_name_and_the_cause(tiled, layers, cause):
    message = tiled(*layers, status=1)
    assert cause in message and "layers.json: " in message


def test_an_unusual_table_may_have_unusual_values(tiled):
    assert set(tiled({**BARREL, "pitch": [4, 5]}, unusual=True)["modules/pitch"].flat) == {4, 5}


def test_a_tables_field_map_is_found_beside_it_and_never_replaced(trkmpi, tmp_path):
    rows = "".join(f"{r} {z} 0 3\n" for r in (0, 900) for z in (-900, 900))
    (tmp_path / "map.txt").write_text(rows)
    table = tmp_path / "layers.json"
    table.write_text(json.dumps({"field": {"kind": "rz_map", "file": "map.txt"}, "layers": [BARREL]}))
    assert "field map" in trkmpi("simulate", "--force", "--detector", table, tmp_path / "map.txt", status=2).stderr
    assert (tmp_path / "map.txt").read_text() == rows


@pytest.mark.parametrize(("kind", "files", "options"), [("trackml", TRACKML, ()), ("acts", ACTS, ("--bz", 3))])
def test_events_imported_onto_an_imported_detector_are_those_of_one_import(trkmpi, tmp_path, kind, files, options):
    folder = write_folder(tmp_path / "csv", files)
    start = "import", kind, "--from", "measurements", "--detector"
    trkmpi(*start, folder / "detectors.csv", *options, folder, "whole.h5", cwd=tmp_path)
    assert "0 events" in trkmpi(*start, folder / "detectors.csv", *options, "detector.h5", cwd=tmp_path).stdout
    trkmpi(*start, "detector.h5", folder, "events.h5", cwd=tmp_path)
    assert contents(tmp_path / "events.h5") == contents(tmp_path / "whole.h5")


def test_a_setup_changes_a_detector_file_which_every_command_then_takes(trkmpi, tiled, tmp_path):
    gun = "--gun", "muon", "--pt", 1, "--events", 1
    layers = {**BARREL, "radius": [50, 90, 130], "support": {"thickness": 1}}
    tiled(layers, options=gun, beam={"sigma": [0, 0, 7]})
    sheet = {"layer": [1, 2], "side": "inside", "material": "silicon", "thickness": 2}
    (tmp_path / "setup.json").write_text(json.dumps({"modules": [{"layer": 2, "dead": True}], "slabs": [sheet]}))
    done = trkmpi("import", "acts", "--detector", "events.h5", "--setup", "setup.json", "new.h5", cwd=tmp_path, ranks=2)
    assert "counted twice" in done.stderr
    new = read_all(tmp_path / "new.h5")
    assert np.array_equal(new["detector/modules/dead"], new["detector/modules/layer"] == 2)
    assert new["detector/material/x_over_x0"] * 93.7 == pytest.approx([1, 1, 1, 2, 2])
    assert [*new["detector/field@value"], *new["detector/beam@sigma"], *new["events/id"]] == [0, 0, 2, 0, 0, 7]
    for command in (
        ("info",),
        ("check",),
        ("events.h5", "out.h5", "--detector"),
        ("simulate", *gun, "e.h5", "--detector"),
    ):
        trkmpi(*command, "new.h5", cwd=tmp_path)


def test_a_folder_of_events_is_not_taken_for_the_output(trkmpi, tmp_path):
    folder = write_folder(tmp_path / "csv", TRACKML)
    assert "is a folder" in trkmpi("import", "trackml", "--detector", folder / "detectors.csv", folder, status=2).stderr


def test_the_examples_resolution_curve_follows_glucksterns_formula_with_scattering(root, build_dir, tmp_path):
    example, folder = root / "examples/resolution_curve.py", tmp_path / "curve"
    assert len(example.read_text().splitlines()) < 60
    output_of(sys.executable, example, folder, PATH=f"{build_dir}:{os.environ['PATH']}", PYTHONPATH=root / "python")
    assert (folder / "resolution.pdf").read_bytes().startswith(b"%PDF")
    score = json.loads((folder / "score.json").read_text())
    pt, found = np.array([[point["at"], point["pt"]] for point in score["resolutions_by_pt"]]).T
    assert pt[[0, -1]] == pytest.approx([1, 200])

    # n equal steps over a length in metres. Where sensors overlap, a layer has more hits and more material.
    n, length, bending, sigma, x_over_x0 = 7, 0.49, 0.3 * 2, 10e-6, 0.01
    sensors = np.mean([point["hits"] for point in score["hits_by_pt"]]) / (n + 1)
    assert 1 < sensors < 1.3
    gluckstern = np.sqrt(720 * n**3 / ((n - 1) * (n + 1) * (n + 2) * (n + 3)))
    measuring = gluckstern * sigma / np.sqrt(sensors) * pt / (bending * length**2)
    angle_at_1_gev = 0.0136 * np.sqrt(sensors * x_over_x0) * (1 + 0.038 * np.log(x_over_x0))
    scattering = angle_at_1_gev / (bending * length) * n / np.sqrt(n - 1)
    assert found == pytest.approx(np.hypot(measuring, scattering), rel=0.12)
