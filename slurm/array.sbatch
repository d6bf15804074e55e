#!/usr/bin/env bash
#SBATCH --requeue
#SBATCH --open-mode=append
# One of PARTS equal parts of a job: array.sbatch PARTS [OPTION]... INPUT.h5... OUT.h5
# shellcheck source=common.sh
source "${TRKMPI_SCRIPTS:?submit this with submit.sh}/common.sh"
prepare

output=$(array_part "${!#}" "$SLURM_ARRAY_TASK_ID")
run_or_requeue --part "$SLURM_ARRAY_TASK_ID/$1" "${@:2:$#-2}" "$output"
