#!/usr/bin/env bash
# Installs what was built in FOLDER under PREFIX, or says why it may not. DESTDIR stages it.
#
# Usage: scripts/install.sh FOLDER PREFIX
set -euo pipefail
folder=$1 prefix=${2/#\~/$HOME}

existing=${DESTDIR:-}$prefix
until [[ -e $existing ]]; do existing=$(dirname -- "$existing"); done
if [[ ! -w $existing && ! -w $existing/lib ]]; then
  echo "install: you may not write to $existing" >&2
  echo "Run the same command with sudo, or choose a folder: make install PREFIX=~/.local" >&2
  exit 1
fi

# An install with sudo leaves this file to root, and CMake fails if it cannot write it again.
rm -f -- "$folder/install_manifest.txt"
cmake --install "$folder" --prefix "$prefix"
