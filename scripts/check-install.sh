#!/usr/bin/env bash
# Installs Weft, moves the installation, and builds and runs a program against it with pkg-config,
# linked both ways.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

make install PREFIX="$scratch/first place" >/dev/null
mv "$scratch/first place" "$scratch/moved"
PKG_CONFIG_PATH=$(dirname "$(find "$scratch/moved" -name weft.pc)")
export PKG_CONFIG_PATH

read -r -a shared < <(pkg-config --cflags --libs weft)
read -r -a static < <(pkg-config --cflags --libs --static weft)
cc -std=c11 tests/scripts/installed.c -o "$scratch/shared" "${shared[@]}"
cc -std=c11 tests/scripts/installed.c -o "$scratch/static" "${static[@]/#-lweft/-l:libweft.a}"

version=$(pkg-config --modversion weft)
LD_LIBRARY_PATH=$(pkg-config --variable=libdir weft) "$scratch/shared" "$version"
"$scratch/static" "$version"
[[ $("$scratch/moved/bin/weft" --version) == "weft $version" ]]
