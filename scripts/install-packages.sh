#!/usr/bin/env bash
# Installs those Debian or Ubuntu packages of the named groups that are missing, with sudo unless run by root.
set -euo pipefail

declare -A groups=(
  [build]="gcc g++ libc6-dev cmake ninja-build pkg-config openmpi-bin libopenmpi-dev libhdf5-openmpi-dev
           libjansson-dev zlib1g-dev libdeflate-dev libcmocka-dev"
  [test]="python3-pytest python3-h5py python3-numpy python3-scipy python3-pandas python3-matplotlib
          python3-venv hdf5-tools"
  [wheel]="gcc libc6-dev pkg-config libjansson-dev python3-venv git"
  [package]="file dpkg-dev"
  [lint]="clang-format clang-tidy libomp-dev shellcheck python3-venv git"
  [fuzz]="clang libclang-rt-dev libomp-dev"
  [mpich]="mpich libmpich-dev libhdf5-mpich-dev"
  [slurm]="slurmctld slurmd slurm-client munge iproute2"
)
: "${1:?name one or more of the groups ${!groups[*]}}"

if ! command -v apt-get >/dev/null; then
  echo "This is not Debian or Ubuntu, so nothing is installed; docs/install.md lists what is needed." >&2
  exit 0
fi

missing=()
for group in "$@"; do
  for package in ${groups[$group]:?is no group}; do
    [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
done
((${#missing[@]})) || exit 0

echo "Installing ${missing[*]}"
apt=(env DEBIAN_FRONTEND=noninteractive apt-get --quiet --yes -o DPkg::Lock::Timeout=300)
((EUID == 0)) || apt=(sudo "${apt[@]}")
"${apt[@]}" update
"${apt[@]}" install --no-install-recommends "${missing[@]}"
