#!/usr/bin/env bash
# Builds in build-glibc against the C library of RHEL 8, with conda-forge's compiler and sysroot, and runs the result.
source "$(dirname "$0")/common.sh"

installer=$(command -v micromamba || command -v conda) || {
  echo "Skipped: this needs micromamba or conda."
  exit 0
}
tools=$PWD/build-glibc/tools
[[ -d $tools ]] || "$installer" create --quiet --yes --prefix "$tools" --override-channels --channel conda-forge \
  gcc_linux-64=13 sysroot_linux-64=2.28 pkg-config mpich 'hdf5=1.14.*=mpi_mpich*' jansson zlib libdeflate

"$installer" run --prefix "$tools" cmake -S . -B build-glibc -DTRKMPI_CUDA=OFF -DTRKMPI_TESTS=OFF "$@"
cmake --build build-glibc
build-glibc/trkmpi simulate --force --events 2 --particles 100 build-glibc/events.h5
build-glibc/trkmpi --force build-glibc/events.h5 build-glibc/out.h5
