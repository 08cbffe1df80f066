"""libmlxc against MLX itself: the results of ops, the tags of failures, and GGUF files."""

import re

import gguf
import mlx.core as mx
import numpy as np
import pytest
from mlxc_binding import FOLDERS, MlxError, Spaced, call, check, ffi, lib, stream, to_numpy
from mlxc_cases import CASES, FAILURES, function_for


def spaced(value):
    if isinstance(value, np.ndarray):
        return Spaced(value)
    return [spaced(item) for item in value] if isinstance(value, list) else value


def to_mlx(value):
    if isinstance(value, Spaced):
        return mx.as_strided(mx.array(value.longer), value.shape, value.steps)
    if isinstance(value, np.ndarray | np.generic):
        return mx.array(np.asarray(value))
    if isinstance(value, type):
        return getattr(mx, np.dtype(value).name)
    return [to_mlx(item) for item in value] if isinstance(value, list) else value


def ask_mlx(name, arguments, oracle):
    results = oracle(function_for(name), *map(to_mlx, arguments))
    return [np.asarray(a) for a in (results if isinstance(results, list | tuple) else [results])]


def assert_same(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    # Clients read data without asking for strides wherever MLX's is row-major.
    assert actual.flags.c_contiguous or not expected.flags.c_contiguous
    if expected.dtype.kind in "fc":
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-5 * scale)
    else:
        np.testing.assert_array_equal(actual, expected)


def in_order(values, *vectors):
    """Eigenvalues may come in any order, and their vectors with any sign or phase."""
    order = np.argsort(values.round(3))
    return [values[order], *((v / v[0] * abs(v[0]))[:, order] for v in vectors)]


def each(cases):
    return pytest.mark.parametrize("name, arguments, oracle", cases, ids=[c[0] for c in cases])


@each(CASES)
@pytest.mark.parametrize("layout", [list, spaced], ids=["dense", "views"])
def test_op_gives_what_mlx_gives(name, arguments, oracle, layout):
    arguments = layout(list(arguments))
    actual, expected = call(name, *arguments), ask_mlx(name, arguments, oracle)
    if name.startswith("linalg_eig"):
        actual, expected = in_order(*actual), in_order(*expected)
    for result, wanted in zip(actual, expected, strict=True):
        assert_same(result, wanted)


@each(FAILURES)
def test_failure_has_the_tag_that_mlx_gives(name, arguments, oracle):
    with pytest.raises((ValueError, RuntimeError, IndexError)) as expected:
        ask_mlx(name, arguments, oracle)
    with pytest.raises(MlxError) as actual:
        call(name, *arguments)
    # Some of MLX's messages have no tag. All of ours do.
    tag = re.match(r"\[[\w:]+\]", str(expected.value))
    assert str(actual.value).startswith(tag[0] if tag else "["), (actual.value, expected.value)


def write_gguf(path, kind, weights):
    writer = gguf.GGUFWriter(path, "test")
    blocks = gguf.quantize(weights, kind)
    writer.add_tensor("layer.weight", blocks, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return blocks


def load_gguf(path):
    contents, keys = ffi.new("mlx_io_gguf *"), ffi.new("mlx_vector_string *")
    array, key, arrays = ffi.new("mlx_array *"), ffi.new("char **"), {}
    check(lib.mlx_load_gguf(contents, bytes(path), stream))
    check(lib.mlx_io_gguf_get_keys(keys, contents[0]))
    for index in range(lib.mlx_vector_string_size(keys[0])):
        check(lib.mlx_vector_string_get(key, keys[0], index))
        check(lib.mlx_io_gguf_get_array(array, contents[0], key[0]))
        arrays[ffi.string(key[0]).decode()] = to_numpy(array[0])
    lib.mlx_array_free(array[0])
    lib.mlx_vector_string_free(keys[0])
    lib.mlx_io_gguf_free(contents[0])
    return arrays


@pytest.mark.parametrize("name", ["Q4_0", "Q4_1", "Q8_0", "Q5_0"])
def test_quantised_gguf_loads_as_in_mlx(name, tmp_path):
    path, kind = tmp_path / "model.gguf", gguf.GGMLQuantizationType[name]
    blocks = write_gguf(path, kind, np.random.default_rng(0).normal(size=(3, 64)).astype("f"))
    if name == "Q5_0":  # which MLX cannot read; those that it can become float16
        expected = {"layer.weight": gguf.dequantize(blocks, kind).astype(np.float16)}
    else:
        expected = {key: np.array(a) for key, a in mx.load(str(path)).items()}
    actual = load_gguf(path)
    assert actual.keys() == expected.keys()
    for key, array in expected.items():
        assert_same(actual[key], array)


def test_every_op_has_a_case():
    """tests/mlx-c/coverage.cmake holds the C tests to all other functions."""
    topics = ("ops", "fft", "linalg", "random", "fast")
    text = "".join((FOLDERS[0] / f"mlx/c/{topic}.h").read_text() for topic in topics)
    ops = set(re.findall(r"int mlx_(\w+)\(\s*mlx_\w*array \*res", text))
    assert ops == {name for name, *_ in CASES}
