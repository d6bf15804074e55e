#!/usr/bin/env bash
# Installs conda-forge's ROOT (2.5 GB) in build-gdml, and runs the tests of trkmpi-gdml. Arguments go to CMake.
"$(dirname "$0")/install-packages.sh" build || exit
source "$(dirname "$0")/common.sh"

installer=$(command -v micromamba || command -v conda) || {
  echo "Skipped: this needs micromamba or conda."
  exit 0
}
tools=$PWD/build-gdml/tools
[[ -x $tools/bin/pytest ]] || "$installer" create --quiet --yes --prefix "$tools" --override-channels \
  --channel conda-forge root_base h5py numpy pytest

build=${BUILD_DIR:-build}
cmake -S . -B "$build" "$@"
cmake --build "$build" --target trkmpi
"$tools/bin/python" -c "import ROOT" # or the tests would skip
TRKMPI_BUILD_DIR=$(realpath "$build") "$tools/bin/python" -m pytest --capture=no tests/cli/gdml
