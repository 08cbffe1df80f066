#!/usr/bin/env bash
# Runs run.py with a Python that has the peers: WEFT_PYTHON, else python3, else one made for it.
set -euo pipefail
here=$(dirname "$0")

# `--bin FOLDER RACE ...`, as make passes it: a race between models has a folder of its own.
if [[ ${1:-} == --bin && ${3:-} =~ ^[a-z]+$ && -x $here/$3/run.sh ]]; then
  cmake --build "$2/.." --target weft_cli >&2
  exec "$here/$3/run.sh" --bin "$2" "${@:4}"
fi

python=${WEFT_PYTHON:-python3}
has_peers='import importlib.util, sys; sys.exit(not importlib.util.find_spec("torch"))'

if [[ -z ${WEFT_PYTHON:-} ]] && ! "$python" -c "$has_peers" 2>/dev/null; then
  "$here/../scripts/setup.sh" bench
  python=$("$here/../scripts/venv.sh" bench)/bin/python
fi
exec "$python" "$here/run.py" "$@"
