#!/usr/bin/env bash
# Submits a job script with the settings in site.sh, and prints the id of the job that makes the result.
TRKMPI_SCRIPTS=$(dirname "$(realpath "$0")")
export TRKMPI_SCRIPTS
# shellcheck source=common.sh
source "$TRKMPI_SCRIPTS/common.sh"

usage() {
  cat <<'TEXT'
Usage: submit.sh KIND [SBATCH OPTION]... -- ARGUMENT...

  KIND          ARGUMENTS
  job           [OPTION]... INPUT.h5... OUT.h5    one job
  requeue       the same                          goes back into the queue at its time limit
  array PARTS   the same                          that many jobs, and one that merges their outputs
  strong, weak  --out DIR INPUT.h5...             a scaling sweep, as `sweep.py --help` describes

Example: submit.sh requeue --nodes=16 -- --preset fast run7/*.h5 tracks.h5
TEXT
}

refuse() {
  usage >&2
  exit 2
}

kind=${1:-}
[[ $kind != --help ]] || { usage && exit; }
shift || refuse
if [[ $kind == array ]]; then
  [[ ${1:-} =~ ^[1-9][0-9]*$ ]] || refuse
  parts=$1
  shift
fi
extra=()
exported=${SBATCH_EXPORT:-ALL}
for word in "${sbatch_options[@]}" "$@"; do
  [[ $word != -- ]] || break
  [[ ${previous:-} != --export ]] || exported=$word
  [[ $word != --export=* ]] || exported=${word#*=}
  previous=$word
done
while (($#)) && [[ $1 != -- ]]; do
  extra+=("$1")
  shift
done
(($# >= 3)) || refuse
shift

# Whatever else the site or the user keeps from a job, it must find these scripts and their settings.
case ${exported^^} in
ALL | ALL,*) ;;
NONE | NIL) exported=TRKMPI_SCRIPTS${TRKMPI_SITE:+,TRKMPI_SITE} ;;
*) exported+=,TRKMPI_SCRIPTS${TRKMPI_SITE:+,TRKMPI_SITE} ;;
esac

gpus=()
((gpus_per_node == 0)) || gpus=(--gpus-per-node="$gpus_per_node")

submit() {
  sbatch --parsable --job-name=trkmpi --nodes=1 --ntasks-per-node="$ranks_per_node" --cpus-per-task="$cores_per_rank" \
    "${gpus[@]}" "${sbatch_options[@]}" "${extra[@]}" --export="$exported" "$@"
}

# The signal goes to the ranks, not to the script. SIGTERM at the limit itself would leave them too little time.
warning=--signal=USR1@$warning_seconds

submit_array() {
  local merge_options=() arguments=() argument array
  for argument in "$@"; do
    case $argument in
    --compress | --force) merge_options+=("$argument") ;;
    *) arguments+=("$argument") ;;
    esac
  done
  array=$(submit "$warning" --array="0-$((parts - 1))" "$TRKMPI_SCRIPTS/array.sbatch" "$parts" "${arguments[@]}")
  submit --dependency="afterok:${array%%;*}" --kill-on-invalid-dep=yes "$TRKMPI_SCRIPTS/merge.sbatch" "$parts" "${!#}" \
    "${merge_options[@]}"
}

case $kind in
job | requeue) submit "$warning" "$TRKMPI_SCRIPTS/$kind.sbatch" "$@" ;;
array) submit_array "$@" ;;
strong) submit "$TRKMPI_SCRIPTS/sweep.sbatch" "$@" ;;
weak) submit "$TRKMPI_SCRIPTS/sweep.sbatch" --weak "$@" ;;
*) refuse ;;
esac
