#!/usr/bin/env bash
# Runs compare_tuners.py with a Python that has PEFT: WEFT_PYTHON, or one made for it.
set -euo pipefail
here=$(dirname "$0")
python=${WEFT_PYTHON:-}

if [[ -z $python ]]; then
  "$here/../../scripts/setup.sh" bench
  python=$("$here/../../scripts/venv.sh" models)/bin/python
fi
PYTHONPATH=$here/.. exec "$python" "$here/compare_tuners.py" "$@"
