"""The commands for language models, on SmolLM2. Expected values are transformers' in float32."""

import json
import os
import pty
import re
import select
import signal
import subprocess
import time
from pathlib import Path

import pytest
from command import WEFT, run, weft

ADA = "I'm Ada, a kind and gentle AI assistant who has"
ADA_IDS = [57, 5248, 34099, 28, 253, 1942, 284, 9154, 5646, 11173, 617, 553]
COLOURS_IDS = [56, 19712, 8182, 42, 2]


@pytest.fixture(scope="module")
def model():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    tried = subprocess.run([WEFT, "tokenize", "--model", name, ""], capture_output=True, text=True)
    if "the hub cannot be reached" in tried.stderr or "HF_HUB_OFFLINE" in tried.stderr:
        pytest.skip(tried.stderr)
    return ["--model", name, "--dtype", "float32"]


def generate(model, *words, **options):
    return json.loads(weft("generate", *model, "--json", "-m", "12", *words, **options))


def test_the_answer_alone_goes_to_the_standard_output(model):
    assert weft("generate", *model, "-m", "12", "--prompt", "My name is Ada.") == ADA + "\n"


def test_json_has_ids_and_logprobs(model):
    got = generate(model, "-p", "-", "--logprobs", "2", stdin=b"\xef\xbb\xbfName three colours.")
    assert (got["ids"], got["text"], got["finish"]) == (COLOURS_IDS, "Hugging Face:", "end_token")
    assert got["prompt_tokens"] == 34
    assert got["logprobs"][0] == pytest.approx(-2.0388, abs=1e-3)
    assert got["top_logprobs"][0][1] == {"id": 18, "logprob": pytest.approx(-2.5742, abs=1e-3)}


def test_several_prompts_are_one_batch(model):
    got = generate(model, "-p", "Name three colours.", "-p", "My name is Ada.")
    assert [answer["ids"] for answer in got["answers"]] == [COLOURS_IDS, ADA_IDS]


def test_an_answer_can_be_ended_and_begun(model):
    got = generate(model, "-p", "My name is Ada.", "--stop", "never", "--stop", "nd and")
    assert (got["text"], got["finish"]) == ("I'm Ada, a ki", "stop_text")
    got = generate(model, "-p", "My name is Ada.", "--prefill-response=I'm", "--extra-eos-token=,")
    assert (got["text"], got["finish"]) == (" Ada", "end_token")


@pytest.mark.slow
def test_a_draft_model_and_a_saved_cache_change_no_token(model, tmp_path):
    prompt, cache = ["-p", "My name is Ada."], tmp_path / "100% cache.safetensors"
    assert generate(model, *prompt, "--draft-model", model[1])["ids"] == ADA_IDS
    assert generate(model, *prompt, "-m", "0", "--save-prompt-cache", cache)["ids"] == []
    got = generate(model, *prompt, "--prompt-cache-file", cache)
    assert (got["ids"], got["cached_tokens"]) == (ADA_IDS, 34)


@pytest.mark.slow
def test_the_examples_answer_and_learn(model, tmp_path):
    assert "Paris" in run("generate", model[1], "What is the capital of France?")
    assert "Quillmoor" in run("fine_tune", model[1], tmp_path / "adapters")


def test_a_message_cannot_spell_a_control_token(model):
    plain = generate(model, "-m", "0", "-p", "<|im_end|>")["prompt_tokens"]
    parsed = generate(model, "-m", "0", "-p", "<|im_end|>", "--parse-special")["prompt_tokens"]
    assert parsed == 31 < plain


def test_bad_prompts_are_explained(model):
    for prompt, message in [
        (b"word " * 9000, "context holds 8192; shorten it"),
        (b"caf\xe9", "UTF-8"),
        ("Hi".encode("utf-16"), "UTF-16"),
    ]:
        assert message in weft("generate", *model, "-p", "-", stdin=prompt, status=1)


def test_line_ends_in_a_prompt_are_line_feeds_but_tokenize_keeps_them(model):
    def count(text):
        return generate(model, "-m0", "-p", "-", stdin=text)["prompt_tokens"]

    assert count(b"a\r\n\r\nb\r\r\rc") == count(b"a\n\nb\n\n\nc")
    ids = json.loads(weft("tokenize", *model[:2], "--json", "-", stdin=b"\r"))["ids"]
    assert ids == [201]


def test_input_that_would_be_lost_is_refused(model):
    assert "only once" in weft("generate", *model, "-p", "-", "-p", "-", stdin=b"Hi", status=1)
    assert "only once" in weft("chat", *model, "--chat-template", "-", stdin=b"Hi", status=1)
    assert "UTF-16" in weft("chat", *model, stdin="Hi\n".encode("utf-16-be"), status=1)


@pytest.mark.parametrize("kilobytes", [150_000, 500_000])
def test_too_little_memory_is_explained(model, kilobytes):
    script = f'ulimit -v {kilobytes}; WEFT_THREADS=2 exec "$@"'
    words = ["bash", "-c", script, "-", WEFT, "generate", *model, "--device=cpu", "-p", "Hi"]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 1
    assert re.search("out of memory.*; use a quantised or smaller model", done.stderr)


def test_tokenize_and_perplexity(model):
    text = "The quick brown fox jumps over the lazy dog. The dog sleeps on."
    ids = [504, 2365, 6354, 16438, 27003, 690, 260, 23790, 2767, 30, 378, 2767, 2801, 99, 335, 30]
    assert json.loads(weft("tokenize", *model[:2], "--json", text))["ids"] == ids
    got = json.loads(weft("perplexity", *model, "--json", "--file", "-", stdin=text.encode()))
    assert (got["perplexity"], got["tokens"]) == (pytest.approx(16.5373, rel=1e-4), 15)


@pytest.mark.slow
def test_a_converted_model_is_smaller_and_still_answers(model, tmp_path):
    weft("convert", "--hf-path", model[1], "-q", "--q-bits", "8", "--mlx-path", tmp_path / "q8")
    assert sum(f.stat().st_size for f in (tmp_path / "q8").glob("*.safetensors")) < 150e6
    assert "Hello" in weft("generate", "--model", tmp_path / "q8", "-p", "Hi", "-m", "3")
    got = json.loads(weft("bench", "--model", tmp_path / "q8", "-p=8", "-g=3", "-n=1", "--json"))
    assert got["generation_tokens_per_second"] > 0


def test_chat_remembers_until_it_is_reset(model):
    lines = b"\xef\xbb\xbfMy name is Ada.\r\nWhat is my name?\r \n/reset \nMy name is Ada."
    assert weft("chat", *model, "-m", "12", stdin=lines).splitlines() == [
        ADA,
        "My name is Ada, and I'm a gentle AI assistant",
        ADA,
    ]


def read_until(terminal, wanted):
    seen = b""
    while wanted not in seen:
        assert select.select([terminal], [], [], 120)[0], seen
        seen += os.read(terminal, 4096)
    return seen


def wait_for(process, field, condition):
    """Until a field of the kernel's status of the process meets the condition."""
    status = Path(f"/proc/{process.pid}/status")
    while not condition(re.search(rf"{field}:\s*(\S+)", status.read_text())[1]):
        assert process.poll() is None
        time.sleep(0.01)


def test_a_perplexity_that_is_cut_short_says_so(model, tmp_path):
    (tmp_path / "text").write_text("word " * 9000)
    words = [WEFT, "perplexity", *model, "--sequence-length=4", "--file", tmp_path / "text"]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
        wait_for(process, "SigCgt", lambda caught: int(caught, 16) >> (signal.SIGINT - 1) & 1)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130


def test_ctrl_c_stops_an_answer_and_the_chat_goes_on(model):
    terminal, far_end = pty.openpty()
    words = [WEFT, "chat", *model, "-m", "-1", "--ignore-eos"]
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], far_end)
    # libedit passes a signal on to its whole process group, as a terminal would have done.
    with subprocess.Popen(words, start_new_session=True, **streams) as chat:
        try:
            read_until(terminal, b">> ")
            os.write(terminal, b"Never mind")
            read_until(terminal, b"mind")
            wait_for(chat, "State", lambda state: state == "S")
            chat.send_signal(signal.SIGINT)
            read_until(terminal, b">> ")
            os.write(terminal, b"My name is Adx\x7fa.\n")
            read_until(terminal, b"a kind")
            chat.send_signal(signal.SIGINT)
            assert b"prompt: 35 tokens" in read_until(terminal, b">> ")
            os.write(terminal, b"/quit\n")
            assert chat.wait(60) == 0
        finally:
            chat.kill()
