"""Checks that includes go one way: each folder may include only the layers beneath it."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# What each folder may use, and through them whatever they may use. All may use the public headers.
MAY_USE: dict[str, list[str]] = {
    "include": [],
    "src/base": [],
    "src/core": ["src/base"],
    "src/ops": ["src/core"],
    "src/plan": ["src/core"],
    "src/backend/cpu": ["src/core"],
    "src/backend/gpu": ["src/core"],
    "src/backend/cuda": ["src/backend/gpu"],
    "src/backend/vulkan": ["src/backend/gpu"],
    "src/runtime": ["src/plan", "src/backend/cpu", "src/backend/cuda", "src/backend/vulkan"],
    "src/transform": ["src/ops", "src/runtime"],
    "src/kernel": ["src/ops", "src/runtime"],
    "src/io": ["src/ops", "src/runtime"],
    "src/distributed": ["src/ops", "src/runtime"],
    "src/nn": [],
    "models/common": ["src/base"],
    "models/hub": ["models/common"],
    "models/text": ["models/common"],
    "models/chat": ["models/common"],
    "models/lm": ["models/common"],
    "models/embed": ["models/common"],
    "models/generate": ["models/common"],
    "models/tune": ["models/lm"],
    "models/media": ["models/common"],
    "models/vision": ["models/media"],
    "models/speech": ["models/media"],
    "compat/mlx-c": [],
    "python/native": [],
    "cli": [],
    "examples": [],
    "bench": ["src/base"],
}
SEARCHED = [Path("src"), Path("models"), Path("include")]
SUFFIXES = {".c", ".h", ".cu", ".def", ".inc"}
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def layer_of(path: Path) -> str | None:
    return next((layer for layer in MAY_USE if path.is_relative_to(layer)), None)


def reachable(layer: str) -> set[str]:
    return {layer, "include"}.union(*map(reachable, MAY_USE[layer]))


def included_files(root: Path, source: Path) -> Iterator[tuple[int, Path]]:
    """Yields the line and the path of each of the project's own files that `source` includes."""
    for number, line in enumerate((root / source).read_text().splitlines(), start=1):
        if match := INCLUDE.match(line):
            places = (folder / match[1] for folder in (source.parent, *SEARCHED))
            if found := next((place for place in places if (root / place).is_file()), None):
                yield number, Path(os.path.normpath(found))


def violations(root: Path) -> Iterator[str]:
    for top in sorted({Path(layer).parts[0] for layer in MAY_USE}):
        for path in sorted((root / top).rglob("*")):
            if path.suffix not in SUFFIXES:
                continue
            source = path.relative_to(root)
            layer = layer_of(source)
            if layer is None:
                yield f"{source}: its folder has no row in scripts/check_includes.py"
                continue
            for number, target in included_files(root, source):
                if layer_of(target) not in reachable(layer):
                    yield f"{source}:{number}: {layer} may not include {target}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(__file__).resolve().parent.parent)) or None)
