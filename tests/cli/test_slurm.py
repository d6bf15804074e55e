"""The scripts in slurm/, submitted to a real one-node Slurm where one can be started."""

import json
import os
import shlex
import shutil
import subprocess
import sys

import pytest
from jobs import EVENTS, SMALL_STEPS, assert_same, by_event, saved_events, tables

pytest_plugins = ["jobs"]
FEW_MODULES = True

# `finish JOB` waits for it, and does not let a requeued job sit out Slurm's two minutes of delay. It still pauses,
# because a node refuses a job whose new credential is no younger, in whole seconds, than the old one's revocation.
# `drain` empties the queue before the cluster stops: slurmd never exits if a job is still completing then.
FUNCTIONS = """
set -eu
drain() {
  scancel --me
  while [[ $(squeue --noheader) ]]; do sleep 0.1; done
}
trap drain EXIT
finish() {
  while [[ $(squeue --noheader --jobs "$1" 2>/dev/null) ]]; do
    for waiting in $(squeue --noheader --states PENDING --format '%i %r' | awk '/BeginTime/ { print $1 }'); do
      sleep 3
      scontrol update JobId="$waiting" StartTime=now || true
    done
    sleep 0.2
  done
  scontrol show job "$1" | grep -o 'Restarts=[0-9]*\\|ExitCode=[0-9]*' | xargs
}
"""
# Slurm's daemons leave their process group, so only a PID namespace lets the deadline reach them all.
CONFINED = ("timeout", "--signal=KILL", "150", "unshare", "--pid", "--fork", "--kill-child", "--mount-proc")


@pytest.fixture
def place(tmp_path, root, program, events):
    """A working folder with the scripts, the program and an input, all under paths with spaces."""
    folder = tmp_path / "my $work"
    shutil.copytree(root / "slurm", folder / "job scripts")
    (folder / "trkmpi").symlink_to(program)
    shutil.copy(events, folder / "run 7.h5")
    with (folder / "job scripts" / "site.sh").open("a") as site:
        site.write(f"program={shlex.quote(str(folder / 'trkmpi'))} python={shlex.quote(sys.executable)}\n")
        site.write("ranks_per_node=2 cores_per_rank=2 gpus_per_node=0\n")
    return folder


@pytest.fixture
def in_slurm(shared, place, tmp_path_factory):
    cluster = shared / "slurm" / "with-slurm.sh"
    if not all(map(shutil.which, ("slurmctld", "slurmd", "sbatch", "mungekey", "ip"))) or not cluster.exists():
        pytest.skip("Slurm is not installed")
    if os.geteuid() != 0 or subprocess.run([*CONFINED, "--net", "--uts", "true"], check=False).returncode != 0:
        pytest.skip("cannot start a private Slurm here")
    # PMIx names its folders after the job id, which every cluster starts at 1, and refuses one that is left over.
    scratch = str(tmp_path_factory.mktemp("slurm"))
    environment = {**os.environ, "TMPDIR": scratch, "SLURM_PMIX_TMPDIR": scratch}

    def run(script):
        command = [*CONFINED, cluster, "bash", "-c", f"{FUNCTIONS}\nsubmit='job scripts/submit.sh'\n{script}"]
        done = subprocess.run(command, cwd=place, env=environment, capture_output=True, text=True, check=False)
        logs = "".join(log.read_text() for log in place.glob("slurm-*.out"))
        assert done.returncode == 0, done.stderr + logs
        return done.stdout.splitlines(), logs

    return run


def test_a_warned_job_saves_and_another_resumes_it(in_slurm, place, reference):
    lines, logs = in_slurm(f"""
        inputs=(); for _ in {{1..20}}; do inputs+=('run 7.h5'); done
        job=$("$submit" job -- --verbose {shlex.join(map(str, SMALL_STEPS))} "${{inputs[@]}}" 'out 1.h5')
        until [[ -e 'out 1.h5.parts' ]]; do sleep 0.02; done
        scancel --signal=USR1 "$job"
        finish "$job"
        finish "$("$submit" job --ntasks-per-node=3 -- --resume "${{inputs[@]}}" 'out 1.h5')"
    """)
    assert lines == ["Restarts=0 ExitCode=3", "Restarts=0 ExitCode=0"]
    assert "rank 1 on localhost" in logs and "3 ranks" in logs
    assert by_event(tables(place / "out 1.h5")) == 20 * by_event(reference)


def test_a_cancelled_job_can_be_resumed(in_slurm, trkmpi, place, reference):
    inputs = 40 * ["run 7.h5"]
    in_slurm(f"""
        job=$("$submit" job -- {shlex.join(map(str, (*SMALL_STEPS, *inputs)))} 'out 1.h5')
        until [[ -e 'out 1.h5.parts' ]]; do sleep 0.02; done
        scancel "$job"
    """)
    assert not (place / "out 1.h5").exists()
    trkmpi("--resume", *inputs, "out 1.h5", cwd=place)
    assert by_event(tables(place / "out 1.h5")) == 40 * by_event(reference)


def test_a_job_requeues_itself_until_it_is_done(in_slurm, place, reference):
    options = shlex.join(map(str, (*SMALL_STEPS, "--time-limit", 0.0001, "--events", ":4")))
    (line,), _ = in_slurm(f"""finish "$("$submit" requeue -- {options} 'run 7.h5' 'out 1.h5')" """)
    assert line.endswith("ExitCode=0") and not line.startswith("Restarts=0")
    assert by_event(tables(place / "out 1.h5")) == by_event(reference)[:4]


def test_an_arrays_task_requeues_only_itself(in_slurm, place, reference):
    options = shlex.join(map(str, (*SMALL_STEPS, "--time-limit", 0.0001, "--events", ":3")))
    lines, _ = in_slurm(f"""
        merge=$("$submit" array 2 --ntasks-per-node=1 -- {options} 'run 7.h5' 'out 1.h5')
        finish "$merge"
        scontrol show job "$((merge - 1))_0" | grep -o 'Restarts=[0-9]*'
    """)
    assert lines == ["Restarts=0 ExitCode=0", "Restarts=0"]  # the first part has one event, and the last two
    assert by_event(tables(place / "out 1.h5")) == by_event(reference)[:3]


def test_a_forced_job_that_slurm_runs_again_goes_on_from_its_checkpoints(in_slurm, place, reference):
    (place / "out 1.h5").write_text("old")
    with (place / "job scripts" / "site.sh").open("a") as site:  # only the first run must be slow enough to interrupt
        site.write("program=./slow_at_first.sh\n")
    slowly = shlex.join(map(str, SMALL_STEPS))
    script = f'#!/bin/sh\n[ "$SLURM_RESTART_COUNT" ] || set -- {slowly} "$@"\nexec ./trkmpi "$@"\n'
    (place / "slow_at_first.sh").write_text(script)
    (place / "slow_at_first.sh").chmod(0o755)
    lines, logs = in_slurm(f"""
        job=$("$submit" job -- --force {shlex.join(20 * ["run 7.h5"])} 'out 1.h5')
        until [[ -e 'out 1.h5.parts/segment-000000.h5' ]]; do sleep 0.02; done
        scontrol requeue "$job"
        finish "$job"
    """)
    assert lines == ["Restarts=1 ExitCode=0"] and "more events were reconstructed earlier" in logs
    assert by_event(tables(place / "out 1.h5")) == 20 * by_event(reference)


def test_a_job_keeps_the_users_cores_and_works_without_their_environment(in_slurm, place, reference):
    with (place / "job scripts" / "site.sh").open("a") as site:
        site.write("cores_per_rank=4 program=./noting.sh\n")
        site.write("prepare() { export PREPARED=yes ASAN_OPTIONS=detect_leaks=0; }\n")
    (place / "noting.sh").write_text(
        '#!/bin/sh\necho "[$PREPARED $PRIVATE $SLURM_CPUS_PER_TASK]"\nexec ./trkmpi "$@"\n'
    )
    (place / "noting.sh").chmod(0o755)
    lines, logs = in_slurm("""
        export SBATCH_EXPORT=NONE PRIVATE=no
        finish "$("$submit" job --cpus-per-task=1 --ntasks-per-node=1 -- 'run 7.h5' 'out 1.h5')"
    """)
    assert lines == ["Restarts=0 ExitCode=0"] and "[yes  1]" in logs
    assert_same(tables(place / "out 1.h5"), reference)


@pytest.mark.parametrize("mpi", ["none", "pmix"])
def test_the_program_works_in_the_shell_of_srun(in_slurm, place, reference, mpi):
    (place / "typed.sh").write_text("""
        ./trkmpi 'run 7.h5' alone.h5
        srun --overlap --mpi=pmix -n 2 sh -c './trkmpi "$@"; exit' sh 'run 7.h5' both.h5
    """)
    lines, _ = in_slurm(f"""
        {shlex.quote(sys.executable)} -c 'import pty, sys; pty.spawn(sys.argv[1:])' \\
          srun --mpi={mpi} -n 3 --pty bash -c '[[ $SLURM_PROCID != 0 ]] || bash typed.sh; exit' < <(sleep 100 2>&-)
    """)
    assert "1 rank " in "".join(lines) and "2 ranks" in "".join(lines)
    assert_same(tables(place / "alone.h5"), reference)
    assert_same(tables(place / "both.h5"), reference)


def test_an_array_ends_in_one_merged_file(in_slurm, place, reference):
    lines, _ = in_slurm("""finish "$("$submit" array 3 -- --compress 'run 7.h5' 'out 1.h5')" """)
    assert lines == ["Restarts=0 ExitCode=0"]
    assert_same(tables(place / "out 1.h5"), reference)


def swept_events(folder):
    assert (folder / "sweep.png").read_bytes().startswith(b"\x89PNG")
    timings = [json.loads(path.read_text()) for path in folder.glob("*.json")]
    return {len(timing["ranks"]): timing["events"] for timing in timings}


def test_sweeps_run_inside_an_allocation(in_slurm, place):
    in_slurm("""
        strong=$("$submit" strong -- --out 'strong sweep' 'run 7.h5')
        finish "$("$submit" weak -- --out 'weak sweep' 'run 7.h5')"
        finish "$strong"
    """)
    assert swept_events(place / "strong sweep") == {1: EVENTS, 2: EVENTS}
    assert swept_events(place / "weak sweep") == {1: EVENTS, 2: 2 * EVENTS}


def test_srun_without_pmix_is_refused(in_slurm, place):
    lines, _ = in_slurm("srun --mpi=none -n 2 ./trkmpi 'run 7.h5' out.h5 2>&1 || echo status $?")
    assert "pass --mpi=pmix" in lines[0] and lines[-1] == "status 2"
    assert not (place / "out.h5").exists() and saved_events(place / "out.h5") == 0


def test_a_sweep_runs_without_slurm(root, program, events, tmp_path):
    sweep = [sys.executable, root / "slurm" / "sweep.py", "--program", program, "--out", tmp_path, "--ranks", "1,3"]
    done = subprocess.run([*sweep, "--options=--events 4:", events], capture_output=True, text=True, check=True)
    assert swept_events(tmp_path) == {1: EVENTS - 4, 3: EVENTS - 4}
    one, three = (json.loads((tmp_path / f"timing-{n}.json").read_text())["events_per_second"] for n in (1, 3))
    assert done.stdout.splitlines()[2].split()[2:4] == [f"{three / one:.2f}", f"{three / one / 3:.0%}"]
