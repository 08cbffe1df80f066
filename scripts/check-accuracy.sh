#!/usr/bin/env bash
# Trains LeNet-5 on Fashion-MNIST, and fails unless it ends with a test accuracy of MINIMUM or more.
#
# Usage: scripts/check-accuracy.sh MINIMUM LENET [ARGUMENTS OF lenet]
set -euo pipefail
minimum=$1 lenet=$2
data=$("$(dirname "$0")/fashion-mnist.sh")

last=$("$lenet" --data "$data" "${@:3}" | tail -n 1)
echo "$last"
if [[ ! $last =~ ^test\ accuracy\ ([0-9.]+)$ ]] ||
  ! awk -v got="${BASH_REMATCH[1]}" -v minimum="$minimum" 'BEGIN { exit !(got >= minimum) }'; then
  echo "expected a test accuracy of at least $minimum" >&2
  exit 1
fi
