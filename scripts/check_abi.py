"""Checks that programs built against an earlier release still compile, link and run.

tests/data/abi.txt records what they rely on, one fact to a line: each function's type, each
struct's layout, each constant's value and each macro's name. A fact may be added, but not changed.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
RECORD = ROOT / "tests" / "data" / "abi.txt"
SOURCE = "#include <weft/models.h>\n"
# Structs that may grow though they hold no size, since only Weft makes them, and never in a list.
LIBRARY_MADE = {"wf_generated", "wf_library_info", "wf_listing", "wf_quant_info", "wf_segment"}
# Other macros in capitals, unless they are numbers, only serve these and the lower-case ones.
PUBLIC_MACRO = re.compile(
    "WF_(ALL|ARRAYS|AT|AXES|BUFFERS|ELLIPSIS|EVAL|FLOAT|FROM_NESTED|INIT|INT|INTS|INTS_TEXT"
    "|NEW_AXIS|OPERAND|OPTIONS|OUTPUTS|RANGE|SAMPLING|SCOPE|SHAPE|TEMPLATES)"
)

Node = dict[str, Any]
Facts = dict[str, str]


def clang(source: str, include: Path, *flags: str) -> str:
    command = ["clang", "-xc", "-std=c11", f"-I{include}", *flags, "-"]
    return subprocess.run(
        command, input=source, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def type_of(node: Node) -> str:
    return re.sub(r" ?\((unnamed|anonymous)[^)]*\)", " {}", node["type"]["qualType"])


def members(struct: Node, prefix: str = "") -> Iterator[tuple[str, str]]:
    """The name and type of each member, including those of the structs and unions written in it."""
    inner: Node = {}
    for node in struct["inner"]:
        if node["kind"] == "RecordDecl":
            inner = node
        elif node["kind"] == "FieldDecl" and "{}" in type_of(node):
            yield from members(inner, f"{prefix}{node['name']}." if "name" in node else prefix)
        elif node["kind"] == "FieldDecl":
            yield prefix + node["name"], type_of(node)


def declared(node: Node) -> Iterator[tuple[str, str, str | None]]:
    """Each fact's subject and text, and a C expression for the number that ends it."""
    kind, name = node["kind"], node.get("name", "")
    if kind == "EnumDecl":
        for constant in node["inner"]:
            if constant.get("name", "").startswith("WF_"):
                yield f"constant {constant['name']}", "", constant["name"]
    elif not name.startswith("wf_"):
        return
    elif kind == "FunctionDecl":
        yield f"function {name}", type_of(node), None
    elif kind == "TypedefDecl" and type_of(node) != f"struct {name}":
        yield f"type {name}", type_of(node), None
    elif kind == "RecordDecl" and node.get("completeDefinition"):
        yield f"struct {name}", "", f"sizeof(struct {name})"
        for member, text in members(node):
            yield f"member {name}.{member}", f"{text} at ", f"offsetof(struct {name}, {member})"


def evaluate(expressions: list[str], include: Path) -> list[str]:
    lines = "".join(f'printf("%lld\\n", (long long)({each}));\n' for each in expressions)
    with tempfile.TemporaryDirectory() as folder:
        program = f"{folder}/numbers"
        source = f"#include <stdio.h>\n{SOURCE}int main(void) {{\n{lines}}}\n"
        clang(source, include, "-o", program)
        return subprocess.check_output([program], text=True).split()


def macros(include: Path) -> Iterator[tuple[str, str, str | None]]:
    definitions = clang(SOURCE, include, "-E", "-dM")
    for name, body in re.findall(r"#define ((?:wf|WF)_\w+)(.*)", definitions):
        if re.fullmatch(r" (\d+|INT64_M\w+)", body) and not name.startswith("WF_VERSION_"):
            yield f"constant {name}", "", name
        elif name.islower() or PUBLIC_MACRO.fullmatch(name):
            yield f"macro {name}", "", None


def read_headers(include: Path) -> Facts:
    tree = json.loads(clang(SOURCE, include, "-fsyntax-only", "-Xclang", "-ast-dump=json"))
    found = [*(fact for node in tree["inner"] for fact in declared(node)), *macros(include)]
    numbers = iter(evaluate([number for _, _, number in found if number], include))
    return {subject: text + (next(numbers) if number else "") for subject, text, number in found}


def may_grow(struct: str, record: Facts) -> bool:
    return struct in LIBRARY_MADE or record.get(f"member {struct}.size") == "size_t at 0"


def breaks(record: Facts, now: Facts) -> Iterator[str]:
    for subject, was in record.items():
        kind, name = subject.split()
        if subject not in now:
            yield f"{subject} is gone"
        elif kind == "struct" and may_grow(name, record) and int(now[subject]) >= int(was):
            continue
        elif now[subject] != was:
            yield f"{subject} was '{was}' and is '{now[subject]}'"
    # What an older program holds in its padding is undefined, so no new member may lie there.
    for subject in sorted(now.keys() - record.keys()):
        kind, name = subject.split()
        size = record.get(f"struct {name.split('.')[0]}")
        if kind == "member" and size and int(now[subject].split()[-1]) < int(size):
            yield f"the new {subject} begins within the {size} bytes that its struct had"


def parse(text: str) -> Facts:
    lines = (line.partition(":") for line in text.splitlines())
    return {subject: fact.strip() for subject, _, fact in lines}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", action="store_true", help="add new facts, if none is broken")
    wants_record = parser.parse_args().record
    record, now = parse(RECORD.read_text()), read_headers(ROOT / "include")
    if faults := list(breaks(record, now)):
        sys.exit("\n".join(["These changes would break existing programs:", *faults]))
    if wants_record:
        lines = (f"{subject}: {now[subject]}".removesuffix(": ") for subject in sorted(now))
        RECORD.write_text("".join(f"{line}\n" for line in lines))
    elif added := sorted(now.keys() - record.keys()):
        sys.exit("\n".join(["These are new; `scripts/check_abi.py --record` adds them:", *added]))


if __name__ == "__main__":
    main()
