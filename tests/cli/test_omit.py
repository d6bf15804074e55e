"""--omit hits, and what each reader makes of such a file."""

import json

import numpy as np
import pytest
from jobs import ONE_ROUND, assert_same, messages, read_all, tables
from trkmpi import EventsFile, FormatError, TracksFile
from trkmpi.display import draw_event

pytest_plugins = ["jobs"]
FEW_MODULES = True
OMIT = ("--omit", "hits")


@pytest.fixture(scope="module")
def slim(trkmpi, events, tmp_path_factory):
    path = tmp_path_factory.mktemp("slim") / "slim.h5"
    trkmpi(*OMIT, "--timing", path.with_suffix(".json"), events, path)
    return path


def test_all_but_the_hits_is_as_usual(trkmpi, slim, reference):
    assert_same(tables(slim), {n: c for n, c in reference.items() if not n.startswith(("hits/", "tracks/hit_offset"))})
    assert not any(name.startswith("hits") for name in read_all(slim))
    assert "no fault" in trkmpi("check", slim).stdout
    assert "left out by --omit hits" in trkmpi("info", slim).stdout


def test_the_hits_are_not_downloaded(trkmpi, events, slim, reference, out):
    trkmpi("--timing", out.with_suffix(".json"), events, out)
    whole, less = (json.loads(path.with_suffix(".json").read_text())["bytes_from_device"] for path in (out, slim))
    assert whole - less >= sum(column.nbytes for name, column in reference.items() if name.startswith("hits/"))


def test_such_runs_resume_and_merge_only_with_their_like(trkmpi, events, slim, tmp_path, out):
    first, second, whole = (tmp_path / name for name in ("first.h5", "second.h5", "whole.h5"))
    trkmpi(*OMIT, *ONE_ROUND, "--part", "0/2", events, first, status=3)
    assert "was made with --omit hits" in trkmpi("--resume", "--part", "0/2", events, first, status=2).stderr
    trkmpi(*OMIT, "--resume", "--part", "0/2", events, first, ranks=2)
    trkmpi(*OMIT, "--part", "1/2", events, second)
    trkmpi("--part", "1/2", events, whole)
    assert "was made without --omit hits" in trkmpi("merge", first, whole, out, status=1).stderr
    trkmpi("merge", first, second, out)
    assert_same(tables(out), tables(slim))


@pytest.mark.parametrize("command", ["score", "export acts", "export trackml", "refit", "extend"])
def test_what_needs_hits_says_why_there_are_none(trkmpi, events, slim, out, command):
    done = trkmpi(*command.split(), events, slim, *([] if command == "score" else [out]), status=1)
    assert messages(done) == [f"trkmpi: {slim}: has no hits, as it was made with --omit hits; run again without that"]


def test_only_hits_can_be_omitted_and_not_with_their_states(trkmpi, events, out):
    assert "choose from hits" in trkmpi("--omit", "tracks", events, out, status=2).stderr
    assert "exclude each other" in trkmpi(*OMIT, "--write", "states", events, out, status=2).stderr


def test_python_gives_the_tracks_and_draws_no_event(events, slim, reference):
    with TracksFile(slim) as file:
        found = file.tracks()
        assert np.array_equal(found.parameters, reference["tracks/parameters"])
        assert found.hits is None and found.hit_count is None
        with EventsFile(events) as source, pytest.raises(FormatError, match="--omit hits"):
            draw_event(source, file)
