"""The Metal kernels of the installed mlx-lm and mlx-vlm, run by libmlxc and held against plain ops.

MLX is told that it has Metal, and its metal_kernel is replaced, so this needs a process of its own:

    PYTHONPATH=tests/python pytest tests/kernels/published.py

With KERNELS_FOR_CUDA=1, each kernel is compiled with NVRTC too. It runs where WEFT_DEVICE says.
"""

import importlib
import importlib.metadata
import os
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import ModuleType, SimpleNamespace

import mlx.core as mx
import numpy as np
import pytest
from command import weft
from mlxc_binding import DTYPES, check, ffi, lib, stream

made, launched = set(), []


def dtype_name(dtype):
    return str(dtype).removeprefix("mlx.core.")


def to_handle(array, stack):
    data = np.array(array.reshape(-1).view(mx.uint8)).tobytes()
    dtype = DTYPES.index(dtype_name(array.dtype))
    handle = lib.mlx_array_new_data(data, list(array.shape), array.ndim, dtype)
    stack.callback(lib.mlx_array_free, handle)
    return handle


def from_handle(vector, index, shape, dtype, stack):
    handle = ffi.new("mlx_array *")
    check(lib.mlx_vector_array_get(handle, vector, index))
    stack.callback(lib.mlx_array_free, handle[0])
    check(lib.mlx_array_eval(handle[0]))
    data = ffi.buffer(lib.mlx_array_data_uint8(handle[0]), lib.mlx_array_nbytes(handle[0]))
    return mx.array(np.frombuffer(data, np.uint8)).view(dtype).reshape(shape)


def names(texts):
    kept = [ffi.new("char[]", text.encode()) for text in texts]
    return lib.mlx_vector_string_new_data(kept, len(kept))


class Kernel:
    def __init__(self, name, input_names, output_names, source, header="", **flags):
        self.identity = (sys._getframe(1).f_globals["__name__"], name)
        self.parts = (input_names, output_names, source, header)
        self.atomic = flags.get("atomic_outputs", False)
        dense = flags.get("ensure_row_contiguous", True)
        buffers, texts = map(names, (input_names, output_names)), (source.encode(), header.encode())
        self.handle = lib.mlx_fast_metal_kernel_new(
            name.encode(), *buffers, *texts, dense, self.atomic
        )
        made.add(self.identity)

    def compile_for_cuda(self, inputs, dtypes, template):
        input_names, output_names, source, header = self.parts
        words = ["--atomic-outputs"] * self.atomic
        for name, array in zip(input_names, inputs, strict=True):
            words += ["--input" if array.ndim else "--scalar", f"{name}:{dtype_name(array.dtype)}"]
        for name, dtype in zip(output_names, dtypes, strict=True):
            words += ["--output", f"{name}:{dtype_name(dtype)}"]
        for name, value in template:
            words += ["--template", f"{name}={dtype_name(value).lower()}"]
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "body").write_text(source)
            Path(folder, "header").write_text(header)
            weft(
                "kernel",
                "check",
                f"{folder}/body",
                "--header",
                f"{folder}/header",
                "--device",
                "cuda",
                *words,
            )

    def __call__(
        self,
        *,
        inputs,
        output_shapes,
        output_dtypes,
        grid,
        threadgroup,
        template=(),
        init_value=None,
    ):
        inputs = [mx.array(value) for value in inputs]
        if os.environ.get("KERNELS_FOR_CUDA"):
            self.compile_for_cuda(inputs, output_dtypes, template)
        config, outputs = (
            lib.mlx_fast_metal_kernel_config_new(),
            list(zip(output_shapes, output_dtypes, strict=True)),
        )

        def configure(what, *values):
            check(getattr(lib, f"mlx_fast_metal_kernel_config_{what}")(config, *values))

        for shape, dtype in outputs:
            configure("add_output_arg", list(shape), len(shape), DTYPES.index(dtype_name(dtype)))
        for name, value in template:
            if isinstance(value, mx.Dtype):
                configure("add_template_arg_dtype", name.encode(), DTYPES.index(dtype_name(value)))
            else:
                configure(f"add_template_arg_{type(value).__name__}", name.encode(), value)
        configure("set_grid", *grid)
        configure("set_thread_group", *threadgroup)
        if init_value is not None:
            configure("set_init_value", init_value)
        with ExitStack() as stack:
            stack.callback(lib.mlx_fast_metal_kernel_config_free, config)
            given = lib.mlx_vector_array_new_data(
                [to_handle(a, stack) for a in inputs], len(inputs)
            )
            results = ffi.new("mlx_vector_array *")
            check(lib.mlx_fast_metal_kernel_apply(results, self.handle, given, config, DEVICE))
            stack.callback(lib.mlx_vector_array_free, given)
            stack.callback(lib.mlx_vector_array_free, results[0])
            launched.append(self.identity)
            return [from_handle(results[0], i, *output, stack) for i, output in enumerate(outputs)]


ON_CPU = os.environ.get("WEFT_DEVICE", "cpu") == "cpu"
DEVICE = stream if ON_CPU else lib.mlx_default_gpu_stream_new()
GPU = mx.gpu
mx.fast.metal_kernel, mx.metal.is_available, mx.gpu = Kernel, lambda: True, mx.default_device()
mx.disable_compile()


@contextmanager
def plain(module=None):
    """Sends the packages' functions down their paths of plain ops."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mx, "gpu", GPU)
        if hasattr(module, "_HAS_METAL"):
            patch.setattr(module, "_HAS_METAL", False)
        before = len(launched)
        yield
        assert len(launched) == before


def load(name):
    """Imports a module, and none of the slow __init__ files of mlx-vlm around it."""
    top, *inner, _ = name.split(".")
    folder = Path(importlib.metadata.distribution(top).locate_file(top))
    for depth in range(len(inner) + 1 if top == "mlx_vlm" else 0):
        package = ".".join([top, *inner[:depth]])
        sys.modules.setdefault(package, ModuleType(package)).__path__ = [
            str(folder.joinpath(*inner[:depth]))
        ]
    return importlib.import_module(name)


def normal(*shape, dtype=mx.float32):
    return mx.random.normal(shape).astype(dtype)


def same(found, expected, tolerance=2e-5):
    """Each array is within `tolerance` of the largest element of what is expected."""
    for one, other in zip(
        *([a] if isinstance(a, mx.array) else a for a in (found, expected)), strict=True
    ):
        one, other = (np.array(a.astype(mx.float32)) for a in (one, other))
        assert one.shape == other.shape
        assert np.abs(one - other).max() <= tolerance * np.abs(other).max()


def same_as_plain(module, function, *arguments, **options):
    before = len(launched)
    found = getattr(module, function)(*arguments, **options)
    assert len(launched) > before
    with plain(module):
        same(found, getattr(module, function)(*arguments, **options))


def rms(x):
    x = x.astype(mx.float32)
    return x * mx.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6)


BFLOAT = 2**-6  # a few roundings to 8 bits
both = pytest.mark.parametrize("package", ["mlx_lm", "mlx_vlm"])


@pytest.fixture(autouse=True)
def seed():
    mx.random.seed(0)


@both
def test_head_norms(package):
    x, sizes = (
        normal(2, 3, 2 * 3 * 48, dtype=mx.bfloat16),
        {"n_heads": 2, "n_kv_heads": 1, "head_dim": 48, "eps": 1e-6, "query_scale": 0.5},
    )
    heads = rms(x[..., :144].reshape(2, 3, 3, 48))
    expected = [heads[:, :, :2] * 0.5, heads[:, :, 2:]]
    same(load(f"{package}.kernels.qk_norm").qk_norm(x, **sizes), expected, BFLOAT)
    turned = [
        mx.fast.rope(a.swapaxes(1, 2), 48, traditional=True, base=100, scale=1, offset=5).swapaxes(
            1, 2
        )
        for a in expected
    ]
    same(
        load(f"{package}.kernels.qk_norm_rope").qk_norm_rope(x, **sizes, rope_base=100, offset=5),
        turned,
        BFLOAT,
    )


@both
def test_experts(package):
    logits, bias = normal(9, 40), normal(40)
    scores = mx.sigmoid(2 * logits)
    best = mx.argsort(-(scores + bias))[:, :3]
    weights = mx.take_along_axis(scores, best, -1)
    weights = 1.5 * weights / weights.sum(-1, keepdims=True)
    route = load(f"{package}.kernels.expert_routing").expert_routing
    same(route(logits, bias, top_k=3, multiplier=2, score_eps=0, route_scale=1.5), [best, weights])
    experts, scale = normal(9, 3, 600, dtype=mx.float16), normal(600)
    combine = load(f"{package}.kernels.post_expert_norm_combine").post_expert_norm_combine
    same(
        combine(experts, weights, norm_weight=scale, eps=1e-6),
        (rms(experts * scale) * weights[..., None]).sum(1),
        2**-9,
    )


@both
def test_row_norms(package):
    x, gate = normal(2, 3, 5, 40), normal(2, 5, 120)
    gated = load(f"{package}.kernels.rms_norm_sigmoid_gate").rms_norm_sigmoid_gate(
        x, gate, eps=1e-6
    )
    same(gated, rms(x).swapaxes(1, 2).reshape(2, 5, 120) * mx.sigmoid(gate))
    module, branch, old = load(f"{package}.kernels.norm_add_norm"), normal(3, 1100), normal(3, 1100)
    alpha, beta, post, norm = (
        normal(1100),
        normal(1100),
        normal(1100),
        SimpleNamespace(weight=normal(1100), eps=1e-6),
    )
    options, new = (
        {"alpha": alpha, "beta": beta, "post_weight": post, "post_eps": 1e-6},
        alpha * old + beta * rms(branch * post),
    )
    same(
        module.norm_add_norm(branch, old, **options, next_norm=norm), [new, rms(new) * norm.weight]
    )
    same(module.norm_add_norm(branch, old, **options, next_norm=None)[0], new)
    same(module.pre_norm(old, norm, dtype=mx.float32), rms(old) * norm.weight)


def delta_inputs(vector, length):
    q, k, v = normal(2, 3, 1, length), normal(2, 3, 1, length) / 8, normal(2, 3, 2, 16)
    return (
        q,
        k,
        v,
        mx.sigmoid(normal(2, 3, 2, *[length] * vector)),
        mx.sigmoid(normal(2, 3, 2)),
        normal(2, 2, 16, length),
    )


MASK = mx.array([[True, True, False], [False, True, True]])


@both
@pytest.mark.parametrize("vector", [False, True])
@pytest.mark.parametrize("mask", [None, MASK])
def test_gated_delta(package, vector, mask):
    module, inputs = load(f"{package}.models.gated_delta"), delta_inputs(vector, 64)
    y, state = module.gated_delta_ops(*inputs, mask)
    same(
        module.gated_delta_kernel(*inputs, mask),
        [y if mask is None else y * mask[..., None, None], state],
    )


@pytest.mark.parametrize("function", ["gated_delta_kernel", "gated_delta_kernel_xtree"])
def test_gated_delta_with_shuffles(function):
    module, inputs = load("mlx_lm.models.gated_delta"), delta_inputs(False, 128)
    same(getattr(module, function)(*inputs), module.gated_delta_ops(*inputs))


@both
def test_state_spaces(package):
    x, b, c, state = (
        normal(2, 1, 4, 16),
        normal(2, 1, 2, 64),
        normal(2, 1, 2, 64),
        normal(2, 4, 16, 64),
    )
    same_as_plain(
        load(f"{package}.models.ssm"),
        "ssm_update",
        x,
        normal(4),
        b,
        c,
        normal(4),
        normal(2, 1, 4),
        normal(4),
        state,
    )


def test_rwkv():
    module, inputs = load("mlx_lm.models.rwkv7"), [normal(2, 3, 2, 32) / 4 for _ in range(6)]
    state = normal(2, 2, 32, 32)
    found = module.wkv7_kernel(*inputs, state)
    with plain():
        y, state = module.Rwkv7TimeMixing._wkv7(None, *inputs, state)
    same(found, [y[..., 0], state])


def test_attention_residuals_and_sinkhorn():
    raw = normal(3, 2, 5, 700)
    blocks = SimpleNamespace(raw=raw, inv_rms=mx.rsqrt((raw * raw).mean(-1) + 1e-6))
    same_as_plain(
        load("mlx_lm.models.kimi_k3"),
        "_attn_res_mix",
        blocks,
        normal(2, 5, 700),
        normal(700) / 30,
        1e-6,
    )
    same_as_plain(
        load("mlx_lm.models.deepseek_v41"),
        "_sinkhorn",
        mx.exp(normal(300, 4, 4)),
        iters=5,
        eps=mx.array([1e-6]),
    )


def test_ternary_weights():
    layer, x = load("mlx_lm.models.bitlinear_layers").BitLinear(128, 16, bias=False), normal(3, 128)
    codes = mx.random.randint(0, 3, (4, 4, 128))
    layer.weight = sum(codes[i] << 2 * i for i in range(4)).astype(mx.uint8)
    layer.weight_scale = mx.array([0.5])
    same(layer(x), 0.5 * x @ (codes.reshape(16, 128) - 1.0).T)


@pytest.mark.parametrize("name", ["kl_div_loss", "js_div_loss"])
def test_divergences(name):
    loss, q, p, weights = (
        getattr(load("mlx_lm.tuner.losses"), name),
        normal(3, 5000),
        normal(3, 5000),
        normal(3),
    )
    found = mx.vjp(lambda q: loss(q, p), [q], [weights])
    with plain():
        expected = mx.vjp(lambda q: loss(q, p), [q], [weights])
    same(found[0] + found[1], expected[0] + expected[1])


def test_resampling():
    module, x = load("mlx_vlm.models.kernels"), normal(2, 3, 9, 11)
    same_as_plain(module, "nearest_interpolate", x, size=(18, 22))
    same_as_plain(module, "bicubic_interpolate", x, size=(5, 7), antialias=True)
    same_as_plain(module, "grid_sample", x, normal(2, 4, 5, 2) / 2)
    taps = (
        mx.random.randint(0, 3, (6, 2)),
        normal(6, 2),
        mx.random.randint(0, 9, (7, 3)),
        normal(7, 3),
    )
    same_as_plain(module, "separable_interpolate", x, *taps)


@pytest.mark.parametrize("rows", [2, 40])
def test_one_bit_weights(rows):
    module, x = load("mlx_vlm.quantization.one_bit"), normal(rows, 512)
    weight = mx.array(np.random.default_rng(0).integers(0, 2**32, (36, 16), np.uint32))
    packed = weight, normal(36, 8), normal(36, 8)
    same(
        module.one_bit_quantized_matmul(x, *packed, group_size=64),
        x @ module.dequantize_one_bit(*packed, 64).T,
    )


def test_rounding_through_fp8():
    same_as_plain(
        load("mlx_vlm.models.deepseek_v41.fakequant"),
        "fake_quant_fp8_ue8m0",
        normal(5, 96, dtype=mx.bfloat16),
    )


def test_every_kernel_of_mlx_lm_has_run():
    ours = {kernel for kernel in made if kernel[0].startswith("mlx_lm")}
    files = Path(load("mlx_lm.utils").__file__).parent.rglob("*.py")
    assert {file.stem for file in files if "metal_kernel(" in file.read_text()} == {
        module.split(".")[-1] for module, _ in ours
    }
    assert ours <= set(launched)
    assert len(set(launched) - ours) >= 20
    print(f"\n{len(ours)} kernels of mlx-lm and {len(set(launched) - ours)} of mlx-vlm have run")
