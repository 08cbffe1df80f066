#!/usr/bin/env bash
# Checks a GPU back end on a real GPU, using programs that `make test` built.
#
# Usage: scripts/gpu-check.sh [--device cuda|vulkan] [--bin FOLDER] [--data FOLDER] [--logs FOLDER]
#                             [STAGE...] [-- ARGUMENT...]
#
#   paths      the fast paths, with cuDNN and with cuBLASLt on decoded weights and without, and a
#              sample of the conformance table
#   tests      the conformance table, the back end's own tests, and those of linear algebra and models
#   exhaust    training on a CUDA GPU whose memory is full
#   ranks      collectives and training: two processes through MPI, and one and two through NCCL
#   sanitizer  a sample of both under compute-sanitizer's memcheck and racecheck
#   train      LeNet-5 to a test accuracy of 0.85, in float32 and bfloat16
#   profile    the time of each kernel in LeNet-5's training step, by Nsight Compute
#   bench      the benchmarks, beside PyTorch, with the arguments that follow --
#
# On Vulkan, `paths` is the back end's own tests and one case of each row, with and without mapped
# memory; `sanitizer` is a sample under the validation layers; and `profile` uses WEFT_PROFILE.
#
# With no stage, all run. Each leaves a log, and one that fails does not stop the rest.
# JOBS processes share the table. A program that runs for LIMIT seconds is stopped, and fails.
set -uo pipefail
root=$(dirname "$0")/..
bin=$root/build/bin logs=$root/build/gpu-check data=
jobs=${JOBS:-$(nproc)} limit=${LIMIT:-1800}
all_stages=(paths tests exhaust ranks sanitizer train profile bench)
device=cuda

# cuDNN and NCCL are often there only as packages of Python's.
find_library() {
  local folder
  folder=$(python3 -c "import nvidia.$1 as package; print(*package.__path__)" 2>/dev/null) || return 0
  export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$folder/lib
}

usage() {
  sed -n '4,/^set /s/^# \?//p' "$0" >&2
  exit 2
}

limited() {
  timeout --kill-after 5 "$limit" "$@" || {
    echo "FAIL with status $?: $*"
    return 1
  }
}

# Starts a program in the background. `collect` waits for all and prints their output in order.
started=()
start() {
  {
    echo "== $*"
    limited "$@"
  } >"$logs/part.${#started[@]}" 2>&1 &
  started+=($!)
}

collect() {
  local status=0 part
  for part in "${!started[@]}"; do
    wait "${started[part]}" || status=1
    cat "$logs/part.$part"
    rm "$logs/part.$part"
  done
  started=()
  return $status
}

start_shards() {
  local count=$1 shard
  for ((shard = 0; shard < count; shard++)); do start "${@:2}" --shard "$shard/$count"; done
}

# With every case and every plan in the log, one that hangs or that a library refuses can be found.
stage_paths() {
  local -x WEFT_THREADS=2 CUDNN_LOGLEVEL_DBG=1 CUDNN_LOGDEST_DBG=stderr
  local cases table=("$bin/conformance" --verbose)
  for cases in 'conv_float32*' 'conv_*16*' 'forward_*' 'lengths*' 'gradient_*' 'grouped_*' 'quantized_*'; do
    start env WEFT_EXPLAIN=1 "$bin/cuda_libraries_test" "$cases"
  done
  start_shards $(((jobs + 1) / 2)) "${table[@]}" /decoding {softmax,rms_norm,layer_norm,cross_entropy}\ v \
    logsumexp/rows dequantize/ 'matmul/dense layer values' 'gather_qmm/gguf values'
  start_shards 2 env WEFT_CUDNN=all WEFT_CUDA_DEQUANTIZE=all "${table[@]}" 'padding=1 large' /prefill \
    '(29,576)' '(13,531)' '(15,528)' '(13,768)' '(9,70)'
  start_shards $(((jobs + 3) / 4)) "${table[@]}" --quick
  start "$bin/cuda_test" 'large_matmuls*'
  start "$bin/gpu_paths_test" '*cuda*'
  start "$bin/profile_test" '*cuda*'
  collect
}

stage_tests() {
  start "$bin/cuda_test"
  start "$bin/cuda_libraries_test"
  start "$bin/linalg_test"
  local program
  for program in "$bin"/*_gpu_test; do start "$program" '*cuda*'; done
  WEFT_THREADS=2 start_shards "$jobs" "$bin/conformance"
  collect
}

stage_exhaust() { [[ $device != cuda ]] || limited "$bin/cuda_exhaustion_test"; }

stage_ranks() {
  local launch=$root/tests/distributed/launch.sh program
  for program in "$bin/collectives_test" "$bin/parallel_training_test"; do
    WEFT_TRANSPORT=mpi start "$launch" 2 "$program"
    [[ $device == cuda ]] || continue
    WEFT_TRANSPORT=nccl start "$program"
    if (($(nvidia-smi --list-gpus | wc -l) > 1)); then
      WEFT_TRANSPORT=nccl start "$launch" 2 "$program"
    else # NCCL lets two share a GPU only if it takes them for different machines
      WEFT_TRANSPORT=nccl NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1 start "$launch" 2 \
        sh -c "NCCL_HOSTID=rank\$OMPI_COMM_WORLD_RANK exec \"\$0\"" "$program"
    fi
  done
  collect
}

stage_sanitizer() {
  local sanitizer=(compute-sanitizer --error-exitcode 1 --print-limit 5) shards=$(((jobs + 1) / 2))
  start "${sanitizer[@]}" "$bin/cuda_test" 'runs_in_flight*'
  start "${sanitizer[@]}" "$bin/cuda_test" 'large_matmuls*'
  WEFT_THREADS=2 start_shards $shards "${sanitizer[@]}" "$bin/conformance" --quick
  WEFT_THREADS=2 start_shards $shards "${sanitizer[@]}" --tool racecheck "$bin/conformance" --quick
  collect
}

find_data() { [[ $data ]] || data=$("$root/scripts/fashion-mnist.sh"); }

stage_train() {
  find_data || return
  local status=0 dtype
  for dtype in float32 bfloat16; do
    limited "$bin/lenet" --data "$data" --dtype $dtype |
      awk '{ print } END { exit !($1 $2 == "testaccuracy" && $3 >= 0.85) }' || status=1
  done
  return $status
}

# The window holds a few steps, well past the ones that set the parameters up.
stage_profile() {
  find_data || return
  limited ncu --clock-control none --cache-control none --metrics gpu__time_duration.sum \
    --launch-skip 500 --launch-count 120 --kill yes --csv \
    "$bin/lenet" --data "$data" --epochs 1 |
    awk -F '","' '/^"[0-9]/ { gsub(/[",]/, "", $NF); count++
                              printf "%8.2f us  %-32s %s x %s\n", $NF / 1000, $5, $9, $8 }
                  !/^"/ { print }
                  END { exit !count }'
}

# A software device would pass every check, and prove nothing.
check_vulkan_device() {
  local name
  name=$("$bin/conformance" --shard 0/2 'no such case' | head -1)
  echo "$name"
  [[ $name == *'(Vulkan)'* ]]
}

vulkan_paths() {
  local -x WEFT_THREADS=2
  local mask
  for mask in '' mappedMemory; do
    start env WEFT_VULKAN_MASK=$mask "$bin/vulkan_test"
    start env WEFT_VULKAN_MASK=$mask "$bin/vulkan_replay_test"
    start_shards $(((jobs + 1) / 2)) env WEFT_VULKAN_MASK=$mask "$bin/conformance" --glance
  done
  start "$bin/vulkan_models_test"
  start "$bin/gpu_paths_test" '*vulkan*'
  start "$bin/profile_test" '*vulkan*'
  collect
}

vulkan_tests() {
  local program
  for program in "$bin"/*_gpu_test; do start "$program" '*vulkan*'; done
  WEFT_THREADS=2 start_shards "$jobs" "$bin/conformance"
  collect
}

vulkan_sanitizer() {
  local -x WEFT_VULKAN_VALIDATE=1 WEFT_THREADS=2
  start "$bin/vulkan_test"
  start "$bin/vulkan_driver_test"
  start "$bin/vulkan_models_test"
  start_shards "$jobs" "$bin/conformance" --quick
  collect
}

vulkan_profile() { find_data && WEFT_PROFILE=1 limited "$bin/lenet" --data "$data" --epochs 1; }

vulkan_bench() { stage_bench --vulkan; }

stage_bench() { limited "$root/bench/run.sh" --bin "$bin" --device cuda "$@" "${bench_arguments[@]}"; }

stages=() bench_arguments=()
while (($#)); do
  case $1 in
  --)
    bench_arguments=("${@:2}")
    break
    ;;
  --bin | --data | --device | --logs)
    (($# > 1)) || usage
    printf -v "${1#--}" %s "$2"
    shift
    ;;
  *)
    declare -F "stage_$1" >/dev/null || usage
    stages+=("$1")
    ;;
  esac
  shift
done
((${#stages[@]})) || stages=("${all_stages[@]}")
[[ $jobs =~ ^[1-9][0-9]*$ && $device =~ ^(cuda|vulkan)$ ]] || usage
mkdir -p "$logs" || exit
export WEFT_DEVICE=$device
find_library cudnn
find_library nccl
if [[ $device == vulkan ]] && ! check_vulkan_device; then
  echo "Vulkan has no real GPU here" >&2
  exit 1
fi

failures=0
for stage in "${stages[@]}"; do
  SECONDS=0 verdict=passed
  action=${device}_$stage
  declare -F "$action" >/dev/null || action=stage_$stage
  "$action" >"$logs/$stage.log" 2>&1 || verdict=FAILED failures=$((failures + 1))
  echo "$stage $verdict in $SECONDS s; see $logs/$stage.log"
  grep -E '^(FAIL|\[  (FAILED |SKIPPED) \] [a-z]|cuDNN refuses)' "$logs/$stage.log" | cut -c -200 | sort -u | head -20
done
((failures == 0))
