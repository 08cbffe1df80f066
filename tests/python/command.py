"""Runs the `weft` command, and the examples beside it."""

import subprocess

from binding import LIBRARY

WEFT = LIBRARY.parents[1] / "bin" / "weft"


def run(program, *words, status=0, stdin=b""):
    """Its standard output, or after a failure its standard error."""
    words = [WEFT.with_name(program), *words]
    done = subprocess.run(words, input=stdin, capture_output=True, timeout=300)
    assert done.returncode == status, done.stderr
    return (done.stderr if status else done.stdout).decode()


def weft(*words, **options):
    return run("weft", *words, **options)
