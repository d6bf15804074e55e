"""trkmpi-gdml. These tests need ROOT and take a minute, so scripts/test-gdml.sh runs them, and CTest does not."""

import csv
import gzip
import json
import os
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from jobs import ROOT
from trkmpi import EventsFile
from trkmpi.gdml import read_gdml
from trkmpi.gdml_sensors import Sensors, find_layers

pytestmark = pytest.mark.skipif(find_spec("ROOT") is None, reason="needs ROOT")

# A stave of two boxes, placed twice; a trapezoid, placed as it is and mirrored; and a beam pipe. GDML's rotations turn
# the frame, so each volume turns the other way. Without a unit, lengths are in mm and angles in radians.
SMALL = """<?xml version="1.0"?>
<gdml>
  <define><quantity name="span" value="5" unit="cm"/><constant name="reach" value="1/2*span*sin(90*deg)"/></define>
  <materials>
    <material name="Vacuum" Z="1"><D value="1e-25"/><atom value="1.008"/></material>
    <material name="Si" Z="14"><D value="2330" unit="mg/cm3"/><atom value="28.085"/></material>
    <material name="Al" Z="13"><D value="2.699" unit="g/cm3"/><atom value="26.982"/></material>
  </materials>
  <solids>
    <box name="hall" x="2" y="2" z="2" lunit="m"/>
    <box name="envelope" x="4" y="30" z="120"/>
    <box name="tile" x="0.03" y="2" z="4" lunit="cm"/>
    <trd name="wedge" x1="20" x2="40" y1="0.2" y2="0.2" z="60"/>
    <tube name="tube" rmin="19" rmax="20" z="1800" deltaphi="360" aunit="deg"/>
  </solids>
  <structure>
    <volume name="BarrelSensor"><materialref ref="Si"/><solidref ref="tile"/></volume>
    <volume name="DiscSensor"><materialref ref="Si"/><solidref ref="wedge"/></volume>
    <volume name="Pipe"><materialref ref="Al"/><solidref ref="tube"/></volume>
    <volume name="Stave"><materialref ref="Vacuum"/><solidref ref="envelope"/>
      <physvol><volumeref ref="BarrelSensor"/><position name="a" x="1" z="-reach"/></physvol>
      <physvol><volumeref ref="BarrelSensor"/><position name="b" x="1" z="reach"/></physvol>
    </volume>
    <assembly name="Barrel">
      <physvol><volumeref ref="Stave"/><position name="c" x="5" unit="cm"/></physvol>
      <physvol><volumeref ref="Stave"/><position name="d" y="50"/><rotation name="e" z="-pi/2"/></physvol>
    </assembly>
    <volume name="World"><materialref ref="Vacuum"/><solidref ref="hall"/>
      <physvol><volumeref ref="Pipe"/></physvol>
      <physvol><volumeref ref="Barrel"/><position name="f" z="10"/></physvol>
      <physvol><volumeref ref="DiscSensor"/><position name="g" y="100" z="300"/>
        <rotation name="h" x="90" unit="deg"/></physvol>
      <physvol><volumeref ref="DiscSensor"/><position name="i" y="100" z="-300"/>
        <rotation name="j" x="90" unit="deg"/><scale name="k" x="1" y="1" z="-1"/></physvol>
    </volume>
  </structure>
  <setup name="Default" version="1.0"><world ref="World"/></setup>
</gdml>
"""
CENTERS = [[0, 100, -300], [51, 0, -15], [51, 0, 35], [0, 51, -15], [0, 51, 35], [0, 100, 300]]
CHOICE = {"material": "si", "pitch": (0.05, np.inf), "field": 2}


def command(*arguments, status=0):
    line = [sys.executable, "-m", "trkmpi.gdml", "--pitch", "0.05,0.05", "--bz", "2", *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True, env={**os.environ, "PYTHONPATH": str(ROOT / "python")})
    assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
    return done


def detector_of(path):
    with EventsFile(path) as file:
        return file.detector


def sheets_along(sheets, amounts, eta):
    """What straight lines from the origin cross."""
    total = np.zeros_like(eta)
    for row, is_disc in enumerate(sheets.shape):
        across, along = (np.tanh(eta), 1 / np.cosh(eta))[:: 1 if is_disc else -1]
        distance = sheets.position[row] / across
        share = (distance * along - sheets.min[row]) / (sheets.max[row] - sheets.min[row])
        met, bins = (distance > 0) & (share >= 0) & (share < 1), amounts[slice(*sheets.bin_offset[row : row + 2])]
        total[met] += bins[(share[met] * len(bins)).astype(int)] / abs(across[met])
    return total


@pytest.fixture
def small(tmp_path):
    (tmp_path / "small.gdml").write_text(SMALL)
    return tmp_path / "small.gdml"


def test_nested_and_turned_volumes_in_any_unit_become_modules(small):
    small.write_text("\ufeff" + SMALL, newline="\r\n")
    detector = read_gdml(small, **CHOICE, rays=0)
    np.testing.assert_allclose(detector.center, CENTERS, atol=1e-5)
    assert list(detector.layer) == [10001, 20001, 20001, 20001, 20001, 30001]
    disc, at_x, at_y = [[-1, 0, 0], [0, 1, 0], [0, 0, -1]], np.eye(3)[[1, 2, 0]], [[-1, 0, 0], [0, 0, 1], [0, 1, 0]]
    np.testing.assert_allclose(detector.axes, [disc, at_x, at_x, at_y, at_y, disc], atol=1e-6)
    sizes = np.column_stack([detector.half_u, detector.half_v, detector.thickness, detector.pitch[:, 1]])
    np.testing.assert_allclose(
        sizes, [[20, 10, 30, 0.2, 60], *4 * [[10, 10, 20, 0.3, 40]], [10, 20, 30, 0.2, 60]], 1e-6
    )
    assert detector.x_over_x0 == pytest.approx(detector.thickness / 93.7, rel=0.01)
    assert detector.areal_density == pytest.approx(detector.thickness * 0.233)


def test_a_named_density_and_the_default_of_two_setups_are_taken(small):
    text = SMALL.replace("<define>", '<define><quantity name="rho" value="2330" unit="mg/cm3"/>')
    text = text.replace('<D value="2330" unit="mg/cm3"/>', '<Dref ref="rho"/>')
    small.write_text(text.replace("</gdml>", '<setup name="Part" version="1.0"><world ref="Stave"/></setup></gdml>'))
    detector = read_gdml(small, **CHOICE, rays=0)
    np.testing.assert_allclose(detector.center, CENTERS, atol=1e-5)
    assert detector.areal_density == pytest.approx(detector.thickness * 0.233)


def test_a_pipe_becomes_a_sheet_at_its_radius(small):
    sheets = read_gdml(small, **CHOICE, rays=4000).material
    eta = np.linspace(-1.95, 1.95, 40)
    assert sheets_along(sheets, sheets.x_over_x0, eta) == pytest.approx(np.cosh(eta) / 88.97, rel=0.01)
    assert sheets_along(sheets, sheets.areal_density, eta) == pytest.approx(np.cosh(eta) * 0.2699, rel=0.01)
    assert list(sheets.shape) == [0] and sheets.position == pytest.approx([19.5], abs=0.05)


def test_a_table_gives_ids_and_axes_to_the_sensors_that_a_pattern_chooses(small, trkmpi, tmp_path):
    rows = [f"{2**63 + i},{x},{y + 0.05},{z},0,0,-1,{y / 51},{-x / 51},0" for i, (x, y, z) in enumerate(CENTERS)]
    table, output = tmp_path / "ids.csv", tmp_path / "out.h5"
    table.write_text("\n".join(["Geometry_ID, cx,cy,cz,rot_xu,rot_yu,rot_zu,rot_xv,rot_yv,rot_zv", *rows[::-1]]))
    command(small, output, "--name", "^Barrel", "--ids", table, "--rays", 0)
    trkmpi("check", output)
    detector = detector_of(output)
    assert detector.geometry_id.tolist() == [2**63 + i for i in (1, 2, 3, 4)]
    np.testing.assert_allclose(detector.center, CENTERS[1:5], atol=1e-5)
    np.testing.assert_allclose(detector.axes[0, :2], [[0, 0, -1], [0, -1, 0]], atol=1e-6)
    assert [*detector.half_u[0], detector.half_v[0]] == [20, 20, 10]

    assert "--force" in command(small, output, "--name", "Sensor", status=1).stderr
    assert "inputs" in command(small, table, "--name", "Sensor", "--ids", table, "--force", status=2).stderr
    table.write_text("geometry_id,cx,cy,cz\n1,51,0,-15\n")
    message = command(small, output, "--name", "^Barrel", "--ids", table, "--rays", 0, "--force", status=1).stderr
    assert "ids.csv: the sensor BarrelSensor at (51.000, 0.000, 35.000) (one of 3) has no row" in message


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (SMALL[-300:], "", "cannot be read as XML"),
        (SMALL, "<html/>", "is no GDML"),
        ('<physvol><volumeref ref="Pipe"/></physvol>', '<loop for="i" to="2" step="1"/>', "<loop>"),
        ('<volumeref ref="Pipe"/>', '<volumeref ref="Pype"/>', "Pype"),
        ('<solidref ref="tube"/>', '<solidref ref="tub"/>', "tub"),
        ('<materialref ref="Al"/>', '<materialref ref="G4_Al"/>', "G4_Al"),
        ('<position name="f" z="10"/>', '<positionref ref="nowhere"/>', "nowhere"),
        ('z="-reach"', 'z="-reech"', "reech"),
        ('unit="cm"/></physvol>', 'unit="inch"/></physvol>', "inch"),
        ('<materialref ref="Al"/>', '<materialref ref="Si"/>', "Pipe is a TGeoTube"),
        ('x="5" unit="cm"', 'x="5" lunit="cm"', "<position c>: its unit must be given as unit"),
        ('z="4" lunit="cm"', 'z="4" unit="cm"', "<box tile>: its unit must be given as lunit"),
        ('<D value="2.699" unit="g/cm3"/>', "", "<material Al>: it has no density"),
        ('y2="0.2"', 'y2="0.4"', "even thickness"),
        ('"Si"', '"Silicon"', "the materials are: Al, Silicon, Vacuum"),
    ],
    ids=lambda text: text[:24],
)
def test_a_broken_file_is_refused_with_its_name_and_the_cause(small, old, new, cause):
    small.write_text(SMALL.replace(old, new))
    message = command(small, small.with_name("out.h5"), "--material", "Si", "--rays", 0, status=1).stderr
    assert cause in message and f"trkmpi-gdml: {small}: " in message
    assert list(small.parent.iterdir()) == [small]


def layers_found_in(detector):
    u = detector.half_u[:, [0, 0, 1, 1]] * [-1, 1, 1, -1]
    local = np.stack([u, detector.half_v[:, None] * [-1, -1, 1, 1]], axis=-1)
    outline = detector.center[:, None] + local @ detector.axes[:, :2]
    return find_layers(Sensors(detector.geometry_id, outline, detector.thickness), None)[0]


def are_same_groups(a, b):
    return len(set(a)) == len(set(b)) == len(set(zip(a, b, strict=True)))


@pytest.mark.parametrize("name", ["barrel-endcap", "stereo"])
def test_the_built_in_detectors_layers_are_found_from_their_sensors(trkmpi, tmp_path, name):
    trkmpi("simulate", "--detector", name, "--events", 0, tmp_path / "detector.h5")
    detector = detector_of(tmp_path / "detector.h5")
    assert are_same_groups(layers_found_in(detector), detector.layer)


@pytest.fixture(scope="module")
def odd(shared):
    if not (shared / "odd/tracker.gdml.gz").exists():
        pytest.skip("needs the Open Data Detector's GDML")
    return shared / "odd"


@pytest.fixture(scope="module")
def odd_file(odd, tmp_path_factory):
    path = tmp_path_factory.mktemp("odd") / "odd.h5"
    command(odd / "tracker.gdml.gz", path, "--material", "Silicon", "--ids", odd / "detectors.csv.gz")
    return path


def test_the_odds_sensors_and_layers_are_those_of_its_table(odd, odd_file):
    with gzip.open(odd / "detectors.csv.gz", "rt") as text:
        rows = sorted(csv.DictReader(text), key=lambda row: int(row["geometry_id"]))
    table = {name: np.array([float(row[name]) for row in rows]) for name in rows[0]}
    detector = detector_of(odd_file)
    assert detector.geometry_id.tolist() == [int(row["geometry_id"]) for row in rows] and len(rows) == 18824

    center, u, v = (np.column_stack([table[form.format(x)] for x in "xyz"]) for form in ("c{}", "rot_{}u", "rot_{}v"))
    bounds = np.column_stack([table[f"bound_param{i}"] for i in range(4)])
    half_sizes = np.where(table["bounds_type"][:, None] == 6, bounds[:, [2, 2, 3]], bounds[:, :3])
    worst = np.linalg.norm(detector.center - center, axis=1).max()
    for end, side in np.ndindex(2, 2):
        signs = np.array([2 * side - 1, 2 * end - 1])
        own = detector.to_global(slice(None), signs * np.column_stack([detector.half_u[:, end], detector.half_v]))
        corner = center + signs[0] * half_sizes[:, [end]] * u + signs[1] * half_sizes[:, [2]] * v
        worst = max(worst, np.linalg.norm(own - corner, axis=1).max())
    print(f"centres and corners within {1000 * worst:.2f} um")
    assert worst < 1e-3
    assert detector.thickness == pytest.approx(table["module_t"])
    assert are_same_groups(layers_found_in(detector), detector.layer)


def test_the_odds_material_is_that_of_a_geant4_scan(odd, odd_file):
    detector, eta = detector_of(odd_file), np.arange(-2.9995, 3, 0.001)
    found = sheets_along(detector.material, detector.material.x_over_x0, eta).reshape(12, -1).mean(axis=1)
    for along in np.linspace(-0.95, 0.95, 20):  # a piece of sensor at radius r covers area / r^2 in eta and phi
        x, y, z = (detector.center + along * detector.half_v[:, None] * detector.axes[:, 1]).T
        r, area = np.hypot(x, y), detector.half_u.sum(axis=1) * 2 * detector.half_v / 20
        found += np.histogram(np.arcsinh(z / r), 12, (-3, 3), weights=detector.x_over_x0 * area / r**2)[0] / np.pi
    scan = np.loadtxt(odd / "material-vs-eta.csv", delimiter=",", skiprows=1)
    ratio = found / scan[abs(scan[:, 0]) < 3, 1].reshape(12, -1).mean(axis=1)
    print("radiation lengths over the scan's, in steps of 0.5 from eta = -3:", ratio.round(3))
    goes_on = np.isin(np.arange(12), [2, 3, 8, 9])  # there the scan has services beyond the outermost sensors
    assert ratio[~goes_on] == pytest.approx(1, abs=0.05)
    assert ratio[goes_on] == pytest.approx(0.9, abs=0.08)


def test_the_odds_gdml_finds_and_fits_tracks_as_well_as_its_setup(odd, odd_file, trkmpi, score, tmp_path):
    beam = tmp_path / "beam.json"
    beam.write_text(json.dumps({"beam": json.loads((odd / "setup.json").read_text())["beam"]}))

    def scored(sample, detector, setup):
        files = tmp_path / "events.h5", tmp_path / "tracks.h5"
        given = "--detector", detector, "--setup", setup, "--digitization", odd / "odd-digi-geometric-config.json"
        trkmpi("import", "acts", "--force", *given, odd / sample, files[0])
        trkmpi("--force", *files)
        return score(*files)

    own, expected = scored("ttbar200", odd_file, beam), scored("ttbar200", odd / "detectors.csv.gz", odd / "setup.json")
    for key in "efficiency_pt1", "efficiency_pt0.5", "fake_rate":
        print(key, own[key], "with the setup", expected[key])
        assert own[key] == pytest.approx(expected[key], abs=0.005)
    widths = [pull["width"] for pull in scored("muon1", odd_file, beam)["pulls"]]
    print("pulls of muons of 1 GeV:", np.round(widths, 2))
    assert widths == pytest.approx(5 * [1], abs=0.1)
