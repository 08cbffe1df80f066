"""Checks the public headers' promises: each stands alone, macros stay small, exports match."""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

INCLUDE = Path(__file__).resolve().parent.parent / "include"
STRICT = ["-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Werror", "-fsyntax-only"]
GCC = ["gcc", "-xc", "-std=c11"]
C_COMPILERS = [GCC, ["clang", "-xc", "-std=c11"]]
CPP_COMPILERS = [["g++", "-xc++", "-std=c++11"], ["clang++", "-xc++", "-std=c++11"]]
EVERYTHING = "#include <weft/weft.h>\n"
# Calls that take an operand or options, with {} where the next one nests.
NESTINGS = ["wf_add({}, 1)", "wf_mul(0.5, {})", "wf_exp({})", "wf_where(x, {}, 0)", "wf_sum({})"]
NESTINGS += ["wf_stack(WF_ARRAYS(x, {}), 0)"]


def run(command: list[str], source: str) -> subprocess.CompletedProcess[str]:
    command = [*command, f"-I{INCLUDE}", "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True)


def preprocess(source: str) -> str:
    result = run([*GCC, "-E", "-P"], source)
    if result.returncode != 0:
        sys.exit(result.stderr)
    return result.stdout


def compile_errors(what: str, source: str, compilers: list[list[str]]) -> Iterator[str]:
    for compiler in compilers:
        result = run([*compiler, *STRICT], source)
        if result.returncode != 0:
            yield f"{what} does not compile cleanly with {compiler[0]}:\n{result.stderr}"


def header_faults() -> Iterator[str]:
    umbrella = (INCLUDE / "weft/weft.h").read_text()
    for path in sorted(INCLUDE.glob("weft/*.h")):
        name = f"<weft/{path.name}>"
        twice = f"#include {name}\n" * 2
        yield from compile_errors(name, twice, C_COMPILERS + CPP_COMPILERS)
        if path.name != "weft.h" and name not in umbrella:
            yield f"<weft/weft.h> does not include {name}"


def nested(call: str, depth: int) -> str:
    expression = "x"
    for _ in range(depth):
        expression = call.format(expression)
    return f"{EVERYTHING}wf_array nested(wf_array x) {{ return {expression}; }}\n"


def macro_faults() -> Iterator[str]:
    for call in NESTINGS:
        flat, half, full = (len(preprocess(nested(call, depth))) for depth in (0, 5, 10))
        # Twice the depth is twice the text, and a little more for the longer counters in names.
        if full - flat > 2.1 * (half - flat):
            yield f"{call} expands to {half - flat} bytes at depth 5 but {full - flat} at depth 10"
        yield from compile_errors(call, nested(call, 3), C_COMPILERS)


def export_faults(library: Path) -> Iterator[str]:
    text = preprocess(EVERYTHING)
    declared = set(re.findall(r'visibility\("default"\)\)\)[^;(]*?\(?(\w+)\)?\s*[(;]', text))
    command = ["nm", "--dynamic", "--defined-only", "--format=just-symbols", str(library)]
    exported = set(subprocess.check_output(command, text=True).split())
    for name in sorted(declared - exported):
        yield f"{name} is declared WF_API, but {library.name} does not export it"
    for name in sorted(exported - declared):
        yield f"{library.name} exports {name}, which no public header declares"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="the path of libweft.so")
    library = parser.parse_args().library
    sys.exit("\n".join([*header_faults(), *macro_faults(), *export_faults(library)]) or None)


if __name__ == "__main__":
    main()
