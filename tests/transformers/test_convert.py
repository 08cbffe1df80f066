"""What wf_lm_convert writes loads in Weft and mlx-lm alike, and so does what mlx-lm writes."""

import json

import mlx.core as mx
import numpy as np
import pytest
from mlx.utils import tree_flatten
from mlx_lm.utils import load_model, quantize_model
from running import Model, assert_close, expected, some_ids, wf

NAMES = [
    *["llama", "llama3", "yarn", "mistral", "qwen2", "qwen3", "qwen3_moe", "phi3", "gemma3"],
    *["gemma3-vision", "lfm2", "qwen3_5", "qwen3_5-vision", "gpt2"],
]
# mlx-lm ignores Mistral's sliding window, so these fit in it.
IDS = some_ids(1, 9)


def in_mlx(model):
    return np.array(model(mx.array(IDS)).astype(mx.float32))


def in_weft(folder):
    return Model(folder, dtype=np.float32)(IDS)


@pytest.mark.parametrize("name", NAMES)
def test_a_dense_copy(tiny, name, tmp_path):
    model, folder = tiny(name)
    wf.lm_convert(folder, tmp_path)
    assert_close(in_weft(tmp_path), expected(model, IDS))
    assert_close(in_mlx(load_model(tmp_path)[0]), expected(model, IDS), 1e-3)


@pytest.mark.parametrize("name", NAMES)
def test_a_quantised_copy(tiny, name, tmp_path):
    model, folder = tiny(name)
    wf.lm_convert(folder, tmp_path, quantize=True, bits=8)
    got, dense = in_weft(tmp_path), expected(model, IDS)
    assert_close(got, in_mlx(load_model(tmp_path)[0]), 1e-3)
    assert 1e-4 < np.linalg.norm(got - dense) / np.linalg.norm(dense) < 0.1


@pytest.mark.parametrize("mode", ["affine", "mxfp4", "mxfp8", "nvfp4"])
def test_each_mode_rounds_as_mlx_does_and_dequantises(tiny, mode, tmp_path):
    folder, packed, dense = tiny("qwen3_moe")[1], tmp_path / "packed", tmp_path / "dense"
    wf.lm_convert(folder, dense)
    theirs = quantize_model(*load_model(dense), None, None, mode=mode)[0]
    wf.lm_convert(folder, packed, quantize=True, mode=getattr(wf.lib, f"WF_QUANT_{mode.upper()}"))
    wanted, got = dict(tree_flatten(theirs.parameters())), mx.load(packed / "model.safetensors")
    assert got.keys() == wanted.keys()
    assert all(mx.array_equal(got[key], wanted[key]) for key in got)
    load_model(packed)
    wf.lm_convert(packed, tmp_path / "back", dequantize=True)
    assert "quantization" not in json.loads((tmp_path / "back" / "config.json").read_text())
    assert_close(in_weft(tmp_path / "back"), in_weft(packed))


@pytest.mark.parametrize("name", NAMES)
def test_a_folder_that_mlx_lm_quantised_module_by_module(tiny, name, tmp_path):
    def choose(path, _):
        if path.endswith(("down_proj", "c_proj", "w2")):
            return {"bits": 6, "group_size": 32}
        return not path.endswith("o_proj")

    wf.lm_convert(tiny(name)[1], tmp_path / "dense")
    theirs, config = quantize_model(*load_model(tmp_path / "dense"), 32, 4, quant_predicate=choose)
    (folder := tmp_path / "theirs").mkdir()
    (folder / "config.json").write_text(json.dumps(config))
    mx.save_safetensors(folder / "model.safetensors", dict(tree_flatten(theirs.parameters())))
    assert_close(in_weft(folder), in_mlx(theirs), 1e-3)
    wf.lm_convert(folder, tmp_path / "again")
    assert_close(in_weft(tmp_path / "again"), in_mlx(theirs), 1e-3)


def test_a_dtype_reaches_weights_scales_and_settings(tiny, tmp_path):
    wf.lm_convert(tiny("llama")[1], tmp_path, dtype=np.float16, quantize=True)
    dtypes = [array.dtype for array in mx.load(tmp_path / "model.safetensors").values()]
    assert {str(dtype) for dtype in dtypes} == {"mlx.core.float16", "mlx.core.uint32"}
    assert json.loads((tmp_path / "config.json").read_text())["dtype"] == "float16"
    assert Model(tmp_path).info.dtype == wf.lib.WF_FLOAT16
