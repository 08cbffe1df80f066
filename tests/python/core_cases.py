"""Expressions that weft.core and mlx.core must agree on, one for each line."""

# ruff: noqa: E501 (an expression takes one line)

import copy
import io
import pickle
from collections import namedtuple

import numpy as np

Pair = namedtuple("Pair", "a b")

UNARY = """abs sign positive negative trunc floor ceil square sqrt rsqrt reciprocal logical_not exp
expm1 log log2 log10 log1p erf erfinv sigmoid sin cos tan arcsin arccos arctan sinh cosh tanh
arcsinh arccosh arctanh acos acosh asin asinh atan atanh degrees radians real imag stop_gradient
isnan isinf isfinite isposinf isneginf conj conjugate bitwise_invert round nan_to_num"""
BINARY = """add subtract multiply divide floor_divide remainder divmod power pow equal not_equal less
less_equal greater greater_equal minimum maximum logical_and logical_or logical_xor logaddexp
arctan2 atan2 bitwise_and bitwise_or bitwise_xor left_shift right_shift bitwise_left_shift
bitwise_right_shift isclose allclose array_equal"""
REDUCTIONS = "all any sum prod min max minmax mean median logsumexp var std count_nonzero"
ALONG_AXIS = """argmin argmax cumsum cumprod cumulative_sum cumulative_prod cummax cummin
logcumsumexp sort argsort flip"""
OPERATORS = "+ - * / // % ** == != < <= > >= & | ^ << >>"

FAMILIES = [
    *(f"mx.{name}({a})" for name in UNARY.split() for a in ("p", "i", "p.astype(mx.bfloat16)", "1")),
    *(f"mx.{name}({ab})" for name in BINARY.split() for ab in ("p, p[0] + 1", "i, i[:, :1]", "h, 2")),
    *(f"mx.{name}({a})" for name in REDUCTIONS.split() for a in ("x", "i, -1", "t, (0, 2), keepdims=True", "x, 2")),
    *(f"mx.{name}({a})" for name in ALONG_AXIS.split() for a in ("x", "x, None", "i, axis=0", "x, 2")),
    *(f"{a} {op} {b}" for op in OPERATORS.split() for a, b in (("i", "i[0]"), ("h", "1.5"), ("u", "2"), ("i", "0.5"))),
    *(f"2 {op} i" for op in OPERATORS.split()[:-5]),
    *(f"in_place('{op}', {ab})" for op in ("+", "-", "*", "/", "//", "%", "**", "&", "|", "^", "<<", ">>") for ab in ("i, 2", "h, p")),
    *(f"p.{name}()" for name in ("abs", "conj", "cos", "exp", "log", "log10", "log1p", "log2", "reciprocal", "rsqrt", "sin", "sqrt", "square", "round")),
    *(f"x.{name}(1)" for name in ("all", "any", "argmax", "argmin", "cummax", "cummin", "cumprod", "cumsum", "logcumsumexp", "logsumexp", "max", "mean", "min", "prod", "std", "sum", "var", "diag", "diagonal")),
    *(f"mx.fft.{name}({a})" for name in ("fft", "ifft", "rfft", "irfft") for a in ("t", "t, 6, 1, 'ortho'", "t, norm='none'")),
    *(f"mx.fft.{name}({a})" for name in ("fft2", "ifft2", "rfft2", "irfft2", "fftn", "ifftn", "rfftn", "irfftn") for a in ("t", "t, (4, 2), (2, 0), 'forward'")),
    *(f"mx.{name}(6)" for name in ("bartlett", "blackman", "hamming", "hanning", "identity", "eye", "tri", "zeros", "ones", "empty", "arange")),
    *(f"(mx.{name}, mx.{name}.size, mx.array([0, 1], mx.{name}).tolist())" for name in ("bool_", "uint8", "uint16", "uint32", "uint64", "int8", "int16", "int32", "int64", "float16", "float32", "float64", "bfloat16", "complex64")),
    *(f"x.at[{index}].{op}(2)" for op in ("add", "subtract", "multiply", "divide", "maximum", "minimum") for index in ("0", ":, mx.array([1, 1])")),
]  # fmt: skip

SINGLES = """
mx.array(1), mx.array(1.5), mx.array(True), mx.array(1j), mx.array(2**40), mx.array(x), mx.array(())
mx.array([[1, 2.5]]), mx.array([True, 2]), mx.array([1, 1j]), mx.array([2**40]), mx.array([[], []])
mx.array([i, x]), mx.array([mx.array(1, mx.int8), 2]), mx.array([[x[0, 0], 1], [2, 3]])
mx.array(300, mx.int8), mx.array([300, -1], mx.uint8), mx.array([1.9], mx.int32), mx.array(val=0.1, dtype=mx.float64)
mx.array([0.1], mx.float64), mx.array([2], mx.bool_), mx.array(x, mx.float16), mx.array(b"ab")
mx.array(np.arange(6.0).reshape(2, 3).T), mx.array(np.int64(1)), mx.array(np.ones(2), mx.float64)
mx.array(np.ones(2, np.complex128)), mx.array(np.ones((0, 2), np.uint16)), mx.array(np.float16(2))
mx.asarray([1, 2]), mx.asarray(x, mx.float16), mx.asarray(np.ones(2))
mx.from_dlpack(np.arange(6, dtype=np.int16)[::2]), np.from_dlpack(i.T), np.array(x[::-1]), np.asarray(u)
[round_trip(a) for a in (x.T, i > 1, c, x.astype(mx.bfloat16), x[:0], u[0, 0])]
mx.asarray([1], copy=False)
mx.asarray(x, mx.int32, copy=False)
mx.array([[1], [1, 2]])
mx.array([1, [2]])
mx.array("a")
mx.array(["a"])
mx.array(None)
mx.array(1, np.float32)
h * np.float32(2), h + np.float64(1), i + np.int64(1), h + np.ones(3), x + np.ones(3, np.int64)
h + np.array(2.0), mx.where(x > 0, h, np.ones(3)), mx.clip(h, np.zeros(3), None), mx.divmod(h, np.ones(3)), mx.array_equal(h, np.array(h, float) + 1e-6)
mx.add(np.array([2**40]), 1), mx.add(np.ones(1, np.int8), np.array([1000])), mx.add(1000, np.ones(1, np.int8)), mx.add(np.ones(1), np.ones(1))
(d := mx.zeros(1, mx.float64)) + (n := np.array([0.1])), mx.maximum(n, d), mx.where(False, d, n), d.at[:].add(n), mx.full(1, n, mx.float64), mx.full_like(d, n)
(d := mx.zeros(1, mx.float64)).__setitem__(0, np.array(0.1)), d, (k := mx.zeros(1, mx.int64)).__setitem__(..., np.array([2.0**24 + 1])), k
mx.array([2**31, 1], mx.uint32), mx.array([-(2**31)], mx.int32), mx.array([300, -1], mx.uint8), mx.array([2**40], mx.int64)
mx.array([2**31], mx.int32)
mx.array([[1], [-(2**40)]], mx.uint32)
mx.pad(x, np.array([1, 2])), mx.pad(x, np.array([[1, 0], [0, 2]])), mx.pad(x, np.int64(1))
mx.checkpoint(lambda a, kind: kind(a))(x, mx.array)
mx.add(1, 2.0), mx.where(i > 2, h, 0.5), mx.where(True, 1, 2), x == "a", x != [1], x + Wrapped()
u + 300
x + x.T
x < None
-x, +x, abs(x), ~i, ~(i > 1), x @ x.T, x.T, t.mT, c.real, c.imag
x.shape, x.ndim, x.size, h.itemsize, h.nbytes, len(x), list(x), bytes(u), x.__dlpack_device__()
int(i[0, 1]), float(h[0, 0]), complex(c[0, 0]), bool(x[0, 0]), [1, 2, 3][i[0, 0]], x[:1, :1].item()
f"{x[0, 0]:.2f} {i}", repr(x), str(t), repr(c), repr(i > 1), copy.copy(x), copy.deepcopy([x])
len(x[0, 0])
iter(x[0, 0])
bool(x)
x.item()
[1][x[0, 0]]
f"{x:.2f}"
x[0, 0, 0]
x[1.0]
x["a"]
x[..., ...]
x[x]
x[0.5:]
x[True]
mx.exp()
mx.exp(x, x)
mx.exp(x, axis=0)
mx.sum(1)
mx.sum(x, "a")
mx.sum(x, 0, axis=0)
mx.sum(x, stream="cpu")
x.astype(None)
mx.astype(x, mx.int8), mx.round(x, 1), mx.clip(x, 0, None), mx.clip(i, a_min=2, a_max=4.5)
mx.clip(x, None, None)
mx.nan_to_num(mx.array([mx.nan, mx.inf, -mx.inf]), 1, 2), mx.isclose(x, x + 0.1, atol=0.2)
mx.var(x, 1, ddof=1), mx.std(x, correction=1), mx.softmax(x, -1, precise=True), mx.softmax(x)
mx.var(x, ddof=1, correction=1)
mx.cumsum(x, 1, reverse=True, inclusive=False), mx.cumsum(i, dtype=mx.float32), mx.diff(t, 2)
mx.partition(x, 1)[:, 1], mx.argpartition(x, 2, None)[2], mx.sort(mx.topk(x, 2)), mx.topk(x, 1, 0)
mx.topk(x, 9)
mx.searchsorted(i[0], i, "right"), mx.searchsorted(i[0], i)
mx.searchsorted(i[0], i, "middle")
mx.unique(i % 3, 5), mx.unique(i % 3, 2, True, True, True), mx.unique(i % 3, 4, return_counts=True, fill_value=9)
mx.unique(x[:0], 2)
mx.full((2,), 1), mx.full(2, 0.5, mx.float16), mx.full([2, 3], x[0]), mx.full_like(h, 2), mx.zeros((), None)
mx.zeros_like(i), mx.ones_like(i, mx.float16), mx.empty_like(h), mx.zeros([mx.array(2)], dtype=mx.int8)
mx.zeros(-1)
mx.arange(2, 9, 3), mx.arange(0, 1, 0.25), mx.arange(3.0), mx.arange(stop=3), mx.arange(2**40, 2**40 + 2)
mx.arange(3, dtype=mx.float16), mx.arange(5, step=2), mx.arange(5, 0, -2)
mx.linspace(0, 1, 5), mx.linspace(0, 1, 4, False, mx.float16), mx.eye(2, 3, 1, mx.int32), mx.tri(2, 3, -1)
mx.meshgrid(x[0], i[:, 0]), mx.meshgrid(x[0], i[:, 0], sparse=True, indexing="ij")
mx.reshape(t, (4, -1)), t.reshape(4, -1), t.reshape([-1]), t.reshape(24), x[:1, :1].reshape(())
x.reshape(7)
mx.flatten(t, 1), t.flatten(0, 9), x[0, 0].flatten(), mx.unflatten(t, -1, (2, -1))
mx.squeeze(x[:1]), x[:1, :1].squeeze(0), mx.expand_dims(x, (0, -1)), mx.expand_dims(x, 1)
x.squeeze(0)
mx.expand_dims(x, 4)
mx.transpose(t), mx.permute_dims(t, (1, 0, 2)), t.transpose(), t.transpose(2, 0, 1), t.transpose([0, 2, 1])
mx.matrix_transpose(t), mx.swapaxes(t, 0, -1), t.swapaxes(0, 1), mx.moveaxis(t, 0, 2), t.moveaxis(-1, 0)
mx.swapaxes(x, 0, 2)
t.transpose(0, 1)
mx.roll(x, 1), mx.roll(x, (1, 2)), mx.roll(t, 1, (0, 2)), mx.roll(t, (1, -1), (1, 2)), mx.roll(t, (1, 1), 2)
mx.broadcast_to(x[0], (2, 3)), mx.broadcast_to(1, [2]), mx.broadcast_arrays(x, i[0]), mx.broadcast_shapes((2, 1), [3])
mx.broadcast_shapes((2,), (3,))
mx.atleast_1d(x[0, 0]), mx.atleast_2d(x[0], i), mx.atleast_3d(x)
mx.repeat(x, 2), mx.repeat(x, 2, 0), mx.tile(x, 2), mx.tile(x, (2, 1, 2))
mx.concatenate([x, i]), mx.concat((x, x), axis=None), mx.concatenate([x] * 20, 1), mx.stack([x, x], -1)
mx.concatenate([])
mx.stack([1, 2])
mx.concatenate([x, x], 2)
mx.split(t, 2, 2), t.split([1, 2], axis=1), mx.split(mx.arange(40), mx.array(20)), mx.unstack(t, axis=1)
mx.split(x, 2, 1)
mx.split(x, 0)
mx.split(x, 1, 2)
mx.tril(t, -1), mx.triu(x), mx.diag(x[0], 1), mx.diagonal(t, 1, 1, 2), mx.trace(t), mx.trace(i, dtype=mx.float32)
mx.view(x, mx.uint16), u.view(mx.int8), mx.as_strided(t, (2, 2), (3, 1), 1), mx.as_strided(x), mx.contiguous(x.T)
mx.take(x, 4), mx.take(x, 1, 1), mx.take(t, i % 3, axis=1), mx.take_along_axis(x, i % 3), mx.take_along_axis(x, i[0], None)
mx.take(x, 0, 5)
mx.put_along_axis(x, i[:, :1] % 3, mx.array(9.0), 1), mx.put_along_axis(x, i[0], x[1], None)
mx.slice(t, i[0, :1], (2,), (2, 3, 2)), mx.slice_update(x, p[:, :1], i[0, :1], (1,))
mx.pad(x, 1), mx.pad(x, (1, 2), "edge"), mx.pad(x, [(0, 1), (2, 0)], constant_values=3), mx.pad(x, [(1, 0)], "reflect")
mx.pad(x, (1,), "symmetric"), mx.depends(x, i), mx.depends([x, i], [h])
mx.pad(x, 1, "wrap")
mx.matmul(x, t), mx.addmm(x[0, :1], x, x.T, 2.0, 0.5), mx.inner(x, p), mx.outer(x, i), mx.kron(x, p), mx.vecdot(x, p, 0)
x @ x
mx.tensordot(x, t), mx.tensordot(x, t, [[1], [1]]), mx.einsum("ij,kjl->il", x, t), mx.einsum_path("ij,jk,k", s, s, x[0])[0]
mx.einsum("i", x)
mx.hadamard_transform(t), mx.hadamard_transform(t, 1.0)
mx.gather_mm(x[None], t, rhs_indices=i[0] % 2), mx.segmented_mm(s, s, mx.array([[0, 2]], mx.uint32))
mx.block_masked_mm(w, w.T, 32, mask_lhs=mx.array([[True, False]]))
mx.convolve(t.flatten(), t[0, 0]), mx.convolve(t[0, 0], t.flatten(), "same"), mx.convolve(x[0], p[0], "valid")
mx.conv1d(t, t[:, :2], 1, 1), mx.conv1d(t, t[:, :1, :2], groups=2), mx.conv_transpose1d(t, t, 2, 1, 1, 1)
mx.conv2d(t[None], t[None], (1, 2), 1), mx.conv_transpose2d(t[None], t[None], 2, output_padding=(1, 0))
mx.conv3d(t[None, None], t[None, None], padding=(0, 1, 1)), mx.conv_transpose3d(t[None, None], t[None, None])
mx.conv_general(t, t, padding=([1], [2]), input_dilation=2, flip=True), mx.conv_general(t[None], t[None], 1, (1, 2))
mx.conv1d(t, t[..., :3])
mx.quantize(w), mx.quantize(w, 32, 8), mx.quantize(w, mode="mxfp4"), mx.dequantize(*mx.quantize(w, bits=3), bits=3)
mx.dequantize(*mx.quantize(w, mode="nvfp4"), mode="nvfp4", dtype=mx.float32), mx.to_fp8(x), mx.from_fp8(u)
mx.quantized_matmul(w, *mx.quantize(w)), mx.quantized_matmul(w[:, :4], *mx.quantize(w), transpose=False)
mx.gather_qmm(w[None], *mx.quantize(w.reshape(2, 2, 64)), rhs_indices=i[0] % 2, sorted_indices=False)
mx.qqmm(w[:1], *mx.quantize(w, mode="mxfp8"), mode="mxfp8")
mx.gather_qqmm(w[None], w[None], mode="affine")
mx.quantize(x)
mx.quantize(w, mode="other")
mx.fast.rms_norm(x, p[0], 1e-5), mx.fast.rms_norm(h, None, 0.1), mx.fast.layer_norm(x, None, p[0], 1e-5)
mx.fast.cross_entropy(x, i[0, :2])
mx.fast.rope(t, 4, traditional=False, base=100, scale=1, offset=2), mx.fast.rope(t, 2, traditional=True, base=None, scale=0.5, offset=i[0, :2], freqs=p[0, :1])
mx.fast.rope(t, 4, traditional=False, base=None, scale=1, offset=0)
[mx.fast.scaled_dot_product_attention(q, q, q, scale=0.5, mask=m) for m in (None, "causal", s, s > 0)]
mx.fast.scaled_dot_product_attention(q, q, q, scale=1, window_size=2, mask="causal", sinks=x[0, :2])
mx.fast.scaled_dot_product_attention(q, q, q, scale=1, window_size=2)
mx.fast.scaled_dot_product_attention(q, q, q, scale=1, mask="other")
mx.fast.gated_delta_update(q, q, q, p[None], p[None]), mx.fast.gated_delta_update(q, q, q, q, p[None], mask=i[:1, :2] > 1)
mx.fft.fftshift(t), mx.fft.ifftshift(t, 1), mx.fft.fftfreq(5, 0.5), mx.fft.rfftfreq(5)
mx.fft.stft(w, 8), mx.fft.stft(w[0], 9, 4, 5, pad_mode="edge", norm="ortho"), mx.fft.stft(c, 2, 1, window=p[0, :2], center=False)
mx.fft.istft(mx.fft.stft(w, 8)), mx.fft.istft(mx.fft.stft(w, 9, 3, onesided=False), hop_length=3, onesided=False, length=60)
[mx.linalg.norm(s, order) for order in (None, "fro", 1, -mx.inf)], mx.linalg.norm(t, 3, 1, True), mx.matrix_norm(t, axis=(1, 2))
mx.linalg.norm(s, "nuc"), mx.linalg.cross(x, p), mx.linalg.solve(s, x.T), mx.linalg.solve_triangular(mx.triu(s), x.T, upper=True)
mx.linalg.norm(x[0], "fro")
mx.linalg.inv(s), mx.linalg.tri_inv(mx.tril(s)), mx.linalg.pinv(x), mx.linalg.det(s), mx.linalg.slogdet(s)
mx.linalg.cholesky(s, True), mx.linalg.cholesky_inv(mx.linalg.cholesky(s)), mx.linalg.lu(s), mx.linalg.lu_factor(s)
magnitudes(mx.linalg.qr(s)), magnitudes(mx.linalg.svd(s)), mx.linalg.svd(x, False), magnitudes(mx.linalg.eigh(s, "U"))
mx.linalg.eigvalsh(s), mx.sort(mx.linalg.eigvals(s).real), mx.sort(mx.linalg.eig(s)[0].real)
mx.linalg.inv(x)
mx.random.key(2**40 + 1), mx.random.split(key, 3), mx.random.uniform(key=key), mx.random.uniform(-1, p, (2, 3), key=key)
mx.random.seed(3), mx.random.normal([3]), mx.random.normal((2, 3), mx.float32, 1, p), list(mx.random.state), mx.random.state[0]
mx.random.randint(0, 9, [5], key=key), mx.random.bernoulli(p, key=key), mx.random.bernoulli(shape=[4], key=key)
mx.random.gumbel([3], key=key), mx.random.laplace([3], loc=1, key=key), mx.random.truncated_normal(-1, p, key=key)
mx.random.categorical(x, key=key), mx.random.categorical(x, 0, num_samples=2, key=key), mx.random.categorical(x, shape=(3, 2), key=key)
mx.random.permutation(6, key=key), mx.random.permutation(x, 1, key), mx.random.multivariate_normal(x[0], s, [2], key=key).shape
mx.random.seed(-1)
mx.random.uniform(dtype=mx.int32)
[mx.issubdtype(a, b) for a in (mx.bool_, mx.uint8, mx.bfloat16, mx.integer) for b in (*mx.DtypeCategory, mx.uint8)]
mx.isdtype(mx.int8, ("bool", "integral")), mx.isdtype(mx.bool_, "numeric"), mx.result_type(u, mx.int8), mx.can_cast(x, mx.float16)
mx.isdtype(mx.int8, "other")
mx.result_type()
[(f, f.bits, f.min, f.eps, f.smallest_normal, f.dtype) for f in map(mx.finfo, (mx.float16, mx.bfloat16, x, mx.float64, mx.complex64))]
[(f, f.bits) for f in map(mx.iinfo, (mx.int8, mx.uint64, i))], mx.e, mx.pi, mx.euler_gamma, mx.newaxis, mx.__version__
mx.finfo(mx.int8)
mx.iinfo(mx.float32)
mx.grad(lambda a: a.sin().sum())(x), mx.grad(mx.grad(mx.tanh))(x[0, 0]), mx.grad(lambda a, b: (a * b).sum(), (0, 1))(x, p)
mx.value_and_grad(lambda d, k: ((d["a"] * d["b"][0]).sum() * k, "aux", d["a"]))({"a": x, "b": (p,)}, 2)
mx.grad(lambda a, b: (a * b).sum(), argnames="b")(x, b=p), mx.grad(lambda a, b: (a * b).sum(), 0, ["b"])(x, b=p)
mx.compile(lambda pair: Pair(pair.b * 2, [pair.a]))(Pair(x, p)), mx.vmap(lambda pair: pair.a + pair.b)(Pair(x, p))
mx.grad(mx.sin)(x)
mx.grad(mx.sum, 1)(x)
mx.grad(mx.sum)(1.0)
mx.grad(lambda a: (a.sum(), a))(x)
mx.grad(mx.sum, [])
mx.vjp(lambda a, b: [a * b, a + b], [x, p], [p, x]), mx.jvp(mx.multiply, (x, p), (p, x)), mx.jvp(lambda a: (a, a * a), [x], [p])
mx.jvp(mx.sin, [x], [])
mx.vmap(mx.matmul, (0, None), 1)(t, t[0].T), mx.vmap(lambda d: {"s": d["a"].sum() + d["b"]}, {"a": 1, "b": 0})({"a": x, "b": p[0]})
mx.vmap(mx.vmap(mx.grad(mx.sin)), -1)(x), mx.vmap(lambda a, b: (a, b * 2), (0, None), (1, 0))(x, p)
mx.vmap(mx.add)(x, x.T)
mx.vmap(mx.add)(x, 1)
mx.vmap(mx.add, (0,))(x, x)
mx.grad(lambda a: mx.checkpoint(lambda b, k=1: {"y": b.exp() * k})(a, k=p)["y"].sum())(x)
mx.compile(lambda a, n, k=None: [a * n, {"k": k, "n": n}])(x, 2, k=p), mx.grad(mx.compile(mx.sum, shapeless=True))(x)
with_rules(x, p), mx.grad(lambda a: with_rules(a, p).sum())(x), mx.jvp(with_rules, [x, p], [p, x]), mx.vmap(with_rules, (0, None))(x, p[0])
mx.eval(x, [1, {"a": p}]), mx.async_eval(x), mx.synchronize(), mx.clear_cache(), mx.get_array_buffer_size()
mx.add(x, 1, stream=mx.cpu), x.sum(stream=mx.new_stream(mx.cpu)), mx.exp(x, stream=mx.new_thread_local_stream(mx.cpu))
mx.Device(mx.cpu), mx.Device(mx.cpu) == mx.cpu, mx.Device(mx.gpu) != mx.Device(mx.gpu, 1), mx.default_stream(mx.cpu).device.type
mx.is_available(mx.cpu), mx.device_count(mx.cpu), mx.metal.is_available(), mx.metal.is_nax_available(), mx.cuda.get_arch_list()
inside(mx.printoptions(precision=2), lambda: (repr(c), mx.get_printoptions().precision)), repr(c)
inside(mx.stream(mx.cpu), mx.default_device), inside(mx.config.scoped_update(A=2), lambda: mx.config.get("A", 1)), mx.config.get("A", 1)
mx.distributed.init().size(), mx.distributed.init().rank(), mx.distributed.all_sum(x), mx.distributed.all_max(x), mx.distributed.all_min(x)
mx.distributed.is_available("jaccl"), mx.distributed.all_gather(x[0, 0]), mx.distributed.all_gather(x), mx.distributed.sum_scatter(x)
mx.distributed.send(x, 1)
mx.distributed.init(strict=True)
mx.distributed.recv((2,), mx.float32, 1)
mx.distributed.recv_like(x, 1)
mx.distributed.init(backend="other")
through_memory(mx.save, "npy", h), through_memory(mx.savez, "npz", x, b=i), through_memory(mx.savez_compressed, "npz", c)
through_memory(mx.save_safetensors, "safetensors", {"a": u, "b": x.T})
mx.load("/no/such/file.npy")
mx.load("file.other")
mx.save(3, x)
"""


def names_for(mx):
    """What the expressions may use."""
    draw = np.random.default_rng(0).uniform
    x, t, w = (mx.array(draw(-1, 1, shape)) for shape in ((2, 3), (2, 3, 4), (4, 64)))
    p = mx.array(draw(0.1, 0.9, (2, 3)))
    i = mx.array([[1, 2, 3], [4, 5, 6]])

    @mx.custom_function
    def with_rules(a, b):
        return a * b

    with_rules.vjp(lambda primals, cotangent, output: (cotangent * output, primals[0]))
    with_rules.jvp(lambda primals, tangents: tangents[0] - tangents[1] + primals[1])
    with_rules.vmap(lambda inputs, axes: ((inputs[0] + inputs[1]).T, 1 + axes[0]))

    def in_place(operator, a, b):
        alias = mx.array(a)
        exec(f"a {operator}= b", {"a": alias, "b": b})
        return alias, a

    def inside(context, function):
        with context:
            return function()

    def through_memory(save, format, *args, **kwargs):
        file = io.BytesIO()
        save(file, *args, **kwargs)
        file.seek(0)
        return mx.load(file, format=format)

    class Wrapped:
        def __mlx_array__(self):
            return p

    return locals() | {
        "h": p.astype(mx.float16),
        "u": i.astype(mx.uint8),
        "c": x + 1j * p,
        "q": t[None],
        "s": mx.array([[4.0, 1, -1], [1, 3, 0], [-1, 0, 2]]),
        "key": mx.random.key(1),
        "magnitudes": lambda arrays: type(arrays)(map(abs, arrays)),
        "round_trip": lambda a: pickle.loads(pickle.dumps(a)),
        "copy": copy,
        "np": np,
        "Pair": Pair,
    }
