"""`trkmpi merge`."""

import h5py
import pytest
from jobs import SMALL_STEPS, assert_same, messages, parts, rearranged, tables

pytest_plugins = ["jobs"]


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


def test_runs_on_different_inputs_give_one_run_on_all(trkmpi, events, thirds, tmp_path, out):
    others = [rearranged(events, tmp_path / f"in{i}.h5", order) for i, order in enumerate([[], [2, None], [7]])]
    trkmpi(others[0], tmp_path / "a.h5")
    trkmpi(*others[1:], tmp_path / "b.h5")
    trkmpi("merge", tmp_path / "a.h5", *thirds, tmp_path / "b.h5", out, ranks=2)
    trkmpi(others[0], events, *others[1:], tmp_path / "whole.h5")
    assert_same(tables(out), tables(tmp_path / "whole.h5"))
    with h5py.File(out) as merged, h5py.File(tmp_path / "whole.h5") as whole:
        assert_same(*({name: column[()] for name, column in file["inputs"].items()} for file in (merged, whole)))


@pytest.mark.parametrize(("chosen", "cause"), [((0, 2), "events 8:16 are missing"), ((0, 1, 1, 2), "overlap")])
def test_a_gap_or_an_overlap_is_refused(trkmpi, thirds, out, chosen, cause):
    (message,) = messages(trkmpi("merge", *(thirds[i] for i in chosen), out, ranks=2, status=1))
    assert cause in message and not out.exists()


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
