"""Layers, activations, losses and initialisers against mlx.nn, in values and gradients."""

from functools import partial

import mlx.core as mx
import mlx.nn as nn
import mlx.optimizers
import numpy as np
import pytest
from binding import wf
from mlx.utils import tree_flatten
from training import (
    assert_close,
    gradients_of,
    new_optimizer,
    new_params,
    noise,
    train_step,
    values_of,
)


class Model(nn.Module):
    """A layer called "m", with its inputs as parameters so that they get gradients too."""

    def __init__(self, layer, inputs):
        super().__init__()
        self.m = layer
        self.x = [mx.array(x) for x in inputs]


def flat(tree):
    return {name: np.array(value) for name, value in tree_flatten(tree)}


def compare(ours, layer, inputs, call=lambda m, *x: m(*x), steps=3):
    """Takes steps on both sides, and checks the results, the gradients and the parameters."""
    model = Model(
        layer, [noise(*x, seed=i) if type(x) is tuple else x for i, x in enumerate(inputs)]
    )
    params = new_params(flat(model.parameters()))

    def forward(p):
        return ours(p, *(wf.params_get(p, f"x.{i}") for i in range(len(inputs))))

    weights = noise(*call(model.eval().m, *model.x).shape, seed=9)
    theirs = nn.value_and_grad(model, lambda: (call(model.m, *model.x) * mx.array(weights)).sum())
    their_sgd, our_sgd = mlx.optimizers.SGD(0.01), new_optimizer("sgd", 0.01)

    def loss(p):
        return wf.sum(wf.mul(forward(p), weights))

    for step in range(steps):
        mx.random.seed(step)
        model.train()
        _, gradients = theirs()
        their_sgd.update(model, gradients)
        wf.random_seed(step)
        assert_close(gradients_of(loss, params), flat(gradients))
        wf.random_seed(step)
        train_step(loss, params, our_sgd)
        assert_close(values_of(params), flat(model.parameters()))
        assert_close(wf.numpy(forward(params)), call(model.eval().m, *model.x))


def layer(name, **options):
    return lambda p, *x: getattr(wf, f"nn_{name}")(p, "m", *x, **options)


def dropout(name, rate):
    return lambda p, x: getattr(wf, f"nn_{name}")(p, x, rate)


def upsample(scale, mode, **options):
    number = ["nearest", "linear", "cubic"].index(mode)
    return (
        lambda p, x: wf.upsample(x, scale=scale, mode=number, **options),
        partial(nn.Upsample, scale, mode, **options),
        [(2, 4, 6, 3)],
    )


def conv(name, theirs, shape, kernel, **options):
    ours = {key + "s" * (type(value) is tuple): value for key, value in options.items()}
    ours["kernels" if type(kernel) is tuple else "kernel"] = kernel
    return (
        layer(name, channels=6, **ours),
        partial(theirs, shape[-1], 6, kernel, **options),
        [shape],
    )


def pool(kind, axes):
    return (
        lambda p, x: getattr(wf, f"{kind}_pool{axes}d")(x, window=3, stride=2, padding=1),
        partial(getattr(nn, f"{kind.title()}Pool{axes}d"), 3, 2, 1),
        [(2, *(5, 4, 3)[:axes], 3)],
    )


def quantized(theirs, **options):
    made = theirs.to_quantized(**options)
    if "bias" in made:
        made.unfreeze(keys="bias")
    return made


IDS = np.array([[1, 4, 1], [0, 3, 1]], np.int32)
MASK = noise(5, 5)
CAUSAL = nn.MultiHeadAttention.create_additive_causal_mask(5)
SEQUENCE, IMAGES = (2, 5, 8), (2, 5, 4, 6)


def embed(p, x):
    rows = wf.nn_embedding(p, "m", IDS, count=5, features=64, dtype=np.float32)
    return wf.nn_linear(p, "m", wf.add(rows, x), features=5, no_bias=True)


def embed_in_mlx(m, x):
    return m.as_linear(m(mx.array(IDS)) + x)


def lstm_with_its_cell(p, x, hidden, cell):
    last = wf.ffi.new("wf_array *")
    y = wf.nn_lstm(p, "m", x, features=3, hidden=hidden, cell=cell, last_cell=last)
    return wf.add(y, wf.expand_dims(last[0], [1]))


def lstm_with_its_cell_in_mlx(m, *inputs):
    hidden, cells = m(*inputs)
    return hidden + cells[:, -1:]


def rotary_attention(p, x):
    rope = wf.options(wf.ffi.typeof("wf_rope_options *"), {"base": 100}, [])
    return wf.nn_attention(p, "m", x, heads=2, rope=rope, mask=wf.alibi(2, 5, 5))


def rotary_attention_in_mlx(m, x):
    parts = (m.query_proj, m.key_proj, m.value_proj)
    q, k, v = (part(x).reshape(2, 5, 2, 4).swapaxes(1, 2) for part in parts)
    rope = nn.RoPE(4, base=100)
    scores = nn.ALiBi()(rope(q) @ rope(k).swapaxes(2, 3) / 2)
    return m.out_proj((mx.softmax(scores, -1) @ v).swapaxes(1, 2).flatten(2))


# Ours, a maker of MLX's layer, the inputs' shapes, and how to call MLX's if that is not plain.
LAYERS = {
    "linear": (layer("linear", features=3), partial(nn.Linear, 8, 3), [SEQUENCE]),
    "bilinear": (
        layer("bilinear", features=3),
        partial(nn.Bilinear, 8, 4, 3),
        [SEQUENCE, (2, 5, 4)],
    ),
    "embedding": (embed, partial(nn.Embedding, 5, 64), [(64,)], embed_in_mlx),
    "quantized embedding": (embed, lambda: quantized(nn.Embedding(5, 64)), [(64,)], embed_in_mlx),
    **{
        f"quantized linear {options}": (
            layer("linear", features=3),
            lambda options=options: quantized(nn.Linear(64, 3), **options),
            [(2, 64)],
        )
        for options in [{"bits": 3, "group_size": 32}, {"bits": 8}]
        + [{"mode": mode} for mode in ("mxfp4", "mxfp8", "nvfp4")]
    },
    "conv1d": conv("conv1d", nn.Conv1d, (2, 9, 4), 3, stride=2, padding=1, dilation=2, groups=2),
    "conv2d": conv("conv2d", nn.Conv2d, IMAGES, (3, 2), stride=(2, 1), padding=1),
    "conv3d": conv("conv3d", nn.Conv3d, (1, 4, 3, 4, 2), 2, padding=(1, 0, 1)),
    "transpose1d": conv(
        "conv_transpose1d", nn.ConvTranspose1d, SEQUENCE, 3, stride=2, output_padding=1
    ),
    "transpose2d": conv(
        "conv_transpose2d", nn.ConvTranspose2d, IMAGES, (3, 2), stride=2, padding=(1, 0)
    ),
    "transpose3d": conv("conv_transpose3d", nn.ConvTranspose3d, (1, 2, 3, 2, 2), 2, stride=2),
    **{f"{kind} pool{axes}d": pool(kind, axes) for kind in ["max", "avg"] for axes in [1, 2, 3]},
    "nearest": upsample(2, "nearest"),
    "nearest down": upsample(0.5, "nearest"),
    "linear up": upsample(1.5, "linear"),
    "linear corners": upsample(2, "linear", align_corners=True),
    "linear antialias": upsample(0.5, "linear", antialias=True),
    "cubic": upsample(2, "cubic"),
    "cubic corners": upsample(1.5, "cubic", align_corners=True),
    "cubic antialias": upsample(0.5, "cubic", antialias=True),
    "dropout": (dropout("dropout", 0.3), partial(nn.Dropout, 0.3), [SEQUENCE]),
    "dropout1d": (
        dropout("dropout1d", 0.5),
        nn.Dropout2d,
        [SEQUENCE],
        lambda m, x: m(x[:, None])[:, 0],
    ),
    "dropout2d": (dropout("dropout2d", 0.5), nn.Dropout2d, [IMAGES]),
    "dropout3d": (dropout("dropout3d", 0.5), nn.Dropout3d, [IMAGES]),
    "prelu": (layer("prelu", per_channel=True), partial(nn.PReLU, 8), [SEQUENCE]),
    "layer norm": (layer("layer_norm", eps=0.1), partial(nn.LayerNorm, 8, 0.1), [SEQUENCE]),
    "rms norm": (layer("rms_norm"), partial(nn.RMSNorm, 8), [SEQUENCE]),
    "instance norm": (layer("instance_norm"), partial(nn.InstanceNorm, 6, affine=True), [IMAGES]),
    "group norm": (
        layer("group_norm", groups=2),
        partial(nn.GroupNorm, 2, 6, pytorch_compatible=True),
        [IMAGES],
    ),
    "interleaved groups": (
        layer("group_norm", groups=2, interleaved=True, no_weight=True, no_bias=True),
        partial(nn.GroupNorm, 2, 8, affine=False),
        [(3, 8)],
    ),
    "batch norm": (
        layer("batch_norm", momentum=0.3),
        partial(nn.BatchNorm, 6, momentum=0.3),
        [IMAGES],
    ),
    "batch norm without state": (
        layer("batch_norm", no_running_statistics=True),
        partial(nn.BatchNorm, 8, track_running_stats=False),
        [(5, 8)],
    ),
    "rnn": (layer("rnn", features=3), partial(nn.RNN, 8, 3), [SEQUENCE]),
    "reversed rnn": (
        layer("rnn", features=3, reverse=True, no_bias=True, activation=wf.lib.wf_silu),
        partial(nn.RNN, 8, 3, False, nn.silu),
        [(5, 8)],
        lambda m, x: m(x[::-1])[::-1],
    ),
    "gru": (layer("gru", features=3), partial(nn.GRU, 8, 3), [SEQUENCE]),
    "lstm": (
        lstm_with_its_cell,
        partial(nn.LSTM, 8, 3),
        [SEQUENCE, (2, 3), (2, 3)],
        lstm_with_its_cell_in_mlx,
    ),
    "attention": (
        lambda p, q, k, v: wf.nn_attention(
            p, "m", q, heads=2, keys=k, values=v, bias=True, features=3, width=4, value_width=5
        ),
        partial(nn.MultiHeadAttention, 8, 2, 8, 4, 6, 10, 3, bias=True),
        [SEQUENCE, (2, 3, 4), (2, 3, 6)],
    ),
    "rope and alibi": (
        rotary_attention,
        partial(nn.MultiHeadAttention, 8, 2),
        [SEQUENCE],
        rotary_attention_in_mlx,
    ),
    "encoder block": (
        layer("transformer_block", heads=2, hidden=12, norm_last=True, mask=MASK, dropout=0.2),
        partial(nn.TransformerEncoderLayer, 8, 2, 12, 0.2, norm_first=False),
        [SEQUENCE],
        lambda m, x: m(x, mx.array(MASK)),
    ),
    "decoder": (
        lambda p, x, memory: wf.nn_transformer(
            p,
            "m",
            x,
            2,
            heads=2,
            causal=True,
            memory=memory,
            activation=wf.lib.wf_gelu,
            recompute=True,
        ),
        partial(nn.TransformerDecoder, 2, 8, 2, activation=nn.gelu),
        [SEQUENCE, (2, 3, 8)],
        lambda m, x, memory: m(x, memory, CAUSAL, None),
    ),
    "sinusoidal": (
        lambda p, x: wf.sinusoidal(x, 8),
        partial(nn.SinusoidalPositionalEncoding, 8),
        [(2, 5)],
    ),
    "sinusoidal turns": (
        lambda p, x: wf.sinusoidal(
            x, 2, max_frequency=0.5, scale=2, cos_first=True, full_turns=True
        ),
        partial(nn.SinusoidalPositionalEncoding, 2, 1e-4, 0.5, 2, True, True),
        [(5,)],
    ),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_trains_as_mlxs_does(name):
    ours, make, *rest = LAYERS[name]
    mx.random.seed(0)
    compare(ours, make(), *rest)


@pytest.mark.parametrize("heads", [1, 6, 8])
def test_alibi_puts_the_last_query_at_the_last_key(heads):
    assert_close(wf.numpy(wf.alibi(heads, 2, 5)), nn.ALiBi.create_alibi_matrix(5, 5, heads, 3)[0])


@pytest.mark.parametrize("mode", ["affine", "mxfp4"])
def test_quantizing_parameters_gives_mlxs(mode):
    model = nn.Sequential(nn.Embedding(4, 64), nn.Linear(64, 3), nn.Linear(3, 2), nn.Linear(64, 2))
    params = new_params(flat(model.parameters()))
    wf.params_quantize(params, "*.0|*.1|*.2", mode=int(mode == "mxfp4"))
    nn.quantize(model, mode=mode, class_predicate=lambda path, _: path[-1] in "01")
    assert_close(values_of(params), flat(model.parameters()), 0)


# Our name, MLX's, and the arguments after x.
ACTIVATIONS = [
    *((name, name) for name in ["relu2", "relu6", "selu", "gelu", "silu", "mish", "hardswish"]),
    *((name, name) for name in ["softplus", "log_sigmoid", "softsign", "hard_tanh"]),
    *((name, name, 0.7) for name in ["leaky_relu", "elu", "celu", "hard_shrink", "softshrink"]),
    ("gelu_tanh", "gelu_approx"),
    ("gelu_sigmoid", "gelu_fast_approx"),
    ("binary_step", "step", 0.3),
    ("softmin", "softmin", 0),
    ("glu", "glu", -1),
]


@pytest.mark.parametrize("row", ACTIVATIONS, ids=lambda row: row[0])
def test_an_activation_matches_mlxs(row):
    ours, theirs, *settings = row
    compare(
        lambda p, x: getattr(wf, ours)(x, *settings),
        nn.Identity(),
        [4 * noise(9, 10)],
        lambda m, x: getattr(nn, theirs)(x, *settings) + 0 * x[:, :1],
        steps=1,
    )


X, Y, Z = (2 * noise(6, 5, seed=seed) for seed in range(3))
SHARES = np.exp(Y) / np.exp(Y).sum(-1, keepdims=True)
LABELS = np.array([0, 4, 2, 2, 1, 3], np.int32)

# The name, the arguments and the options.
LOSSES = [
    ("cross_entropy", [X, LABELS], {"label_smoothing": 0.1}),
    ("soft_cross_entropy", [X, SHARES], {"label_smoothing": 0.1}),
    ("binary_cross_entropy", [X, SHARES], {}),
    ("binary_cross_entropy", [SHARES * 0.8 + 0.1, SHARES[::-1].copy()], {"probabilities": True}),
    ("nll_loss", [X, LABELS], {}),
    ("kl_div_loss", [X, np.log(SHARES)], {}),
    ("l1_loss", [X, Y], {}),
    ("mse_loss", [X, Y], {}),
    ("log_cosh_loss", [X, Y], {}),
    ("huber_loss", [X, Y, 1.5], {}),
    ("smooth_l1_loss", [X, Y, 1.5], {}),
    ("gaussian_nll_loss", [X, Y, np.abs(Z)], {"full": True, "eps": 0.5}),
    ("hinge_loss", [X, np.sign(Y)], {}),
    ("margin_ranking_loss", [X, Y, np.sign(Z), 0.5], {}),
    ("triplet_loss", [X, Y, Z], {}),
    ("triplet_loss", [X, Y, Z], {"p": 3, "margin": 0.2}),
    ("cosine_similarity_loss", [X, Y], {}),
]


@pytest.mark.parametrize(("name", "arguments", "options"), LOSSES, ids=[row[0] for row in LOSSES])
def test_a_loss_matches_mlxs(name, arguments, options):
    floats = [a for a in arguments if getattr(a, "dtype", None) == np.float32]
    if name == "soft_cross_entropy":
        floats.pop()  # MLX's formula holds only for targets that sum to 1, so their slopes differ
    rest = arguments[len(floats) :]
    theirs = getattr(nn.losses, name.removeprefix("soft_"))
    their_options = {"with_logits": False} if "probabilities" in options else options
    their_rest = [mx.array(a) if type(a) is np.ndarray else a for a in rest]
    compare(
        lambda p, *x: getattr(wf, name)(*x, *rest, **options),
        nn.Identity(),
        floats,
        lambda m, *x: theirs(*x, *their_rest, **their_options, reduction="none"),
        steps=2,
    )


def initial(name, shape, **options):
    wf.random_seed(3)
    context = wf.options(wf.ffi.typeof("wf_init_options *"), options, [])
    return wf.numpy(getattr(wf, f"init_{name}")(shape, None, context))


@pytest.mark.parametrize(
    ("name", "shape", "options", "theirs"),
    [
        ("constant", (3,), {"value": 2}, nn.init.constant(2)),
        ("normal", (3, 4), {"mean": 1, "std": 2}, nn.init.normal(1, 2)),
        ("uniform", (3, 4), {"low": -2}, nn.init.uniform(-2)),
        ("identity", (3, 3), {}, nn.init.identity()),
        ("glorot_normal", (5, 2, 3, 4), {"gain": 2}, partial(nn.init.glorot_normal(), gain=2)),
        ("glorot_uniform", (5, 4), {}, nn.init.glorot_uniform()),
        ("he_normal", (5, 3, 4), {}, nn.init.he_normal()),
        ("he_uniform", (5, 3, 4), {"fan_out": True}, partial(nn.init.he_uniform(), mode="fan_out")),
        ("sparse", (4, 7), {"sparsity": 0.3, "std": 2}, nn.init.sparse(0.3, std=2)),
        ("orthogonal", (5, 5), {"gain": 2}, nn.init.orthogonal(2)),
    ],
)
def test_an_initializer_draws_what_mlxs_does(name, shape, options, theirs):
    mx.random.seed(3)
    assert_close(initial(name, shape, **options), theirs(mx.zeros(shape)))


def test_an_orthogonal_matrix_may_be_wide_or_tall():
    wide, tall = initial("orthogonal", (3, 7)), initial("orthogonal", (7, 3))
    assert_close(wide @ wide.T, np.eye(3))
    assert_close(tall.T @ tall, np.eye(3))
