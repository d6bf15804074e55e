"""Follows docs/tutorial.md as a reader would, by running its own code blocks after the one that builds."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import h5py
import pytest

JPSI_MASS = 3.097
PNG = b"\x89PNG"


def shell_script(page):
    """The page's commands in order, with each Python block saved under the name in its first line."""
    (_, build), *blocks = re.findall(r"^```(\w+)\n(.*?)^```", page, re.S | re.M)
    assert "cmake --build" in build
    lines = ["set -eo pipefail", f'python3() {{ {shlex.quote(sys.executable)} "$@"; }}']
    for language, text in blocks:
        if language == "python":
            name = re.match(r"# (\w+\.py)\n", text)[1]
            lines.append(f"cat >{name} <<'END'\n{text}END")
        else:
            assert language == "sh"
            lines += text.replace(" && ", "; ").splitlines()  # set -e overlooks a failure before &&
    return "\n".join(lines)


@pytest.fixture(scope="module")
def followed(root, program, tmp_path_factory):
    """The reader's folder at the end of the page, and all that was printed."""
    clone = tmp_path_factory.mktemp("clone")
    (clone / "build").mkdir()
    (clone / "build/trkmpi").symlink_to(program.resolve())
    for folder in ("examples", "python"):
        (clone / folder).symlink_to(root / folder)
    script = shell_script((root / "docs/tutorial.md").read_text())
    environment = {**os.environ, "MPLBACKEND": "agg"}
    done = subprocess.run(["bash", "-c", script], cwd=clone, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return clone / "build/tutorial", done.stdout + done.stderr


@pytest.fixture(scope="module")
def score(trkmpi, followed):
    return json.loads(trkmpi("score", "--json", "mine.h5", "tracks.h5", cwd=followed[0]).stdout)


def test_both_scores_show_the_efficiency_that_the_page_promises(followed):
    simulated, own = map(float, re.findall(r"^efficiency_pt1\s+([\d.]+)", followed[1], re.M))
    assert simulated > 0.98
    assert own > 0.99


def test_the_toys_particles_are_found_with_right_errors(score):
    assert score["events"] == 300
    assert score["particles_pt0.5"] > 2500
    assert score["efficiency_pt0.5"] > 0.99
    assert score["fake_rate"] < 0.01
    assert [row["width"] for row in score["pulls"]] == pytest.approx([1] * 5, abs=0.1)


def test_the_plot_peaks_at_the_jpsi(followed):
    folder, printed = followed
    assert float(re.search(r"fullest bin is at ([\d.]+) GeV", printed)[1]) == pytest.approx(JPSI_MASS, abs=0.02)
    assert (folder / "mass.png").read_bytes().startswith(PNG)
    assert (folder / "event.png").read_bytes().startswith(PNG)


def test_only_too_little_material_brings_a_warning(trkmpi, followed, tmp_path):
    folder, printed = followed
    assert "warning" not in printed
    thin = shutil.copy(folder / "mine.h5", tmp_path)
    with h5py.File(thin, "r+") as file:
        file["detector/modules/x_over_x0"][:] = 0.002
    assert re.search("warning.*material", trkmpi(thin, tmp_path / "out.h5").stderr)
