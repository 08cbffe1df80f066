"""Turns finished races into records for JSON, and records into a table."""

import platform
import re
from pathlib import Path
from typing import Any

from race import Entry, Race

Record = dict[str, Any]


def processor() -> str:
    info = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return match[1] if match else platform.machine()


def entry_record(entry: Entry) -> Record:
    if entry.failure:
        return {"failure": entry.failure}
    return {
        "description": entry.description,
        "median_ms": entry.median(),
        "spread": entry.spread(),
        "rounds_ms": entry.milliseconds,
        "error": entry.error,
    }


def race_record(race: Race) -> Record:
    weft = race.entries[0]
    peers = [entry for entry in race.running() if entry.variant]
    eager = [entry for entry in peers if entry.variant and entry.variant.is_eager]
    record: Record = {"row": race.row.name, "dtype": race.dtype}
    for title, entries in [("eager", eager), ("fastest", peers)]:
        best = min(entries, key=Entry.median, default=None)
        record[title] = best.name if best else None
        record[f"ratio_to_{title}"] = (
            best.median() / weft.median() if best and not weft.failure else None
        )
    return record | {"entries": {entry.name: entry_record(entry) for entry in race.entries}}


def cells(record: Record) -> list[str]:
    def timing(name: str | None) -> str:
        entry = record["entries"].get(name, {})
        return f"{entry['median_ms']:.3f} ±{entry['spread']:3.0%}" if "spread" in entry else "-"

    line = [record["row"], record["dtype"], timing("weft")]
    for title in ["eager", "fastest"]:
        ratio = record[f"ratio_to_{title}"]
        line += [timing(record[title]), f"{ratio:.2f}x" if ratio else "-"]
    return [*line, record["fastest"] or "-"]


def table(records: list[Record], threads: int) -> str:
    entries = [(record, *item) for record in records for item in record["entries"].items()]
    text = [f"{processor()}, {threads} threads"]
    text += dict.fromkeys(entry["description"] for *_, entry in entries if "description" in entry)
    text += [
        "Median ms for a step ± interquartile range; a ratio is the peer's time over Weft's.",
        "",
    ]

    lines = [["row", "dtype", "Weft", "best eager", "ratio", "fastest peer", "ratio", "which"]]
    lines += map(cells, records)
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        padded = map("{:{}{}}".format, line, "<<>>>>><", widths)
        text.append("  ".join(padded).rstrip())

    for record, name, entry in entries:
        if "failure" in entry:
            text.append(f"{record['row']} {record['dtype']}: {name} failed: {entry['failure']}")
    return "\n".join(text)
