#!/usr/bin/env bash
# Configures FOLDER and builds TARGET. A new folder gets Ninja and ccache if they are installed.
#
# Usage: scripts/build.sh FOLDER TARGET [CMAKE_ARGUMENTS]
set -euo pipefail
folder=$1 target=$2
options=(-S "$(dirname "$0")/.." -B "$folder" --log-level=WARNING)

if [[ ! -f $folder/CMakeCache.txt ]]; then
  if command -v ninja >/dev/null; then export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}; fi
  if command -v ccache >/dev/null; then options+=(-DCMAKE_C_COMPILER_LAUNCHER=ccache); fi
fi

cmake "${options[@]}" "${@:3}" >/dev/null
cmake --build "$folder" --target "$target" --parallel "${JOBS:-$(getconf _NPROCESSORS_ONLN)}"
