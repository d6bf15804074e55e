#!/usr/bin/env bash
# Installs the Python package in each documented way, into fresh virtual environments, and uses it outside the checkout.
# The wheel comes from an sdist of the working tree, and the install from git takes the last commit.
"$(dirname "$0")/install-packages.sh" wheel || exit
source "$(dirname "$0")/common.sh"

source_tree=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH TRKMPI_LIBRARY
export PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1
# A build that looked for any of these would fail.
export CMAKE_ARGS
CMAKE_ARGS=$(printf -- '-DCMAKE_DISABLE_FIND_PACKAGE_%s=ON ' MPI HDF5 OpenMP ZLIB)
cp -r python tests/wheel/use_package.py "$scratch" # setuptools builds inside the folder that it installs
cd "$scratch"

install() {
  python3 -m venv "$1"
  "$1/bin/pip" install "$2"
}

install builder build
builder/bin/python -m build --outdir dist "$source_tree" >build.log 2>&1 || { cat build.log && exit 1; }
install wheel dist/*.whl
install git "git+file://$source_tree"
CC=false install plain ./python

for way in wheel git plain; do
  echo "== $way"
  $way/bin/python use_package.py $way
  for command in "$way"/bin/trkmpi-*; do
    "$command" --help >/dev/null
  done
done
# The two pyproject.toml files must agree.
diff wheel.txt plain.txt
