"""Times Weft beside its peers on the same work, and prints a table."""

import argparse
import contextlib
import fnmatch
import json
import math
import os
import re
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

import report
from contestant import ContestantError
from race import Race
from report import Record
from roster import ISA_VALUES, PYTORCH, WEFT, Roster, Settings

CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
JSON_VERSION = 1
LEAST_SECONDS = 1  # that a case must have left to start


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", help="names or patterns, run in this order; by default all")
    add("--list", action="store_true", help="only list the cases")
    add("--dtype", choices=["float32", "float16", "bfloat16"], help="only this one")
    add("--neighbours", action="store_true", help="also run odd, skinny and larger sizes")
    add("--size", help="run each row at this size in place of its own, such as 512x1024")
    add("--device", choices=["cpu", "cuda"], default="cpu")
    add("--vulkan", action="store_true", help="also run Weft through Vulkan")
    add("--threads", type=int, default=CORES, help="for each contestant (%(default)s)")
    add("--isa", choices=ISA_VALUES, help="hold Weft and the peers to this instruction set")
    add("--peers", help="those beside PyTorch, such as numpy,scipy; by default all that are there")
    add(
        "--variants", default="*", help="patterns for PyTorch's forms beside eager, such as *graph*"
    )
    add("--bin", type=Path, default=Path("build/bin"), help="the folder that holds weft_bench")
    add("--json", type=Path, metavar="FILE", help="write every measurement here, after each case")
    add("--fast", action="store_true", help="only PyTorch, not compiled, in 3 short turns")
    add("--budget", type=float, default=math.inf, metavar="SECONDS", help="stop after this long")
    add("--rounds", type=int, help="turns that each contestant takes (9)")
    add("--turn-seconds", type=float, help="the length of a turn (0.2; on CUDA 0.03)")
    add("--compile-seconds", type=float, help="for torch.compile; 0 skips it (300)")
    arguments = parser.parse_intermixed_args()

    if (arguments.rounds is not None and arguments.rounds < 2) or arguments.threads < 1:
        parser.error("it takes at least 2 rounds and 1 thread")
    if arguments.size and not re.fullmatch(r"[1-9][0-9]*(x[1-9][0-9]*)*", arguments.size):
        parser.error(f"'{arguments.size}' is not a size such as 512x1024")
    if not (arguments.bin / "weft_bench").is_file():
        parser.error(f"{arguments.bin} has no weft_bench; `make bench` builds it")
    if arguments.json and not arguments.json.parent.is_dir():
        parser.error(f"there is no folder {arguments.json.parent}")
    return arguments


def settings_from(arguments: argparse.Namespace) -> Settings:
    fast, compiling = arguments.fast, arguments.compile_seconds
    turn = {"cpu": (0.2, 0.05), "cuda": (0.03, 0.02)}[arguments.device][fast]
    return Settings(
        program=(arguments.bin / "weft_bench").resolve(),
        device=arguments.device,
        threads=arguments.threads,
        isa=arguments.isa,
        vulkan=arguments.vulkan,
        variants=("eager", *arguments.variants.split(",")),
        rounds=arguments.rounds or (3 if fast else 9),
        turn_seconds=arguments.turn_seconds or turn,
        compile_seconds=(0 if fast else 300) if compiling is None else compiling,
        # Within a budget, a contestant that hangs must leave time for the other cases.
        answer_seconds=min(arguments.budget / 4, 600),
        deadline=time.monotonic() + arguments.budget,
    )


def chosen_cases(arguments: argparse.Namespace, roster: Roster) -> list[Record]:
    listing = json.loads(roster.get(PYTORCH).ask("cases", min(roster.settings.seconds_left(), 600)))
    for failure in listing["unreadable"]:
        print(failure, file=sys.stderr)
    names = list(dict.fromkeys(case["row"] for case in listing["cases"]))
    wanted: list[str] = []
    for pattern in arguments.rows or ["*"]:
        if not (matches := fnmatch.filter(names, pattern)):
            print(f"No row matches '{pattern}'; there are {', '.join(names)}", file=sys.stderr)
        wanted += matches
    cases = [
        case
        for name in dict.fromkeys(wanted)
        for case in listing["cases"]
        if case["row"] == name and arguments.dtype in (None, case["dtype"])
        if arguments.neighbours or not case["neighbour"]
    ]
    if not arguments.size:
        return cases
    resized = {"size": [int(part) for part in arguments.size.split("x")], "neighbour": "given"}
    once = {(case["row"], case["dtype"]): case | resized for case in cases}
    # The count of operations is that of the row's own size.
    return [case | {"limit": ""} if case["flops"] else case for case in once.values()]


def write_json(path: Path, settings: Settings, records: list[Record]) -> None:
    machine = {"cpu": report.processor(), "threads": settings.threads, "isa": settings.isa}
    document = {"version": JSON_VERSION, "device": settings.device} | machine | {"rows": records}
    aside = path.with_name(path.name + ".part")
    aside.write_text(json.dumps(document, indent=2) + "\n")
    aside.replace(path)


def title_of(case: Record) -> str:
    return f"{case['row']} {case['dtype']} {'x'.join(map(str, case['size']))}"


def run_cases(cases: list[Record], arguments: argparse.Namespace, roster: Roster) -> bool:
    """Whether all ran, and Weft's results were right."""
    peers: list[str] | None = [] if arguments.fast else None
    peers = peers if arguments.peers is None else arguments.peers.split(",")
    records: list[Record] = []
    left = list(cases)
    try:
        for case in cases:
            if roster.settings.seconds_left() < LEAST_SECONDS:
                break
            start = time.monotonic()
            try:
                race = Race(case, roster, peers)
                race.run()
                if roster.settings.seconds_left() <= 0:  # it was cut short, which is no failure
                    break
                records.append(report.race_record(race, records))
            except Exception:  # the other cases can still run
                traceback.print_exc()
                continue
            left.remove(case)
            if arguments.json:
                write_json(arguments.json, roster.settings, records)
            summary = "  ".join(report.cells(records[-1])).strip()
            print(f"[{time.monotonic() - start:.1f} s] {summary}", file=sys.stderr, flush=True)
    finally:
        print(report.table(records, roster.settings.threads))
        if left:
            print("Not run:", ", ".join(map(title_of, left)))
    return not left and not any("failure" in record["entries"][WEFT] for record in records)


def main() -> int:
    arguments = parse_arguments()
    # Stopped processes would outlive a driver that did not unwind.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Roster(settings_from(arguments), Path(folder))) as roster,
    ):
        roster.get(WEFT)  # it finds its device while PyTorch is imported
        try:
            cases = chosen_cases(arguments, roster)
        except ContestantError as error:
            print(f"run.py: {error}", file=sys.stderr)
            return 2
        if not cases:
            print("run.py: there is no case to run", file=sys.stderr)
            return 2
        if arguments.list:
            print("\n".join(map(title_of, cases)))
            return 0
        return int(not run_cases(cases, arguments, roster))


if __name__ == "__main__":
    sys.exit(main())
