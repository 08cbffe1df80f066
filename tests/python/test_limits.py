"""Input past a parser's documented limit is refused, under a cap on memory and on time."""

import contextlib
import gzip
import json
import resource
import struct
import time
import zlib
from pathlib import Path

import pytest
from binding import WeftError, models, wf

MIB = 2**20


@contextlib.contextmanager
def refusal(text, room):
    """The process may map only `room` more bytes meanwhile."""
    models()
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    before, start = resource.getrlimit(resource.RLIMIT_AS), time.thread_time()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + room, before[1]))
    try:
        with pytest.raises(WeftError, match=text):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)
    assert time.thread_time() - start < 5


def test_the_cap_holds():
    with refusal("out of memory", 32 * MIB):
        wf.eval([wf.add(wf.arange(0, 2**28, 1, "float32"), 1)])


def safetensors(shape):
    header = json.dumps({"x": {"dtype": "U8", "shape": shape, "data_offsets": [0, 1]}}).encode()
    return struct.pack("<Q", len(header)) + header + b"\0"


def npy(shape):
    header = f"{{'descr': '|u1', 'fortran_order': False, 'shape': {shape}}}\n".encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header


def npz(packed_size, size):
    """Its one member claims to unpack to `size` bytes."""
    shared = struct.pack("<5H3I2H", 20, 0, 8, 0, 0, 0, packed_size, size, 5, 0)
    member = b"PK\3\4" + shared + b"x.npy" + bytes(packed_size)
    entry = b"PK\1\2\x14\0" + shared + bytes(14) + b"x.npy"
    return member + entry + b"PK\5\6" + struct.pack("<4H2IH", 0, 0, 1, 1, 51, len(member), 0)


def gguf(tensor_count, entry_count, rest=bytes(64)):
    return b"GGUF" + struct.pack("<I2Q", 3, tensor_count, entry_count) + rest


def gguf_list(value):
    return gguf(0, 1, struct.pack("<Q", 1) + b"k" + struct.pack("<I", 9) + value)


def function(count):
    start = b"WEFTFUNC" + struct.pack("<3I", 1, 0, count)
    return start + struct.pack("<I", zlib.crc32(start))


def tokenizer(**parts):
    model = {"type": "WordLevel", "vocab": {"a": 0}, "unk_token": "a"}
    return json.dumps({"model": model} | parts).encode()


IDX = b"\0\0\x08\2" + struct.pack(">2I", 2**20, 2**20)
FUSES = {"type": "Sequence", "decoders": 49 * [{"type": "Fuse"}]}
HIGH_ID = {"type": "WordLevel", "vocab": {"a": 2**24}, "unk_token": "a"}

# A loader, a file's name, its start, the size that zeros fill it up to, and a part of the message.
FILES = [
    ("load", "header.safetensors", struct.pack("<Q", 101 * 10**6) + b"{", 128 * MIB, "not a safet"),
    ("load", "axes.safetensors", safetensors(17 * [1]), 0, "the limit is 16"),
    ("load", "size.safetensors", safetensors([2**40]), 0, "do not fit"),
    ("load", "size.json", b"{", 257 * MIB, "256 MiB"),
    ("load", "depth.json", 10**5 * b"[", 0, "nested too deeply"),
    (
        "load",
        "header.npy",
        b"\x93NUMPY\2\0" + struct.pack("<I", 2 * MIB),
        3 * MIB,
        "the limit is 1048576",
    ),
    ("load", "size.npy", npy((2**40,)), 0, "cut short"),
    ("load", "size.npz", npz(2 * MIB, 1025 * MIB), 0, "unpack_limit"),
    ("load", "tensors.gguf", gguf(2**32, 0), 0, "is false"),
    ("load", "entries.gguf", gguf(0, 2**32), 0, "is false"),
    ("load", "items.gguf", gguf_list(struct.pack("<IQ", 8, 2**32)), 0, "is false"),
    ("load", "depth.gguf", gguf_list(10**4 * struct.pack("<IQ", 9, 1)), 0, "more than 16"),
    ("load_idx", "size.idx", IDX, 0, "cut short"),
    ("load_idx", "size.gz", gzip.compress(IDX), 0, "cut short"),
    ("compiled_load", "arrays.weft", function(2**31), 0, "too long"),
    ("tokenizer_load", "id.json", tokenizer(model=HIGH_ID), 0, "not from 0 to"),
    ("tokenizer_load", "steps.json", tokenizer(decoder=FUSES), 0, "48 steps"),
]


@pytest.mark.parametrize(
    ("loader", "name", "start", "size", "text"), FILES, ids=[f[1] for f in FILES]
)
def test_a_file(tmp_path, monkeypatch, loader, name, start, size, text):
    monkeypatch.chdir(tmp_path)  # so that `text` cannot match the path
    with Path(name).open("wb") as file:
        file.write(start)
        file.truncate(max(size, len(start)))
    with refusal(text, size + 32 * MIB):
        assert not getattr(models(), loader)(name)
        wf.raise_last_error()


@pytest.mark.slow
def test_json_of_too_many_values(tmp_path):
    (tmp_path / "a.json").write_bytes(b"[" + 2**23 * b"0," + b"0]")
    with refusal(r"2\^23 values", 384 * MIB):
        assert not wf.load(tmp_path / "a.json")
        wf.raise_last_error()


def doubling(start):
    return (
        f"{{% set n = namespace(x={start}) %}}"
        "{% for i in range(99) %}{% set n.x = n.x + n.x %}{% endfor %}"
    )


TEMPLATES = {
    "1 MiB": (MIB + 1) * "a",
    "100 deep": 5000 * "{% if 1 %}",
    "500 deep": "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
    "steps": "{% set s = 'a' * 999999 %}{% for i in range(99999) %}{{ 'b' in s }}{% endfor %}",
    "16 MiB": doubling("'ab'"),
    "256 MiB": doubling("[0]"),
    "100000 items": "{{ range(10**9) }}",
}


@pytest.mark.parametrize("text", TEMPLATES)
def test_a_template(text):
    variables = json.dumps({"messages": [{"role": "user", "content": "Hi"}]})
    options = {"chat_template": TEMPLATES[text], "variables": variables}
    with refusal(text, 300 * MIB):
        assert not models().chat_render(None, None, 0, **options)
        wf.raise_last_error()
