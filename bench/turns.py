"""What the races between whole models share: contestants that take turns, a process for each."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

Record = dict[str, Any]

CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def add_race_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--threads", type=int, default=CORES, help="for each contestant (%(default)s)")
    add("--rounds", type=int, default=5, help="turns that each contestant takes (%(default)s)")
    add("--bin", type=Path, default=Path("build/bin"), help="the folder that holds weft")
    add("--json", type=Path, metavar="FILE", help="write every measurement here")


def check_race_flags(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> None:
    if arguments.rounds < 2 or arguments.threads < 1:
        parser.error("it takes at least 2 rounds and 1 thread")
    if not (arguments.bin / "weft").is_file():
        parser.error(f"{arguments.bin} has no weft; `make` builds it")


def output_of(command: list[Any], threads: int) -> tuple[bytes, int]:
    """What a new process prints, and its peak resident bytes, mapped files included."""
    environment = dict(os.environ, WEFT_DEVICE="cpu", WEFT_THREADS=str(threads))
    words = list(map(str, command))
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as log:
        process = subprocess.Popen(words, env=environment, stdout=output, stderr=log)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        output.seek(0)
        log.seek(0)
        if process.returncode:
            sys.exit(f"{' '.join(words)} failed:\n{log.read().decode(errors='replace')[-2000:]}")
        return output.read(), usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def take_turns(
    names: list[str], rounds: int, turn: Callable[[str], Record]
) -> dict[str, list[Record]]:
    """Each round starts with the next contestant."""
    turns: dict[str, list[Record]] = {name: [] for name in names}
    for first in range(rounds):
        for place in range(len(names)):
            name = names[(first + place) % len(names)]
            turns[name].append(turn(name))
    return turns


def summary(turns: list[Record], key: str) -> tuple[float, float]:
    """The median, and the interquartile range over it."""
    low, median, high = statistics.quantiles([turn[key] for turn in turns], method="inclusive")
    return median, (high - low) / median
