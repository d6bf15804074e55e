# shellcheck shell=bash
# What the job scripts share. submit.sh sets TRKMPI_SCRIPTS, since Slurm runs a copy of a script from elsewhere.
set -euo pipefail

# shellcheck source=site.sh
source "${TRKMPI_SITE:-$TRKMPI_SCRIPTS/site.sh}"

job_cores=${SLURM_CPUS_PER_TASK:-$cores_per_rank} # the user may have asked sbatch for other than the site's

# Some versions of srun do not inherit --cpus-per-task from sbatch. All inherit its --export, and would drop what
# `prepare` has set.
srun_command=(srun --cpus-per-task="$job_cores" --export=ALL "${srun_options[@]}")

run_trkmpi() {
  "${srun_command[@]}" "$program" "$@"
}

has_force() {
  local argument
  for argument in "$@"; do
    [[ $argument != --force ]] || return 0
  done
  return 1
}

# Slurm runs a script again after a node has failed, on preemption, and when it is requeued. It then goes on from its
# checkpoints, which --force would delete.
run_or_resume() {
  local arguments=("$@") argument
  if ((${SLURM_RESTART_COUNT:-0} > 0)); then
    arguments=(--resume)
    for argument in "$@"; do
      [[ $argument == --force ]] || arguments+=("$argument")
    done
  fi
  run_trkmpi "${arguments[@]}"
}

# Resumes the job, unless it is forced, and puts it back in the queue if it stops early.
run_or_requeue() {
  local status=0 job=$SLURM_JOB_ID
  # One task has the array's own id, which to scontrol means all of them.
  [[ -z ${SLURM_ARRAY_TASK_ID:-} ]] || job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
  has_force "$@" || set -- --resume "$@"
  run_or_resume "$@" || status=$?
  ((status != 3)) || scontrol requeue "$job"
  return "$status"
}

# The output of one task of an array: array_part OUT.h5 INDEX
array_part() {
  printf '%s.part%d.h5' "${1%.h5}" "$2"
}
