"""`trkmpi import acts --material` with detray's material maps, and setup files whose sheets vary in phi."""

import json

import numpy as np
import pytest
from csv_files import contents
from scipy.spatial.transform import Rotation

PORTAL, SENSITIVE, PASSIVE = range(3)
CYLINDER, CONCENTRIC, RECTANGLE, RING = 2, 4, 5, 6
MAP_TYPES = {CYLINDER: 4, CONCENTRIC: 3, RECTANGLE: 1, RING: 0}
AROUND = (-np.pi, np.pi)


def surface(kind, shape, boundaries, z=0, turn=0, flip=0):
    axes = Rotation.from_euler("xz", [flip * np.pi, turn]).as_matrix().T
    transform = {"translation": [0, 0, z], "rotation": list(axes.ravel())}
    return {"type": kind, "identifier": 7, "transform": transform, "mask": {"shape": shape, "boundaries": boundaries}}


MODULE = surface(SENSITIVE, RECTANGLE, [5, 5], z=900)


def slab(thickness, **more):
    """Each mm is 0.01 radiation lengths and 0.2 g/cm2. ACTS writes vacuum as zeros."""
    params = [100, 400, 20, 10, 0, 1e-4, 0] if thickness else [0] * 7
    return {"type": 6, "thickness": float(thickness), "material": {"params": params}, **more}


def grid(owner, shape, thickness, *edges):
    axes = [
        {"label": i, "bounds": 2 if edges[i] == AROUND else 1, "binning": 0, "bins": bins, "edges": edges[i]}
        for i, bins in enumerate(np.shape(thickness))
    ]
    bins = [{"loc_index": index, "content": [slab(value)]} for index, value in np.ndenumerate(thickness)]
    return {"owner_link": owner, "grid_link": {"type": MAP_TYPES[shape], "index": 0}, "axes": axes, "bins": bins[::-1]}


@pytest.fixture
def run(trkmpi, tmp_path):
    def imported(volumes, grids, *slabs, status=0):
        """`volumes` and `grids` have a list for each volume; the slabs are the first one's."""
        files = {
            "geometry": {"volumes": [{"index": i, "surfaces": surfaces} for i, surfaces in enumerate(volumes)]},
            "maps": {"grids": [{"volume_link": i, "grid_data": maps} for i, maps in enumerate(grids)]},
            "slabs": {"volumes": [{"volume_link": 0, "material_slabs": slabs}]},
        }
        for name, data in files.items():
            (tmp_path / f"{name}.json").write_text(json.dumps({"data": data}, indent=4))
        options = "--bz 2 --detector geometry.json --material maps.json --material slabs.json --force"
        done = trkmpi("import", "acts", *options.split(), "out.h5", cwd=tmp_path, status=status)
        return done.stderr if status else contents(tmp_path / "out.h5")

    return imported


def thickness_at(found, position, along, phi):
    """In mm, summed over the sheets at that r or z, as formats.md describes them."""
    sheets = {name.split("/")[2]: np.array(value) for name, value in found.items() if "detector/material/" in name}
    total = np.zeros(len(along))
    for i in np.flatnonzero(sheets["position"] == position):
        bins = sheets["x_over_x0"][slice(*sheets["bin_offset"][i : i + 2])]
        bins = bins.reshape(-1, sheets["phi_bins"][i] if "phi_bins" in sheets else 1)
        place = (along - sheets["min"][i]) / (sheets["max"][i] - sheets["min"][i])
        on = (place >= 0) & (place < 1)
        total[on] += bins[
            (place[on] * len(bins)).astype(int), ((phi[on] / 2 / np.pi + 0.5) * bins.shape[1]).astype(int)
        ]
    return 100 * total


def looked_up(thickness, edges, *coordinates):
    """As detray does it: beyond the map, the bin at its edge holds."""
    places = [(x - low) / (high - low) for x, (low, high) in zip(coordinates, edges, strict=True)]
    return thickness[tuple(np.clip(p * n, 0, n - 1).astype(int) for p, n in zip(places, thickness.shape, strict=True))]


@pytest.mark.parametrize(
    ("shape", "placement", "extent", "mapped"),
    [
        (CONCENTRIC, {}, (-100, 200), (-100, 200)),
        (CONCENTRIC, {}, (-100, 200), (-333, 260)),
        (CYLINDER, {"z": 40, "turn": np.pi / 4, "flip": 1}, (-100, 200), (-70, 150)),
        (RING, {"z": -500, "turn": np.pi, "flip": 1}, (30, 200), (30, 200)),
        (RING, {"z": 500, "turn": np.pi / 3}, (30, 200), (0, 190)),
    ],
)
def test_every_point_of_a_surface_gets_the_material_of_its_map(run, shape, placement, extent, mapped):
    random = np.random.default_rng(1)
    thickness = random.integers(0, 9, (5, 4) if shape == RING else (4, 5))
    edges = (mapped, AROUND) if shape == RING else (AROUND, mapped)
    sheet = surface(PASSIVE, shape, list(extent) if shape == RING else [50, *extent], **placement)
    found = run([[MODULE, sheet]], [[grid(1, shape, thickness, *edges)]])

    along, phi = random.uniform(extent[0] - 20, extent[1] + 20, 2000), random.uniform(*AROUND, 2000)
    r, z = (along, 0 * along) if shape == RING else (50, along)
    local = np.column_stack([r * np.cos(phi), r * np.sin(phi), z])
    x, y, z = (local @ np.reshape(sheet["transform"]["rotation"], (3, 3)) + sheet["transform"]["translation"]).T
    expected = looked_up(thickness, edges, *((along, phi) if shape == RING else (phi, along)))
    place = (placement["z"], np.hypot(x, y)) if shape == RING else (50, z)
    on = (along > extent[0]) & (along < extent[1])
    np.testing.assert_allclose(thickness_at(found, *place, np.arctan2(y, x)), expected * on, atol=1e-4)
    assert len(found["detector/material/shape"]) == (1 if extent == mapped else 3)


def test_a_map_replaces_its_surfaces_slab_and_a_module_takes_its_mean(run):
    surfaces = [MODULE, {**MODULE, "identifier": 8}, surface(PORTAL, RECTANGLE, [9, 9]), surface(PASSIVE, RING, [1, 9])]
    maps = [grid(0, RECTANGLE, [[1, 2], [0, 5]], (-5, 5), (-5, 5))]
    vacuum = {"thickness": 1, "material": {"params": [None, None, 0, 0, 0, 0, 0]}, "surface_idx": 2}
    found = run([surfaces], [maps], slab(7, surface_idx=0), slab(3, surface_idx=1), vacuum, slab(4, surface_idx=3))
    assert found["detector/modules/x_over_x0"] == pytest.approx([0.02, 0.03])
    assert found["detector/modules/areal_density"] == pytest.approx([0.4, 0.6])
    assert found["detector/material/x_over_x0"] == pytest.approx([0.04])
    assert "detector/material/phi_bins" not in found


def test_the_portals_of_volumes_that_touch_count_once(run):
    volumes = [[surface(PORTAL, CONCENTRIC, [50, *ends])] for ends in ([-50, 0], [-100, 100], [20, 60])]
    maps = [[grid(0, CONCENTRIC, [[1, 2, 3, 4]], AROUND, (-100, 100))]] * 3
    found = run([*volumes, [MODULE]], maps)
    z = np.arange(-115, 120, 10)
    assert thickness_at(found, 50, z, 0 * z) == pytest.approx([0, 0, *np.repeat([1, 2, 3, 4], 5), 0, 0])


TUBE = surface(PASSIVE, CONCENTRIC, [50, -100, 100])
MAP = grid(1, CONCENTRIC, [[1], [2]], AROUND, (-100, 100))


def with_axis(**changes):
    return {**MAP, "axes": [{**MAP["axes"][0], **changes}, MAP["axes"][1]]}


@pytest.mark.parametrize(
    ("sheet", "maps", "cause"),
    [
        (TUBE, [with_axis(binning=1, edges=[-3, 1, 3])], "maps.json, read as detray's material: grids[0]"),
        (TUBE, [with_axis(bounds=0)], "axes[0]: it has uneven bins or bins for overflow"),
        (TUBE, [with_axis(bins=1)], "should name one of the 1 x 1 bins"),
        (TUBE, [with_axis(bins=2**40)], "should have 1 to 4194304 bins"),
        (TUBE, [with_axis(edges=[0, 1])], "must go once around in phi"),
        (TUBE, [with_axis(edges=[0.1, 0.1 + 2 * np.pi])], "start at phi = 0.1"),
        (TUBE, [grid(1, CONCENTRIC, [[[1]]], (0, 9), AROUND, (0, 9))], "material only on surfaces"),
        (TUBE, [{**MAP, "bins": [{"loc_index": [0, 0], "content": [4]}]}], "one slab of material"),
        (TUBE, [MAP, MAP], "owner_link 1 appears twice"),
        (TUBE, [{**MAP, "owner_link": 2}], "volume 0, surface 2, which it does not have"),
        (surface(PASSIVE, RECTANGLE, [9, 9]), [MAP], "nor a cylinder or ring"),
    ],
)
def test_a_map_that_cannot_be_described_is_refused(run, sheet, maps, cause):
    assert cause in run([[MODULE, sheet]], [maps], status=1)


def test_a_setups_thickness_may_list_bins_around_phi(trkmpi, run, tmp_path):
    run([[MODULE, TUBE]], [[MAP]])

    def with_setup(thickness, status=0):
        disc = {"shape": "disc", "position": 70, "extent": [0, 20], "material": "x", "thickness": thickness}
        (tmp_path / "s.json").write_text(json.dumps({"materials": {"x": {"x0": 100, "density": 1}}, "passive": [disc]}))
        inputs = "--detector", "out.h5", "--setup", "s.json"
        return trkmpi("import", "acts", *inputs, "more.h5", cwd=tmp_path, status=status)

    assert "of one length" in with_setup([[1, 2], [3]], status=1).stderr
    with_setup([4, [1, 2, 3]])
    found = contents(tmp_path / "more.h5")
    assert found["detector/material/phi_bins"] == [2, 3]
    assert 100 * np.array(found["detector/material/x_over_x0"]) == pytest.approx([1, 2, 4, 4, 4, 1, 2, 3])
