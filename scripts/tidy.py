"""Runs clang-tidy on C files in parallel, once each however many times the build compiles them."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# A tenth of the analyzer's default budget for each function, which unrolled kernels would use up.
COMPILER_FLAGS = ["-Xclang", "-analyzer-config", "-Xclang", "max-nodes=20000"]
# The compile commands may be gcc's.
COMPILER_FLAGS += ["-Wno-unknown-warning-option", "-Wno-ignored-optimization-argument"]


def tidy(database: str, source: Path) -> subprocess.CompletedProcess[str]:
    extra = [f"--extra-arg={flag}" for flag in COMPILER_FLAGS]
    command = ["clang-tidy", "--quiet", "-p", database, *extra, str(source)]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with compile_commands.json")
    parser.add_argument("sources", type=Path, nargs="+")
    arguments = parser.parse_args()

    entries = json.loads((arguments.build / "compile_commands.json").read_text())
    commands = {Path(entry["file"]).resolve(): entry for entry in entries}
    sources = [source.resolve() for source in arguments.sources]
    for source in sources:
        if source not in commands:
            print(f"clang-tidy: skipped {os.path.relpath(source)}, which this build leaves out")
    sources = [source for source in sources if source in commands]

    failed = False
    with tempfile.TemporaryDirectory() as database, ThreadPoolExecutor(os.cpu_count()) as pool:
        Path(database, "compile_commands.json").write_text(json.dumps(list(commands.values())))
        for result in pool.map(lambda source: tidy(database, source), sources):
            if result.returncode != 0:
                print(result.stdout, end="", flush=True)
                failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
