"""Which files, and which revision, a name on the hub stands for."""

import json
from pathlib import Path

import huggingface_hub
import pytest
from command import weft
from mock_hub import reply
from resolving import (
    INDEX,
    MODEL,
    NAME,
    SETTINGS,
    TO_TOKENIZE,
    cached,
    fails,
    files_in,
    resolve,
    sharded,
    with_python,
)


def test_only_the_needed_files_are_downloaded(hub):
    needed = {**MODEL, "chat_template.jinja": b"", "1_Pooling/config.json": b"{}"}
    needed["additional_chat_templates/é ?#%s.jinja"] = b"x"
    others = ["pytorch_model.bin", "onnx/model.onnx", "onnx/config.json", "model.fp16.safetensors"]
    hub.publish(needed | dict.fromkeys([*others, "vocab.json", "README.md", "q4.gguf"], b"no"))
    assert files_in(resolve()) == needed


def test_shards_are_those_that_the_index_names(hub):
    needed = sharded("a.safetensors", "b.safetensors", "a.safetensors")
    needed |= {"a.safetensors": b"a", "b.safetensors": b"b"}
    hub.publish(needed | {"consolidated.safetensors": b"ab"})
    assert files_in(resolve()) == needed
    (resolve() / "b.safetensors").resolve().unlink()
    assert files_in(resolve()) == needed


NUMBERED = {f"model-0000{i}-of-00002.safetensors": bytes([i]) for i in (1, 2)}


@pytest.mark.parametrize("rest", [SETTINGS, sharded("model-00001-of-00005.safetensors")])
def test_numbered_shards_with_no_index_or_a_stale_one(hub, rest):
    hub.publish(rest | NUMBERED)
    for name in [*rest, min(NUMBERED)]:
        with_python(huggingface_hub.hf_hub_download, name)
    assert files_in(resolve()) == rest | NUMBERED


@pytest.mark.parametrize("name", ["adapters.safetensors", "adapter_model.safetensors"])
def test_adapters_come_without_their_spare_copies(hub, name):
    needed = {"adapter_config.json": b"{}", name: b"a"}
    hub.publish(needed | {"adapters_old.safetensors": b"o", "0000100_adapters.safetensors": b"o"})
    assert files_in(resolve()) == needed


def test_weights_are_added_later_to_the_same_commit(hub):
    folder = resolve(no_weights=True)
    assert files_in(folder) == TO_TOKENIZE
    hub.publish({**MODEL, "config.json": b"newer"})
    assert resolve() == folder
    assert files_in(folder) == MODEL


def test_a_commit_that_is_gone_gives_way_to_the_branch(hub):
    resolve(no_weights=True)
    hub.commits.clear()
    commit = hub.publish({**MODEL, "config.json": b"newer"})
    assert resolve().name == commit


def test_revisions_and_refresh(hub):
    old = resolve()
    new = hub.publish({**MODEL, "config.json": b"newer"})
    proposed = hub.publish({**MODEL, "config.json": b"proposed"}, "refs/pr/1")
    hub.requests.clear()
    assert resolve() == old
    assert resolve(refresh=True).name == resolve().name == new
    assert hub.downloads() == ["config.json"]
    assert resolve(revision="refs/pr/1").name == cached("refs/refs/pr/1").read_text() == proposed
    assert resolve(revision=old.name) == old
    fails("no branch, tag or commit 'v9'", revision="v9")
    fails("no name of a branch", revision="../../x")


def test_gguf_files(hub):
    parts = {f"q8/m-0000{i}-of-00002.gguf": bytes([i]) for i in (1, 2)}
    hub.publish({"config.json": b"{}", "m-q4.gguf": b"4", "mmproj-f16.gguf": b"p", **parts})
    fails("2 GGUF files.*: m-q4.gguf, q8/m-00001-of-00002.gguf$")
    fails("no such file; its GGUF files are: m-q4.gguf, q8/", f"{NAME}/m-q5.gguf")
    assert resolve(f"{NAME}/m-q4.gguf").read_bytes() == b"4"
    assert resolve(f"{NAME}/q8/m-00002-of-00002.gguf").read_bytes() == b"\1"
    assert hub.downloads() == ["m-q4.gguf", *parts]
    fails("2 GGUF files")
    hub.publish({"only.gguf": b"1", "mmproj.gguf": b"p", "mtp-only.gguf": b"d"})
    assert resolve(refresh=True, no_weights=True).name == "only.gguf"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({**SETTINGS, "pytorch_model.bin": b"x"}, "only in pytorch_model.bin.*save_pretrained"),
        (SETTINGS, "no model.safetensors"),
        ({**sharded("a.safetensors", "b.safetensors"), "a.safetensors": b"a"}, "shard b.* missing"),
        ({"m-00001-of-00002.gguf": b"1"}, "part m-00002-of-00002.gguf is missing"),
        ({**SETTINGS, INDEX: b"{}"}, "no weight_map"),
        ({**SETTINGS, min(NUMBERED): b"1"}, "shard model-00002-of-00002.* missing"),
        *[
            ({**SETTINGS, name: b"x"}, f"it has {name}, but Weft reads")
            for name in ["weights.safetensors", "model-1-of-1.safetensors", "adapter2.safetensors"]
        ],
        *[
            ({**sharded(name), name: b"x"}, "not a file name within the folder")
            for name in ["../../../../x.safetensors", "a/../../x", "a\\..\\x", "a\0b", "/x/"]
        ],
        ({"../../../../x.gguf": b"x"}, "no GGUF file"),
    ],
)
def test_a_repository_that_cannot_be_used(hub, files, message):
    hub.publish(files)
    fails(message)
    assert not [name for name in hub.downloads() if name.endswith(("x", ".safetensors", ".bin"))]
    assert not list(Path().rglob("x*"))


def test_a_commit_from_the_hub_cannot_be_a_path(hub):
    hub.tamper = lambda request, answer: reply(200, {"sha": "../" * 13 + "x"})
    fails("names no commit")
    hub.tamper = lambda request, answer: reply(200, b"<html>Log in</html>")
    fails("not JSON")


@pytest.mark.parametrize(
    "name",
    ["./a/b", "../a", "~/a", "a b/c", "a/b/c", "a/", "a.b", "a/b.gguf", "a/b/../c.gguf", "a--b/c"],
)
def test_a_mistyped_path_never_reaches_the_hub(hub, name):
    assert "No such file or directory" in fails(None, name)
    assert not hub.requests


def test_a_path_comes_before_a_name(hub):
    Path(NAME).mkdir(parents=True)
    assert resolve(NAME) == Path(NAME)
    Path("broken").symlink_to("nowhere")
    fails("link that leads nowhere", "broken")
    fails("on the hub is owner/name", "a.gguf")
    assert not hub.requests
    fails(
        "no such file or folder.*check the spelling; if the model is private, set HF_TOKEN", "org/x"
    )


def test_the_command_takes_a_revision_and_refreshes(hub):
    def publish(word, *ref):
        model = {"type": "WordLevel", "vocab": {word: 0}, "unk_token": word}
        hub.publish({"tokenizer.json": json.dumps({"model": model}).encode()}, *ref)

    def token(*flags):
        return weft("tokenize", "--model", NAME, *flags, "x").split()[1]

    publish("old")
    assert token() == "old"
    publish("new")
    publish("tagged", "v1")
    assert [token(), token("--refresh"), token("--revision=v1")] == ["old", "new", "tagged"]
