#!/usr/bin/env bash
# One job. Near its time limit it saves and exits with 3; submit it again with --resume.
# shellcheck source=common.sh
source "${TRKMPI_SCRIPTS:?submit this with submit.sh}/common.sh"
prepare

run_trkmpi "$@"
