"""Builds and runs each whole program in the README and the docs.

A program is a `c` block that has a `main`. If a `text` block follows, it is the expected output.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SNIPPET = re.compile(r"^```c\n((?:(?!```).)*)```\n(?:\n```text\n((?:(?!```).)*)```)?", re.M | re.S)


def fault(source: str, expected: str, libraries: Path, scratch: Path) -> str:
    """What is wrong with a program, or nothing."""
    program = scratch / "snippet"
    compile_it = ["cc", "-Wall", "-Wextra", "-Werror", f"-I{ROOT / 'include'}", "-xc", "-"]
    link_it = [f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-o", str(program)]
    link_it += ["-lweft-models", "-lweft", "-lm"]
    if "<mlx/c/" in source:
        compile_it += [f"-I{root / 'compat/mlx-c/include'}" for root in (ROOT, libraries.parent)]
        link_it.append("-lmlxc")
    built = subprocess.run([*compile_it, *link_it], input=source, capture_output=True, text=True)
    if built.returncode != 0:
        return built.stderr
    ran = subprocess.run([program], cwd=scratch, capture_output=True, text=True, timeout=120)
    if ran.returncode != 0:
        return f"it exited with {ran.returncode}: {ran.stderr}"
    return f"it printed\n{ran.stdout}" if expected and ran.stdout != expected else ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", type=Path, help="the folder that holds libweft.so")
    libraries = parser.parse_args().libraries.resolve()
    passed = failed = 0
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]:
        text = page.read_text()
        for match in SNIPPET.finditer(text):
            if "int main(" not in match[1]:
                continue
            with tempfile.TemporaryDirectory() as scratch:
                trouble = fault(match[1], match[2] or "", libraries, Path(scratch))
            if trouble:
                line = text.count("\n", 0, match.start()) + 1
                print(f"{page.relative_to(ROOT)}:{line}: {trouble}")
            passed, failed = passed + (not trouble), failed + bool(trouble)
    print(f"{passed} passed, {failed} failed")
    return int(failed > 0 or passed == 0)


if __name__ == "__main__":
    sys.exit(main())
