#!/usr/bin/env bash
# Builds with Debian's MPICH in build-mpich, and runs the tests of what ranks do together. Arguments go to CMake.
"$(dirname "$0")/install-packages.sh" build test mpich || exit
source "$(dirname "$0")/common.sh"

cmake -S . -B build-mpich -DTRKMPI_CUDA=OFF -DMPI_EXECUTABLE_SUFFIX=.mpich \
  -DHDF5_C_COMPILER_EXECUTABLE=/usr/bin/h5pcc.mpich "$@"
cmake --build build-mpich
ctest --test-dir build-mpich --parallel "$CMAKE_BUILD_PARALLEL_LEVEL" --output-on-failure --no-tests=error -R \
  '^(dist|hdf5io)\.|^cli\.(check.*|given|import_trackml|merge|overwriting|pack|reconstruct|resume|simulate|sites)$'
