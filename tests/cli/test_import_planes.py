"""`trkmpi import acts` makes a layer of each plane of a telescope, and leaves other layers whole."""

import json

import numpy as np
import pandas as pd
import pytest
from csv_files import contents, geometry_id
from scipy.spatial.transform import Rotation

ACROSS = {"x": np.roll(np.eye(3), 1, axis=1), "-z": np.diag([1.0, -1, -1])}
ACROSS["skew"] = Rotation.from_euler("xy", [0.3, 0.2]).as_matrix()


def write_detray(path, centers, axes):
    def surface(i):
        transform = {"translation": list(centers[i]), "rotation": list(axes[i].ravel())}
        return {"type": 1, "identifier": i, "transform": transform, "masks": [{"shape": 5, "boundaries": [11, 11]}]}

    surfaces = [surface(i) for i in range(len(centers))]
    path.write_text(json.dumps({"data": {"volumes": [{"index": 1, "surfaces": surfaces}]}}))


def write_csv(path, centers, axes, layer=0):
    names = ["cx", "cy", "cz", *(f"rot_{coordinate}{local}" for local in "uvw" for coordinate in "xyz")]
    table = pd.DataFrame(np.c_[centers, axes.reshape(-1, 9)], columns=names)
    table["geometry_id"] = [geometry_id(1, layer, i + 1) for i in range(len(table))]
    bounds = {f"bound_param{i}": bound for i, bound in enumerate([-11, -11, 11, 11])}
    table.assign(bounds_type=6, **bounds).to_csv(path, index=False)


def imported(trkmpi, detector, **setup):
    (detector.parent / "setup.json").write_text(json.dumps({"unusual": True, **setup}))
    output = detector.parent / "detector.h5"
    trkmpi("import", "acts", "--bz", 2, "--detector", detector, "--setup", detector.parent / "setup.json", output)
    return contents(output)


@pytest.mark.parametrize(("name", "across"), [("geometry.json", "x"), ("geometry.json", "-z"), ("d.csv", "skew")])
def test_each_plane_of_staggered_modules_is_a_layer_that_the_setup_can_select(trkmpi, tmp_path, name, across):
    depths = np.array([100, 120, 140, 400, 420]) * (-1 if across == "-z" else 1)
    local = [(u, v, depth + (6 if u == v else 0)) for depth in depths for u in (-10, 10) for v in (-10, 10)]
    order = np.random.default_rng(1).permutation(len(local))
    write = write_csv if name.endswith("csv") else write_detray
    write(tmp_path / name, (local @ ACROSS[across])[order], np.array([ACROSS[across]] * len(local)))
    found = imported(trkmpi, tmp_path / name, modules=[{"layer": 2, "dead": True}])
    assert found["detector/modules/layer"] == list(10001 + order // 4)
    assert found["detector/modules/dead"] == list(order // 4 == 1)


def test_a_stereo_pair_stays_one_layer_and_a_tilted_or_displaced_plane_is_its_own(trkmpi, tmp_path):
    centers = [(0, 0, 100), (0, 0, 106), (0, 0, 130), (0, 0, 136), (0, 0, 160), (40, 0, 300)]
    axes = Rotation.from_euler("zx", [(0, 0), (0.04, 0), (0, 0), (0, 0), (0, 0.8), (0, 0)]).as_matrix()
    write_csv(tmp_path / "d.csv", centers, axes, layer=2)
    found = imported(trkmpi, tmp_path / "d.csv", modules=[{"layer": 2, "thickness": 0.25}])
    assert found["detector/modules/layer"] == [10003, 10003, 10004, 10005, 10006, 10007]
    assert found["detector/modules/thickness"] == [0.25] * 6


@pytest.mark.parametrize("name", ["odd/detectors.csv.gz", "acts/trackml-detector.csv.gz"])
def test_real_barrels_and_discs_keep_the_layers_of_their_ids(trkmpi, shared, tmp_path, name):
    (tmp_path / "d.csv.gz").symlink_to(shared / name)
    found = imported(trkmpi, tmp_path / "d.csv.gz")
    ids = found["detector/modules/geometry_id"]
    assert found["detector/modules/layer"] == [10000 * (id >> 56) + (id >> 36 & 0xFFF) for id in ids]
