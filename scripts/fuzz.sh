#!/usr/bin/env bash
# Runs libFuzzer under ASan and UBSan on TARGETS, by default all of tests/fuzz/targets, one after
# another and for SECONDS each. What they learn, their logs and any input that fails stay in
# build/fuzz. FUZZ_FLAGS passes more flags to libFuzzer.
#
# Usage: scripts/fuzz.sh [SECONDS] [TARGETS]
set -euo pipefail
cd "$(dirname "$0")/.."
folder=${BUILD:-build}/fuzz seconds=60
if [[ ${1:-} =~ ^[1-9][0-9]*$ ]]; then seconds=$1 && shift; fi
read -r -a flags <<<"${FUZZ_FLAGS:-}"

mapfile -t known < <(basename -s .c tests/fuzz/targets/*.c)
(($#)) || set -- "${known[@]}"
for target in "$@"; do
  if [[ ! -f tests/fuzz/targets/$target.c ]]; then
    echo "no target '$target'; there are: ${known[*]}" >&2
    exit 2
  fi
done

scripts/setup.sh build test fuzz
set=baseline
if [[ $(uname -m) == aarch64 ]]; then set=neon; fi
scripts/build.sh "$folder" "fuzz_test ${*/#/fuzz_}" -DCMAKE_C_COMPILER=clang -DWEFT_FUZZ=ON \
  -DWEFT_SANITIZE=address,undefined -DWEFT_INSTRUCTION_SETS=$set -DWEFT_BUILD_EXAMPLES=OFF

export WEFT_DEVICE=cpu WEFT_THREADS=1 HF_HUB_OFFLINE=1 UBSAN_OPTIONS=print_stacktrace=1
# As in .ci/run, the sanitizers need addresses that are not widely randomised.
launcher=(env)
if setarch -R true 2>/dev/null; then launcher=(setarch -R); fi

failures=0 TIMEFORMAT='cpu: %1U + %1S s'
for target in "$@"; do
  corpus=$folder/corpus/$target log=$folder/$target.log outcome=passed
  mkdir -p "$corpus"
  "${launcher[@]}" "$folder/bin/fuzz_test" --seeds "$target" "$corpus"
  # A template may take 256 MiB, and ASan holds on to as much again once it is freed.
  if ! { time "${launcher[@]}" "$folder/bin/fuzz_$target" "$corpus" -max_total_time="$seconds" \
    -timeout=30 -rss_limit_mb=1536 -malloc_limit_mb=384 -print_final_stats=1 \
    -artifact_prefix="$folder/$target-" "${flags[@]}"; } 2>"$log"; then
    outcome=FAILED failures=$((failures + 1))
    grep -v '^#[0-9]' "$log" | tail -n 80 >&2
  fi
  awk -v name="$target" -v outcome=$outcome '
    /^stat::number_of_executed_units/ { inputs = $2 }
    /^#[0-9].* cov: / { edges = $4 }
    /^cpu: / { cpu = $2 + $4 }
    END { printf "%-15s %s %9d inputs %6d edges %6.1f s of CPU\n", name, outcome, inputs, edges, cpu }
  ' "$log"
done
((failures == 0))
