"""`trkmpi import trackml`: events, and CSV files as people save them."""

import gzip
import re

import h5py
import numpy as np
import pandas as pd
import pytest
from csv_files import BIG_ID, INNER, OUTER, STRIPS, TRACKML, Importer, contents, write_folder
from jobs import on_small_disk


@pytest.fixture
def run(trkmpi, tmp_path):
    return Importer(trkmpi, tmp_path, "trackml")


@pytest.fixture(scope="module")
def clean(trkmpi, tmp_path_factory):
    return Importer(trkmpi, tmp_path_factory.mktemp("clean"), "trackml")()


def test_cells_are_sorted_by_position_and_repeats_are_kept(clean):
    assert clean["detector/modules/geometry_id"] == [INNER, OUTER, STRIPS]
    assert clean["events/id"] == [5]
    cells = zip(*(clean[f"cells/{name}"] for name in ("module", "channel1", "channel0", "activation")), strict=True)
    assert list(cells) == [
        (0, 210, 80, 0.375),
        (0, 240, 109, 0.125),
        (0, 240, 110, 0.5),
        (0, 240, 110, 0.75),
        (1, 177, 130, 0.25),
        (2, 0, 100, 1),
    ]


def test_truth_has_local_positions_and_tells_noise_from_unlabelled_hits(clean):
    assert clean["truth/hits/id"] == [11, 12, 13, 14]
    assert clean["truth/hits/local"] == [[1.5, -2.25], [0.5, 4], [-2, 0], [-1, 1]]
    assert clean["truth/hits/particle"] == [0, 0, -1, -2]
    assert clean["truth/hits/weight"] == [0.25, 0.75, 0, 0]
    assert [clean[f"truth/particles/{name}"] for name in ("id", "pdg", "hits")] == [[BIG_ID], [-211], [9]]
    assert clean["truth/particles/collision"] == [2**11]


def test_neither_hit_ids_nor_positions_nor_order_reach_the_cells(run, clean):
    header, *rows = TRACKML["cells"].replace("\n11,", "\n99,").splitlines()
    hits = TRACKML["hits"].replace("11,70,1.5,-2.25", "99,0,0,0")
    other = run(cells="\n".join([header, *reversed(rows)]), hits=hits, truth=None, particles=None)
    assert all(other[name] == clean[name] for name in clean if not name.startswith("truth"))


def test_without_cells_the_hits_are_measurements_as_they_are(run):
    found = run(cells=None)
    assert found["measurements/module"] == [0, 0, 1, 2]
    np.testing.assert_allclose(found["measurements/local"], [[-1, 1], [0.5, 4], [1.5, -2.25], [-2, 0]], 1e-6)
    np.testing.assert_allclose(found["measurements/variance"][0], [0.006**2, 0.012**2], 1e-6)
    assert run("--from", "measurements") == found


def test_the_file_is_the_same_for_any_ranks_threads_and_transfer_size(run):
    events = [3, 1000000000000, 20, 7, 8]
    alone = run(events=events, env={"OMP_NUM_THREADS": "1"})
    assert alone["events/id"] == sorted(events)
    assert alone["events/cell_offset"] == [0, 6, 12, 18, 24, 30]
    assert run(events=events, ranks=4, env={"OMP_NUM_THREADS": "2", "TRKMPI_MAX_TRANSFER": "20"}) == alone


def each_line(change):
    return lambda text: "".join(change(i, line) + "\n" for i, line in enumerate(text.splitlines()))


SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "no last newline": str.rstrip,
    "gzip": lambda text: gzip.compress(text.encode()),
    "tabs": lambda text: text.replace(",", "\t"),
    "aligned": lambda text: text.replace(",", "   "),
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "capitals and spaces": lambda text: text.upper().replace("_", " ").replace(",", " , "),
    "quotes": each_line(lambda i, line: '"' + line.replace(",", '","') + '"'),
    "index column": each_line(lambda i, line: f"{i or ''},{line}"),
    "column of notes": each_line(lambda i, line: '"a, ""b"", c",' + line),
    "columns reversed": each_line(lambda i, line: ",".join(reversed(line.split(",")))),
    "trailing separator": each_line(lambda i, line: line + ","),
    "blank rows": each_line(lambda i, line: f"\n{line}\n,,,\n  "),
    "title": lambda text: "Run 7, second try\nsep=,\n" + text,
    "numpy's header and comments": lambda text: f"# {text}# end\n",
    "whole numbers as reals": lambda text: re.sub(r"(?m)(^|,)(\d{1,3})(?=,|$)", r"\1\2.0", text),
    "longer than a buffer": lambda text: text.replace("\n", "\r\n" * 70000, 1),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_saved_another_way_gives_the_clean_result(run, clean, form):
    assert run(**{kind: SAVED_AS[form](text) for kind, text in TRACKML.items()}) == clean


@pytest.mark.parametrize(
    ("kind", "old", "new", "message"),
    [
        ("cells", "ch1", "row", "cells.csv: has no header with the column ch1"),
        ("cells", "value", "value,CH0", "line 1: the header has the column ch0 twice"),
        ("cells", "11,130,177,0.25", "11,130,177", "line 2: has 3 fields, but the header has 4"),
        ("cells", "0.25", "0,25", "line 2: has 5 fields"),
        ("cells", "0.25", '"1,025"', "may mark decimals or thousands"),
        ("cells", "0.25", "", 'line 2: value "" is empty'),
        ("cells", "0.25", "nan", "not a finite number"),
        ("cells", "0.25", "0.25 fC", 'value "0.25 fC" is not a number'),
        ("cells", "0.25", "-0.25", "line 2: the value -0.25 is negative"),
        ("cells", "130", "-1", 'ch0 "-1" is not a whole number'),
        ("cells", "130", "1.000", "decimals or thousands"),
        ("cells", "130", "200", "the channels (200, 177) lie outside the module's 200 x 400"),
        ("cells", "14,", "15,", "line 7: hit_id 15 is not in the hits file"),
        ("hits", "14,", "11,", "hits.csv: line 5: hit_id 11 appears twice"),
        ("hits", "8,4,1", "8,6,1", "the detector has no volume 8, layer 6, module 1"),
        ("truth", str(BIG_ID), "9.22337E+18", "has lost digits"),
        ("truth", str(BIG_ID), str(2**64), "does not fit 64 bits"),
        ("truth", "13,", "12,", "truth.csv: line 4: hit_id 12 appears twice"),
        ("detectors", "8,4,1", "8,2,1", "line 3: volume 8, layer 2, module 1"),
        ("detectors", "70,0,0,0,0,1", "70,0,0,0,0,2", "rotation is none"),
        ("detectors", "0.08,80", "0,80", "pitch is 0"),
    ],
)
def test_a_bad_value_is_named_with_its_file_and_line(run, kind, old, new, message):
    assert message in run(status=1, **{kind: TRACKML[kind].replace(old, new, 1)})


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (b"", "is empty"),
        (TRACKML["cells"].encode("utf-16"), "UTF-16"),
        (gzip.compress(TRACKML["cells"].encode())[:-12], "truncated"),
        (TRACKML["cells"].replace(",", ";").replace("0.25", "0,25"), "both . and ,"),
        ("x" * 10**6, "longer than the limit"),
    ],
    ids=range(5),
)
def test_a_bad_file_is_named_with_its_cause(run, cells, message):
    assert message in run(status=1, cells=cells)


def test_one_incomplete_event_ends_every_rank_with_one_message(trkmpi, tmp_path):
    folder = write_folder(tmp_path / "in", TRACKML, range(4))
    (folder / "event000000002-cells.csv").unlink()
    arguments = "import", "trackml", "--detector", folder / "detectors.csv", folder, tmp_path / "out.h5"
    done = trkmpi(*arguments, ranks=3, status=1, env={"OMP_NUM_THREADS": "1"})
    assert done.stderr.count("event000000002-cells.csv is missing") == 1
    assert not list(tmp_path.glob("out.h5*"))


def test_nothing_is_overwritten_unasked_and_an_input_never(trkmpi, tmp_path):
    folder = write_folder(tmp_path / "in", TRACKML)
    start, output = ("import", "trackml", "--detector", folder / "detectors.csv"), tmp_path / "out.h5"
    output.write_text("precious")
    assert "--force" in trkmpi(*start, folder, output, status=1).stderr
    assert output.read_text() == "precious"
    trkmpi(*start, "--force", folder, output)
    assert contents(output)["events/id"] == [5]
    hits = folder / "event000000005-hits.csv"
    assert "one of the inputs" in trkmpi(*start, "--force", folder, hits, status=2).stderr
    assert "No such file" in trkmpi(*start, folder, tmp_path / "absent" / "out.h5", status=1).stderr
    assert "no files named like" in trkmpi(*start, tmp_path, tmp_path / "new.h5", status=1).stderr


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_full_disk_is_reported_and_leaves_no_file(program, mpirun, tmp_path, ranks):
    cells = TRACKML["cells"] + "11,1,1,1\n" * 30000
    folder = write_folder(tmp_path / "in", TRACKML, range(6), cells=cells)
    job = [*mpirun(ranks), program, "import", "trackml", "--detector", folder / "detectors.csv", folder, "disk/o.h5"]
    done = on_small_disk("1m", job, tmp_path)
    assert done.returncode == 1
    assert "No space left" in done.stderr
    assert not list(tmp_path.glob("o.h5*"))


def test_real_cells_and_shifts_give_the_challenges_own_positions(trkmpi, shared, tmp_path):
    """hits.csv is each cluster's mean plus twice the Lorentz shift."""
    source, output = shared / "trackml", tmp_path / "events.h5"
    trkmpi("import", "trackml", "--detector", source / "detectors.csv.gz", source / "thinned", output)
    trkmpi("check", output)
    with h5py.File(output) as file:
        modules = {name: values[:] for name, values in file["detector/modules"].items()}
        cells = pd.DataFrame({name: values[:] for name, values in file["cells"].items()})
        on, local = file["truth/hits/module"][:], file["truth/hits/local"][:]
    assert len(cells) == 18564
    alone = np.bincount(on)[on] == 1
    on, local = on[alone], local[alone]
    weighted = cells[["channel0", "channel1"]].mul(cells.activation, axis=0).groupby(cells.module).sum()
    mean = weighted.div(cells.groupby("module").activation.sum(), axis=0).loc[on].to_numpy()
    half = np.column_stack([modules["half_u"].max(1), modules["half_v"]])[on]
    assert len(on) > 2000
    np.testing.assert_allclose((mean + 0.5) * modules["pitch"][on] - half + 2 * modules["shift"][on], local, atol=0.012)
