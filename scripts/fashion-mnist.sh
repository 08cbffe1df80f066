#!/usr/bin/env bash
# Prints the folder that holds Fashion-MNIST: Debian's package if it can be had, and otherwise
# data/fashion-mnist, downloaded and checked against the sums that Zalando Research publishes.
#
# WEFT_FASHION_MNIST_URL names a mirror to download from, in place of both.
set -euo pipefail
cd "$(dirname "$0")/.."
sums=scripts/fashion-mnist.md5
packaged=/usr/share/datasets/fashion-mnist
downloaded=$PWD/data/fashion-mnist
origin=https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion
mirror=${WEFT_FASHION_MNIST_URL:-}

fail() {
  echo "fashion-mnist: $1" >&2
  exit 1
}

finish_if_whole() {
  while read -r _ name; do [[ -f $1/$name ]] || return 0; done <"$sums"
  echo "$1"
  exit 0
}

# A file gets its name only once it is whole and checked.
download() {
  local url=$1 expected=$2 path=$3 actual
  echo "Downloading $url" >&2
  curl --fail --location --silent --show-error --globoff --retry 2 --connect-timeout 30 \
    --speed-limit 1 --speed-time 60 --output "$partial" --url "$url" ||
    fail "could not download $url; WEFT_FASHION_MNIST_URL can name a mirror"
  actual=$(cmake -E md5sum "$partial")
  [[ ${actual%% *} == "$expected" ]] || fail "$url has MD5 ${actual%% *}, not $expected"
  mv "$partial" "$path"
}

[[ $mirror ]] || finish_if_whole "$packaged"
finish_if_whole "$downloaded"
if [[ ! $mirror ]] && command -v apt-get >/dev/null && scripts/setup.sh data; then
  finish_if_whole "$packaged"
fi

command -v curl >/dev/null || scripts/setup.sh download
mkdir -p "$downloaded"
partial=$downloaded/partial.$$
trap 'rm -f "$partial"' EXIT
source=${mirror:-$origin}
while read -r sum name; do
  [[ -f $downloaded/$name ]] || download "${source%/}/$name" "$sum" "$downloaded/$name"
done <"$sums"
echo "$downloaded"
