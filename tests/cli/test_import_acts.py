"""`trkmpi import acts`: ACTS's CSV files, its digitisation JSON and detray's JSON."""

import numpy as np
import pandas as pd
import pytest
from csv_files import ACTS, BIG_ID, INNER, OUTER, STRIPS, Importer, contents, geometry_id


def axis(name, bins, half):
    return {"value": name, "bins": bins, "min": -half, "max": half, "type": "equidistant"}


def entry(*axes, **selectors):
    return {**selectors, "value": {"geometric": {"thickness": 0.25, "segmentation": {"binningdata": axes}}}}


PIXELS = entry(axis("binX", 200, 5), axis("binY", 400, 20), volume=8)
STRIP_ENTRY = entry(axis("AxisX", 250, 10), axis("AxisY", 1, 40), volume=9)


@pytest.fixture
def run(trkmpi, tmp_path):
    return Importer(trkmpi, tmp_path, "acts")


def digitised(run, *options, entries=(PIXELS, STRIP_ENTRY), **changes):
    return run("--bz", 2, "--digitization", run.json("digi", {"entries": entries}), *options, **changes)


def test_cells_come_with_truth_through_the_simhit_map(run):
    found = digitised(run)
    assert found["detector/modules/geometry_id"] == [INNER, OUTER, STRIPS]
    assert found["detector/modules/half_u"] == [[5, 5], [5, 5], [6, 10]]
    np.testing.assert_allclose(found["detector/modules/pitch"], [[0.05, 0.1], [0.05, 0.1], [0.08, 80]], 1e-6)
    assert (found["cells/module"], found["cells/channel0"]) == ([0, 1, 2], [110, 130, 100])
    assert found["truth/particles/id"] == [BIG_ID, 7]
    assert found["truth/particles/collision"] == [2**11, 0]
    assert found["truth/hits/particle"] == [0, 1, -1]
    assert found["truth/hits/local"] == [[1.5, -2.25], [0.5, 4], [-2, 0]]


def test_without_the_map_the_simulated_hits_are_the_truth(run):
    found = digitised(run, **{"measurement-simhit-map": None})
    assert found["truth/hits/local"] == [[0.75, 4.5], [1.25, -2], [1.75, -2.5]]
    assert found["truth/particles/hits"] == [1, 2]
    assert not [name for name in digitised(run, hits=None) if name.startswith("truth")]


def test_measurements_need_no_digitisation_and_an_unmeasured_coordinate_spans_its_module(run):
    found = run("--bz", 2, cells=None)
    assert found["measurements/local"] == [[0.5, 4], [1.5, -2.25], [-2, 0]]
    np.testing.assert_allclose(found["measurements/variance"], [[0.125, 0.75], [0.25, 0.5], [0.0625, 80**2 / 12]], 1e-6)


def test_particle_ids_in_five_parts_stay_apart(run):
    parts = ",".join(f"particle_id_{part}" for part in ("pv", "sv", "part", "gen", "subpart"))

    def split(text):
        return text.replace("particle_id", parts).replace(str(BIG_ID), "1,0,65536,0,0").replace("\n7,", "\n1,1,0,0,0,")

    particles = split(ACTS["particles_initial"])
    found = digitised(run, hits=split(ACTS["hits"]), particles_initial=None, particles_simulated=particles)
    assert found["truth/particles/id"][1] == 1 << 52 | 1 << 40
    assert found["truth/particles/collision"] == [1, 1]
    assert found["truth/hits/particle"] == [0, 1, -1]


def test_a_column_of_collisions_overrules_the_ids_and_knows_no_unlisted_particle(run):
    header, first, _ = ACTS["particles_initial"].splitlines()
    found = digitised(run, particles_initial=f"{header},collision\n{first},5000\n")
    assert found["truth/particles/collision"] == [5000, 2**32 - 1]


def test_the_most_specific_entry_holds_and_an_uncovered_module_is_dead(run):
    coarse = entry({"value": "binY", "edges": [-21, 0, 21]}, axis("binX", 50, 5), volume=8, layer=4, sensitive=1)
    header = ACTS["cells"].splitlines()[0]
    found = digitised(run, entries=[coarse, PIXELS], cells=header, measurements=None)
    np.testing.assert_allclose(found["detector/modules/pitch"][:2], [[0.05, 0.1], [0.2, 21]], 1e-6)
    assert found["detector/modules/half_v"] == [20, 21, 40]
    assert found["detector/modules/dead"] == [0, 0, 1]


def test_smeared_modules_are_not_lost_silently(run):
    entries = [PIXELS, {"volume": 9, "value": {"smearing": [{"index": 0, "stddev": 0.02}]}}]
    cells = "\n".join(ACTS["cells"].splitlines()[:-1])
    assert "--from measurements" in digitised(run, entries=entries, cells=cells, status=1)
    assert digitised(run, "--from", "measurements", entries=entries)["detector/modules/pitch"][2][1] == 80
    assert "--digitization" in run("--bz", 2, status=1)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([entry({"edges": [-5, 1, 5]})], "unevenly spaced"),
        ([entry({"bins": 10, "min": 0, "max": 10})], "centred"),
        ([entry(axis("binPhi", 10, 1))], "run along binPhi"),
        ([{**PIXELS, "volume": 17}], "no entry covers"),
        ([PIXELS, PIXELS], "appears twice"),
    ],
)
def test_cells_that_cannot_be_described_are_refused(run, entries, message):
    assert message in digitised(run, entries=entries, status=1)


@pytest.mark.parametrize(
    ("kind", "old", "new", "message"),
    [
        ("detectors", ",7,6,10", ",9,6,10", "line 5: bounds_type is 9"),
        ("detectors", "-5,-20,5,20", "0,-20,10,20", "not centred"),
        ("cells", str(OUTER), str(geometry_id(8, 4, 2)), "no volume 8, layer 4, module 2"),
        ("measurements", ",6,", ",64,", "local_key 64 has neither"),
        ("measurement-simhit-map", "1,0", "1,3", "the hits file has 3 rows"),
        ("measurement-simhit-map", "1,0", "9,0", "measurement_id 9 is not in"),
        ("hits", "particle_id", "barcode", "needs the column particle_id"),
    ],
)
def test_a_bad_row_is_named(run, kind, old, new, message):
    assert message in digitised(run, status=1, **{kind: ACTS[kind].replace(old, new, 1)})


def test_detray_modules_answer_to_either_id_and_keep_their_material(run):
    def surface(kind, x, shape, boundaries, **more):
        rotation = [0, 1, 0, 0, 0, 1, 1, 0, 0] if kind == 1 else [1, 0, 0, 0, 1, 0, 0, 0, 1]
        transform = {"translation": [x, 0, 10], "rotation": rotation}
        return {"type": kind, "transform": transform, "mask": {"shape": shape, "boundaries": boundaries}, **more}

    surfaces = [
        surface(2, 0, 2, [19, -100, 100]),
        surface(1, 30, 5, [5, 20], source=BIG_ID, identifier=41),
        surface(1, 70, 7, [3, 5, 20, 0.025], source=2**64 - 1, identifier=42),
    ]
    slabs = [{"surface_idx": i, "thickness": 2, "material": {"params": [100, 0, 20, 0, 0, 1e-4]}} for i in (0, 2)]
    detector = run.json("geometry", {"data": {"volumes": [{"index": 3, "surfaces": surfaces}]}})
    material = run.json("material", {"data": {"volumes": [{"volume_link": 3, "surface_material": slabs}]}})
    cells = f"geometry_id,channel0,channel1,value\n41,1,1,1\n42,2,2,1\n{BIG_ID},3,3,1\n"
    options, entries = ("--detector", detector, "--material", material), [{"value": PIXELS["value"]}]
    found = digitised(run, *options, entries=entries, cells=cells, hits=None, measurements=None)
    assert found["detector/modules/geometry_id"] == [BIG_ID, 42]
    assert found["cells/module"] == [0, 0, 1]
    np.testing.assert_allclose(found["detector/modules/areal_density"], [0, 0.4], 1e-6)
    sheet = [found[f"detector/material/{name}"][0] for name in ("position", "min", "max", "x_over_x0")]
    np.testing.assert_allclose(sheet, [19, -90, 110, 0.02], 1e-6)


def real_detector(trkmpi, folder, *options):
    (folder / "event0-cells.csv").write_text("geometry_id,channel0,channel1,value\n")
    trkmpi("import", "acts", "--bz", 2, *options, folder, folder / "events.h5")
    return contents(folder / "events.h5")


def test_detrays_real_toy_detector_is_that_of_the_traccc_events(trkmpi, shared, tmp_path):
    files = shared / "acts/toy_detector_geometry.json.gz", shared / "acts/toy_detector_homogeneous_material.json.gz"
    found = real_detector(trkmpi, tmp_path, "--detector", files[0], "--material", files[1])
    expected = pd.read_csv(shared / "traccc-toy/detectors.csv.gz")
    axes = [f"rot_{coordinate}{local}" for local in "uvw" for coordinate in "xyz"]
    for name, columns in {"center": ["cx", "cy", "cz"], "rotation": axes, "half_v": "module_hv"}.items():
        np.testing.assert_allclose(found[f"detector/modules/{name}"], expected[columns], atol=1e-4)
    np.testing.assert_allclose(found["detector/modules/x_over_x0"], 1.5 / 95.7, 1e-5)
    assert len(set(found["detector/modules/layer"])) == 18
    assert found["detector/material/position"] == [19]


def test_the_real_generic_detector_gets_its_digitisation(trkmpi, shared, tmp_path):
    files = shared / "acts/trackml-detector.csv.gz", shared / "acts/generic-digi-geometric-config.json.gz"
    found = real_detector(trkmpi, tmp_path, "--detector", files[0], "--digitization", files[1])
    assert len(found["detector/modules/layer"]) == 18728
    assert sorted(set(np.round(found["detector/modules/pitch"], 4)[:, 0])) == [0.05, 0.08, 0.12]


def test_tracccs_mock_event_is_read_with_the_open_data_detectors_digitisation(trkmpi, shared, tmp_path):
    """That detector's geometry is not among the samples, so one module stands in for it."""
    detector, output = tmp_path / "detectors.csv", tmp_path / "events.h5"
    detector.write_text(ACTS["detectors"].replace(str(INNER), str(geometry_id(17, 2, 38))))
    options = "--detector", detector, "--digitization", shared / "acts/odd-digi-geometric-config.json.gz"
    trkmpi("import", "acts", "--bz", 2, *options, shared / "acts/mock-event", output)
    found = contents(output)
    assert found["events/cell_offset"] == [0, 10]
    assert found["truth/hits/particle"] == [0, 1, 2]
    assert found["truth/particles/pdg"] == [-321, 211, 211]
