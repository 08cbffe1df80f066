"""Runs the `weft` command."""

import subprocess

from binding import LIBRARY

WEFT = LIBRARY.parents[1] / "bin" / "weft"


def weft(*words, status=0, stdin=b""):
    """Its standard output, or after a failure its standard error."""
    done = subprocess.run([WEFT, *words], input=stdin, capture_output=True, timeout=300)
    assert done.returncode == status, done.stderr
    return (done.stderr if status else done.stdout).decode()
