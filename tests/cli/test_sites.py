"""What differs between clusters: several hosts, the environment, the file system's hints and the cards."""

import json
import os
import re
import shutil
import subprocess

import pytest
from conftest import IS_OPEN_MPI
from jobs import EVENTS, HIDE_THE_LIMIT, SMALL_STEPS, by_event, messages, on_small_disk, preloading, tables

pytest_plugins = ["jobs"]
FEW_MODULES = True

# Two network namespaces with their own names, joined by a cable. mpirun runs on the first, and reaches the second
# through ./remote. All of it lives in namespaces of its own, and ends with them.
TWO_HOSTS = """
set -eu
mount -t tmpfs none /run && mount -t sysfs none /sys || exit 77
ip netns add second || exit 77
ip link add cable type veth peer name cable netns second || exit 77
ip link set lo up; ip address add 10.0.0.1/24 dev cable; ip link set cable up
ip -n second link set lo up; ip -n second address add 10.0.0.2/24 dev cable; ip -n second link set cable up
until ip link | grep -q 'state UP' && ip -n second link | grep -q 'state UP'; do sleep 0.05; done
printf '127.0.0.1 localhost\\n10.0.0.1 first\\n10.0.0.2 second\\n' >hosts; mount --bind hosts /etc/hosts
echo first >/proc/sys/kernel/hostname
"$@" --force out.h5 &
until [ -e out.h5.parts/segment-000001.h5 ]; do kill -0 $!; sleep 0.01; done
kill -KILL $(ip netns pids second)
if wait $!; then exit 1; fi
"$@" --resume --checkpoint 1h --timing timing.json out.h5
exit  # or mpirun would replace this shell, and inherit the first run's orphans
"""
REMOTE = """#!/bin/sh
while [ "$1" != second ]; do shift; done; shift
exec ip netns exec second unshare --uts --ipc sh -c "echo second >/proc/sys/kernel/hostname; $*"
"""
PRIVATE = ("unshare", "--net", "--uts", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc")


def needs_namespaces():
    if not shutil.which("ip") or os.geteuid() != 0 or subprocess.run([*PRIVATE, "true"], check=False).returncode:
        pytest.skip("cannot make namespaces here")


def test_ranks_on_two_hosts_survive_the_loss_of_one(program, mpirun, events, reference, tmp_path, out):
    needs_namespaces()
    remote = tmp_path / "remote"
    remote.write_text(REMOTE)
    remote.chmod(0o755)
    hosts = ["--host", "first:1,second:2"]
    hosts += ["--mca", "plm_rsh_agent", remote] if IS_OPEN_MPI else ["-launcher", "rsh", "-launcher-exec", remote]
    job = [*mpirun(3, hosts=True), *hosts, program, "--device", "cpu", *SMALL_STEPS, *[events] * 4]
    command = ["timeout", "--signal=KILL", 150, *PRIVATE, "bash", "-c", TWO_HOSTS, "bash", *job]
    done = subprocess.run(list(map(str, command)), cwd=tmp_path, capture_output=True, text=True, check=False)
    if done.returncode == 77:
        pytest.skip("cannot make network namespaces here")
    assert done.returncode == 0, done.stdout + done.stderr
    timing = json.loads((tmp_path / "timing.json").read_text())
    assert [rank["host"] for rank in timing["ranks"]] == ["first", "second", "second"]
    assert 0 < timing["events"] < 4 * EVENTS
    assert by_event(tables(out)) == 4 * by_event(reference)


def test_the_manual_lists_the_variables_that_are_set(root):
    sources = [path for folder in ("app", "dist", "gpu", "hdf5io", "lib") for path in (root / folder).rglob("*.c")]
    in_code = {name for path in sources for name in re.findall(r'setenv\("(\w+)"', path.read_text())}
    section = (root / "docs/cluster.md").read_text().split("## Environment")[1].split("\n## ")[0]
    first_cells = "".join(re.findall(r"^\| (.*?) \|", section, re.M))
    assert in_code and in_code == set(re.findall(r"`(\w+)[=`]", first_cells))


NOTE_HINTS = """
#include <mpi.h>
#include <stdio.h>
int MPI_Info_set(MPI_Info info, const char *key, const char *value)
{
    printf("%s=%s\\n", key, value);
    return PMPI_Info_set(info, key, value);
}
"""


def test_lustres_hints_are_also_given_under_open_mpis_names(trkmpi, events, tmp_path, out):
    noting = preloading(NOTE_HINTS, tmp_path, os.environ.get("TRKMPI_MPICC", "mpicc"))
    hints = ("--hint", "striping_factor=16", "--hint", "striping_unit=4194304")
    said = trkmpi(*hints, events, out, ranks=2, env=noting).stdout.split()
    assert {"striping_factor=16", "stripe_width=16", "striping_unit=4194304", "stripe_size=4194304"} <= set(said)


@pytest.mark.parametrize("job", ["run", "compress", "simulate"])
def test_a_write_beyond_a_quota_fails(program, mpirun, trkmpi, events, tmp_path, out, job):
    trkmpi(events, tmp_path / "tracks.h5")
    arguments = {
        "run": ["--device", "cpu", "--writer", "hdf5", events],
        "compress": ["merge", "--compress", "tracks.h5"],
        "simulate": ["simulate", "--events", 4, "--particles", 400],
    }[job]
    hiding = preloading(HIDE_THE_LIMIT, tmp_path)

    def run_in(room):
        return on_small_disk(room, [*mpirun(2), program, *arguments, "disk/out.h5"], tmp_path, hiding)

    assert run_in("1G").returncode == 0
    trkmpi("check", out)
    size = int((tmp_path / "used").read_text().split()[0])
    out.unlink()
    for percent in (5, 30, 60, 98):
        done = run_in(size * percent // 100 // 4096 * 4096)  # tmpfs would round up to whole pages
        assert done.returncode == 1 and not out.exists()
        assert any(re.search("cannot (write|finish).*(No space left|a quota)", line) for line in messages(done)), (
            done.stderr
        )


@pytest.mark.parametrize("can_reserve", [True, False])
@pytest.mark.parametrize("job", ["run", "merge", "simulate", "pack"])
def test_a_disk_without_a_free_byte_ends_every_rank(program, mpirun, trkmpi, events, tmp_path, job, can_reserve):
    if job == "merge":
        trkmpi(events, tmp_path / "tracks.h5")
    arguments = {
        "run": ["--device", "cpu", events],
        "merge": ["merge", "tracks.h5"],
        "simulate": ["simulate", "--particles", 10],
        "pack": ["pack", events],
    }[job]
    filling = ["sh", "-c", 'head -c 64k /dev/zero >disk/full && exec "$@"', "sh"]
    hiding = None if can_reserve else preloading(HIDE_THE_LIMIT, tmp_path)
    done = on_small_disk("64k", [*filling, *mpirun(2), program, *arguments, "disk/out.h5"], tmp_path, hiding)
    (message,) = messages(done)
    assert done.returncode == 1 and re.search("out.h5: cannot .*(No space left|a quota)", message)
    assert not list(tmp_path.glob("out.h5*"))


@pytest.mark.usefixtures("gpu")
def test_a_card_without_code_is_named_and_passed_over(trkmpi, events, reference, out):
    no_code = {"CUDA_FORCE_PTX_JIT": "1", "CUDA_DISABLE_PTX_JIT": "1", "CUDA_CACHE_DISABLE": "1"}
    assert "no code for GPU 0" in trkmpi("--force", "--device", "cuda", events, out, env=no_code, status=1).stderr
    assert "running on the CPU: this build has no code" in trkmpi("--force", events, out, env=no_code).stderr
    assert by_event(tables(out)) == by_event(reference)
