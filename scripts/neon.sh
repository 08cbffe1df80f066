#!/usr/bin/env bash
# Cross-compiles the conformance table for 64-bit Arm and runs it under QEMU.
#
# Usage: scripts/neon.sh [ARGUMENTS OF conformance]
set -euo pipefail
cd "$(dirname "$0")/.."
folder=${BUILD:-build}/neon

scripts/setup.sh build neon
scripts/build.sh "$folder" conformance --toolchain "$PWD/cmake/aarch64.cmake" -DWEFT_WERROR=ON
WEFT_DEVICE=cpu qemu-aarch64 -L /usr/aarch64-linux-gnu "$folder/bin/conformance" "$@"
