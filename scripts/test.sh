#!/usr/bin/env bash
# Installs what is missing, builds in $BUILD_DIR (build by default) and runs every test. Arguments go to CMake.
"$(dirname "$0")/install-packages.sh" build test package || exit
source "$(dirname "$0")/common.sh"

build=${BUILD_DIR:-build}
cmake -S . -B "$build" -DTRKMPI_TESTS=ON -DTRKMPI_PYTHON="$(scripts/test-python.sh)" "$@"
cmake --build "$build"
# More tests than cores, since some mostly wait for Slurm, MPI or the disk.
ctest --test-dir "$build" --parallel $((CMAKE_BUILD_PARALLEL_LEVEL + 2)) --output-on-failure --no-tests=error
