#!/usr/bin/env bash
# Prints the instruction set for a build that can afford only one: the commonest that runs here.
#
# Usage: scripts/one-instruction-set.sh
if [[ $(uname -m) == aarch64 ]]; then
  echo neon
elif grep -qw avx2 /proc/cpuinfo; then
  echo avx2
else
  echo baseline
fi
