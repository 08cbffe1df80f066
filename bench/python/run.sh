#!/usr/bin/env bash
# Runs compare_decoders.py with a Python that has mlx-lm: WEFT_PYTHON, or one made for it.
set -euo pipefail
here=$(dirname "$0")
python=${WEFT_PYTHON:-}

if [[ -z $python ]]; then
  "$here/../../scripts/setup.sh" bench
  python=$("$here/../../scripts/venv.sh" models)/bin/python
fi
[[ ${1:-} != --bin ]] || cmake --build "$2/.." --target weft_python >&2
PYTHONPATH=$here/.. exec "$python" "$here/compare_decoders.py" "$@"
