"""Times SmolLM2-135M's prefill and decoding in Weft and in llama.cpp, on the same GGUF files."""

import argparse
import json
import sys
from pathlib import Path

from turns import Record, add_race_flags, check_race_flags, output_of, summary, take_turns

HERE = Path(__file__).resolve().parent
KINDS = ["F16", "Q8_0", "Q4_0", "Q4_K_M"]
WEFT, PEERS = "weft", ["plain", "flash"]  # llama.cpp's two forms of attention
PHASES = {"prefill": "prompt_tokens_per_second", "decode": "generation_tokens_per_second"}
# Its continuation is so certain that rounding cannot change it.
COUNTING, CHECKED_TOKENS = "1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12,", "12"
CACHE_BYTES_PER_TOKEN = 30 * 2 * 3 * 64 * 2  # layers, keys and values, heads, width, 16 bits


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("kinds", nargs="*", help=f"of {', '.join(KINDS)}; by default all")
    add("--prompt-tokens", type=int, default=512, help="(%(default)s)")
    add("--generation-tokens", type=int, default=128, help="which follow those (%(default)s)")
    add("--models", type=Path, default=Path(".cache/gguf"), help="keeps the files (%(default)s)")
    add_race_flags(parser)
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.kinds) - set(KINDS):
        parser.error(f"'{unknown.pop()}' is not one of {', '.join(KINDS)}")
    if min(arguments.prompt_tokens, arguments.generation_tokens) < 2:
        parser.error("it takes at least 2 tokens of each kind")
    check_race_flags(parser, arguments)
    return arguments


def model_file(kind: str, arguments: argparse.Namespace) -> Path:
    path: Path = arguments.models / f"SmolLM2-135M-Instruct-{kind}.gguf"
    if not path.exists():
        source = [] if kind == "F16" else [model_file("F16", arguments)]
        path.parent.mkdir(parents=True, exist_ok=True)
        aside = path.with_suffix(".part")
        output_of([sys.executable, HERE / "make_gguf.py", kind, aside, *source], arguments.threads)
        aside.replace(path)
    return path


def ask(name: str, model: Path, request: str, arguments: argparse.Namespace) -> Record:
    if request == "bench":
        values = [arguments.prompt_tokens, arguments.generation_tokens]
        flags = ["--prompt-tokens", values[0], "--generation-tokens", values[1], "--num-trials", 1]
    else:
        values = [COUNTING, CHECKED_TOKENS]
        flags = ["-p", values[0], "-m", values[1], "--temp", 0, "--ignore-chat-template"]
    if name == WEFT:
        command = [arguments.bin / "weft", request, "--json", "--model", model, *flags]
    else:
        script = HERE / "llama_contestant.py"
        command = [sys.executable, script, model, arguments.threads, name, request, *values]
    answer, peak = output_of(command, arguments.threads)
    return dict(json.loads(answer), peak_bytes=peak)


def race(kind: str, arguments: argparse.Namespace) -> Record:
    model, names = model_file(kind, arguments), [WEFT, *PEERS]
    ours, theirs = (ask(name, model, "generate", arguments)["ids"] for name in names[:2])
    if ours != theirs:
        sys.exit(f"{kind}: Weft generates {ours}, and llama.cpp {theirs}")
    turns = take_turns(names, arguments.rounds, lambda name: ask(name, model, "bench", arguments))
    tokens = arguments.prompt_tokens + arguments.generation_tokens
    needed = model.stat().st_size + tokens * CACHE_BYTES_PER_TOKEN
    return {"kind": kind, "most_bytes": int(1.15 * needed + 64e6), "turns": turns}


def lines_of(record: Record) -> list[str]:
    turns, lines = record["turns"], []
    for phase, key in PHASES.items():
        ours, theirs = summary(turns[WEFT], key), max(summary(turns[peer], key) for peer in PEERS)
        speeds = "".join(f"{median:>9.1f} ±{spread:4.0%}" for median, spread in [ours, theirs])
        cleared = "yes" if ours[0] >= theirs[0] else "NO "
        lines.append(
            f"{record['kind']:<8}{phase:<9}{speeds}{ours[0] / theirs[0]:>7.2f}x  {cleared} 1x"
        )
    peaks = {name: max(turn["peak_bytes"] for turn in turns[name]) for name in turns}
    sizes = [peaks[WEFT], min(peaks[peer] for peer in PEERS)]
    cleared = "yes" if peaks[WEFT] <= record["most_bytes"] else "NO "
    cells = "".join(f"{size / 1e6:>9.0f} MB   " for size in sizes)
    limit = f"{cleared} {record['most_bytes'] / 1e6:.0f} MB"
    return [*lines, f"{record['kind']:<8}{'memory':<9}{cells}{'':>10}{limit}"]


def main() -> None:
    arguments = parse_arguments()
    print(f"Median tokens/s ± interquartile range, and peak memory, on {arguments.threads} threads")
    print(f"{'':<17}{'Weft':>9}{'llama.cpp':>15}{'ratio':>14}  must reach", flush=True)
    records = []
    for kind in arguments.kinds or KINDS:
        records.append(race(kind, arguments))
        print("\n".join(lines_of(records[-1])), flush=True)
        if arguments.json:
            settings = ["threads", "prompt_tokens", "generation_tokens"]
            document = {name: getattr(arguments, name) for name in settings}
            arguments.json.write_text(
                json.dumps({"version": 1, **document, "rows": records}) + "\n"
            )


if __name__ == "__main__":
    main()
