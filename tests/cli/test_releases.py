"""Holds the build to two promises towards each release that snapshot.py has saved.

What the release's manual shows keeps working, unless a newer section of the changelog names it in backticks
as removed, renamed or redefined.
The files that it wrote open whole, whatever the changelog says.
"""

import contextlib
import json
import pkgutil
import re
import subprocess
import sys

import numpy as np
import pytest
import trkmpi as package
from jobs import EXAMPLES_TRACK, ONE_ROUND, ROOT, assert_same, edited, output_of, read, read_all, sigmas, tables
from promises import announced, broken, c_api, code_in, is_named, json_keys, offer, shown
from snapshot import RELEASES, write_snapshot
from trkmpi import display, plots

VERSIONS = sorted(path.name.removesuffix(".tar.gz") for path in RELEASES.glob("*.tar.gz"))
assert VERSIONS


@pytest.fixture(scope="module", params=VERSIONS)
def version(request):
    return request.param


@pytest.fixture(scope="module")
def old(version, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    for archive in RELEASES / f"{version}.tar.gz", RELEASES / f"docs/{version}.tar.gz":
        subprocess.run(["tar", "-xf", archive, "--no-same-owner", "-C", folder], check=True)
    return folder


@pytest.fixture(scope="module")
def new(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    write_snapshot(program, folder)
    return folder


@pytest.fixture(scope="module")
def manual(old):
    """The code in its pages, and its header, which is the library's reference."""
    return "\n".join([(old / "trkmpi.h").read_text(), *(code_in(page.read_text()) for page in old.glob("*.md"))])


@pytest.fixture(scope="module")
def announcements(version):
    return announced((ROOT / "CHANGELOG.md").read_text(), version)


def test_what_its_manual_shows_is_still_offered(old, new, manual, announcements):
    promised = shown(offer(old), manual)
    assert {thing[0] for thing in promised} == {thing[0] for thing in offer(old)}
    assert broken(promised, offer(new), announcements) == []


def test_its_flags_take_the_words_that_its_manual_shows(trkmpi, old, manual, announcements, tmp_path):
    flags = json.loads((old / "options.json").read_text())[""]
    lists = re.findall(r"(--[a-z-]+) ([a-z-]+(?:\\?[|,][a-z-]+)+)$", manual, re.M)
    choices = {(flag, word) for flag, words in lists if flag in flags for word in re.findall(r"[a-z-]+", words)}
    assert choices
    files = "--force", old / "cells.h5", tmp_path / "out.h5"
    understood = [each for each in choices if trkmpi(*each, *files, status=None).returncode in (0, 1)]  # 1: no GPU
    assert broken(dict.fromkeys(choices), dict.fromkeys(understood), announcements) == []


def test_its_exit_statuses_keep_their_meanings(trkmpi, old, announcements, tmp_path):
    runs = {
        "done": [old / "cells.h5"],
        "failure": [tmp_path / "absent.h5"],
        "wrong usage": ["--no-such-flag", old / "cells.h5"],
        "stopped early": [*ONE_ROUND, old / "cells.h5"],
    }
    page = (old / "running.md").read_text()
    for meaning, arguments in runs.items():
        status = int(re.search(rf"^\| (\d+) \| {meaning}", page, re.M)[1])
        done = trkmpi(*arguments, tmp_path / f"{meaning}.h5", status=None)
        assert done.returncode == status or is_named(f"exit status {status}", announcements), meaning


def test_its_configurations_load_with_their_values(trkmpi, old, new):
    known = {thing[1:] for thing in offer(new) if thing[0] == "configuration"}

    def within(keys, value, path=()):
        if isinstance(value, dict):
            return {key: within(keys, item, (*path, key)) for key, item in value.items() if (*path, key) in keys}
        return [within(keys, item, path) for item in value] if isinstance(value, list) else value

    paths = sorted(old.glob("preset-*.json"))
    assert paths
    for path in paths:
        saved = within(known, json.loads(path.read_text()))
        (old / "saved.json").write_text(json.dumps(saved))
        loaded = json.loads(trkmpi("config", "--config", old / "saved.json").stdout)
        assert saved and within(json_keys(saved, ()), loaded) == saved


def test_its_tracks_get_the_same_score(score, old, announcements):
    def figures(summary):
        return {(key,): value for key, value in summary.items() if isinstance(value, int | float)}

    before = figures(json.loads((old / "score.json").read_text()))
    assert before and broken(before, figures(score(old / "cells.h5", old / "tracks.h5")), announcements) == []


@pytest.mark.usefixtures("unsanitized")
def test_a_program_built_with_its_header_runs(old, build_dir, tmp_path):
    before, after = (c_api(path.read_text()) for path in (old / "trkmpi.h", ROOT / "lib/trkmpi.h"))
    if changed := [name for _, name in broken(before, after, "") if name in (old / "one_track.c").read_text()]:
        pytest.skip(f"it uses {changed}, which the changelog must name")
    library = build_dir / "lib"
    link = [library / "libtrkmpi.so.0", f"-Wl,-rpath,{library}", "-lm"]
    output_of("cc", "-I", old, old / "one_track.c", *link, "-o", tmp_path / "one_track")
    assert output_of(tmp_path / "one_track").startswith(EXAMPLES_TRACK)


def python_pages(folder):
    names = "python.md", "analysis.md", "plots.md"
    return "\n".join((folder / name).read_text() for name in names if (folder / name).exists())


def python_names(page):
    """The package's names in its code, and the members in tables headed `class | gives` or `CLASS has`."""
    listed = {(name,) for name in re.findall(r"\btrkmpi\.(?:(?:display|plots)\.)?(\w+)", code_in(page))}
    for heading, rows in re.findall(r"^\| (class|`\w+` has) \|.*\n.*\n((?:\|.*\n)+)", page, re.M):
        owners = re.findall(r"`(\w+)", heading)
        for first, second in re.findall(r"^\|(.*?)\|(.*)", rows, re.M):
            if heading == "class":
                owners = ["TracksFile", "EventsFile"] if "both" in first else re.findall(r"\w+", first) or owners
            members = re.findall(r"`([a-z]\w*)", second if heading == "class" else first)
            listed |= {(owner,) for owner in owners} | {(owner, name) for owner in owners for name in members}
    return listed


@pytest.fixture(params=["its manual", "the next release's"])
def pages(request, old):
    return python_pages(old if request.param == "its manual" else ROOT / "docs")


def test_the_python_classes_give_what_its_manual_lists(old, pages, announcements):
    listed = python_names(pages)
    assert len(listed) > 40 and {("Tracks", "hit_count"), ("EventsFile", "positions")} <= listed
    with package.TracksFile(old / "tracks.h5") as tracks, package.EventsFile(old / "cells.h5") as events:
        objects = [tracks, events, tracks.vertices()]
        for get in tracks.tracks, lambda: tracks.tracks().hits, lambda: events.detector, lambda: events.particles(0):
            with contextlib.suppress(AttributeError):
                objects.append(get())
        present = {(name,) for name in dir(package) + dir(display) + dir(plots)}
        present |= {(module.name,) for module in pkgutil.iter_modules(package.__path__)}
        present |= {(type(each).__name__, name.replace("__len__", "len")) for each in objects for name in dir(each)}
    assert broken(dict.fromkeys(listed), dict.fromkeys(present), announcements) == []


def test_the_plotting_commands_take_the_flags_that_its_manual_shows(old, announcements):
    code = code_in(python_pages(old))
    lines = re.findall(r"^trkmpi-plot (\w+) (.*)", code, re.M)
    listed = {(command, flag) for command, rest in lines for flag in re.findall(r"(?<!\S)--?[a-z-]+", rest)}
    assert listed
    present = set()
    for command in {command for command, _ in lines}:
        usage = output_of(sys.executable, "-m", "trkmpi", command, "--help", PYTHONPATH=ROOT / "python")
        present |= {(command, flag) for flag in re.findall(r"--?[a-z-]+", usage)}
    assert broken(dict.fromkeys(listed), dict.fromkeys(present), announcements) == []


def assert_holds(copy, original):
    assert original
    for name, values in original.items():
        assert np.array_equal(copy[name], values), name


@pytest.mark.parametrize("name", ["cells.h5", "measurements.h5"])
def test_its_events_give_their_tracks(trkmpi, score, old, tmp_path, name):
    trkmpi("check", old / name)
    trkmpi(old / name, tmp_path / "out.h5")
    figures = score(old / name, tmp_path / "out.h5")
    assert (figures["tracks"], figures["efficiency_pt1"], figures["completeness"]) == (24, 1, 1)
    assert figures["pt_resolution"] < 0.01


@pytest.mark.parametrize("version", ["0.1.0"], indirect=True)
def test_a_user_s_datasets_are_not_taken_for_those_of_a_later_format(trkmpi, old, tmp_path):
    with edited(old / "measurements.h5", own := tmp_path / "own.h5") as file:
        group = file["measurements"]
        group["charge"], group["peak"] = np.arange(len(group["module"])), 5
        group["width"], group["flags"], group["packed"] = group["charge"][()], ["good"], [1]
    outputs = tmp_path / "before.h5", tmp_path / "after.h5"
    for events, out in zip((old / "measurements.h5", own), outputs, strict=True):
        trkmpi("--write", "measurements", events, out)
    assert_same(*map(tables, outputs))
    assert "never replaced" in trkmpi("pack", "--clusters", "--force", old / "cells.h5", own, status=2).stderr
    with package.EventsFile(old / "measurements.h5") as before, package.EventsFile(own) as after:
        assert np.array_equal(after.positions(0), before.positions(0))


def test_its_detector_is_read_whole(trkmpi, old, tmp_path):
    trkmpi("simulate", "--detector", old / "cells.h5", "--events", 0, tmp_path / "copy.h5")
    detector = {name: values for name, values in read_all(old / "cells.h5").items() if name.startswith("detector")}
    assert_holds(read_all(tmp_path / "copy.h5"), detector)


def test_its_tracks_are_read_whole(trkmpi, old, tmp_path):
    trkmpi("check", old / "tracks.h5")
    trkmpi("merge", old / "tracks.h5", tmp_path / "copy.h5")
    datasets = {name: values for name, values in read_all(old / "tracks.h5").items() if "@" not in name}
    assert_holds(read_all(tmp_path / "copy.h5"), datasets)


@pytest.mark.parametrize("version", ["0.1.0"], indirect=True)
def test_a_user_s_columns_of_tracks_are_not_taken_for_newer_ones(trkmpi, score, old, tmp_path):
    with edited(old / "tracks.h5", own := tmp_path / "own.h5") as file:
        file["tracks"].update(mass=np.ones((24, 3)), dedx=np.ones(24), later_hits=np.full(24, 2))
    trkmpi("check", own)
    assert "own.h5 is from version 0.1.0" in trkmpi("score", old / "cells.h5", own).stdout
    assert score(old / "cells.h5", own) == score(old / "cells.h5", old / "tracks.h5")
    trkmpi("merge", own, tmp_path / "copy.h5")
    assert "tracks/dedx" not in tables(tmp_path / "copy.h5")
    trkmpi("refit", old / "cells.h5", own, tmp_path / "out.h5")
    assert not read(tmp_path / "out.h5", "tracks/later_hits").any()
    with package.TracksFile(own) as file:
        assert file.tracks().mass is None


def test_python_reads_its_files(old):
    with package.TracksFile(old / "tracks.h5") as tracks:
        assert np.array_equal(tracks.tracks().parameters, read(old / "tracks.h5", "tracks/parameters"))
    for name, table in ("cells.h5", "cells"), ("measurements.h5", "measurements"):
        with package.EventsFile(old / name) as events:
            assert sum(len(events.positions(row)) for row in range(3)) == len(read(old / name, f"{table}/module"))
            assert len(events.particles(2)) == 8


def test_its_tracks_are_refitted_to_the_same_values(trkmpi, old, tmp_path):
    trkmpi("refit", old / "cells.h5", old / "tracks.h5", tmp_path / "out.h5")
    before, after = (read(path, "tracks/parameters") for path in (old / "tracks.h5", tmp_path / "out.h5"))
    assert after.shape == (24, 5) and np.all(abs(after - before) < sigmas(old / "tracks.h5"))


@pytest.mark.parametrize(
    "thing",
    [
        ("flags", "score", "--details"),
        ("presets", "fast"),
        ("configuration", "fit", "mass"),
        ("C", "trkmpi_config_set"),
        ("C", "TRKMPI_SEEDS"),
        ("tracks.h5", "/tracks/chi2"),
        ("score.json", "efficiency_pt0.5"),
        ("score.json", "rates_by_eta"),
    ],
    ids=lambda thing: thing[-1],
)
@pytest.mark.parametrize("version", ["0.1.0"], indirect=True)
def test_only_an_announcement_in_a_newer_section_excuses_a_break(old, manual, thing):
    before, name = shown(offer(old), manual), thing[-1]
    without = {other: form for other, form in before.items() if other[: len(thing)] != thing}
    for after in without, before | {thing: "another form"}:
        unexcused = "", f"`{name}` is faster\n`other` is removed", f"{name} is removed", f"`{name}_2` is removed"
        for newer, faults in [(f"`{name}` is removed", []), *((words, [thing]) for words in unexcused)]:
            changelog = f"## 0.2.0\n{newer}\n## 0.1.0\n`{name}` is removed\n"
            assert broken(before, after, announced(changelog, "0.1.0")) == faults


@pytest.mark.parametrize("version", ["0.1.0"], indirect=True)
def test_what_the_manual_does_not_show_is_free_to_change(old, manual):
    assert ("timing.json", "stage_ms_per_event", "upload") in offer(old).keys() - shown(offer(old), manual).keys()
