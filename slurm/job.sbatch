#!/usr/bin/env bash
#SBATCH --open-mode=append
# One job. Near its time limit it saves and exits with 3; submit it again with --resume.
# shellcheck source=common.sh
source "${TRKMPI_SCRIPTS:?submit this with submit.sh}/common.sh"
prepare

run_or_resume "$@"
