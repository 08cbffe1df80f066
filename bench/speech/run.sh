#!/usr/bin/env bash
# Runs compare_transcribers.py with a Python that has transformers: WEFT_PYTHON, or one made for it.
set -euo pipefail
here=$(dirname "$0")
python=${WEFT_PYTHON:-}

"$here/../../scripts/setup.sh" speech
if [[ -z $python ]]; then
  "$here/../../scripts/setup.sh" bench
  python=$("$here/../../scripts/venv.sh" bench-speech)/bin/python
fi
PYTHONPATH=$here/.. exec "$python" "$here/compare_transcribers.py" "$@"
