"""Speech models against transformers: tiny random ones, and real ones on real speech."""

import functools
import json
import re
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
import torch
import transformers
from command import WEFT, run
from running import assert_close, owned, wf

TINY, BASE, WAV2VEC2 = "openai/whisper-tiny", "openai/whisper-base", "facebook/wav2vec2-base-960h"
DATA = Path("/usr/share/pocketsphinx/test/data")  # from pocketsphinx-testdata
BOOK, CARDS = (sorted((DATA / name).glob("*.wav")) for name in ["librivox", "cards"])


def transcribe(model, path, *flags, **options):
    command = [WEFT, "transcribe", "--model", model, *flags, path]
    return subprocess.run(command, stdout=subprocess.PIPE, check=True, **options).stdout.decode()


def read(path):
    audio, rate = soundfile.read(path, dtype="float32")
    return soxr.resample(audio, rate, 16000) if rate != 16000 else audio


@pytest.fixture(scope="module")
def long_file(tmp_path_factory):
    """59 seconds, whose first 25 are quiet, so that the peak of the whole matters."""
    path = tmp_path_factory.mktemp("speech") / "long.wav"
    quiet = [read(clip) / 8 for clip in BOOK]
    soundfile.write(path, np.concatenate([*quiet, *map(read, CARDS + BOOK)]), 16000)
    return path


@functools.cache
def whisper(name):
    model = transformers.WhisperForConditionalGeneration.from_pretrained(name)
    return transformers.WhisperProcessor.from_pretrained(name), model


def generate(name, path, prompt=None, **options):
    (processor, model), audio = whisper(name), read(path)
    whole = {"truncation": False, "padding": "longest"} if len(audio) > 480_000 else {}
    features = processor(audio, sampling_rate=16000, return_tensors="pt", **whole).input_features
    if prompt:
        options["prompt_ids"] = processor.get_prompt_ids(prompt, return_tensors="pt")
    return model.generate(features, **options)


def text_of(name, ids):
    return whisper(name)[0].decode(ids, skip_special_tokens=True).strip()


def assert_logits_match(path, audio, wanted, **options):
    speech = owned(wf.speech_load(path), wf.lib.wf_speech_free)
    got = wf.numpy(wf.speech_forward(speech, audio, **options))
    assert_close(got, wanted.logits[0].detach().numpy())


def test_whisper_logits():
    (processor, model), audio = whisper(TINY), read(BOOK[1])
    ids = np.int32([50258, 50259, 50359, 50363, 634, 390])
    features = processor(audio, sampling_rate=16000, return_tensors="pt").input_features
    with torch.no_grad():
        wanted = model(features, decoder_input_ids=torch.tensor(ids)[None])
    assert_logits_match(TINY, audio, wanted, tokens=ids)


@pytest.mark.parametrize("norm", ["group", "layer"])
def test_tiny_wav2vec2_logits(tmp_path, norm):
    torch.manual_seed(0)
    config = transformers.Wav2Vec2Config(
        vocab_size=4,
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=48,
        conv_dim=[8, 12, 16],
        conv_kernel=[10, 3, 2],
        conv_stride=[5, 2, 2],
        num_conv_pos_embeddings=8 + (norm == "layer"),
        num_conv_pos_embedding_groups=4,
        feat_extract_norm=norm,
        do_stable_layer_norm=norm == "layer",
        conv_bias=norm == "layer",
    )
    model = transformers.Wav2Vec2ForCTC(config).eval()
    for parameter in model.parameters():
        parameter.data += torch.randn_like(parameter) / 5
    model.save_pretrained(tmp_path)
    (tmp_path / "vocab.json").write_text('{"<pad>": 0, "|": 1, "A": 2, "B": 3}')
    audio = read(CARDS[0])[:5000]
    extractor = transformers.Wav2Vec2FeatureExtractor()
    wanted = model(extractor(audio, sampling_rate=16000, return_tensors="pt").input_values)
    assert_logits_match(tmp_path, audio, wanted)


@pytest.mark.parametrize(("name", "clip"), [(TINY, 0), (TINY, 2), (TINY, 9), (BASE, 3)])
def test_whisper_transcripts(name, clip):
    path = (BOOK + CARDS)[clip]
    assert transcribe(name, path) == text_of(name, generate(name, path)[0]) + "\n"


def test_the_example_prints_phrases_with_times():
    printed = re.fullmatch(r"\[0\.00 to \d\.\d\d\](.*)\n", run("transcribe", CARDS[0], TINY))
    assert printed and "of clubs" in printed[1].lower()


def test_the_figures_that_decide_a_fallback():
    got = json.loads(transcribe(TINY, BOOK[1], "--json", "--timestamps", "false"))
    (processor, model), (segment,) = whisper(TINY), got["segments"]
    features = processor(read(BOOK[1]), sampling_rate=16000, return_tensors="pt").input_features
    ids = torch.tensor([50258, 50259, 50359, 50363, *segment["ids"], 50257])
    with torch.no_grad():
        logits = model(features, decoder_input_ids=ids[None, :-1]).logits[0]
    no_speech, english = logits[0].softmax(0)[50362], logits[0, 50259:50358].softmax(0)[0]
    assert segment["no_speech_probability"] == pytest.approx(no_speech.item(), rel=0.01)
    assert got["language_probability"] == pytest.approx(english.item(), rel=1e-3)
    logits[:, model.generation_config.suppress_tokens] = -np.inf
    logits[3, model.generation_config.begin_suppress_tokens] = -np.inf
    logprobs = logits[3:].log_softmax(1).gather(1, ids[4:, None])
    assert segment["mean_logprob"] == pytest.approx(logprobs.mean().item(), abs=1e-3)
    text = f" {segment['text']}".encode()
    assert segment["compression_ratio"] == pytest.approx(len(text) / len(zlib.compress(text)), 1e-5)


def test_a_prompt_steers_whisper():
    wanted = text_of(TINY, generate(TINY, BOOK[4], prompt="An amiable man")[0])
    assert transcribe(TINY, BOOK[4], "--prompt", "An amiable man") == wanted + "\n"


@pytest.mark.parametrize("conditioned", [False, True])
def test_long_recordings_have_the_same_segments(long_file, conditioned):
    options = {"return_timestamps": True, "return_segments": True}
    wanted = generate(TINY, long_file, condition_on_prev_tokens=conditioned, **options)
    flags = ["--json", "--temp", "0"] + ["--condition-on-previous-text"] * conditioned
    got = json.loads(transcribe(TINY, long_file, *flags))
    assert [(s["start"], s["end"], s["text"]) for s in got["segments"]] == [
        (round(float(s["start"]), 3), round(float(s["end"]), 3), text_of(TINY, s["tokens"]))
        for s in wanted["segments"][0]
    ]


def test_a_language_is_detected_and_translated(tmp_path):
    path, words = tmp_path / "es.wav", "Buenos días. Hoy vamos a la playa con mi familia."
    subprocess.run(["espeak-ng", "-v", "es", "-s", "130", "-w", path, words], check=True)
    for task, flags in [("transcribe", []), ("translate", ["--translate"])]:
        flags += ["--json", "--timestamps", "false", "--temp", "0"]
        got = json.loads(transcribe(TINY, path, *flags))
        assert got["language"] == "es"
        assert got["text"] == text_of(TINY, generate(TINY, path, task=task)[0])


def test_wav2vec2_transcripts_and_word_times(long_file):
    pipeline = transformers.pipeline("automatic-speech-recognition", WAV2VEC2)
    assert transcribe(WAV2VEC2, BOOK[1]).split() == pipeline(read(BOOK[1]))["text"].split()
    audio, path = read(long_file)[-250_000:], long_file.with_name("chunks.wav")
    soundfile.write(path, audio, 16000)
    wanted = pipeline(audio, chunk_length_s=6, return_timestamps="word")
    got = json.loads(transcribe(WAV2VEC2, path, "--json", "--chunk-seconds", "6"))
    assert got["text"].split() == wanted["text"].split()
    words = [word for segment in got["segments"] for word in segment["words"]]
    assert [(w["start"], w["end"]) for w in words] == [c["timestamp"] for c in wanted["chunks"]]


@pytest.mark.parametrize(("noise", "hum"), [(0, 0), (0.003, 0), (0.001, 0.1)])
def test_no_text_is_invented(tmp_path, noise, hum):
    audio = np.random.default_rng(0).normal(0, noise, 160_000) + hum * np.sin(
        np.arange(160_000) / 40
    )
    soundfile.write(tmp_path / "quiet.wav", audio, 16000)
    assert transcribe(TINY, tmp_path / "quiet.wav") == ""


def test_subtitles_from_an_mp3_and_a_pipe(tmp_path):
    stereo = np.stack([soxr.resample(read(BOOK[1]), 16000, 44100)] * 2, 1)
    soundfile.write(tmp_path / "a.mp3", stereo, 44100)
    cue = r"00:00:00,000 --> 00:00:0\d,\d\d0\nHe was not .* young man\.\n\n"
    assert re.fullmatch("1\n" + cue, transcribe(TINY, tmp_path / "a.mp3", "-f", "srt"))
    piped = transcribe(TINY, "-", "-f", "vtt", input=BOOK[1].read_bytes())
    assert re.fullmatch("WEBVTT\n\n" + cue.replace(",", r"\."), piped)
