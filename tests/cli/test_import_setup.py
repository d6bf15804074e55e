"""The setup file and field maps."""

import itertools
import json

import numpy as np
import pytest
from csv_files import STRIPS, Importer
from jobs import first_example

FIELD = {"field": {"kind": "constant", "value": [0, 0, -4]}}
SHEET = {"material": "silicon", "thickness": 1}
RZ_ROWS = [f"{r} {z} {r * z / 1000} {2 + r / 100}" for z in (50, -50, 0) for r in (0, 20)]


@pytest.fixture
def run(trkmpi, tmp_path):
    return Importer(trkmpi, tmp_path, "trackml")


def with_setup(run, status=0, **sections):
    return run("--setup", run.json("setup", {**FIELD, **sections}), status=status)


def test_later_rules_change_what_earlier_ones_set(run):
    rules = [
        {"material": "silicon", "threshold": 0.5},
        {"volume": [7, 8], "shift": [0.25, 0], "readout_side": -1},
        {"volume": 8, "layer": 4, "shift": [0, 0.5], "material": "foam", "material_thickness": 2},
        {"geometry_id": STRIPS, "dead": True},
    ]
    found = with_setup(run, modules=rules, materials={"foam": {"x0": 400, "density": 0.5}})
    modules = {name.split("/")[-1]: values for name, values in found.items() if "/modules/" in name}
    assert modules["threshold"] == [0.5] * 3
    assert modules["shift"] == [[0.25, 0], [0, 0.5], [0, 0]]
    assert modules["readout_side"] == [-1, -1, 1]
    assert modules["dead"] == [0, 0, 1]
    np.testing.assert_allclose(modules["x_over_x0"], [0.15 / 93.7, 2 / 400, 0.25 / 93.7], 1e-6)
    np.testing.assert_allclose(modules["areal_density"], [0.015 * 2.329, 0.1, 0.025 * 2.329], 1e-6)


def test_slabs_clear_their_layers_modules_on_the_side_asked_for(run):
    slabs = [{"side": "outside", **SHEET}, {"side": "inside", "gap": 2, **SHEET, "thickness": [1, 2]}]
    passive = [{"shape": "disc", "position": 900, "extent": [20, 80], **SHEET}]
    found = with_setup(run, slabs=slabs, passive=passive)
    surfaces = np.column_stack([found[f"detector/material/{name}"] for name in ("shape", "position", "min", "max")])
    ring = [60, np.hypot(10, 140)]
    expected = [
        *([0, np.hypot(x, 5) + 0.5, -20, 20] for x in (30, 70)),
        [1, -200.5, *ring],
        *([0, x - 2, -20, 20] for x in (30, 70)),
        [1, -198, *ring],
        [1, 900, 20, 80],
    ]
    np.testing.assert_allclose(surfaces, expected, 1e-6)
    assert found["detector/material/bin_offset"] == [0, 1, 2, 3, 5, 7, 9, 10]
    np.testing.assert_allclose(found["detector/material/x_over_x0"][3:5], [1 / 93.7, 2 / 93.7], 1e-6)


def test_a_declared_bias_is_taken_from_ready_hits(run):
    setup = run.json("setup", {**FIELD, "modules": [{"volume": 8, "hit_bias": [0.25, 0]}]})
    assert run("--setup", setup, cells=None)["measurements/local"] == [[-1.25, 1], [0.25, 4], [1.25, -2.25], [-2, 0]]


def test_dead_cells_beam_spot_and_field_are_stored(run):
    dead = [{"volume": 8, "layer": 4, "module": 1, "channels": [[3, 4], [199, 0]]}]
    found = with_setup(run, dead_cells=dead, beam={"position": [1, -2, 3]})
    columns = [found[f"detector/dead_cells/{name}"] for name in ("module", "channel0", "channel1")]
    assert columns == [[1, 1], [3, 199], [4, 0]]
    assert found["detector/beam@position"] == [1, -2, 3]
    assert found["detector/field@value"] == [0, 0, -4]
    assert "detector/material/position" not in found  # nothing of TrackML's setup is left


def test_the_default_setup_is_trackmls_and_the_toy_detectors_loads(run, root):
    assert run()["detector/field@center"] == [-150] * 3
    assert run("--setup", root / "bench/traccc-toy.json")["detector/field@value"] == [0, 0, 2]


def test_the_manuals_example_loads(run, root, tmp_path):
    example = first_example(root / "docs/importing.md", "json")
    (tmp_path / "field.txt").write_text("\n".join(RZ_ROWS))
    assert run("--setup", run.json("example", example))["detector/modules/dead"] == [0, 1, 0]


def test_json_saved_another_way_gives_the_same(run):
    setup = {**FIELD, "comment": f'a "quoted" {2**64} \\', "modules": [{"geometry_id": STRIPS, "dead": True}]}
    windows = "\ufeff" + json.dumps(setup, indent="\t").replace("\n", "\r\n").replace('"field"', '"Field"')
    assert run("--setup", run.json("windows", windows)) == with_setup(run, **setup)


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"slab": []}, 'the key "slab" is unknown'),
        ({"Field": {}}, "appears twice"),
        ({"modules": {}}, '"modules" should be a list'),
        ({"modules": [{}, {"shfit": 1}]}, 'modules[1]: the key "shfit" is unknown'),
        ({"modules": [{"shift": 0.1}]}, '"shift" should be a list of 2 numbers'),
        ({"modules": [{"volume": 12}]}, "selects no module"),
        ({"modules": [{"volume": 8.5}]}, "whole numbers"),
        ({"modules": [{"readout_side": 0}]}, "must be +1 or -1"),
        ({"modules": [{"material": "cheese"}]}, 'the material "cheese"'),
        ({"slabs": [SHEET]}, '"side" is missing'),
        ({"passive": [{"shape": "disc", "position": 1, "extent": [9, 3], **SHEET}]}, "extent from 9 to 3 is empty"),
        ({"dead_cells": [{"volume": 9, "channels": [[0, 1]]}]}, "but module 2 has 250 x 1"),
        ({"field": {"kind": "dipole"}}, 'kind is "dipole"'),
        ({"field": {"kind": "constant", "value": [0, 0, 20000]}}, "tesla is 20000"),
    ],
)
def test_a_bad_setup_is_named_with_its_key(run, sections, message):
    refusal = with_setup(run, status=1, **sections)
    assert "setup.json" in refusal
    assert message in refusal


def test_broken_json_and_a_missing_field_are_refused(run):
    assert "line 2: not valid JSON" in run("--setup", run.json("broken", '{\n"beam": {},}'), status=1)
    assert "the field is unknown" in run("--setup", run.json("bare", {}), status=2)
    assert run("--setup", run.json("bare", {}), "--bz", "-1.5")["detector/field@value"] == [0, 0, -1.5]


def test_a_map_without_a_header_is_ordered_and_scaled(run, tmp_path):
    (tmp_path / "map.txt").write_text("% in cm and kG\n" + "\n".join(RZ_ROWS))
    found = with_setup(run, field={"kind": "rz_map", "file": "map.txt", "length_unit": 10, "field_unit": 0.1})
    assert (found["detector/field@min"], found["detector/field@max"]) == ([0, -500], [200, 500])
    expected = [[[r * z / 1e4, 0.2 + r / 1000] for z in (-50, 0, 50)] for r in (0, 20)]
    np.testing.assert_allclose(found["detector/field/map"], expected, 1e-6)


def test_a_cartesian_map_goes_by_its_header(run, tmp_path):
    axes = (-1, 1), (-2, 0, 2), (-3, -1, 1, 3)
    rows = "".join(f"{z},{y},{x},{x},{y},{z}\n" for z, y, x in itertools.product(*axes[::-1]))
    (tmp_path / "map.csv").write_text("z,y,x,Bx,By,Bz\n" + rows)
    assert "map.csv: /detector/field: the map covers x from -1 to 1 mm" in run(
        "--field-map", tmp_path / "map.csv", status=1
    )
    unusual = run.json("unusual", {"unusual": True})
    found = run("--setup", unusual, "--field-map", tmp_path / "map.csv")["detector/field/map"]
    np.testing.assert_array_equal(found, np.stack(np.meshgrid(*axes, indexing="ij"), -1))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (RZ_ROWS[:-1], "do not fill a grid"),
        ([*RZ_ROWS[:-1], RZ_ROWS[1]], "appears twice"),
        ([row.replace(" 0 ", " 20 ", 1) for row in RZ_ROWS], "not evenly spaced"),
        ([row for row in RZ_ROWS if "-50" not in row], "not mirrored"),
        (["r z Br Bz"], "has no points"),
    ],
)
def test_a_map_that_is_no_grid_is_refused(run, tmp_path, rows, message):
    (tmp_path / "map.txt").write_text("\n".join(rows))
    assert message in run("--field-map", tmp_path / "map.txt", status=1)
