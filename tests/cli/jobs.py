"""What the tests share: small inputs, and ways to run jobs and to compare their outputs. PYTEST_DONT_REWRITE"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import pytest

os.environ["OMPI_MCA_odls_base_sigkill_timeout"] = "0"  # after a failure, mpirun would wait a second or two

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES_TRACK = "8 hits, q pT +2.0 GeV, phi 0.50, eta 0.30\n"
EXAMPLES_IMPACT = "calorimeter: u 354 +- 0.5 mm, v 324 +- 0.1 mm\n"  # the helix crosses at 354.08 and 324.42
EVENTS = 24
TALLIES = ("passes", "layers", "sums")  # over all events
TABLES = ("events", "tracks", "hits", "vertices", "measurements", "cell_links", "seeds", *TALLIES)
# A round is one event a rank, and each is saved.
SMALL_STEPS = ("--streams", 1, "--batch", 1, "--round-memory", 0, "--checkpoint", 0)
ONE_ROUND = (*SMALL_STEPS, "--time-limit", 0.0001)


@pytest.fixture(scope="module")
def events(trkmpi, tmp_path_factory, request):
    """In the built-in detector, or with `FEW_MODULES = True` in the test file, in one that takes less time to start."""
    detector = ROOT / "tests/cli/few_modules.json" if getattr(request.module, "FEW_MODULES", False) else "barrel-endcap"
    path = tmp_path_factory.mktemp("input") / "events.h5"
    trkmpi("simulate", "--detector", detector, "--events", EVENTS, "--particles", 40, "--noise", 0, path)
    return path


@pytest.fixture(scope="module")
def reference(trkmpi, events):
    """The tables of an unbroken run on one rank, written by HDF5 itself."""
    path = events.with_name("reference.h5")
    trkmpi("--writer", "hdf5", events, path)
    found = tables(path)
    assert np.all(np.diff(found["events/track_offset"]) > 0)
    return found


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.h5"


def read(path, dataset):
    with h5py.File(path) as file:
        return file[dataset][:]


def read_all(path):
    """Every dataset by its path, and every attribute below the root as PATH@NAME."""
    found = {}

    def note(name, item):
        found.update({f"{name}@{key}": value for key, value in item.attrs.items()})
        if isinstance(item, h5py.Dataset):
            found[name] = item[()]

    with h5py.File(path) as file:
        file.visititems(note)
    return found


def sigmas(path):
    """Of each track's five parameters."""
    return np.sqrt(read(path, "tracks/covariance")[:, [0, 2, 5, 9, 14]])


def tables(path):
    with h5py.File(path) as file:
        assert file.attrs["complete"] == 1 and all(name in file for name in ("events", "tracks"))
        return {f"{name}/{key}": column[()] for name in TABLES if name in file for key, column in file[name].items()}


def assert_same(found, expected):
    assert expected and found.keys() == expected.keys()
    for name, column in expected.items():
        assert (found[name].dtype, found[name].shape) == (column.dtype, column.shape), name
        assert found[name].tobytes() == column.tobytes(), name


def by_event(found):
    """For each event, the bytes of its tracks and their hits."""
    events = []
    for first, end in zip(found["events/track_offset"], found["events/track_offset"][1:], strict=False):
        hits = found["tracks/hit_offset"][first : int(end) + 1]
        rows = {"tracks": slice(first, end), "hits": slice(hits[0], hits[-1])}
        names = [name for name in found if name.split("/")[0] in rows and not name.endswith("offset")]
        events.append(np.diff(hits).tobytes() + b"".join(found[n][rows[n.split("/")[0]]].tobytes() for n in names))
    return events


def edited(source, path):
    """A copy, open for writing."""
    shutil.copy(source, path)
    return h5py.File(path, "r+")


def changed_copy(source, path, change):
    with edited(source, path) as file:
        change(file)
    return path


def rearranged(source, path, order, **storage):
    """Writes a file whose events are the source's in this order, where None is an empty one."""
    with h5py.File(source) as old, h5py.File(path, "w") as new:
        new.attrs.update(old.attrs)
        old.copy("detector", new)
        offset = old["events/cell_offset"][()].astype(int)
        rows = [np.arange(0) if i is None else np.arange(offset[i], offset[i + 1]) for i in order]
        new["events/id"] = np.arange(len(order)) + 100
        new["events/cell_offset"] = np.cumsum([0, *map(len, rows)])
        for name, column in old["cells"].items():
            new.create_dataset(f"cells/{name}", data=column[()][np.concatenate([np.arange(0), *rows])], **storage)
    return path


def parts(output):
    return Path(f"{output}.parts")


def saved_events(output):
    """How many events the segments hold. None of them may claim to be complete."""
    count = 0
    for segment in parts(output).glob("*.h5"):
        with h5py.File(segment) as file:
            assert file.attrs["complete"] == 0
            count += len(file["events/id"])
    return count


def computed_events(timing):
    return json.loads(timing.read_text())["events"] if timing.exists() else 0


def messages(done):
    """The program's own lines on standard error, without its notes and warnings."""
    notes = ("trkmpi: running on", "trkmpi: warning")
    lines = [line for line in done.stderr.splitlines() if line.startswith("trkmpi: ")]
    return [line for line in lines if not line.startswith(notes) and "events/s" not in line]


def output_of(*command, cwd=None, **variables):
    """Of a command that must succeed. The variables add to its environment."""
    environment = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, cwd=cwd, env=environment, timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def outside_score(shared, detector, folder, tracks, *options, scorer="score_trackml.py"):
    """The figures of a scorer that reads TrackML's CSV files, and shares no code with the program."""
    return json.loads(
        output_of(sys.executable, shared / "tools" / scorer, detector, folder, tracks, "--json", *options)
    )


def assert_vertices_agree(summary, shared, detector, folder, tracks):
    """`summary` is what `trkmpi score --json` makes of the tracks."""
    expected = outside_score(shared, detector, folder, tracks, scorer="score_vertices.py")
    assert summary["vertices"] == pytest.approx(expected, abs=1.1e-5), f"{summary['vertices']} is not {expected}"


def first_example(page, language):
    return re.search(f"```{language}\n(.*?)```", page.read_text(), re.DOTALL)[1]


def commands_in(usage):
    return re.findall(r"^  ([a-z]+)  ", usage, re.M)


# Runs the command beside a disk of its own, and then copies out what it left there. `used` gets the bytes that took.
ON_SMALL_DISK = """
mount -t tmpfs -o size=$0 none disk || exit 77
"$@"; status=$?
du -sB1 disk >used; cp -a disk/. .
exit $status
"""


# A quota on a file system that cannot reserve room: nothing foretells that a write will fail.
HIDE_THE_LIMIT = """
#include <errno.h>
#include <sys/statvfs.h>
int fallocate() { errno = EOPNOTSUPP; return -1; }
int fstatvfs(int descriptor, struct statvfs *disk)
{
    *disk = (struct statvfs){.f_frsize = 4096, .f_bavail = 1 << 30};
    return 0;
}
"""


def on_small_disk(size, job, folder, env=None):
    """Runs the job in `folder`, whose disk/ holds only `size`. What it leaves there ends up in `folder`."""
    (folder / "disk").mkdir(exist_ok=True)
    private = ["unshare", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    command = list(map(str, [*private, "sh", "-c", ON_SMALL_DISK, size, *job]))
    environment = {**os.environ, **(env or {})}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=120)
    if done.returncode == 77 or done.stderr.startswith("unshare:"):
        pytest.skip("cannot mount a small disk here")
    return done


def start(command, **options):
    return subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def preloading(source, folder, compiler="cc"):
    """The environment in which this C code replaces a library's."""
    command = [compiler, "-shared", "-fPIC", "-xc", "-o", folder / "own.so", "-"]
    subprocess.run(command, input=source.encode(), check=True)
    return {"LD_PRELOAD": str(folder / "own.so"), "ASAN_OPTIONS": "verify_asan_link_order=0:detect_leaks=0"}


def wait_for(path, process):
    """Returns once the path exists or the process has ended."""
    while not path.exists() and process.poll() is None:
        time.sleep(0.002)


def meanwhile(action, command, output):
    """Holds a run after its first checkpoint while `action` happens. Returns its exit status and its errors."""
    process = start([*command, output])
    wait_for(parts(output) / "segment-000000.h5", process)
    process.send_signal(signal.SIGSTOP)
    try:
        action()
    finally:
        process.send_signal(signal.SIGCONT)
    errors = process.communicate(timeout=120)[1]
    return process.returncode, errors


def wait_for_writing(output, process):
    """Returns once a file for this output is open, or the process has ended."""
    while not any(parts(output).glob("open*")) and process.poll() is None:
        time.sleep(0.002)
