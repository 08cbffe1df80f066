"""Turns finished races into records for JSON, and records into a table."""

import platform
import re
from pathlib import Path
from typing import Any

from race import LIMIT, Entry, Race
from roster import COMPILED, PYTORCH, VULKAN, WEFT

Record = dict[str, Any]
MEMORY_SLACK = 2**21  # for libraries' own buffers, which PyTorch does not count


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
        "peak_bytes": entry.peak_bytes,
    }


def best_of(entries: list[Entry], against: str) -> Entry | None:
    """The fastest of the entries that a bar's `against` names."""

    def counts(entry: Entry) -> bool:
        if against in entry.name.split("+"):
            return True
        if entry.name in (WEFT, VULKAN, LIMIT):
            return False
        return against == "fastest" or (against == PYTORCH and entry.process in (PYTORCH, COMPILED))

    return min(filter(counts, entries), key=Entry.median, default=None)


def is_cleared(bar: Record, weft: Entry, rival: Entry | None) -> bool | None:
    """None where what it takes was not measured."""
    if bar["most_ms"] is not None:
        return bool(weft.median() <= bar["most_ms"])
    if bar["most_bytes"] is not None:
        return None if weft.peak_bytes is None else weft.peak_bytes <= bar["most_bytes"]
    if not rival:
        return None
    if rival.median() / weft.median() < bar["ratio"]:
        return False
    if not bar["leaner"]:
        return True
    if weft.peak_bytes is None or rival.peak_bytes is None:
        return None
    return weft.peak_bytes <= rival.peak_bytes + MEMORY_SLACK


def race_record(race: Race, earlier: list[Record]) -> Record:
    weft, running = race.entries[0], race.running()
    record = {key: race.case[key] for key in ["row", "dtype", "size", "neighbour", "limit"]}
    for other in earlier:
        same = all(other[key] == record[key] for key in ["row", "size"])
        if same and other["dtype"] == "float32" and "rounds_ms" in other["entries"][WEFT]:
            rounds = other["entries"][WEFT]["rounds_ms"]
            running.append(Entry("float32", WEFT, milliseconds=rounds))
    peers = [entry for entry in running if entry.name != "float32"]

    for title in ["eager", "fastest", LIMIT]:
        best = None if weft.failure else best_of(peers, title)
        record[f"ratio_to_{title}"] = best.median() / weft.median() if best else None
        if title != LIMIT:
            record[title] = best.name if best else None
    record["limit_amount"] = race.limit_amount  # bytes, or floating-point operations
    for title in ["must", "goal"]:
        record[title] = bar = race.case[title] and dict(race.case[title])
        if bar:
            rival = best_of(running if bar["against"] == "float32" else peers, bar["against"])
            bar["cleared"] = False if weft.failure else is_cleared(bar, weft, rival)
    return record | {"entries": {entry.name: entry_record(entry) for entry in race.entries}}


def bar_text(bar: Record | None, limit: str) -> str:
    if not bar:
        return "-"
    if bar["most_ms"] is not None:
        text = f"{bar['most_ms']:g} ms"
    elif bar["most_bytes"] is not None:
        text = "no copy"
    elif bar["against"] in (LIMIT, "float32"):
        text = f"in {1 / bar['ratio']:.3g}x {limit if bar['against'] == LIMIT else 'float32'}"
    else:
        text = f"{bar['ratio']:g}x" + ("" if bar["against"] == "fastest" else f" {bar['against']}")
        text += ", leaner" if bar["leaner"] else ""
    return {True: "yes", False: "NO ", None: "?  "}[bar["cleared"]] + " " + text


def limit_text(record: Record) -> str:
    """Weft's time over the bare hardware's, and the rate of the latter."""
    if not record["ratio_to_limit"]:
        return "-"
    rate = record["limit_amount"] / record["entries"][LIMIT]["median_ms"] / 1e6
    rate *= 2 if record["limit"] == "copy" else 1  # in and out
    unit = "GFLOP/s" if record["limit"] == "flops" else "GB/s"
    return f"{1 / record['ratio_to_limit']:.2f}x {record['limit']} ({rate:.0f} {unit})"


HEADINGS = "row,dtype,size,Weft,eager,ratio,fastest,ratio,which,limit,MB,eager's,must reach,goal"
ALIGNMENTS = "<<<>>>>><<>><<"


def cells(record: Record) -> list[str]:
    def timing(name: str | None) -> str:
        entry = record["entries"].get(name, {})
        return f"{entry['median_ms']:.4g} ±{entry['spread']:3.0%}" if "spread" in entry else "-"

    def memory(name: str | None) -> str:
        peak = record["entries"].get(name, {}).get("peak_bytes")
        return "-" if peak is None else f"{peak / 1e6:.0f}"

    name = f"  {record['row']}, {record['neighbour']}" if record["neighbour"] else record["row"]
    line = [name, record["dtype"], "x".join(map(str, record["size"])), timing(WEFT)]
    for title in ["eager", "fastest"]:
        ratio = record[f"ratio_to_{title}"]
        line += [timing(record[title]), f"{ratio:.2f}x" if ratio else "-"]
    line += [record["fastest"] or "-", limit_text(record), memory(WEFT), memory(record["eager"])]
    return line + [bar_text(record[title], record["limit"]) for title in ["must", "goal"]]


def table(records: list[Record], threads: int) -> str:
    entries = [(record, *item) for record in records for item in record["entries"].items()]
    text = [f"{processor()}, {threads} threads"]
    text += dict.fromkeys(filter(None, (entry.get("description") for *_, entry in entries)))
    text += [
        "Median ms for a step ± interquartile range. A ratio is the peer's time over Weft's; the",
        "limit is Weft's time over the bare hardware's. MB is a step's peak beyond its inputs.",
        "",
    ]

    lines = [HEADINGS.split(","), *map(cells, records)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        text.append("  ".join(map("{:{}{}}".format, line, ALIGNMENTS, widths)).rstrip())

    for record, name, entry in entries:
        title = " ".join(cells(record)[:3]).strip()
        if "failure" in entry:
            text.append(f"{title}: {name} failed: {entry['failure']}")
        elif name == VULKAN:
            ratio = record["entries"][WEFT].get("median_ms", 0) / entry["median_ms"]
            text.append(
                f"{title}: Vulkan takes {entry['median_ms']:.4g} ms, a ratio of {ratio:.2f}"
            )
    return "\n".join(text)
