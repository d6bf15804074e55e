#!/usr/bin/env bash
# Installs what is missing, builds, simulates events, reconstructs them on two ranks and prints the score.
# Arguments go to CMake. The files stay in build/demo.
"$(dirname "$0")/install-packages.sh" build || exit
source "$(dirname "$0")/common.sh"

cmake -S . -B build "$@"
cmake --build build --target trkmpi

mkdir -p build/demo
cd build/demo
rm -rf events.h5 tracks.h5 tracks.h5.parts
set -x
../trkmpi simulate --events 8 --pileup 50 events.h5
mpirun --oversubscribe --bind-to none -n 2 ../trkmpi events.h5 tracks.h5
../trkmpi score events.h5 tracks.h5
