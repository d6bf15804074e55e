"""Fixtures for tests that run the program. CTest sets the TRKMPI_ variables; by hand, the defaults suit ./build."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

os.environ.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1", OMPI_MCA_mpi_yield_when_idle="1")


@pytest.fixture(scope="session")
def root():
    """The source tree."""
    return ROOT


@pytest.fixture(scope="session")
def build_dir():
    return Path(os.environ.get("TRKMPI_BUILD_DIR", ROOT / "build"))


@pytest.fixture(scope="session")
def program(build_dir):
    return build_dir / "trkmpi"


@pytest.fixture(scope="session")
def mpirun():
    """mpirun(4) is the start of a command line for four ranks."""
    launcher = os.environ.get("TRKMPI_MPIRUN", "mpirun")
    return lambda ranks: [launcher, "--oversubscribe", "--bind-to", "none", "-n", str(ranks)]


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data. A test that asks for it skips where it is absent."""
    folder = Path(os.environ.get("TRKMPI_SHARED_DIR", ROOT.parent / "shared"))
    if not folder.is_dir():
        pytest.skip(f"no outside data in {folder}")
    return folder


@pytest.fixture(scope="session")
def unsanitized():
    """Skips the test in a sanitizer build, which cannot run under a cap on memory or be linked into other programs."""
    if os.environ.get("TRKMPI_SANITIZE") == "1":
        pytest.skip("not in a sanitizer build")


@pytest.fixture(scope="session")
def trkmpi(program, mpirun):
    """Runs the program, under mpirun if `ranks` is given, and returns the CompletedProcess with its output as text.

    The exit status must be `status`, unless that is None. `env` adds to the environment.
    """

    def run(*arguments, ranks=None, status=0, env=None, timeout=300, **options):
        command = [*(mpirun(ranks) if ranks else []), str(program), *map(str, arguments)]
        environment = {**os.environ, **(env or {})}
        done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=timeout, **options)
        assert status is None or done.returncode == status, f"{command} exited with {done.returncode}:\n{done.stderr}"
        return done

    return run
