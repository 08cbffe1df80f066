#!/usr/bin/env bash
# Prints the path of a Python environment that holds scripts/requirements/NAME.txt, making it first
# if it is missing or out of date. Packages in NAME.no-deps.txt come without their dependencies.
#
# Usage: scripts/venv.sh NAME
set -euo pipefail
cd "$(dirname "$0")/.."
requirements=scripts/requirements/${1:?usage: scripts/venv.sh NAME}.txt
alone=scripts/requirements/$1.no-deps.txt
venv=$PWD/.cache/venv/$1

# The requirements, and those of the files that they include.
listing() {
  cat "$requirements"
  sed -n 's|^-r |scripts/requirements/|p' "$requirements" | xargs -r cat
  [[ ! -f $alone ]] || cat "$alone"
}

pip_install() { "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "$@"; }

# The copy of the requirements is made last, so an install that was cut short starts again.
if ! listing | cmp -s - "$venv/requirements.txt" || [[ ! -x $venv/bin/python ]]; then
  {
    echo "Installing $requirements into $venv"
    python3 -m venv --clear "$venv"
    pip_install -r "$requirements"
    [[ ! -f $alone ]] || pip_install --no-deps -r "$alone"
    listing >"$venv/requirements.txt"
  } >&2
fi
echo "$venv"
