#!/usr/bin/env bash
# Joins the parts of an array, and leaves them in place: merge.sbatch PARTS OUT.h5 [OPTION]...
# shellcheck source=common.sh
source "${TRKMPI_SCRIPTS:?submit this with submit.sh}/common.sh"
prepare

parts=()
for ((index = 0; index < $1; index++)); do
  parts+=("$(array_part "$2" "$index")")
done
run_trkmpi merge "${@:3}" -- "${parts[@]}" "$2"
