"""`trkmpi merge`."""

import shutil

import h5py
import pytest
from jobs import SMALL_STEPS, assert_same, changed_copy, edited, messages, on_small_disk, parts, rearranged, tables

pytest_plugins = ["jobs"]
FEW_MODULES = True


@pytest.fixture(scope="module")
def thirds(trkmpi, events, tmp_path_factory):
    paths = [tmp_path_factory.mktemp("third") / f"part {i}.h5" for i in range(3)]
    for i, path in enumerate(paths):
        trkmpi("--part", f"{i}/3", *(["--compress"] if i == 1 else []), events, path)
    return paths


@pytest.mark.parametrize(("ranks", "options"), [(None, ()), (3, ("--compress", "--chunk", 700))])
def test_parts_in_any_order_give_the_whole_run(trkmpi, thirds, reference, out, ranks, options):
    trkmpi("merge", *options, thirds[2], thirds[0], thirds[1], out, ranks=ranks)
    assert_same(tables(out), reference)
    assert list(out.parent.iterdir()) == [out]


def test_a_column_that_every_part_lacks_is_left_out_but_not_one_that_only_some_do(trkmpi, thirds, reference, out):
    def without_outliers(file):
        del file["tracks/outliers"]

    older = [changed_copy(part, out.with_name(part.name), without_outliers) for part in thirds]
    assert "also has /tracks/outliers" in trkmpi("merge", older[0], *thirds[1:], out, status=1).stderr
    assert "lacks /tracks/outliers" in trkmpi("merge", *thirds[:2], older[2], out, status=1).stderr
    trkmpi("merge", *older, out)
    assert_same(tables(out), {name: column for name, column in reference.items() if name != "tracks/outliers"})


def test_runs_on_different_inputs_give_one_run_on_all(trkmpi, events, thirds, tmp_path, out):
    others = [rearranged(events, tmp_path / f"in{i}.h5", order) for i, order in enumerate([[], [2, None], [7]])]
    trkmpi(others[0], tmp_path / "a.h5")
    trkmpi(*others[1:], tmp_path / "b.h5")
    trkmpi("merge", tmp_path / "a.h5", *thirds, tmp_path / "b.h5", out, ranks=2)
    trkmpi(others[0], events, *others[1:], tmp_path / "whole.h5")
    assert_same(tables(out), tables(tmp_path / "whole.h5"))
    with h5py.File(out) as merged, h5py.File(tmp_path / "whole.h5") as whole:
        assert_same(*({name: column[()] for name, column in file["inputs"].items()} for file in (merged, whole)))


@pytest.mark.parametrize(
    ("chosen", "cause"),
    [
        ((0, 2), "events 8:16 are missing"),
        ((0, 1, 1, 2), "overlap"),
        ((1, 2), "events 0:8 are missing before"),
        ((1, 0), "events 16:24 are missing after"),
        ((0,), "events 8:24 are missing"),
    ],
)
def test_a_gap_or_an_overlap_is_refused(trkmpi, thirds, out, chosen, cause):
    (message,) = messages(trkmpi("merge", *(thirds[i] for i in chosen), out, ranks=2, status=1))
    assert cause in message and not out.exists()


def test_parts_may_be_merged_in_stages_but_none_is_forgotten(trkmpi, thirds, reference, tmp_path, out):
    trkmpi("merge", "--partial", *thirds[1:], tmp_path / "later.h5")
    assert "0:8 are missing" in trkmpi("merge", tmp_path / "later.h5", out, status=1).stderr
    trkmpi("merge", tmp_path / "later.h5", thirds[0], out)
    assert_same(tables(out), reference)


def test_the_parts_of_a_range_are_whole(trkmpi, events, tmp_path, out):
    for i in range(2):
        trkmpi("--events", "2:6", "--part", f"{i}/2", events, tmp_path / f"{i}.h5")
    assert "their inputs have 20 more" in trkmpi("merge", tmp_path / "0.h5", tmp_path / "1.h5", out).stdout


def test_parts_are_known_by_their_events_whichever_copy_they_read(trkmpi, events, thirds, reference, tmp_path, out):
    copy, last = tmp_path / "copy.h5", tmp_path / "last.h5"
    with edited(events, copy) as file:
        file["cells/channel0"] = file.pop("cells/channel0")[:].astype("i8")
    trkmpi("--part", "2/3", copy, last)
    assert "8:16 are missing" in trkmpi("merge", thirds[0], last, out, status=1).stderr
    assert "overlap" in trkmpi("merge", *thirds, last, out, status=1).stderr
    trkmpi("merge", last, *thirds[:2], out)
    assert_same(tables(out), reference)
    with edited(events, copy) as file:
        file["detector/field"].attrs["strength"] *= 1.01
    for other in [copy], ["--detector", copy, events]:
        trkmpi("--force", "--part", "2/3", *other, last)
        assert "another detector" in trkmpi("merge", "--force", *thirds[:2], last, out, status=1).stderr


def test_jobs_may_be_interleaved_but_share_no_input(trkmpi, events, thirds, reference, tmp_path, out):
    few = rearranged(events, tmp_path / "few.h5", [3, 4])
    trkmpi(few, tmp_path / "a.h5")
    trkmpi("merge", thirds[0], tmp_path / "a.h5", *thirds[1:], out)
    assert list(tables(out)["events/id"]) == [*reference["events/id"], 100, 101]
    trkmpi(rearranged(events, tmp_path / "one.h5", [5]), shutil.copy(few, tmp_path / "again.h5"), tmp_path / "b.h5")
    assert "overlap" in trkmpi("merge", "--force", tmp_path / "a.h5", tmp_path / "b.h5", out, status=1).stderr


@pytest.mark.parametrize(
    ("dataset", "row", "cause"),
    [
        ("events/track_offset", 2, "falls"),
        ("tracks/hit_offset", 0, "starts at 1"),
        ("tracks/hit_offset", -1, "ends at 1"),
    ],
)
def test_bad_offsets_are_not_copied(trkmpi, thirds, tmp_path, out, dataset, row, cause):
    with edited(thirds[1], tmp_path / "bad.h5") as file:
        file[dataset][row] = 1
        del file[dataset].attrs["checksum"]
    (message,) = messages(trkmpi("merge", thirds[0], tmp_path / "bad.h5", thirds[2], out, ranks=2, status=1))
    assert f"bad.h5: /{dataset} {cause}" in message and not out.exists()


def test_a_file_that_does_not_belong_is_named(trkmpi, events, thirds, tmp_path, out):
    trkmpi("--part", "1/3", "--set", "fit.mass=0.25", events, tmp_path / "heavy.h5")
    trkmpi(*SMALL_STEPS, "--time-limit", 0.0001, events, tmp_path / "stopped.h5", status=3)
    (segment,) = parts(tmp_path / "stopped.h5").glob("*.h5")
    causes = {tmp_path / "heavy.h5": "mass", segment: "not complete", events: "not a trkmpi-tracks file"}
    for path, cause in causes.items():
        (message,) = messages(trkmpi("merge", thirds[0], path, out, status=1))
        assert path.name in message and cause in message


def test_no_file_is_replaced_by_mistake(trkmpi, thirds):
    before = thirds[2].read_bytes()
    assert "--force" in trkmpi("merge", *thirds, status=1).stderr
    assert "also the input" in trkmpi("merge", "--force", *thirds, thirds[2], status=2).stderr
    assert thirds[2].read_bytes() == before


def test_a_full_disk_is_reported_under_the_outputs_name(program, events, reference, tmp_path):
    job = [program, "merge", "--compress", events.with_name("reference.h5"), "disk/out.h5"]
    done = on_small_disk("64k", job, tmp_path)
    assert done.returncode == 1 and "disk/out.h5: cannot" in messages(done)[0] and "No space left" in done.stderr
    assert not list(tmp_path.glob("out.h5*"))
