"""A small model, and calls of wf_hub_resolve and of huggingface_hub on one cache."""

import hashlib
import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest
from binding import LIBRARY, WeftError, models, wf

NAME, TOKEN = "org/model", "hf_made_up"
WEIGHTS = random.Random(0).randbytes(300_000)
BLOB = hashlib.sha256(WEIGHTS).hexdigest()
SETTINGS = {
    f"{name}.json": b'{"file": "%s"}' % name.encode()
    for name in ["config", "generation_config", "tokenizer", "tokenizer_config"]
}
TO_TOKENIZE = {name: data for name, data in SETTINGS.items() if "generation" not in name}
MODEL = {**SETTINGS, "model.safetensors": WEIGHTS}
INDEX = "model.safetensors.index.json"


def cached(*parts):
    return Path("home/hub/models--org--model", *parts)


def partial():
    cached("blobs").mkdir(parents=True, exist_ok=True)
    return cached("blobs", f"{BLOB}.incomplete")


def resolve(name=NAME, progress=None, **options):
    if progress:
        options["progress"] = wf.ffi.callback(
            "wf_hub_progress",
            lambda file, done, total, _: progress(wf.ffi.string(file), done, total),
        )
    path = models().hub_resolve(name, **options) or models().raise_last_error()
    return Path(os.fsdecode(wf.ffi.string(path)))


def fails(pattern, *values, **options):
    with pytest.raises(WeftError, match=pattern) as caught:
        resolve(*values, **options)
    return str(caught.value)


def files_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def with_python(function, *values, **options):
    place = {"endpoint": os.environ["HF_ENDPOINT"], "cache_dir": Path("home/hub").resolve()}
    return Path(function(NAME, *values, token=False, **place, **options))


def in_process():
    """Resolves in a new process, which prints the path and whether libcurl is loaded."""
    program = """if True:
        import ctypes, sys
        resolve = ctypes.CDLL(sys.argv[1]).wf_hub_resolve
        resolve.restype = ctypes.c_char_p
        print(resolve(b"org/model", None).decode(), "libcurl" in open("/proc/self/maps").read())"""
    command = [sys.executable, "-S", "-c", program, LIBRARY.with_name("libweft-models.so")]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def sharded(*shards):
    weight_map = {f"tensor{i}": shard for i, shard in enumerate(shards)}
    return {**SETTINGS, INDEX: json.dumps({"weight_map": weight_map}).encode()}
