"""examples/gpt.c learns a text, and a run that is killed many times ends with the same bits."""

import os
import random
import re
import subprocess
import time

import pytest
from binding import LIBRARY

TINY = ["--blocks=1", "--heads=1", "--context=16", "--batch=8"]


@pytest.fixture
def start(tmp_path):
    (tmp_path / "text").write_text("the quick brown fox jumps over the lazy dog. " * 40)

    def run(*flags):
        return subprocess.Popen(
            [LIBRARY.parents[1] / "bin" / "gpt", *TINY, *flags, "text"],
            cwd=tmp_path,
            env=os.environ | {"WEFT_DEVICE": "cpu"},
            stdout=subprocess.PIPE,
            text=True,
        )

    return run


def finish(process):
    output = process.communicate(timeout=300)[0]
    assert process.returncode == 0
    return output


@pytest.mark.slow
def test_it_learns_a_sentence(start):
    output = finish(start("--steps=400", "--write=90"))
    assert float(re.findall(r"held-out loss (\S+)", output)[-1]) < 0.2
    assert "over the lazy dog" in output


@pytest.mark.parametrize("kills", [5, pytest.param(100, marks=pytest.mark.slow)])
def test_a_killed_run_ends_with_the_same_bits(start, tmp_path, kills):
    flags = [f"--steps={20 * kills}", "--write=20"]
    unbroken = finish(start(*flags, "--checkpoint=unbroken"))
    moments, resumed = random.Random(0), 0
    for _ in range(kills):
        # With a checkpoint at each step, many of the kills land inside a write.
        with start(*flags, "--checkpoint=killed", "--every=1") as process:
            resumed += process.stdout.readline().startswith("resuming")
            time.sleep(moments.uniform(0, 0.02))
            process.kill()
    assert resumed == kills - 1
    assert finish(start(*flags, "--checkpoint=killed"))[-21:] == unbroken[-21:]
    assert (tmp_path / "killed").read_bytes() == (tmp_path / "unbroken").read_bytes()
