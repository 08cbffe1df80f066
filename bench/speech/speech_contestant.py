"""One turn: `speech_contestant.py NAME MODEL FILE THREADS LIBRARY` prints one JSON object.

What is timed goes from a WAV file to its text, with the model loaded and warm. Both are told that
the language is English, and decode greedily in float32. `weft-exact` is given that dtype, and so
does not apply the output layer in 8 bits first.
"""

import ctypes
import json
import statistics
import sys
import time
import wave
from collections.abc import Callable

Transcribe = Callable[[str], str]
TRIALS = 2


class LoadOptions(ctypes.Structure):
    _fields_ = (("size", ctypes.c_size_t), ("dtype", ctypes.c_int))


class Options(ctypes.Structure):
    """The first members of wf_transcribe_options."""

    _fields_ = (
        ("size", ctypes.c_size_t),
        ("progress", ctypes.c_void_p),
        ("context", ctypes.c_void_p),
        ("allow_cut", ctypes.c_bool),
        ("chunk_seconds", ctypes.c_double),
        ("language", ctypes.c_char_p),
    )


class Segment(ctypes.Structure):
    _fields_ = (("start", ctypes.c_double), ("end", ctypes.c_double), ("text", ctypes.c_char_p))


def weft(model: str, path: str, is_exact: bool) -> Transcribe:
    library, pointer = ctypes.CDLL(path), ctypes.c_void_p
    library.wf_speech_load.restype = library.wf_transcribe.restype = pointer
    library.wf_transcription_next.restype = ctypes.POINTER(Segment)
    library.wf_last_error.restype = ctypes.c_char_p
    dtype = library.wf_dtype_from_name(b"float32") if is_exact else 0
    loading = ctypes.byref(LoadOptions(ctypes.sizeof(LoadOptions), dtype))
    speech = pointer(library.wf_speech_load(model.encode(), loading))
    options = ctypes.byref(Options(size=ctypes.sizeof(Options), language=b"en"))

    def transcribe(file: str) -> str:
        transcription, text = pointer(library.wf_transcribe(speech, file.encode(), options)), ""
        while segment := library.wf_transcription_next(transcription):
            text += segment.contents.text.decode()
        if library.wf_transcription_status(transcription):
            sys.exit(library.wf_last_error().decode())
        library.wf_transcription_free(transcription)
        return text

    return transcribe


def transformers(name: str, threads: int) -> Transcribe:
    import numpy as np
    import torch
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    torch.set_num_threads(threads)
    processor = WhisperProcessor.from_pretrained(name)
    model = WhisperForConditionalGeneration.from_pretrained(name, dtype=torch.float32)

    def transcribe(file: str) -> str:
        with wave.open(file) as source, torch.inference_mode():
            audio = np.frombuffer(source.readframes(source.getnframes()), "<i2") / np.float32(32768)
            features = processor(audio, sampling_rate=16000, return_tensors="pt").input_features
            ids = model.generate(features, language="en")
        return str(processor.decode(ids[0], skip_special_tokens=True))

    return transcribe


def main() -> None:
    name, model, file, threads, library = sys.argv[1:]
    if name == "transformers":
        transcribe = transformers(model, int(threads))
    else:
        transcribe = weft(model, library, name == "weft-exact")
    text, times = transcribe(file), []
    for _ in range(TRIALS):
        start = time.perf_counter()
        transcribe(file)
        times.append(time.perf_counter() - start)
    print(json.dumps({"text": text.strip(), "milliseconds": 1000 * statistics.median(times)}))


if __name__ == "__main__":
    main()
