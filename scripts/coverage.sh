#!/usr/bin/env bash
# Prints the share of the lines of src/ that `make test` and `make test-oracles` run, and fails if it
# is under 90%. It leaves out the GPU drivers, and builds the CPU's kernels for one instruction set.
# The lines that never ran are listed in build/coverage/missed.txt.
#
# Usage: scripts/coverage.sh
set -euo pipefail
cd "$(dirname "$0")/.."
export BUILD=${BUILD:-build}/coverage

scripts/setup.sh build test oracles
# Without tail calls the pipeline's stages would fill the stack.
scripts/build.sh "$BUILD" all -DWEFT_INSTRUCTION_SETS="$(scripts/one-instruction-set.sh)" \
  -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS="--coverage -O1 -foptimize-sibling-calls"
find "$BUILD" -name '*.gcda' -delete
# That test would find the counters among the exports of libmlxc.
make test test-oracles ARGS="--exclude-regex mlxc_coverage"

# Threads race to add to the counts, so gcovr warns of a few that are negative.
"$(scripts/venv.sh coverage)/bin/gcovr" "$BUILD/src" --root . --filter src/ \
  --exclude 'src/backend/(cuda|vulkan)/' --gcov-ignore-parse-errors all --merge-lines \
  --merge-mode-functions separate --txt "$BUILD/missed.txt" --print-summary --fail-under-line 90
