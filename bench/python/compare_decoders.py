"""Times 4-bit decoding in mlx-lm on Weft, in mlx-lm on MLX, and in `weft bench`."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from turns import Record, add_race_flags, check_race_flags, output_of, summary, take_turns

CONTESTANT = Path(__file__).resolve().parent / "mlx_lm_contestant.py"
SPEED = "generation_tokens_per_second"
TITLES = {"python": "mlx-lm on Weft", "mlx": "mlx-lm on MLX", "native": "weft bench"}
MLX_TOKENS = 8  # enough to time it, at its speed


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="(%(default)s)")
    add("--prompt-tokens", type=int, default=16, help="(%(default)s)")
    add("--generation-tokens", type=int, default=128, help="which follow those (%(default)s)")
    add_race_flags(parser)
    arguments = parser.parse_args()
    check_race_flags(parser, arguments)
    if min(arguments.prompt_tokens, arguments.generation_tokens) < MLX_TOKENS:
        parser.error(f"it takes at least {MLX_TOKENS} tokens of each kind")
    return arguments


def turn(name: str, model: Path, arguments: argparse.Namespace) -> Record:
    prompt, count = arguments.prompt_tokens, arguments.generation_tokens
    on_weft = ["env", f"PYTHONPATH={arguments.bin / '../python'}", sys.executable, "-m", "weft.mlx"]
    flags = [f"--prompt-tokens={prompt}", f"--generation-tokens={count}", "--num-trials=1"]
    commands = {
        "python": [*on_weft, CONTESTANT, model, prompt, count],
        "mlx": [sys.executable, CONTESTANT, model, prompt, MLX_TOKENS],
        "native": [arguments.bin / "weft", "bench", "--json", "--model", model, *flags],
    }
    return dict(json.loads(output_of(commands[name], arguments.threads)[0]))


def main() -> None:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model")
        convert = ["convert", "-q", "--model", arguments.model, "--output", model]
        output_of([arguments.bin / "weft", *convert], arguments.threads)
        turns = take_turns(list(TITLES), arguments.rounds, lambda n: turn(n, model, arguments))
    ours, theirs = (turns[name][0]["ids"][:MLX_TOKENS] for name in ["python", "mlx"])
    if ours != theirs:
        sys.exit(f"mlx-lm generates {ours} on Weft, and {theirs} on MLX")
    print(f"Median tokens/s ± interquartile range, on {arguments.threads} threads")
    speeds = {name: summary(turns[name], SPEED) for name in turns}
    for name, (median, spread) in speeds.items():
        print(f"{TITLES[name]:<18}{median:>9.1f} ±{spread:4.0%}")
    lead, lag = speeds["python"][0] / speeds["mlx"][0], speeds["native"][0] / speeds["python"][0]
    print(f"{lead:.1f}x MLX's speed, which must reach 5x: {'yes' if lead >= 5 else 'NO'}")
    print(f"{lag:.2f}x weft's time, which must be within 1.5x: {'yes' if lag <= 1.5 else 'NO'}")
    if arguments.json:
        settings = ["model", "threads", "prompt_tokens", "generation_tokens"]
        document = {name: getattr(arguments, name) for name in settings}
        arguments.json.write_text(json.dumps({"version": 1, **document, "turns": turns}) + "\n")


if __name__ == "__main__":
    main()
