#!/usr/bin/env bash
# Configures FOLDER and builds TARGETS. A new folder gets Ninja and ccache if they are installed.
#
# Usage: scripts/build.sh FOLDER "TARGETS" [CMAKE_ARGUMENTS]
set -euo pipefail
folder=$1
read -r -a targets <<<"$2"
options=(-S "$(dirname "$0")/.." -B "$folder" --log-level=WARNING)

if [[ ! -f $folder/CMakeCache.txt ]]; then
  options+=(-DCMAKE_TARGET_MESSAGES=OFF)
  if command -v ninja >/dev/null; then export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}; fi
  if command -v ccache >/dev/null; then options+=(-DCMAKE_C_COMPILER_LAUNCHER=ccache); fi
fi

cmake "${options[@]}" "${@:3}" >/dev/null
cmake --build "$folder" --target "${targets[@]}" --parallel "${JOBS:-$(getconf _NPROCESSORS_ONLN)}"
