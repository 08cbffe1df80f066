"""The `weft` command itself: its flags, help, manual page and completion."""

import json
import re
import shutil
import subprocess

import pytest
from command import WEFT, weft


def test_info_follows_the_environment(monkeypatch):
    monkeypatch.setenv("WEFT_THREADS", "3")
    monkeypatch.setenv("WEFT_DEVICE", "cpu")
    info = json.loads(weft("info", "--json"))
    assert info["threads"] == 3
    assert [device["name"] for device in info["devices"] if device["default"]] == ["cpu"]
    assert all(library["found"] == (library["error"] is None) for library in info["libraries"])
    assert f"CPU ({info['instruction_set']}, 3 threads)" in weft("info")
    monkeypatch.setenv("WEFT_ISA", "none")
    assert "WEFT_ISA" in weft("info", status=1)


def test_misuse_of_the_command_is_explained():
    assert "inspect" in weft("--help")
    assert weft("inspect", "--help") == weft("help", "inspect")
    assert "Usage" in weft(status=2)
    assert "no command x" in weft("x", status=2)
    assert "no flag --x" in weft("info", "--x", status=2)
    assert "expected FILE" in weft("inspect", status=2)
    assert "did not expect b" in weft("inspect", "a", "b", status=2)
    assert "--json: No such file" in weft("inspect", "--", "--json", status=1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "expected --prompt TEXT"),
        (["-p"], "a value must follow -p"),
        (["-p=a", "--temp", "hot"], "--temp takes a number from 0 to 1000000, not hot"),
        (["-p=a", "--top-p=nan"], "--top-p takes a number from 0 to 1, not nan"),
        (["-p=a", "-m", "1.5"], "--max-tokens takes a whole number"),
        (["-p=a", "--seed", "9" * 30], f"--seed takes a whole number from 0 to {2**63 - 1},"),
        (["-p=a", "-m1.5"], "--max-tokens takes a whole number from -1 to 1000000000, not 1.5"),
        (["-prompt", "a"], "there is no flag -prompt"),
        (["-p=a", "--dtype", "float"], "--dtype takes one of"),
        (["-p=a", "--logit-bias", "cat=1"], "--logit-bias takes"),
        (["-p=a", "--logprobs", "1"], "--logprobs needs --json"),
        (["-p=a", "--kv-group-size", "32"], "--kv-group-size needs --kv-bits"),
        (["-p=a", "--num-draft-tokens", "2"], "--num-draft-tokens needs --draft-model"),
        (["-p=a", "--xtc-threshold", "0.2"], "--xtc-threshold needs --xtc-probability"),
        (["-p=a", "--json=1"], "no value goes with"),
    ],
)
def test_values_are_checked_before_the_model_is_sought(words, message):
    assert message in weft("generate", "--model", "./absent", *words, status=2)


def test_a_flag_that_would_do_nothing_is_refused():
    convert = ["convert", "--model", "./absent", "--q-bits", "8"]
    assert "--q-bits needs --quantize" in weft(*convert, status=2)
    assert "./absent" in weft(*convert, "-q", status=1)
    assert "--top-k needs --query" in weft("embed", "--model", "./absent", "-k3", "a", status=2)
    assert "with --kv-bits: " in weft("help", "chat")


def flags_by_command():
    names = re.findall(r"^  (\w+)", weft("--help"), re.M)
    return {n: set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", weft("help", n), re.M)) for n in names}


def test_the_manual_page_has_every_flag():
    page = weft("manual").replace(r"\-", "-")
    for name, flags in flags_by_command().items():
        entry = page.split(rf".SS \&weft {name}", 1)[1].split("\n.SS")[0]
        assert all(flag in entry for flag in flags), name


def complete_in_bash(*words):
    script = 'source <("$0" completion bash); COMP_WORDS=(weft "$@") COMP_CWORD=$#;'
    script += '_weft weft "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"'
    return set(subprocess.check_output(["bash", "-c", script, WEFT, *words], text=True).split())


def test_bash_completes_commands_flags_and_choices():
    assert complete_in_bash("c") == {"chat", "classify", "convert", "completion"}
    assert complete_in_bash("chat", "--dtype", "f") == {"float32", "float16"}
    assert complete_in_bash("generate", "--prompt", "") == set()
    assert complete_in_bash("completion", "z") == {"zsh"}
    for name, flags in flags_by_command().items():
        assert complete_in_bash(name, "--") == flags | {"--help"}


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_accept_their_script(shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    subprocess.run([shell, "-n"], input=weft("completion", shell), text=True, check=True)
