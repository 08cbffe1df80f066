"""Checks that the README and the docs name only what exists: links, headings, files and names."""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

LINK = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")
NAME = re.compile(r"\b(?:wf|WF|WEFT|mlx|HF)_\w*[^\W_]\b|(?<![\w-])--[a-z][\w-]+")
FILE = re.compile(r"`([\w./-]*\w\.(?:[ch]|def|kernel|py|sh))`")
FENCED = re.compile(r"^```.*?^```", re.M | re.S)
# A walk-through makes up the first two, and the rest are flags of mpirun and mlx-lm.
ABSENT = {"WF_OP_SOFTSIGN", "wf_softsign_slope", "--allow-run-as-root"}
ABSENT |= {"--report-to", "--project-name", "--clear-cache-threshold", "--trust-remote-code"}


def anchors(page: Path) -> set[str]:
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def faults(page: Path, files: list[str], words: set[str]) -> Iterator[str]:
    """`files` are the project's paths, and `words` all that its code spells."""
    text = page.read_text()
    for path, anchor in LINK.findall(FENCED.sub("", text)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"nothing is at {path}{'#' * bool(anchor)}{anchor}"
    for path in FILE.findall(text):
        if not any(f"/{file}".endswith(f"/{path}") for file in files):
            yield f"there is no file {path}"
    for name in NAME.findall(text):
        if name not in ABSENT and name.lstrip("-") not in words:
            yield f"no code has {name}"


def main() -> int:
    root = Path(__file__).resolve().parent.parent
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    files = subprocess.check_output(listing, cwd=root, text=True).splitlines()
    files = [file for file in files if (root / file).is_file()]
    pages = [file for file in files if file == "README.md" or re.fullmatch(r"docs/.*\.md", file)]
    code = "\n".join((root / f).read_text(errors="ignore") for f in files if f not in pages)
    words = set(re.findall(r"\w+", code)) | set(re.findall(r"\w[\w-]+", code))
    found = [f"{page}: {fault}" for page in pages for fault in faults(root / page, files, words)]
    print(*found, f"{len(pages)} pages, {len(found)} faults", sep="\n")
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main())
