#!/usr/bin/env bash
# Runs the formatters' checks and the linters on FILES, or on every file that git does not ignore.
#
# Usage: scripts/lint.sh [FILES]
# clang-tidy reads the compile commands in $BUILD (default: build), which is configured if need be.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)

files=()
for file in "$@"; do files+=("$(realpath -e --relative-to="$root" -- "$file")"); done
cd "$root"
if (($# == 0)); then
  mapfile -d '' files < <(git ls-files -z --cached --others --exclude-standard)
fi
build=${BUILD:-build}

formatted=() compiled=() python=() typed=() shell=()
for file in "${files[@]}"; do
  [[ -f $file ]] || continue
  case $file in
    *.c) formatted+=("$file") compiled+=("$file") ;;
    *.h | *.cu) formatted+=("$file") ;;
    tests/*.py) python+=("$file") ;;
    *.py | *.pyi) python+=("$file") typed+=("$file") ;;
    *.sh | .ci/run) shell+=("$file") ;;
  esac
done

# Runs a tool from the PATH, or else the pinned one from the project's own environment.
python_tool() {
  if command -v "$1" >/dev/null; then "$@"; else "$(scripts/venv.sh lint)/bin/$1" "${@:2}"; fi
}

tidy() {
  [[ -f $build/compile_commands.json ]] || cmake -B "$build" >/dev/null || return
  python3 scripts/tidy.py "$build" "$@"
}

failed=()
# Usage: check NAME FILE_COUNT COMMAND...
check() {
  (($2 == 0)) || "${@:3}" || failed+=("$1")
}

check clang-format ${#formatted[@]} clang-format --dry-run --Werror "${formatted[@]}"
check "ruff format" ${#python[@]} python_tool ruff format --quiet --diff "${python[@]}"
check ruff ${#python[@]} python_tool ruff check --quiet "${python[@]}"
check mypy ${#typed[@]} python_tool mypy --no-error-summary "${typed[@]}"
check shellcheck ${#shell[@]} shellcheck --external-sources "${shell[@]}"
check clang-tidy ${#compiled[@]} tidy "${compiled[@]}"

if ((${#failed[@]})); then
  printf 'lint: %s failed\n' "${failed[@]}" >&2
  exit 1
fi
