#!/usr/bin/env bash
#SBATCH --requeue
#SBATCH --open-mode=append
# One job that goes back into the queue at its time limit, until it is done.
# shellcheck source=common.sh
source "${TRKMPI_SCRIPTS:?submit this with submit.sh}/common.sh"
prepare

run_or_requeue "$@"
