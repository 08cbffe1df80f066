"""Times Whisper on 30 seconds of speech, in Weft and in transformers."""

import argparse
import json
import sys
import tempfile
import wave
from pathlib import Path

from turns import Record, add_race_flags, check_race_flags, output_of, summary, take_turns

CONTESTANT = Path(__file__).resolve().parent / "speech_contestant.py"
DATA = Path("/usr/share/pocketsphinx/test/data")
RATE, MUST_REACH = 16000, 2
WEFT, EXACT, PEER = "weft", "weft-exact", "transformers"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="openai/whisper-tiny", help="(%(default)s)")
    parser.add_argument("--seconds", type=float, default=30, help="of speech (%(default)s)")
    add_race_flags(parser)
    arguments = parser.parse_args()
    check_race_flags(parser, arguments)
    if not 1 <= arguments.seconds <= 30:
        parser.error("it takes 1 to 30 seconds")
    if not DATA.is_dir():
        parser.error(f"{DATA} is missing; install pocketsphinx-testdata")
    return arguments


def write_speech(path: Path, seconds: float) -> None:
    """Sentences from a novel, and then the names of playing cards."""
    samples = b""
    for clip in sorted(DATA.glob("librivox/*.wav")) + sorted(DATA.glob("cards/*.wav")):
        with wave.open(str(clip)) as source:
            samples += source.readframes(source.getnframes())
    with wave.open(str(path), "wb") as target:
        target.setparams((1, 2, RATE, 0, "NONE", ""))
        target.writeframes(samples[: 2 * int(seconds * RATE)])


def main() -> None:
    arguments = parse_arguments()
    library = arguments.bin.parent / "lib" / "libweft-models.so"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "speech.wav"
        write_speech(path, arguments.seconds)

        def turn(name: str) -> Record:
            command = [sys.executable, CONTESTANT, name, arguments.model, path]
            answer, peak = output_of([*command, arguments.threads, library], arguments.threads)
            return dict(json.loads(answer), peak_bytes=peak)

        turns = take_turns([WEFT, EXACT, PEER], arguments.rounds, turn)
    if len(texts := {each["text"] for name in turns for each in turns[name]}) > 1:
        sys.exit(f"the transcripts differ: {texts}")

    print(f"{arguments.model}, {arguments.seconds:g} seconds of speech, from file to text")
    print(f"Median ms ± interquartile range, and peak memory, on {arguments.threads} threads")
    times = {name: summary(turns[name], "milliseconds") for name in turns}
    for name, (median, spread) in times.items():
        peak = max(each["peak_bytes"] for each in turns[name])
        print(f"{name:<14}{median:>8.0f} ±{spread:4.0%}{peak / 1e6:>7.0f} MB")
    ratio = times[PEER][0] / times[WEFT][0]
    print(f"{ratio:.2f}x; must reach {MUST_REACH}x: {'yes' if ratio >= MUST_REACH else 'NO'}")
    if arguments.json:
        document = {name: getattr(arguments, name) for name in ["threads", "model", "seconds"]}
        arguments.json.write_text(json.dumps({"version": 1, **document, "turns": turns}) + "\n")


if __name__ == "__main__":
    main()
