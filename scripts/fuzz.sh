#!/usr/bin/env bash
# Runs each libFuzzer target in tests/fuzz for SECONDS (10 by default), from its seeds in tests/fuzz/seeds/TOPIC.
# What it learns stays in build-fuzz/corpus, and an input that fails is saved in build-fuzz.
"$(dirname "$0")/install-packages.sh" build fuzz || exit
source "$(dirname "$0")/common.sh"

CC=clang cmake -S . -B build-fuzz -DTRKMPI_FUZZ=ON -DTRKMPI_CUDA=OFF
for source in tests/fuzz/fuzz_*.c; do
  target=$(basename "$source" .c)
  corpus=("build-fuzz/corpus/${target#fuzz_}")
  mkdir -p "${corpus[0]}"
  [[ ! -d tests/fuzz/seeds/${target#fuzz_} ]] || corpus+=("tests/fuzz/seeds/${target#fuzz_}")
  cmake --build build-fuzz --target "$target"
  "build-fuzz/tests/$target" -seed=1 -max_total_time="${1:-10}" -timeout=20 -verbosity=0 -print_final_stats=1 \
    -artifact_prefix=build-fuzz/ "${corpus[@]}"
done
