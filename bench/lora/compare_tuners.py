"""Times a step of LoRA, and measures its peak memory, in Weft and in PEFT from the same start."""

import argparse
import json
import math
import sys
import tempfile
from pathlib import Path

from roster import PEER_ENVIRONMENT
from turns import Record, add_race_flags, check_race_flags, output_of, summary, take_turns

CONTESTANT = Path(__file__).resolve().parent / "peft_contestant.py"
WEFT, RATE = "weft", 1e-4
# Each form of PEFT adds to the one before it.
TITLES = {
    WEFT: "Weft",
    "usual": "PEFT",
    "narrow": "PEFT, 16-bit adapters",
    "keeping": "PEFT, keeping its memory",
    "compiled": "PEFT, compiled",
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    shapes = ["smollm2", "llama-1b", "tiny"]
    add(
        "shape", nargs="?", choices=shapes, default="smollm2", help="the others have random weights"
    )
    add("--device", choices=["cpu", "cuda"], default="cpu")
    add("--dtype", choices=["float32", "bfloat16"], help="(float32, or on a GPU bfloat16)")
    add("--batch-size", type=int, default=4, help="(%(default)s)")
    add("--tokens", type=int, default=256, help="in each example (%(default)s)")
    add("--steps", type=int, help="timed in a turn, after as many to warm up (1, or on a GPU 20)")
    add("--grad-checkpoint", action="store_true", help="for each contestant")
    add("--peers", nargs="+", choices=list(TITLES)[1:], help="(all that differ, but compiled)")
    add_race_flags(parser)
    arguments = parser.parse_args()
    check_race_flags(parser, arguments)
    on_cpu = arguments.device == "cpu"
    arguments.dtype = arguments.dtype or ("float32" if on_cpu else "bfloat16")
    arguments.steps = arguments.steps or (1 if on_cpu else 20)
    if min(arguments.batch_size, arguments.tokens, arguments.steps) < 1:
        parser.error("it takes at least 1 example, 1 token and 1 step")
    return arguments


def weft_turn(folder: Path, arguments: argparse.Namespace) -> Record:
    flags = {
        "model": folder / "model",
        "data": folder,
        "resume-adapter-file": folder / "start",
        "adapter-path": folder / "adapters",
        "num-layers": -1,
        "scale": 2,
        "learning-rate": RATE,
        "max-seq-length": arguments.tokens + 1,
        "iters": 2 * arguments.steps,
        "steps-per-report": arguments.steps,
        **{
            name.replace("_", "-"): getattr(arguments, name)
            for name in ["device", "dtype", "batch_size"]
        },
    }
    words = [f"--{name}={value}" for name, value in flags.items()]
    words += ["--train", "--json", *["--grad-checkpoint"] * arguments.grad_checkpoint]
    output, _ = output_of([arguments.bin / "weft", "lora", *words], arguments.threads)
    reports = [json.loads(line) for line in output.splitlines()]
    return {
        "losses": [report["train_loss"] for report in reports],
        "milliseconds": 1000 / reports[-1]["iterations_per_second"],
        "peak_bytes": reports[-1]["peak_memory"],
    }


def peft_turn(form: str, folder: Path, arguments: argparse.Namespace) -> Record:
    settings = [arguments.device, arguments.dtype, arguments.threads, arguments.steps, RATE]
    command = [sys.executable, CONTESTANT, form, folder, *settings, arguments.grad_checkpoint]
    if form in ["keeping", "compiled"]:
        command = ["env", *map("=".join, PEER_ENVIRONMENT.items()), *command]
    output, resident = output_of(command, arguments.threads)
    answer = json.loads(output.splitlines()[-1])
    return dict(answer, peak_bytes=answer["peak_bytes"] or resident)


def race(folder: Path, arguments: argparse.Namespace) -> dict[str, list[Record]]:
    sizes = [arguments.shape, arguments.batch_size, arguments.tokens]
    output_of([sys.executable, CONTESTANT, "prepare", folder, *sizes], arguments.threads)
    is_wide = arguments.dtype == "float32"
    peers = ["usual", *["narrow"] * (not is_wide), *["keeping"] * (arguments.device == "cpu")]
    names = [WEFT, *(arguments.peers or peers)]

    def turn(name: str) -> Record:
        return weft_turn(folder, arguments) if name == WEFT else peft_turn(name, folder, arguments)

    turns = take_turns(names, arguments.rounds, turn)
    ours, theirs = (turns[name][0]["losses"] for name in names[:2])
    tolerance = 1e-4 if is_wide else 2e-2
    if not all(math.isclose(a, b, rel_tol=tolerance) for a, b in zip(ours, theirs, strict=True)):
        sys.exit(f"Weft's losses are {ours}, and PEFT's {theirs}")
    return turns


def main() -> None:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory() as folder:
        turns = race(Path(folder), arguments)
    on_cpu = arguments.device == "cpu"
    print(f"{arguments.shape}, {arguments.batch_size}x{arguments.tokens} tokens, {arguments.dtype}")
    memory = (
        f"resident memory, on {arguments.threads} threads"
        if on_cpu
        else "memory of arrays on the GPU"
    )
    print(f"Median ms for a step ± interquartile range, and peak {memory}")
    times = {name: summary(turns[name], "milliseconds") for name in turns}
    peaks = {name: max(turn["peak_bytes"] for turn in turns[name]) for name in turns}
    for name, (median, spread) in times.items():
        ratio = "" if name == WEFT else f"{median / times[WEFT][0]:>7.2f}x"
        print(f"{TITLES[name]:<26}{median:>9.1f} ±{spread:4.0%}{peaks[name] / 1e6:>9.0f} MB{ratio}")
    bar, peers = 1.2 if on_cpu else 1, list(turns)[1:]
    is_reached = all(
        times[peer][0] >= bar * times[WEFT][0] and peaks[peer] >= peaks[WEFT] for peer in peers
    )
    print(f"must reach {bar}x the fastest, in no more memory: {'yes' if is_reached else 'NO'}")
    if arguments.json:
        settings = [
            "shape",
            "device",
            "dtype",
            "threads",
            "batch_size",
            "tokens",
            "grad_checkpoint",
        ]
        document = {name: getattr(arguments, name) for name in settings}
        arguments.json.write_text(json.dumps({"version": 1, **document, "turns": turns}) + "\n")


if __name__ == "__main__":
    main()
