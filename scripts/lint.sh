#!/usr/bin/env bash
# Checks format and lint of the named files and folders, given from the root of the source tree, or of all of it.
"$(dirname "$0")/install-packages.sh" build lint || exit
source "$(dirname "$0")/common.sh"

build=./build-lint
failed=()
chosen=$(git ls-files --cached --others --exclude-standard --error-unmatch -- "$@")

# Prints the chosen files whose paths match the pattern.
matching() {
  grep -E "$1" <<<"$chosen" | while read -r file; do [[ ! -f $file ]] || echo "$file"; done
}

# Runs a command on the files that come on standard input, if any do.
check() {
  local files
  mapfile -t files
  ((${#files[@]})) || return 0
  echo "== $*: ${#files[@]} files"
  "$@" "${files[@]}" || failed+=("$*")
}

# Headers are checked through the files that include them.
tidy() {
  local file built=()
  cmake -S . -B $build --log-level=WARNING >/dev/null || return
  for file in "$@"; do
    if grep -qF "/$file\"" $build/compile_commands.json; then
      built+=("$file")
    else
      echo "left out, as this machine's build does not compile it: $file"
    fi
  done
  ((${#built[@]})) || return 0
  printf '%s\n' "${built[@]}" | xargs -d '\n' -n 1 -P "$CMAKE_BUILD_PARALLEL_LEVEL" \
    clang-tidy -p $build --quiet --extra-arg=-fno-caret-diagnostics
}

# Debian has no ruff, and pinned versions give the same findings everywhere.
python_tool() {
  if ! cmp --silent scripts/lint-requirements.txt $build/venv/requirements.txt; then
    python3 -m venv $build/venv &&
      $build/venv/bin/pip install --quiet --disable-pip-version-check -r scripts/lint-requirements.txt &&
      cp scripts/lint-requirements.txt $build/venv/requirements.txt || return
  fi
  "$build/venv/bin/$1" "${@:2}"
}

check clang-format --dry-run --Werror < <(matching '\.(c|h|cu|cuh)$')
check shellcheck --external-sources --source-path=SCRIPTDIR < <(matching '\.(sh|sbatch)$|^\.ci/run$')
check python_tool ruff check < <(matching '\.py$')
check python_tool ruff format --check < <(matching '\.py$')
check python_tool mypy < <(matching '\.py$' | grep -Ev '(^|/)tests/')
check tidy < <(matching '\.c$')

if ((${#failed[@]})); then
  printf 'failed: %s\n' "${failed[@]}" >&2
  exit 1
fi
