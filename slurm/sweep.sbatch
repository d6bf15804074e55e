#!/usr/bin/env bash
# A strong or weak scaling sweep inside one allocation. It takes the arguments of sweep.py.
# shellcheck source=common.sh
source "${TRKMPI_SCRIPTS:?submit this with submit.sh}/common.sh"
prepare

"$python" "$TRKMPI_SCRIPTS/sweep.py" --program "$program" --threads "$job_cores" \
  --launcher "${srun_command[*]@Q}" "$@"
