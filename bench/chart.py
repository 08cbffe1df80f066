"""Draws the README's chart, as SVG on standard output, from the JSON files that run.py wrote."""

import argparse
import fnmatch
import json
import math
import sys
from html import escape
from pathlib import Path
from typing import Any

WIDTH, LEFT, RIGHT, LINE = 640, 250, 590, 20
# Each of these can be read on a light page and on a dark one.
TEXT, AHEAD, BEHIND = "#7d8590", "#2f81f7", "#d1742f"

Panel = tuple[str, list[tuple[str, float]]]  # a title, and each bar's label and ratio


def panel_of(run: dict[str, Any], patterns: list[str], against: str) -> Panel:
    records = [
        record
        for pattern in patterns
        for record in run["rows"]
        if fnmatch.fnmatch(record["row"], pattern) and not record["neighbour"]
        if record[f"ratio_to_{against}"]
    ]
    bars = {}
    for record in records:
        label = [record["row"]]
        if any(r["row"] == record["row"] and r["size"] != record["size"] for r in records):
            label.append("x".join(map(str, record["size"])))
        if record["dtype"] != "float32":
            label.append(record["dtype"])
        bars[" ".join(label)] = record[f"ratio_to_{against}"]
    title = f"{run['cpu']}, {run['threads']} threads"
    if run["device"] != "cpu" and records:
        title = records[0]["entries"]["weft"]["description"].partition(" on ")[2]
    return title, list(bars.items())


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(words)}</text>'


def draw(panels: list[Panel], caption: str) -> str:
    """Bars start at a ratio of 1, on a logarithmic scale."""
    powers = [math.log2(ratio) for _, bars in panels for _, ratio in bars]
    low, high = math.floor(min(0, *powers)), math.ceil(max(1, *powers))

    def x_of(power: float) -> float:
        return LEFT + (RIGHT - LEFT) * (power - low) / (high - low)

    shapes, y = [], 0
    for title, bars in panels:
        y += LINE + 4
        shapes.append(text(0, y - 4, title, 'font-weight="bold"'))
        for label, ratio in bars:
            y += LINE
            start, end = sorted([x_of(0), x_of(math.log2(ratio))])
            shapes += [
                text(LEFT - 8, y - 6, label, 'text-anchor="end"'),
                f'<rect x="{start:.1f}" y="{y - 17}" width="{max(end - start, 1):.1f}" '
                f'height="14" fill="{AHEAD if ratio >= 1 else BEHIND}"/>',
                text(end + 5, y - 6, f"{ratio:.2f}x" if ratio < 2 else f"{ratio:.1f}x"),
            ]
    shapes.append(f'<path d="M{x_of(0):.1f} {LINE + 4}V{y}" stroke="{TEXT}"/>')
    shapes.append(text(WIDTH, y + LINE, caption, 'text-anchor="end"'))
    height = y + LINE + 6
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12" fill="{TEXT}">'
    )
    return "\n".join([opening, f"<title>{escape(caption)}</title>", *shapes, "</svg>"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="each gets a panel")
    parser.add_argument("--rows", default="*", help="names or patterns, with commas between")
    parser.add_argument("--against", choices=["fastest", "eager"], default="fastest")
    arguments = parser.parse_args()
    panels = []
    for path in arguments.files:
        try:
            run = json.loads(path.read_bytes())
            panels.append(panel_of(run, arguments.rows.split(","), arguments.against))
        except (OSError, ValueError, KeyError, TypeError) as error:
            sys.exit(f"{path} cannot be read as a file of run.py's: {error!r}")
        if not panels[-1][1]:
            sys.exit(f"{path} has no figures for those rows")
    peer = "the fastest peer" if arguments.against == "fastest" else "eager PyTorch"
    print(draw(panels, f"Weft's speed over that of {peer}, on a logarithmic scale"))


if __name__ == "__main__":
    main()
