# shellcheck shell=bash
# What the job scripts share. submit.sh sets TRKMPI_SCRIPTS, since Slurm runs a copy of a script from elsewhere.
set -euo pipefail

# shellcheck source=site.sh
source "${TRKMPI_SITE:-$TRKMPI_SCRIPTS/site.sh}"

# Some versions of srun do not inherit --cpus-per-task from sbatch.
srun_command=(srun --cpus-per-task="$cores_per_rank" "${srun_options[@]}")

run_trkmpi() {
  "${srun_command[@]}" "$program" "$@"
}

# Resumes the job, and puts it back in the queue if it stops early.
run_or_requeue() {
  local status=0
  run_trkmpi --resume "$@" || status=$?
  ((status != 3)) || scontrol requeue "$SLURM_JOB_ID"
  return "$status"
}

# The output of one task of an array: array_part OUT.h5 INDEX
array_part() {
  printf '%s.part%d.h5' "${1%.h5}" "$2"
}
