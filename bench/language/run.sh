#!/usr/bin/env bash
# Runs compare.py with a Python that has llama.cpp: WEFT_PYTHON, or else one made for it.
set -euo pipefail
here=$(dirname "$0")
python=${WEFT_PYTHON:-}

if [[ -z $python ]]; then
  "$here/../../scripts/setup.sh" bench
  venv=$(CMAKE_ARGS="-DGGML_NATIVE=ON -DLLAVA_BUILD=OFF" "$here/../../scripts/venv.sh" bench-language)
  python=$venv/bin/python
fi
PYTHONPATH=$here/.. exec "$python" "$here/compare.py" "$@"
