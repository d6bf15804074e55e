"""The physics benchmark's rows of outside events, whose targets lie just under what is measured."""

import re
import subprocess
import sys

import pytest


@pytest.mark.parametrize("rows", ["odd/standard", "odd/full", "odd-guns/*1-cells", "odd-guns/*10-m*", "cms/[sf]*", "tra*"])
@pytest.mark.usefixtures("unsanitized")
def test_every_target_is_met(root, program, shared, tmp_path_factory, rows):
    work = tmp_path_factory.getbasetemp() / "physics"
    command = [sys.executable, root / "bench/physics.py", "--program", program, "--shared", shared, "--work", work]
    done = subprocess.run([*command, rows], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    if " is absent" in done.stderr:
        pytest.skip(done.stderr)
    assert re.search(r"^[1-9]\d* rows met their targets, 0 missed, 0 skipped", done.stdout, re.M), done.stdout
