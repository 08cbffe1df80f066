"""Times Weft beside PyTorch on the same work, and prints a table."""

import argparse
import contextlib
import fnmatch
import json
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import report
import torch
from race import WEFT, Race, Settings
from rows import ROWS, Row

CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", help=f"names or patterns; by default all of {', '.join(ROWS)}")
    add("--dtype", choices=["float32", "bfloat16"], help="only this one")
    add("--device", choices=["cpu", "cuda"], default="cpu")
    add("--threads", type=int, default=CORES, help="for each contestant (%(default)s)")
    add("--bin", type=Path, default=Path("build/bin"), help="the folder that holds weft_bench")
    add("--json", type=Path, metavar="FILE", help="also write every measurement here")
    add("--rounds", type=int, default=9, help="turns that each contestant takes (%(default)s)")
    add("--turn-seconds", type=float, help="the length of a turn (0.2; on CUDA 0.03)")
    add("--compile-seconds", type=float, help="for torch.compile; 0 skips it (300; on CUDA 45)")
    arguments = parser.parse_intermixed_args()

    for pattern in arguments.rows:
        if not fnmatch.filter(ROWS, pattern):
            parser.error(f"no row matches '{pattern}'; there are {', '.join(ROWS)}")
    if arguments.rounds < 2 or arguments.threads < 1:
        parser.error("it takes at least 2 rounds and 1 thread")
    if not (arguments.bin / "weft_bench").is_file():
        parser.error(f"{arguments.bin} has no weft_bench; `make bench` builds it")
    if arguments.json and not arguments.json.parent.is_dir():
        parser.error(f"there is no folder {arguments.json.parent}")
    if arguments.device == "cuda" and not torch.cuda.device_count():
        parser.error("PyTorch finds no CUDA device")
    return arguments


def settings_from(arguments: argparse.Namespace) -> Settings:
    turn, compiling = (0.03, 45) if arguments.device == "cuda" else (0.2, 300)
    return Settings(
        program=(arguments.bin / "weft_bench").resolve(),
        device=arguments.device,
        threads=arguments.threads,
        rounds=arguments.rounds,
        turn_seconds=arguments.turn_seconds or turn,
        compile_seconds=compiling
        if arguments.compile_seconds is None
        else arguments.compile_seconds,
    )


def run_together(cases: list[tuple[Row, str]], settings: Settings) -> list[report.Record]:
    """Starts and compiles the cases side by side, then checks and times each one alone."""
    with ThreadPoolExecutor(4 * len(cases)) as pool, contextlib.ExitStack() as stack:
        races = []
        for row, dtype in cases:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            races.append(Race(row, dtype, settings, folder, stack))
        jobs = [
            pool.submit(race.prepare, entries, settings.compile_seconds)
            for race in races
            for entries in race.compilers()
        ]
        for job in jobs:
            job.result()
        for race in races:
            race.check()
        for race in races:
            race.measure()
        return [report.race_record(race) for race in races]


def main() -> int:
    arguments = parse_arguments()
    settings = settings_from(arguments)
    torch.set_num_threads(1)  # the driver's own threads must not spin either
    cases = [
        (row, dtype)
        for row in ROWS.values()
        if any(fnmatch.fnmatch(row.name, pattern) for pattern in arguments.rows or ["*"])
        for dtype in row.tolerances
        if arguments.dtype in (None, dtype)
    ]

    records = []
    at_once = max(CORES // 4, 1)
    for first in range(0, len(cases), at_once):
        group = cases[first : first + at_once]
        print("Running", ", ".join(f"{row.name} {dtype}" for row, dtype in group), file=sys.stderr)
        records += run_together(group, settings)

    print(report.table(records, settings.threads))
    if arguments.json:
        machine = {
            "cpu": report.processor(),
            "threads": settings.threads,
            "device": settings.device,
        }
        arguments.json.write_text(json.dumps(machine | {"rows": records}, indent=2) + "\n")
    return int(any("failure" in record["entries"][WEFT] for record in records))


if __name__ == "__main__":
    sys.exit(main())
