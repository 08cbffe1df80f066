"""A call of each of libmlxc's ops, beside the same call in MLX's Python package."""

from operator import attrgetter

import mlx.core as mx
import numpy as np

f16, f32, i32, u8, u32 = np.float16, np.float32, np.int32, np.uint8, np.uint32
random = np.random.default_rng(0)
CASES = []


def floats(*shape, low=-2.0, high=2.0):
    return random.uniform(low, high, shape).astype(f32)


def ints(*values):
    return np.array(values, i32)


def case(names, *arguments, oracle=None, keywords=""):
    """For each name, MLX's function of that name gets the arguments, the last ones as `keywords`.

    An `oracle` is given that function first.
    """
    names, keys = names.split(), keywords.split()

    def plain(function, *values):
        first = len(values) - len(keys)
        return function(*values[:first], **dict(zip(keys, values[first:], strict=True)))

    CASES.extend((name, arguments, oracle or plain) for name in names)


def function_for(name):
    """MLX's function for mlx-c's name, which may have a suffix for its form; or None."""
    module, _, rest = name.partition("_")
    prefix, words = (
        (f"{module}.", rest) if module in ("fft", "linalg", "random", "fast") else ("", name)
    )
    words = words.split("_")
    for count in range(len(words), 0, -1):
        try:
            return attrgetter(prefix + "_".join(words[:count]))(mx)
        except AttributeError:
            continue
    return None


def suffixed(names, suffix):
    return " ".join(name + suffix for name in names.split())


A, B, CUBE, UNIT = floats(3, 4), floats(4), floats(2, 3, 4), floats(3, 4, low=0.1, high=0.9)
WHOLE = random.integers(0, 5, (3, 4)).astype(i32)
ODD = np.array([1.5, np.nan, np.inf, -np.inf, 0], f32)
COMPLEX = (A + 1j * UNIT).astype(np.complex64)

# Element by element.
case("abs arcsinh arctan ceil cos cosh degrees erf exp expm1 floor negative positive radians", A)
case("reciprocal sigmoid sign sin sinh square stop_gradient tan tanh trunc", A)
case("copy", A, oracle=lambda _, a: a)
case("arccos arcsin arctanh erfinv log log10 log1p log2 rsqrt sqrt", UNIT)
case("arccosh", 1 + UNIT)
case("isfinite isinf isnan isneginf isposinf logical_not", ODD)
case("real imag conjugate", COMPLEX)
case("bitwise_invert", WHOLE)
case("add subtract multiply divide floor_divide remainder maximum minimum arctan2 logaddexp", A, B)
case("add multiply", A.astype(f16), f32(0.5))
case("power", UNIT, B)
case("divmod divide", WHOLE, ints(1, 2, 3, 2))
case("equal not_equal less less_equal greater greater_equal", WHOLE, ints(0, 1, 2, 3))
case("logical_and logical_or logical_xor left_shift right_shift", WHOLE, ints(0, 1, 2, 3))
case("bitwise_and bitwise_or bitwise_xor", WHOLE, ints(0, 1, 2, 3))
case("astype", A, i32, oracle=lambda _, a, dtype: a.astype(dtype))
case("clip", A, f32(-1), f32(0.5))
case("clip", A, None, B)
case("round", A, 1)
case("where", WHOLE > 1, A, B)
case("nan_to_num", ODD, 7.0, 9.0, None)
case("isclose allclose", ODD, ODD * f32(1.05), 0.1, 0.0, True, keywords="equal_nan")
case("isclose allclose", ODD, ODD + f32(0.05), 0.0, 0.1, False, keywords="equal_nan")
case("array_equal", ODD, ODD, True, keywords="equal_nan")
case("array_equal", ODD, ODD, False, keywords="equal_nan")

# Along axes.
for names, a in (
    ("sum prod mean max min logsumexp median", CUBE),
    ("all any count_nonzero", WHOLE),
):
    case(names, a, True, keywords="keepdims")
    case(suffixed(names, "_axis"), a, -1, False, keywords="axis keepdims")
    case(suffixed(names, "_axes"), a, [0, -1], True, keywords="axis keepdims")
case("sum_axes mean_axes max_axes", CUBE, [], False)
case("var std", CUBE, True, 1, keywords="keepdims ddof")
case("var_axis std_axis", CUBE, 1, False, 1)
case("var_axes std_axes", CUBE, [0, 2], True, 2)
case("argmax argmin", CUBE, True, keywords="keepdims")
case("argmax_axis argmin_axis", CUBE, 1, True)
case("softmax", CUBE, True, keywords="precise")
case("softmax_axis", CUBE, 1, False, keywords="precise")
case("softmax_axes", CUBE, [0, 2], True, keywords="precise")
for flags in ((True, True), (False, False)):
    case("cummax cummin logcumsumexp", A, *flags, keywords="reverse inclusive")
    case("cummax_axis cummin_axis logcumsumexp_axis", A, 0, *flags, keywords="reverse inclusive")
    case("cumsum cumprod", WHOLE + 1, *flags, f32, keywords="reverse inclusive dtype")
    case("cumsum_axis cumprod_axis", A, 1, *flags, None, keywords="reverse inclusive dtype")
case("trace", WHOLE.astype(u8))
case("trace_axes", CUBE, 1, 1, 2, f32)
case("number_of_elements", CUBE, [0], True, f32, oracle=lambda *_: mx.array(12.0))
case("diff", CUBE, 2, 1)
case("sort argsort", A, oracle=lambda f, a: f(a, None))
case("sort_axis argsort_axis", A, 0)
case("searchsorted", ints(1, 2, 2, 3), WHOLE, "left")
case("searchsorted", ints(1, 2, 2, 3), WHOLE, "right")
# With three elements, or the one greatest, only one order is right.
case("partition argpartition", floats(3, 1), 1, oracle=lambda f, a, kth: f(a, kth, None))
case("partition_axis argpartition_axis", A, 1, 0)
case("topk", A, 1, oracle=lambda f, a, k: f(a, k, None))
case("topk_axis", A, 1, 0)

# Made from a rule.
case("arange", 1.0, 8.0, 1.5, f32)
case("linspace", 1.0, 2.0, 5, f16, keywords="dtype")
case("linspace_endpoint", 1.0, 2.0, 4, False, f32, keywords="endpoint dtype")
case("zeros ones", [2, 3], i32)
case("zeros", [], f32)
case("zeros_like ones_like", WHOLE)
case("zeros_like_dtype ones_like_dtype", A, u8, oracle=lambda f, a, dtype: f(a).astype(dtype))
case("full", [3, 4], B, f16)
case("full_like", A, B, i32, oracle=lambda _, a, values, dtype: mx.full(a.shape, values, dtype))
case("eye tri", 3, 4, 1, i32)
case("identity", 3, f16)
case("bartlett blackman hamming hanning", 7)
case("meshgrid", [B, floats(3)], False, "xy", oracle=lambda f, x, *_: f(*x))
case("meshgrid", [B, B], True, "ij", oracle=lambda f, x, *_: f(*x, sparse=True, indexing="ij"))

# Shapes.
case("reshape", CUBE, [4, -1])
case("flatten", CUBE, 1, 2)
case("flatten", CUBE, -7, 9)
case("unflatten", A, 1, [2, -1])
case("squeeze", floats(1, 3, 1))
case("squeeze_axis expand_dims", floats(1, 3, 1), -1)
case("squeeze_axes expand_dims_axes", floats(1, 3, 1, 1), [0, 2])
case("atleast_1d atleast_2d atleast_3d", f32(2))
case("atleast_2d atleast_3d", B)
case("transpose flip unstack", CUBE)
case("transpose_axes", CUBE, [1, 2, 0])
case("swapaxes moveaxis", CUBE, 0, 2)
case("flip_axis unstack_axis", CUBE, 1, keywords="axis")
case("flip_axes", CUBE, [0, 2])
case("broadcast_to", B, [2, 4])
case("broadcast_arrays", [B, floats(3, 1)], oracle=lambda f, arrays: f(*arrays))
case("as_strided", A, [2, 3], [1, 2], 3)
case("view", A, u8)
case("contiguous", A, True)
case("depends", [A, B], [CUBE])
case("concatenate", [A, B], oracle=lambda f, arrays: f(arrays, None))
case("stack", [A, UNIT])
case("concatenate_axis stack_axis", [A, WHOLE], 1)
case("split", A, 2, 1)
case("split_sections", A, [1, 3], 1)
case("roll", A, [2, 3])
case("roll_axis", A, [2, 3], 1)
case("roll_axes", A, [1, -1], [0, 1])
case("repeat", A, 2)
case("repeat_axis", A, 2, 1)
case("tile", A, [2, 1, 2])
for mode in ("constant", "edge", "reflect", "symmetric"):
    case(
        "pad", A, [1], [1], [2], f32(7), mode,
        oracle=lambda f, a, *rest: f(a, [(0, 0), (1, 2)], rest[-1], 7),
    )  # fmt: skip
case("pad_symmetric", A, 2, f32(7), "constant", oracle=lambda f, a, *_: f(a, 2, "constant", 7))
case("tril triu diag", A, 1)
case("diagonal", CUBE, -1, 2, 1)
for axes in ((0, 1), (1, 2), (2, 0)):
    case("diagonal", floats(3, 1, 4), 0, *axes)
    case("trace_axes", floats(3, 1, 4), 0, *axes, f32)


# Parts. Python has subscripts for these, and no functions.
def updated(a, method, place, values):
    if method:
        return getattr(a.at[place], method)(values)
    a = mx.array(a)
    a[place] = values
    return a


ROWS, COLUMNS = ints(2, 0), ints(1, 3)
case("slice", A, [1, -1], [3, 0], [1, -2], oracle=lambda _, a, *rest: a[1:3, -1:0:-2])
case("slice_dynamic", A, ints(2), [1], [2, 2], oracle=lambda _, a, *rest: a[:2, 2:])
case("slice_update_dynamic", A, floats(2, 2), ints(1), [1])
for suffix, method in (
    ("", None),
    ("_add", "add"),
    ("_prod", "multiply"),
    ("_max", "maximum"),
    ("_min", "minimum"),
):
    case(
        f"slice_update{suffix}", A, floats(2, 2), [1, 0], [3, 4], [1, 2],
        oracle=lambda _, a, u, *rest, m=method: updated(a, m, np.s_[1:3, ::2], u),
    )  # fmt: skip
    case(
        f"scatter{suffix}", A, [ROWS, COLUMNS], floats(2, 1, 1), [0, 1],
        oracle=lambda _, a, at, u, axes, m=method: updated(a, m, tuple(at), u.flatten()),
    )  # fmt: skip
    case(
        f"scatter{suffix}_single", A, ROWS, floats(2, 1, 4), 0,
        oracle=lambda _, a, at, u, axis, m=method: updated(a, m, at, u[:, 0]),
    )  # fmt: skip
case("take", A, ints(11, 0, -2))
case("take_axis", A, COLUMNS, 1)
case("take_along_axis", A, WHOLE % 4, 1)
case("put_along_axis", A, ints([3], [0], [1]), floats(3, 1), 1)
case(
    "scatter_add_axis", A, ints([3], [0], [1]), floats(3, 1), 1,
    oracle=lambda _, a, at, u, axis: a.at[mx.arange(3)[:, None], at].add(u),
)  # fmt: skip
case("masked_scatter", A, WHOLE > 2, floats(12), oracle=lambda _, a, at, u: updated(a, None, at, u))
case(
    "gather", A, [ROWS, COLUMNS], [0, 1], [1, 1],
    oracle=lambda _, a, at, *rest: a[tuple(at)].reshape(2, 1, 1),
)  # fmt: skip
case("gather_single", A, ROWS, 0, [1, 4], oracle=lambda _, a, at, *rest: a[at][:, None])

# Products.
case("matmul", CUBE, floats(4, 2))
case("inner outer kron", A, B)
case("addmm", floats(2), A, floats(4, 2), 0.5, 2.0)
case("vecdot", A, UNIT, 0, keywords="axis")
case("tensordot", CUBE, A, [2, 1], [1, 0], oracle=lambda f, a, b, *axes: f(a, b, list(axes)))
case("tensordot_axis", CUBE, A, 2)
case("einsum", "abc,bc->ca", [CUBE, A], oracle=lambda f, text, arrays: f(text, *arrays))
case("hadamard_transform", A, None)
case("hadamard_transform", A, 3.0)
case("gather_mm", CUBE, floats(3, 4, 2), ints(1, 0), ROWS, False, keywords="sorted_indices")
case("segmented_mm", A, floats(4, 2), np.array([[0, 1], [1, 4]], u32))
MASKS = [np.array(mask, bool) for mask in ([[1, 1], [0, 1]], [[1, 0], [1, 1]], [[0, 1], [1, 1]])]
case("block_masked_mm", floats(64, 64), floats(64, 64), 32, *MASKS)


def grouped(rank):
    """An oracle for options that mlx-c takes one axis at a time."""

    def oracle(f, x, weight, *numbers):
        options = (numbers[at : at + rank] for at in range(0, len(numbers) - 1, rank))
        return f(x, weight, *options, numbers[-1])

    return oracle


LINE, PLANE, SOLID = floats(1, 9, 4), floats(1, 7, 8, 2), floats(1, 6, 7, 8, 2)
case("conv1d", LINE, floats(2, 3, 2), 2, 1, 3, 2)
case("conv2d", PLANE, floats(3, 2, 3, 2), 2, 1, 0, 1, 1, 2, 1, oracle=grouped(2))
case("conv3d", SOLID, floats(3, 2, 2, 3, 2), 1, 2, 3, 2, 0, 1, 2, 1, 1, 1, oracle=grouped(3))
case("conv_transpose1d", LINE, floats(2, 3, 4), 3, 2, 2, 1, 1)
case("conv_transpose2d", PLANE, floats(3, 2, 3, 2), 2, 3, 0, 1, 1, 2, 1, 2, 1, oracle=grouped(2))
case(
    "conv_transpose3d", SOLID, floats(1, 2, 2, 3, 2), 1, 2, 3, 1, 0, 2, 2, 1, 1, 0, 1, 2, 1,
    oracle=grouped(3),
)  # fmt: skip
for options in (([2, 1], [1, 0], [0, 2], [1, 2], [2, 1]), ([2], [1], [0], [1], [2])):
    case(
        "conv_general", PLANE, floats(3, 2, 3, 2), *options, 1, True,
        oracle=lambda f, x, w, stride, low, high, *rest: f(x, w, stride, (low, high), *rest),
    )  # fmt: skip

# Quantised weights. MLX's CPU has no qqmm, so its oracle rounds and multiplies.
DENSE, X = floats(2, 32, 64), floats(3, 64)


def packed(w, *options):
    return [np.array(part) for part in mx.quantize(mx.array(w), *options)]


def rounded(a):
    return mx.dequantize(*mx.quantize(a, mode="mxfp8"), mode="mxfp8", dtype=mx.float32)


case("quantize", DENSE, 32, 3, "affine", None, keywords="global_scale")
case("quantize", DENSE, None, None, "mxfp4", None, keywords="global_scale")
for mode, parts in (("affine", packed(DENSE)), ("nvfp4", [*packed(DENSE, 16, 4, "nvfp4"), None])):
    case("dequantize", *parts, None, None, mode, None, f32, keywords="global_scale dtype")
case("quantized_matmul", X, *packed(DENSE[0], 32, 8), True, 32, 8, "affine")
case("quantized_matmul", X[:, :32], *packed(DENSE[0]), False, None, None, "affine")
case(
    "gather_qmm", X[None], *packed(DENSE), None, ints(1, 0, 1), True, None, None, "affine", False,
    keywords="sorted_indices",
)  # fmt: skip
case(
    "qqmm", X, DENSE[0], None, None, None, "mxfp8", None, None,
    oracle=lambda _, x, w, *rest: rounded(x) @ rounded(w).T,
)  # fmt: skip
case(
    "gather_qqmm", X[None], DENSE, None, None, ints(1), None, None, "mxfp8", None, None, False,
    oracle=lambda _, x, w, *rest: rounded(x) @ rounded(w[1]).T,
)  # fmt: skip
case("to_fp8", A)
case("from_fp8", (WHOLE * 30).astype(u8), f32)

# Fourier transforms.
for number, norm in enumerate(("backward", "ortho", "forward")):
    for forward, inverse, lengths, axes in (("", "", 6, 1), ("2", "n", [4, 6], [2, 0])):
        for ending in {forward, inverse}:
            for names, a in (("fft_fft fft_ifft fft_irfft", CUBE + 1j * A), ("fft_rfft", CUBE)):
                case(
                    suffixed(names, ending), a, lengths, axes, number,
                    oracle=lambda f, a, n, at, _, norm=norm: f(a, n, at, norm),
                )  # fmt: skip
case("fft_fftfreq fft_rfftfreq", 6, 0.25)
case("fft_fftshift fft_ifftshift", CUBE, [1, 2])

# Linear algebra.
SQUARE = floats(3, 3) + 3 * np.eye(3, dtype=f32)
POSITIVE = SQUARE @ SQUARE.T
case("linalg_norm", A, 1.0, [1], True)
case("linalg_norm", A, np.inf, None, False)
case("linalg_norm_l2", CUBE, None, False, keywords="axis keepdims")
case("linalg_norm_l2", CUBE, [0], True, keywords="axis keepdims")
case("linalg_norm_matrix", CUBE, "fro", [0, 2], True)
case("linalg_norm_matrix", A, "nuc", None, False)
case("linalg_cross", A, UNIT, 0)
case("linalg_det linalg_slogdet linalg_inv linalg_lu linalg_lu_factor linalg_qr", SQUARE)
case("linalg_eig linalg_eigvals", SQUARE)
case("linalg_pinv", A)
case("linalg_solve", SQUARE, A)
for upper, triangle in ((False, np.tril(SQUARE)), (True, np.triu(SQUARE))):
    case("linalg_solve_triangular", triangle, A, upper, keywords="upper")
    case("linalg_tri_inv linalg_cholesky_inv", triangle, upper)
    case("linalg_cholesky", POSITIVE, upper)
    case("linalg_eigh linalg_eigvalsh", SQUARE, "LU"[upper])
case("linalg_svd", A, True)
case("linalg_svd", A, False)

# Random numbers, which have MLX's bits.
KEY = np.array([3, 14], u32)
case("random_key", 2**40 + 5)
case("random_split", KEY, oracle=lambda f, key: list(f(key)))
case("random_split_num", KEY, 3)
case("random_bits", [2, 2], 4, KEY, oracle=lambda _, shape, width, key: mx.random.split(key))
case("random_uniform", B, f32(3), [2, 4], f32, KEY)
case("random_randint", i32(-3), ints(4, 90), [3, 2], i32, KEY)
case("random_truncated_normal", f32(-1), f32(0.5), [2, 4], f32, KEY)
case("random_normal random_laplace", [2, 3], f32, 1.0, 2.0, KEY)
case("random_normal_broadcast", [3, 4], f32, B, UNIT, KEY)
case("random_normal_broadcast", [3, 4], f32, None, None, KEY)
case("random_multivariate_normal", B[:3], POSITIVE, [2], f32, KEY)
case("random_gumbel", [2, 3], f32, KEY)
case("random_bernoulli", UNIT, [2, 3, 4], KEY)
case("random_categorical", A, 0, KEY, keywords="key")
case("random_categorical_num_samples", A, -1, 5, KEY, keywords="num_samples key")
case("random_categorical_shape", A, 1, [2, 3], KEY, keywords="key")
case("random_permutation", A, 1, KEY)
case("random_permutation_arange", 9, KEY, keywords="key")

# Layers.
HEADS, CACHE = floats(2, 4, 3, 8), floats(2, 2, 5, 8)
ROPE = "traditional base scale offset freqs"
case("fast_cross_entropy", A, ints(3, 0, 1))
case("fast_layer_norm", A, B, floats(4), 0.1)
case("fast_layer_norm", A, None, None, 0.1)
case("fast_rms_norm", A, B, 0.1)
case("fast_rope", HEADS, 4, True, 100.0, 0.5, 3, None, keywords=ROPE)
case("fast_rope_dynamic", HEADS, 8, False, None, 1.0, ints(2, 7), UNIT[0], keywords=ROPE)
for mode, mask, sinks in (("", None, B), ("causal", None, None), ("array", floats(3, 5), None)):
    case(
        "fast_scaled_dot_product_attention", HEADS, CACHE, CACHE * 2, 0.3, mode, mask, sinks, False,
        oracle=lambda f, q, k, v, scale, mode, mask, sinks, _: f(
            q, k, v, scale=scale, mask="causal" if mode == "causal" else mask, sinks=sinks
        ),
    )  # fmt: skip

# These have nothing to compute, yet MLX's results are row-major.
case("roll", B, [0])
case("roll_axis", A, [4], 1)
case("roll_axes", A, [0], [1])
case("fft_fftshift fft_ifftshift", floats(3, 1, 4), [1])
case("einsum", "aa->a", [SQUARE], oracle=lambda f, text, arrays: f(text, *arrays))
case("pad_symmetric", A, 0, f32(7), "constant", oracle=lambda f, a, *_: f(a, 0))
case("pad", A, [1], [0], [0], f32(7), "constant", oracle=lambda f, a, *_: f(a, 0))

# What follows fails on both sides, and clients tell the failures apart by their tags.
FIRST_FAILURE = len(CASES)
case("add subtract multiply divide maximum less power", A, floats(3))
case("matmul inner", A, floats(3, 3))
case("reshape broadcast_to transpose_axes squeeze_axes", A, [5, -2])
case("sum_axis mean_axis max_axis argmax_axis", A, 2, False)
case("sort_axis argsort_axis expand_dims squeeze_axis", A, 5)
case("concatenate_axis stack_axis", [A, B], 0)
case("split", A, 3, 1)
case("take_axis take_along_axis", A, WHOLE, 2)
case("negative", WHOLE > 1)
case("bitwise_and left_shift", A, A)
case("zeros ones", [-1], f32)
case("arange", 0.0, np.nan, 1.0, f32)
case("topk_axis partition_axis", A, 9, 0)
case("swapaxes moveaxis flatten", A, 5, 0)
case("einsum", "ab,b", [A, A], oracle=lambda f, text, arrays: f(text, *arrays))
case("conv1d", LINE, floats(2, 3, 3), 1, 0, 1, 1)
case("quantize", A, None, None, "affine", None, keywords="global_scale")
case("quantized_matmul", A, *packed(DENSE[0]), True, None, None, "affine")
case("fft_fft fft_rfft", A, 4, 3, 0, oracle=lambda f, a, n, axis, _: f(a, n, axis))
case("linalg_inv linalg_det linalg_eigvals", A)
case("linalg_qr linalg_lu linalg_pinv", B)
case("linalg_cholesky", A, False)
case("linalg_svd", B, True)
case("linalg_solve", A, A)
case("linalg_norm", CUBE, 1.0, None, False)
case("random_uniform", f32(0), f32(1), [2], i32, KEY)
case("random_randint", i32(0), i32(1), [2], f32, KEY)
case("random_normal", [2], i32, 0.0, 1.0, KEY)
case("random_categorical", A, 3, KEY, keywords="key")
case("fast_rms_norm", A, floats(3), 0.1)
case("fast_layer_norm", A, floats(3), None, 0.1)
case("fast_rope", HEADS, 4, True, None, 0.5, 3, None, keywords=ROPE)
case(
    "fast_scaled_dot_product_attention", HEADS, CUBE, CUBE, 1.0, "", None, None, False,
    oracle=lambda f, q, k, v, *_: f(q, k, v, scale=1.0),
)  # fmt: skip
CASES, FAILURES = CASES[:FIRST_FAILURE], CASES[FIRST_FAILURE:]
