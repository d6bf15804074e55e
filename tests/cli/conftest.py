"""Fixtures for tests that run the program. CTest sets the TRKMPI_ variables; by hand, the defaults suit ./build."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from jobs import ROOT, preloading

LAUNCHER = os.environ.get("TRKMPI_MPIRUN", "mpirun")
BUILD_DIR = Path(os.environ.get("TRKMPI_BUILD_DIR", ROOT / "build"))
IS_OPEN_MPI = "HYDRA" not in subprocess.check_output([LAUNCHER, "--version"], text=True)

os.environ.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1", OMPI_MCA_mpi_yield_when_idle="1")
os.environ["TRKMPI_LIBRARY"] = str(BUILD_DIR.absolute() / "lib/libtrkmpi.so")


@pytest.fixture(scope="session")
def root():
    """The source tree."""
    return ROOT


@pytest.fixture(scope="session")
def build_dir():
    return BUILD_DIR


@pytest.fixture(scope="session")
def program(build_dir):
    return build_dir / "trkmpi"


# Debian's MPICH has two faults in its UCX layer. A rank waits by spinning, which takes minutes where ranks outnumber
# the cores, and over TCP MPI_Finalize may wait for ever for a disconnection.
MEND_UCX = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>
unsigned ucp_worker_progress(void *worker)
{
    static unsigned (*progress)(void *);
    progress = progress ? progress : dlsym(RTLD_NEXT, "ucp_worker_progress");
    const unsigned done = progress(worker);
    if (!done)
        sched_yield();
    return done;
}
void *ucp_disconnect_nb(void *endpoint) { return 0; }
"""


@pytest.fixture(scope="session")
def mpirun(tmp_path_factory):
    """mpirun(4) is the start of a command line for four ranks.

    Open MPI spends most of its start on looking for networks and cards, so it is told what it would choose on one host.
    `hosts=True` lets it look.
    """
    if not IS_OPEN_MPI:
        os.environ.update(preloading(MEND_UCX, tmp_path_factory.mktemp("mpich")))
    sharing = ["--oversubscribe"] if IS_OPEN_MPI else []
    one_host = ["env", "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader", "HWLOC_COMPONENTS=-gl,-opencl,-pci,-linuxio"]

    def command(ranks, hosts=False):
        return [*([] if hosts else one_host), LAUNCHER, *sharing, "--bind-to", "none", "-n", str(ranks)]

    return command


@pytest.fixture(scope="session")
def open_mpi():
    """Skips the test under MPICH."""
    if not IS_OPEN_MPI:
        pytest.skip("only for Open MPI")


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


@pytest.fixture(scope="session")
def score(trkmpi):
    """What `trkmpi score --json` makes of these arguments."""
    return lambda *arguments, **options: json.loads(trkmpi("score", "--json", *arguments, **options).stdout)


@pytest.fixture(scope="session")
def gpu(trkmpi, tmp_path_factory):
    """Skips the test where the program sees no GPU. One that it sees must work."""
    folder = tmp_path_factory.mktemp("gpu")
    trkmpi("simulate", "--events", 1, "--particles", 1, "events.h5", cwd=folder)
    done = trkmpi("--device", "cuda", "events.h5", "out.h5", cwd=folder, status=None)
    if "trkmpi: --device cuda: " in done.stderr:
        pytest.skip(done.stderr)
    assert done.returncode == 0, done.stderr
