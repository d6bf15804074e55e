#!/usr/bin/env bash
# Prints a Python for the tests. What the system's lacks goes into build-python, which all build folders share.
source "$(dirname "$0")/common.sh"

base=$(command -v python3)
"$base" -c 'import pytest, h5py' 2>/dev/null || base=/usr/bin/python3
venv=$PWD/build-python
wanted=$(cat scripts/test-requirements.txt && "$base" -c 'import numpy; print(f"numpy=={numpy.__version__}")')

# NumPy stays the system's own, against which its h5py and pandas were built.
install() {
  "$base" -m venv --clear --system-site-packages "$venv" &&
    "$venv/bin/pip" install --quiet --disable-pip-version-check --retries 1 -r <(echo "$wanted") >&2 &&
    echo "$wanted" >"$venv/requirements.txt"
}

if "$base" -c 'import awkward, pyarrow, uproot' 2>/dev/null; then
  echo "$base"
elif cmp --silent <(echo "$wanted") "$venv/requirements.txt" || install; then
  echo "$venv/bin/python"
else
  echo "Could not install scripts/test-requirements.txt, so the tests that need those libraries will skip." >&2
  echo "$base"
fi
