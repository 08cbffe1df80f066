"""Times all-MiniLM-L6-v2 on a batch of texts of mixed lengths, in Weft and in ONNX Runtime."""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
from turns import Record, add_race_flags, check_race_flags, output_of, summary, take_turns

CONTESTANT = Path(__file__).resolve().parent / "embedding_contestant.py"
WEFT = "weft"
# ONNX Runtime reads the texts as one padded batch, or sorted and so many at a time.
PEERS = {"whole": "ONNX Runtime, one padded batch", "4": "ONNX Runtime, sorted, 4 at a time"}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--texts", type=int, default=32, help="in the batch (%(default)s)")
    add("--words", type=int, default=100, help="in the longest that may be drawn (%(default)s)")
    add_race_flags(parser)
    arguments = parser.parse_args()
    check_race_flags(parser, arguments)
    if min(arguments.texts, arguments.words) < 1:
        parser.error("it takes at least 1 text and 1 word")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    library = arguments.bin.parent / "lib" / "libweft-models.so"
    settings = [arguments.texts, arguments.words, arguments.threads, library]

    def turn(name: str) -> Record:
        answer, _ = output_of([sys.executable, CONTESTANT, name, *settings], arguments.threads)
        return dict(json.loads(answer))

    turns = take_turns([WEFT, *PEERS], arguments.rounds, turn)
    vectors = {name: np.array([each.pop("vectors") for each in turns[name]]) for name in turns}
    for peer, title in PEERS.items():
        if not (error := np.abs(vectors[WEFT] - vectors[peer]).max()) < 1e-4:
            sys.exit(f"Weft's vectors are {error} from those of {title}")

    print(f"{arguments.texts} texts of {turns['whole'][0]['tokens']} tokens in all, to vectors")
    print(f"Median ms ± interquartile range, on {arguments.threads} threads")
    times = {name: summary(turns[name], "milliseconds") for name in turns}
    for name, (median, spread) in times.items():
        print(f"{PEERS.get(name, 'Weft'):<36}{median:>8.1f} ±{spread:4.0%}", end="")
        print(f"{median / times[WEFT][0]:>7.2f}x" if name in PEERS else "")
    is_reached = times[WEFT][0] <= min(times[peer][0] for peer in PEERS)
    print(f"must reach 1x the fastest: {'yes' if is_reached else 'NO'}")
    if arguments.json:
        document = {name: getattr(arguments, name) for name in ["threads", "texts", "words"]}
        arguments.json.write_text(json.dumps({"version": 1, **document, "turns": turns}) + "\n")


if __name__ == "__main__":
    main()
