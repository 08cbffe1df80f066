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
# For each library, the header that includes all of its own and those of the libraries before it.
UMBRELLAS = {"weft": "weft/weft.h", "weft-models": "weft/models.h"}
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
    for path in sorted(INCLUDE.rglob("*.h")):
        header = path.relative_to(INCLUDE).as_posix()
        twice = f"#include <{header}>\n" * 2
        yield from compile_errors(header, twice, C_COMPILERS + CPP_COMPILERS)
        umbrella = UMBRELLAS["weft-models" if path.parent.name == "models" else "weft"]
        if (
            header not in UMBRELLAS.values()
            and f"<{header}>" not in (INCLUDE / umbrella).read_text()
        ):
            yield f"<{umbrella}> does not include <{header}>"


def mlxc_header_faults(build: Path) -> Iterator[str]:
    folders = [root / "compat/mlx-c/include" for root in (INCLUDE.parent, build)]
    if not folders[1].is_dir():
        return
    for path in sorted(folders[0].glob("mlx/c/*.h")):
        name = f"<mlx/c/{path.name}>"
        chosen = C_COMPILERS + CPP_COMPILERS if path.name in ("mlx.h", "weft.h") else [GCC]
        compilers = [[*compiler, *(f"-I{folder}" for folder in folders)] for compiler in chosen]
        yield from compile_errors(name, f"#include {name}\n" * 2, compilers)


def nested(call: str, depth: int) -> str:
    expression = "x"
    for _ in range(depth):
        expression = call.format(expression)
    return f"#include <weft/weft.h>\nwf_array nested(wf_array x) {{ return {expression}; }}\n"


def macro_faults() -> Iterator[str]:
    for call in NESTINGS:
        flat, half, full = (len(preprocess(nested(call, depth))) for depth in (0, 5, 10))
        # Twice the depth is twice the text, and a little more for the longer counters in names.
        if full - flat > 2.1 * (half - flat):
            yield f"{call} expands to {half - flat} bytes at depth 5 but {full - flat} at depth 10"
        yield from compile_errors(call, nested(call, 3), C_COMPILERS)


def export_faults(folder: Path) -> Iterator[str]:
    earlier: set[str] = set()
    for library, umbrella in UMBRELLAS.items():
        text = preprocess(f"#include <{umbrella}>\n")
        names = set(re.findall(r'visibility\("default"\)\)\)[^;(]*?\(?(\w+)\)?\s*[(;]', text))
        declared, earlier = names - earlier, names
        command = ["nm", "--dynamic", "--defined-only", "--format=just-symbols", f"lib{library}.so"]
        exported = set(subprocess.check_output(command, text=True, cwd=folder).split())
        for name in sorted(declared - exported):
            yield f"{name} is declared WF_API, but lib{library} does not export it"
        for name in sorted(exported - declared):
            yield f"lib{library} exports {name}, which no public header declares"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", type=Path, help="the folder that holds libweft.so")
    libraries = parser.parse_args().libraries
    faults = [*header_faults(), *macro_faults(), *export_faults(libraries)]
    sys.exit("\n".join([*faults, *mlxc_header_faults(libraries.resolve().parent)]) or None)


if __name__ == "__main__":
    main()
