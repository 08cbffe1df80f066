#!/usr/bin/env bash
# Builds a user's programs outside the checkout, in each of WAYS, and runs them. One trains LeNet-5.
#
# Usage: scripts/check-install.sh WAYS
#   prefix   `make install`, then moved; with find_package, with bare paths, and with dlopen
#   tarball  CPack's, unpacked; its command alone
#   deb      CPack's, unpacked; with pkg-config
#   system   the same, but installed with dpkg and removed again, which needs root
#   fetch    with FetchContent, from this repository's last commit; it compiles Weft again
#   wheel    the Python package as a wheel, in a new virtual environment; it compiles Weft again
#   pip      the same, straight from this repository's last commit by a git URL
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD build=${BUILD:-build}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
user=$scratch/user
cp -r tests/packaging "$user"
cp examples/lenet.c "$user"

# Usage: run_programs FOLDER
run_programs() {
  for program in "$1"/{models,mlx}*; do "$program"; done
  for program in "$1"/lenet*; do scripts/check-accuracy.sh 0.7 "$program" --epochs 1; done
}

# Usage: with_cmake CMAKE_ARGUMENTS
with_cmake() {
  local out
  out=$(mktemp -d -p "$scratch")
  cmake -S "$user" -B "$out" -DCMAKE_RUNTIME_OUTPUT_DIRECTORY="$out/bin" "$@" >/dev/null
  cmake --build "$out" --parallel "$(nproc)" >/dev/null
  run_programs "$out/bin"
}

with_pkg_config() {
  local out shared static
  out=$(mktemp -d -p "$scratch")
  for pair in lenet:weft models:weft-models mlx:mlxc; do
    local name=${pair%:*} package=${pair#*:}
    read -r -a shared < <(pkg-config --cflags --libs "$package")
    read -r -a static < <(pkg-config --cflags --libs --static "$package" |
      sed -E 's/-l(weft[a-z-]*|mlxc)/-l:lib\1.a/g')
    cc "$user/$name.c" -o "$out/$name" "${shared[@]}"
    cc "$user/$name.c" -o "$out/${name}_static" "${static[@]}"
  done
  run_programs "$out"
}

# Usage: with_paths PREFIX
with_paths() {
  cc "$user/mlx.c" -o "$scratch/mlx" -I "$1/include" -L "$1/lib" -lmlxc
  LD_LIBRARY_PATH=$1/lib "$scratch/mlx"
  cc "$user/loader.c" -o "$scratch/loader" -pthread -ldl
  env -u LD_LIBRARY_PATH "$scratch/loader" "$1/lib/libmlxc.so"
}

# Usage: check_command PATH
check_command() {
  [[ $("$1" --version) == "$("$build/bin/weft" --version)" ]]
}

# Usage: pack GENERATOR
pack() {
  make all
  cpack --config "$build/CPackConfig.cmake" -G "$1" -B "$scratch"
} >/dev/null

way_prefix() {
  make install PREFIX="$scratch/first place" >/dev/null
  mv "$scratch/first place" "$scratch/moved here"
  check_command "$scratch/moved here/bin/weft"
  with_paths "$scratch/moved here"
  with_cmake -DCMAKE_PREFIX_PATH="$scratch/moved here"
}

way_tarball() {
  pack TGZ
  tar -C "$scratch" -xf "$scratch"/weft-*.tar.gz
  check_command "$scratch"/weft-*/bin/weft
}

way_deb() {
  pack DEB
  dpkg-deb --extract "$scratch"/weft_*.deb "$scratch/deb"
  check_command "$scratch/deb/usr/bin/weft"
  PKG_CONFIG_PATH=$scratch/deb/usr/lib/pkgconfig LD_LIBRARY_PATH=$scratch/deb/usr/lib with_pkg_config
}

way_system() (
  if dpkg --status weft &>/dev/null; then echo "weft is installed already" >&2 && exit 1; fi
  pack DEB
  trap 'dpkg --purge weft >/dev/null' EXIT
  dpkg --install "$scratch"/weft_*.deb >/dev/null
  check_command /usr/bin/weft
  with_pkg_config
)

way_fetch() {
  with_cmake -DWEFT_REPOSITORY="file://$root" -DWEFT_COMMIT="$(git rev-parse HEAD)" \
    -DWEFT_INSTRUCTION_SETS="$("$build/bin/weft" info | sed -n 's/^Instruction set: //p')"
}

# Usage: with_pip NAME REQUIREMENT
with_pip() {
  python3 -m venv "$scratch/$1"
  "$scratch/$1/bin/pip" install --quiet --disable-pip-version-check --no-cache-dir "$2"
  (cd "$user" && env -u PYTHONPATH "$scratch/$1/bin/python" -m weft.mlx program.py "$scratch/$1")
}

way_wheel() {
  python3 -m venv "$scratch/builder"
  "$scratch/builder/bin/pip" wheel --quiet --disable-pip-version-check --wheel-dir "$scratch" .
  with_pip wheel "$(echo "$scratch"/weft-*-abi3-*.whl)"
}

way_pip() {
  CMAKE_ARGS=-DWEFT_INSTRUCTION_SETS=baseline with_pip pip "git+file://$root@$(git rev-parse HEAD)"
}

scripts/setup.sh package wheel
for way in "${@:?usage: scripts/check-install.sh WAYS}"; do
  echo "-- $way"
  "way_$way"
done
