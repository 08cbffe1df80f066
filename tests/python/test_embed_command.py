"""`weft embed` and `weft rerank` on a BERT of one block, beside the same model in NumPy."""

import json
import subprocess

import numpy as np
import pytest
from command import WEFT, run, weft
from safetensors.numpy import save_file
from scipy.special import erf, expit, softmax

WORDS = ["[UNK]", "[CLS]", "[SEP]", "[PAD]", "[MASK]", "red", "green", "blue"]
TEXTS = ["red green", "", "blue " * 20, "green"]
WIDTH, LIMIT, BLOCK = 8, 10, "bert.encoder.layer.0."
SQUARE = ["attention.self.query", "attention.self.key", "attention.self.value"]
SQUARE += ["attention.output.dense", "intermediate.dense", "output.dense"]
SHAPES = {BLOCK + name: (WIDTH, WIDTH) for name in SQUARE} | {
    BLOCK + "attention.output.LayerNorm": (WIDTH,),
    BLOCK + "output.LayerNorm": (WIDTH,),
    "bert.embeddings.LayerNorm": (WIDTH,),
    "bert.pooler.dense": (WIDTH, WIDTH),
    "classifier": (1, WIDTH),
}
TABLES = {"word": len(WORDS), "position": LIMIT, "token_type": 2}
draw = np.random.default_rng(0).standard_normal
WEIGHTS = {f"{name}.weight": draw(shape) / 2 for name, shape in SHAPES.items()}
WEIGHTS |= {f"{name}.bias": draw(shape[0]) / 2 for name, shape in SHAPES.items()}
WEIGHTS |= {f"bert.embeddings.{k}_embeddings.weight": draw((n, WIDTH)) for k, n in TABLES.items()}


def layer(name, x):
    weight, bias = WEIGHTS[name + ".weight"], WEIGHTS[name + ".bias"]
    if weight.ndim == 2:
        return x @ weight.T + bias
    return (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True) * weight + bias


def states(first, second=()):
    words = ["[CLS]", *first, "[SEP]", *second]
    rows = [list(map(WORDS.index, words)), range(len(words))]
    rows.append([int(place > len(first) + 1) for place in rows[1]])
    tables = [WEIGHTS[f"bert.embeddings.{name}_embeddings.weight"] for name in TABLES]
    x = layer("bert.embeddings.LayerNorm", sum(t[r] for t, r in zip(tables, rows, strict=True)))
    query, key, value = (layer(BLOCK + name, x) for name in SQUARE[:3])
    mixed = softmax(query @ key.T / WIDTH**0.5, -1) @ value
    x = layer(BLOCK + "attention.output.LayerNorm", x + layer(BLOCK + SQUARE[3], mixed))
    inner = layer(BLOCK + SQUARE[4], x)
    fed = layer(BLOCK + SQUARE[5], inner * (1 + erf(inner / 2**0.5)) / 2)
    return layer(BLOCK + "output.LayerNorm", x + fed)


VECTORS = np.array([states(text.split()[: LIMIT - 2]).mean(0) for text in TEXTS])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    config = {"model_type": "bert", "vocab_size": len(WORDS), "max_position_embeddings": LIMIT}
    config |= {"hidden_size": WIDTH, "intermediate_size": WIDTH}
    config |= {"num_hidden_layers": 1, "num_attention_heads": 1}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "vocab.txt").write_text("\n".join(WORDS))
    save_file({k: v.astype(np.float32) for k, v in WEIGHTS.items()}, folder / "model.safetensors")
    return ["--model", folder]


def assert_near(got, wanted):
    np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-4)


def test_vectors_come_as_lines_or_json(model):
    assert_near(np.loadtxt(weft("embed", *model, *TEXTS).splitlines()), VECTORS)
    answer = json.loads(weft("embed", *model, "--json", "--dimensions", "3", *TEXTS))
    assert_near(answer["embeddings"], VECTORS[:, :3])
    assert answer["truncated"] == [2]


@pytest.mark.parametrize("start, ending, last", [("", "\n", ""), ("\ufeff", "\r\n", "\r\n")])
def test_lines_of_several_windows_keep_their_order(model, tmp_path, start, ending, last):
    data = (start + ending.join(TEXTS * 1100) + last).encode()
    (tmp_path / "lines").write_bytes(data)
    flags = ["--file", tmp_path / "lines", "-o", tmp_path / "out.npy", "--json"]
    answer = json.loads(weft("embed", *model, *flags))
    assert answer == {"shape": [4400, WIDTH], "truncated": list(range(2, 4400, 4))}
    assert_near(np.load(tmp_path / "out.npy"), np.tile(VECTORS, (1100, 1)))
    piped = json.loads(weft("embed", *model, "--json", "--file", "-", stdin=data))
    assert_near(piped["embeddings"], np.tile(VECTORS, (1100, 1)))


@pytest.mark.parametrize(
    "data, cause",
    [(b"", "it is empty"), (b"red\ncaf\xe9", "line 2 is not"), ("red".encode("utf-16"), "UTF-16")],
)
def test_a_bad_file_leaves_the_old_output(model, tmp_path, data, cause):
    (tmp_path / "out.npy").write_text("old")
    flags = ["--file", "-", "-o", tmp_path / "out.npy"]
    assert cause in weft("embed", *model, *flags, stdin=data, status=1)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_cut_texts_and_blank_lines_are_reported(model):
    lines = "\n".join(TEXTS).encode()
    done = subprocess.run([WEFT, "embed", *model, "-f", "-"], input=lines, capture_output=True)
    assert b"1 text was truncated to 10 tokens: line 3" in done.stderr
    assert b"blank lines count as texts; found 1, first line 2" in done.stderr


def test_search_gives_the_nearest(model):
    found = json.loads(weft("embed", *model, "--json", "-q", TEXTS[3], "-k", "2", *TEXTS))
    units = VECTORS / np.linalg.norm(VECTORS, axis=1, keepdims=True)
    order = np.argsort(-units @ units[3])[:2]
    assert [(r["index"], r["text"]) for r in found["results"]] == [(i, TEXTS[i]) for i in order]
    assert_near([r["score"] for r in found["results"]], (units @ units[3])[order])


def test_the_example_names_the_file_and_line_of_each_passage(model, tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / "a.txt").write_bytes(b"red\r\n\r\ngreen" + b" " * 60 + b"\r\n \r\ngreen")
    (tmp_path / "deep" / "b.txt").write_text("\n" + TEXTS[2])
    for name, content in {".hidden": b"green", "binary": b"green\0", "latin": b"caf\xe9"}.items():
        (tmp_path / name).write_bytes(content)
    places = {0: "a.txt:1:", 2: "deep/b.txt:2:", 3: "a.txt:5:"}
    units = VECTORS / np.linalg.norm(VECTORS, axis=1, keepdims=True)
    cosines = units @ units[3]
    order = sorted(places, key=lambda i: -cosines[i])
    rows = [line.split() for line in run("search", model[1], tmp_path, TEXTS[3]).splitlines()[1:]]
    assert [row[:2] for row in rows] == [
        [f"{cosines[i]:.2f}", f"{tmp_path}/{places[i]}"] for i in order
    ]


def test_rerank_prints_the_best_first(model):
    pairs = [states(["red"], [*text.split()[: LIMIT - 4], "[SEP]"])[0] for text in TEXTS]
    scores = expit(layer("classifier", np.tanh(layer("bert.pooler.dense", np.array(pairs)))))[:, 0]
    rows = [line.split("\t") for line in weft("rerank", *model, "-q", "red", *TEXTS).splitlines()]
    assert [row[1:] for row in rows] == [[str(i + 1), TEXTS[i]] for i in np.argsort(-scores)]
    assert_near([float(row[0]) for row in rows], np.sort(scores)[::-1])


def test_flags_that_do_not_go_together(model):
    assert "expected a text" in weft("embed", *model, status=2)
    assert "not both" in weft("embed", *model, "--file", "lines", "red", status=2)
    assert ".npy" in weft("embed", *model, "-o", "vectors.csv", "red", status=2)
