"""The main job: ranks, inputs, options and refusals."""

import json
import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
from jobs import (
    EVENTS,
    SMALL_STEPS,
    TALLIES,
    assert_same,
    by_event,
    edited,
    messages,
    parts,
    preloading,
    rearranged,
    tables,
)

pytest_plugins = ["jobs"]
FEW_MODULES = True


@pytest.mark.parametrize(
    ("ranks", "options"),
    [
        (None, ("--writer", "pwrite", "--streams", 3, "--batch", 2, "--chunk", 100)),
        (None, ("--streams", 1, "--batch", 5, "--chunk", "5K", "--align", "4K")),
        (None, ("--compress",)),
        (None, SMALL_STEPS),
        (4, ("--writer", "pwrite", "--chunk", 100, "--batch", 1, "--round-memory", 0)),
        (3, ("--batch", 2, "--round-memory", 0)),
        (
            3,
            (
                "--writer",
                "hdf5",
                "--round-memory",
                0,
                "--streams",
                2,
                "--batch",
                1,
                "--hint",
                "cb_nodes=2",
                "--independent-metadata",
            ),
        ),
        (3, ("--compress", "--chunk", 200, "--batch", 1, "--streams", 1, "--round-memory", 0)),
        (2, ("--writer", "hdf5", "--checkpoint", 0, "--round-memory", 0)),
        (5, ("--compress", "--chunk", "1K", "--checkpoint", 0)),
        (64, ("--memory", "256M")),
    ],
)
def test_any_way_to_run_gives_the_same_bits(trkmpi, events, reference, out, ranks, options):
    done = trkmpi(*options, events, out, ranks=ranks)
    assert_same(tables(out), reference)
    assert f"{EVENTS} events, {len(reference['tracks/chi2'])} tracks" in done.stdout
    assert list(out.parent.iterdir()) == [out]
    with h5py.File(out) as file:
        assert (file["hits/local"].compression == "gzip") == ("--compress" in options)


def test_large_rounds_arrive_whole_in_memory_and_compressed(trkmpi, tmp_path, out):
    large = tmp_path / "large.h5"
    trkmpi("simulate", "--events", 1, "--particles", 20000, large)
    job = ("--force", "--stop-after", "clustering", "--write", "measurements,cell-links", *[large] * 3)
    trkmpi("--writer", "hdf5", *job, out)
    expected = tables(out)
    assert sum(column.nbytes for column in expected.values()) > 3 * (4 << 20)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        for options in ((), ("--compress",)):
            trkmpi(*options, *job, f"{folder}/out.h5")
            assert_same(tables(f"{folder}/out.h5"), expected)


def test_several_aggregators_lose_no_bytes(trkmpi, events, reference, out):
    """With OMPIO's data sieving, two runs in three had zeros in place of some rows."""
    options = ("--writer", "hdf5", "--hint", "cb_nodes=2", "--round-memory", 0, "--streams", 2, "--batch", 1)
    for _ in range(4):
        trkmpi("--force", *options, events, out, ranks=3)
        assert_same(tables(out), reference)


@pytest.mark.parametrize("layer", ["ompio", "^ompio"])
def test_both_io_layers_serve_31_ranks(open_mpi, trkmpi, events, reference, out, layer):
    listed = subprocess.run(["ompi_info"], capture_output=True, text=True, check=True).stdout
    if layer == "^ompio" and "romio" not in listed:
        pytest.skip("this Open MPI has no ROMIO")
    trkmpi("--device", "cpu", "--writer", "hdf5", events, out, ranks=31, env={"OMPI_MCA_io": layer})
    assert_same(tables(out), reference)


def test_transfers_are_cut_at_the_cap(trkmpi, events, reference, out):
    trkmpi("--writer", "hdf5", events, out, ranks=3, env={"TRKMPI_MAX_TRANSFER": "5000"})
    assert_same(tables(out), reference)


def test_the_file_follows_the_contract(trkmpi, events, out):
    trkmpi("--set", "fit.mass=0.25", events, out)
    with h5py.File(out) as file, h5py.File(events) as source:
        assert (file.attrs["format"], file.attrs["format_version"]) == (b"trkmpi-tracks", 1)
        assert file.attrs["program_version"].decode() == trkmpi("--version").stdout.split()[1]
        assert json.loads(file["configuration"][0])["fit"]["mass"] == 0.25
        assert file["inputs/path"][0].decode() == str(events)
        for name in ("detector/modules/geometry_id", "events/id"):
            assert file[name].dtype == np.uint64 and np.array_equal(file[name], source[name])
        tracks, hits = file["events/track_offset"][EVENTS], file["tracks/hit_offset"][-1]
        assert file["tracks/parameters"].shape == (tracks, 5) and file["tracks/covariance"].shape == (tracks, 15)
        assert file["tracks/hit_offset"].shape == (tracks + 1,) and file["hits/local"].shape == (hits, 2)


@pytest.mark.parametrize("order", [[], [None], [None, 3, None, None, 1, None]])
@pytest.mark.parametrize("ranks", [None, 8])
def test_empty_files_and_events_and_idle_ranks(trkmpi, events, reference, tmp_path, out, order, ranks):
    trkmpi(rearranged(events, tmp_path / "few.h5", order), out, ranks=ranks)
    assert by_event(tables(out)) == [b"" if i is None else by_event(reference)[i] for i in order]


def test_a_range_runs_through_many_inputs(trkmpi, events, reference, tmp_path, out):
    empty = rearranged(events, tmp_path / "empty.h5", [])
    packed = rearranged(events, tmp_path / "packed.h5", [5, 4, 3], compression="gzip", chunks=(500,))
    trkmpi("--events", f"{EVENTS - 2}:{EVENTS + 5}", "--streams", 2, events, empty, packed, events, out, ranks=2)
    found = tables(out)
    assert by_event(found) == [by_event(reference)[i] for i in (EVENTS - 2, EVENTS - 1, 5, 4, 3, 0, 1)]
    assert found["events/input"].tolist() == [0, 0, 2, 2, 2, 3, 3]
    assert found["events/entry"].tolist() == [EVENTS - 2, EVENTS - 1, 0, 1, 2, 0, 1]
    assert found["events/id"].tolist()[2:5] == [100, 101, 102]


@pytest.mark.parametrize("ranks", [None, 3])
def test_each_input_keeps_its_own_conditions(trkmpi, events, reference, tmp_path, out, ranks):
    moved = tmp_path / "moved.h5"
    with edited(events, moved) as file:
        file["detector/beam"].attrs["position"] = [0.25, 0, 0]
    trkmpi(moved, tmp_path / "alone.h5")
    alone = by_event(tables(tmp_path / "alone.h5"))
    assert alone != by_event(reference)
    trkmpi("--streams", 3, "--batch", 2, events, moved, events, out, ranks=ranks)
    assert by_event(tables(out)) == by_event(reference) + alone + by_event(reference)
    with h5py.File(out) as file:
        assert file["inputs/beam_position"][:, 0].tolist() == [0, 0.25, 0]


def test_inputs_may_mix_cells_and_measurements(trkmpi, events, reference, tmp_path, out):
    smeared = tmp_path / "smeared.h5"
    trkmpi("simulate", "--detector", events, "--events", 3, "--particles", 20, "--smear", smeared)
    trkmpi(smeared, tmp_path / "alone.h5")
    alone = by_event(tables(tmp_path / "alone.h5"))
    trkmpi("--streams", 2, smeared, events, smeared, out)
    assert all(alone) and by_event(tables(out)) == alone + by_event(reference) + alone


def test_another_geometry_is_refused_by_name(trkmpi, events, tmp_path, out):
    with edited(events, tmp_path / "other.h5") as file:
        file["detector/modules/center"][7, 2] += 1
    (message,) = messages(trkmpi(events, tmp_path / "other.h5", out, ranks=2, status=1))
    assert "other.h5 has another geometry" in message


def sparse_copy(events, path, gap):
    """Puts an event of `gap` cells, which take no room on the disk, before the others."""
    with edited(events, path) as file:
        del file["truth"]
        for name, column in list(file["cells"].items()):
            values = column[()]
            del file["cells"][name]
            file["cells"].create_dataset(name, (gap + len(values),), values.dtype)[gap:] = values
        index = {"id": [999, *file["events/id"]], "cell_offset": [0, *(file["events/cell_offset"][()] + gap)]}
        for name, values in index.items():
            del file["events"][name]
            file["events"][name] = np.array(values, np.uint64)
    return path


def test_cells_past_2_to_the_32_are_found_and_a_huge_event_is_never_read(trkmpi, events, reference, tmp_path, out):
    huge = sparse_copy(events, tmp_path / "huge.h5", 2**32 + 5)
    (message,) = messages(trkmpi(huge, out, status=1))
    assert "event 999" in message and "the limit is" in message
    trkmpi("--keep-going", huge, out, ranks=2)
    assert by_event(tables(out)) == [b"", *by_event(reference)]
    assert tables(out)["events/status"].tolist() == [4] + [0] * EVENTS


@pytest.fixture
def spoilt(events, tmp_path):
    with edited(events, tmp_path / "spoilt.h5") as file:
        file["cells/module"][int(file["events/cell_offset"][17]) + 3] = 900000
    return tmp_path / "spoilt.h5"


@pytest.mark.parametrize("ranks", [None, 4])
def test_one_bad_event_ends_all_ranks_with_one_message(trkmpi, spoilt, out, ranks):
    (message,) = messages(trkmpi(spoilt, out, ranks=ranks, status=1))
    assert all(words in message for words in ("spoilt.h5", "entry 17", "module 900000", "--keep-going"))
    assert list(out.parent.iterdir()) == [spoilt]


def test_keep_going_marks_the_bad_event_and_keeps_the_rest(trkmpi, spoilt, reference, out):
    assert "module 900000" in trkmpi(*SMALL_STEPS, spoilt, out, status=1).stderr
    assert "1 events are marked" in trkmpi("--resume", "--keep-going", spoilt, out, ranks=2).stdout
    found = tables(out)
    assert np.flatnonzero(found["events/status"]).tolist() == [17]
    assert by_event(found) == [b"" if i == 17 else event for i, event in enumerate(by_event(reference))]


def test_optional_tables_are_the_same_on_any_ranks_and_change_no_track(trkmpi, events, reference, tmp_path, out):
    everything = ("--write", "measurements,cell-links,seeds,states")
    trkmpi(*everything, events, out)
    trkmpi(*everything, "--writer", "hdf5", "--checkpoint", 0, events, tmp_path / "three.h5", ranks=3)
    found = tables(out)
    assert_same(tables(tmp_path / "three.h5"), found)
    assert_same({name: found[name] for name in reference}, reference)
    with h5py.File(events) as source:
        assert np.array_equal(found["events/cell_link_offset"], source["events/cell_offset"])
    assert found["events/seed_offset"][-1] == len(found["seeds/fate"]) > 0
    assert len(found["hits/state"]) == len(found["hits/module"])


def test_stopping_after_a_stage_leaves_its_table_and_no_tracks(trkmpi, events, out):
    trkmpi("--stop-after", "clustering", "--write", "measurements,seeds", events, out, ranks=2)
    found = tables(out)
    assert len(found["measurements/module"]) > 0
    assert len(found["seeds/fate"]) == len(found["tracks/chi2"]) == 0


def test_an_existing_output_is_replaced_only_by_force_and_only_when_whole(trkmpi, events, spoilt, reference, out):
    out.write_text("precious")
    assert "--force" in trkmpi(events, out, ranks=2, status=1).stderr
    assert "cannot resume" in trkmpi("--resume", events, out, status=1).stderr
    assert "module 900000" in trkmpi("--force", spoilt, out, status=1).stderr
    assert out.read_text() == "precious"
    trkmpi("--force", events, out)
    assert_same(tables(out), reference)


@pytest.mark.parametrize("alias", [os.link, os.symlink, shutil.copy])
def test_no_events_file_is_ever_overwritten(trkmpi, events, tmp_path, out, alias):
    before = events.read_bytes()
    alias(events, out)
    assert "the output" in trkmpi("--force", events, out, status=2).stderr
    assert "--timing" in trkmpi("--timing", out, events, tmp_path / "new.h5", status=2).stderr
    assert out.read_bytes() == before


def test_timing_never_replaces_the_output(trkmpi, events, reference, tmp_path, out):
    assert "--timing" in trkmpi("--timing", "./out.h5", events, out, cwd=tmp_path, status=2).stderr
    assert not out.exists()
    (tmp_path / "link.json").symlink_to(out)
    assert "--timing" in trkmpi("--timing", tmp_path / "link.json", events, out, ranks=2, status=2).stderr
    assert_same(tables(out), reference)


@pytest.mark.parametrize("name", ["missing/out.h5", "."])
def test_an_impossible_output_is_named(trkmpi, events, tmp_path, name):
    (message,) = messages(trkmpi("--force", events, tmp_path / name, ranks=2, status=1))
    assert str(tmp_path / name) in message


@pytest.mark.parametrize(
    "options",
    [
        "--streams 0", "--batch many", "--memory 2X", "--device tpu", "--events 5:3", "--events 7", "--events 0:999",
        "--part 3/3", "--part /2", "--write hits", "--write seeds,", "--stop-after upload", "--time-limit 10:00",
        "--hint striping", "--force --resume", "--force=yes", "--no-such-option",
    ],
)  # fmt: skip
def test_wrong_usage_names_the_option(trkmpi, events, out, options):
    (message,) = messages(trkmpi(*options.split(), events, out, status=2))
    assert options.split()[0] in message
    assert not out.exists() and not parts(out).exists()


def test_without_a_gpu_it_says_so(trkmpi, events, out):
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    (message,) = messages(trkmpi("--device", "cuda", events, out, ranks=4, status=1, env=hidden))
    assert "--device cuda" in message
    done = trkmpi("--verbose", events, out, ranks=2, env={**hidden, "OMP_NUM_THREADS": "1"})
    assert done.stderr.count("running on the CPU") == 1
    assert f"rank 1 on {os.uname().nodename[:63]}: CPU, cores " in done.stderr and ", 1 streams" in done.stderr


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_a_rank_bound_to_one_core_draws_a_warning(program, mpirun, events, out):
    core = str(min(os.sched_getaffinity(0)))
    command = [*mpirun(1), "taskset", "--cpu-list", core, program, "--streams", "2", events, out]
    assert "--bind-to none" in subprocess.run(command, capture_output=True, text=True, check=True).stderr


def test_timing_accounts_for_each_rank(trkmpi, events, reference, tmp_path, out):
    trkmpi("--timing", tmp_path / "timing.json", events, out, ranks=3)
    timing = json.loads((tmp_path / "timing.json").read_text())
    assert timing["events"] == sum(rank["events"] for rank in timing["ranks"]) == EVENTS
    assert timing["events_per_second"] > timing["events_per_second_with_startup"] > 0
    assert timing["bytes_written"] == sum(c.nbytes for n, c in reference.items() if not n.startswith(TALLIES)) - 3 * 8
    assert timing["bytes_read"] >= 12 * timing["cells"] > 0
    assert timing["peak_host_bytes"] > 0 and timing["peak_device_bytes"] > 0
    assert timing["stage_ms_per_event"]["ckf"] > 0
    for rank in timing["ranks"]:
        seconds = [rank[f"{part}_seconds"] for part in ("read", "copy", "compute", "wait")]
        assert sum(seconds) == pytest.approx(timing["run_seconds"], rel=1e-4)
        assert rank["write_seconds"] > 0


def test_no_named_semaphore_is_opened(trkmpi, events, reference, tmp_path, out):
    """One that a killed rank held would stop every later run on its node."""
    forbidden = preloading("#include <stdlib.h>\nvoid *sem_open(const char *name, int how, ...) { abort(); }", tmp_path)
    trkmpi("--device", "cpu", events, out, ranks=2, env=forbidden)
    assert_same(tables(out), reference)


def test_lone_runs_start_side_by_side(trkmpi, unsanitized):
    with ThreadPoolExecutor(6) as pool:
        runs = list(pool.map(lambda _: trkmpi("--version", status=None), range(240)))
    assert [done.stderr for done in runs if done.returncode != 0] == []


def test_several_ranks_write_to_a_long_path(trkmpi, events, reference, tmp_path):
    out = tmp_path.joinpath(*3 * [200 * "x"], "out.h5")
    out.parent.mkdir(parents=True)
    trkmpi(events, out, ranks=2)
    assert_same(tables(out), reference)
    assert list(out.parent.iterdir()) == [out]


def test_a_killed_runs_mpi_scratch_file_is_removed(trkmpi, events, out):
    parts(out).mkdir()
    (parts(out) / "open-1-2.tmp.data.1").touch()
    trkmpi("--resume", events, out, ranks=2)
    assert not parts(out).exists()


def test_failing_locks_name_the_cure(trkmpi, events, reference, tmp_path, out):
    broken = preloading("#include <errno.h>\nint flock(int file, int how) { errno = ENOLCK; return -1; }", tmp_path)
    assert "HDF5_USE_FILE_LOCKING=FALSE" in trkmpi(events, out, status=1, env=broken).stderr
    trkmpi(*SMALL_STEPS, events, out, env={**broken, "HDF5_USE_FILE_LOCKING": "FALSE"})
    assert_same(tables(out), reference)
