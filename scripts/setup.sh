#!/usr/bin/env bash
# Installs those packages that packages.txt lists for the PURPOSES and this machine lacks. Without
# apt, or with WEFT_INSTALL_PACKAGES=0, it only names them. It writes nothing to standard output.
#
# Usage: scripts/setup.sh PURPOSES
set -euo pipefail
exec >&2

packages=()
for purpose in "${@:?usage: scripts/setup.sh PURPOSES}"; do
  known=false
  while read -r -a words; do
    if [[ ${words[0]:-} == "$purpose" ]]; then packages+=("${words[@]:1}") known=true; fi
  done <"$(dirname "$0")/packages.txt"
  $known || { echo "setup: packages.txt has no purpose '$purpose'" && exit 2; }
done

if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
  echo "This step needs your system's equivalents of these Debian packages: ${packages[*]}"
  exit 0
fi

missing=()
for package in "${packages[@]}"; do
  status=$(dpkg-query --show --showformat '<${db:Status-Status}>' "$package" 2>/dev/null) || true
  [[ $status == *"<installed>"* ]] || missing+=("$package")
done
((${#missing[@]})) || exit 0

if [[ ${WEFT_INSTALL_PACKAGES:-1} == 0 ]]; then
  echo "Going on without these packages: ${missing[*]}"
  exit 0
fi

give_up() {
  echo "setup: could not install ${missing[*]}"
  echo "Run this as root, or set WEFT_INSTALL_PACKAGES=0 to go on without them:"
  echo "  apt-get update && apt-get install --no-install-recommends ${missing[*]}"
  exit 1
}

echo "Installing with apt: ${missing[*]}"
apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
if [[ $(id -u) != 0 ]]; then
  { command -v sudo >/dev/null && sudo true; } || give_up
  apt=(sudo "${apt[@]}")
fi

# One unreachable source fails the update, though the others may have all that is needed.
"${apt[@]}" update || true
"${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >/dev/null || give_up
