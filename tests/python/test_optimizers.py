"""Optimizers, schedules, groups and clipping against mlx.optimizers, over several steps."""

import mlx.core as mx
import mlx.optimizers as optim
import numpy as np
import pytest
from binding import wf
from training import assert_close, new_optimizer, new_params, noise, train_step, values_of

START = {"vector": noise(5), "wide": noise(3, 6), "tall": noise(6, 3), "kernel": noise(4, 2, 3, 2)}


def compare(ours, theirs, prepare=lambda gradients: gradients):
    """Eight steps on the sum of sin(w * step)."""
    params, values = new_params(START), {name: mx.array(w) for name, w in START.items()}
    for step in range(1, 9):

        def loss(p, step=step):
            return wf.add_n([wf.sum(wf.sin(wf.mul(wf.params_get(p, n), step))) for n in START])

        train_step(loss, params, ours)
        gradients = {name: step * mx.cos(w * step) for name, w in values.items()}
        values = theirs.apply_gradients(prepare(gradients), values)
        assert_close(values_of(params), values)


BETAS = {"beta1": 0.8, "beta2": 0.9}
UNCORRECTED = {"no_bias_correction": True}
RELATIVE = {"relative_step": True, "scale_parameter": True}

OPTIMIZERS = [
    ("sgd", 0.01, {"momentum": 0.9, "dampening": 0.2}, optim.SGD(0.01, 0.9, dampening=0.2)),
    (
        "sgd",
        0.01,
        {"momentum": 0.9, "weight_decay": 0.1, "nesterov": True},
        optim.SGD(0.01, 0.9, 0.1, nesterov=True),
    ),
    ("rmsprop", 0.001, {}, optim.RMSprop(0.001)),
    ("rmsprop", 0.01, {"alpha": 0.5, "eps": 0.1}, optim.RMSprop(0.01, 0.5, 0.1)),
    ("adagrad", 0.03, {}, optim.Adagrad(0.03)),
    ("adadelta", 1, {}, optim.AdaDelta(1.0)),
    ("adadelta", 0.5, {"rho": 0.5, "eps": 1e-3}, optim.AdaDelta(0.5, 0.5, 1e-3)),
    ("adam", 0.01, {}, optim.Adam(0.01, bias_correction=True)),
    ("adam", 0.01, BETAS | UNCORRECTED, optim.Adam(0.01, [0.8, 0.9])),
    ("adamw", 0.01, UNCORRECTED, optim.AdamW(0.01)),
    ("adamax", 0.1, BETAS | UNCORRECTED, optim.Adamax(0.1, [0.8, 0.9])),
    ("lion", 0.01, {}, optim.Lion(0.01)),
    ("lion", 0.01, BETAS | {"weight_decay": 0.5}, optim.Lion(0.01, [0.8, 0.9], 0.5)),
    ("adafactor", 1, RELATIVE, optim.Adafactor()),
    ("adafactor", 1, RELATIVE | {"warmup": True}, optim.Adafactor(warmup_init=True)),
    (
        "adafactor",
        0.02,
        {"beta1": 0.7, "weight_decay": 0.3, "decay_rate": -0.5, "clip_threshold": 0.8},
        optim.Adafactor(0.02, (1e-30, 1e-3), 0.8, -0.5, 0.7, 0.3, False, False),
    ),
    ("muon", 0.02, {}, optim.Muon(0.02)),
    (
        "muon",
        0.02,
        {"momentum": 0.5, "weight_decay": 0, "no_nesterov": True, "iterations": 3},
        optim.Muon(0.02, 0.5, 0, False, 3),
    ),
]


@pytest.mark.parametrize("row", OPTIMIZERS, ids=lambda row: row[0])
def test_an_optimizer_follows_mlxs(row):
    kind, rate, options, theirs = row
    compare(new_optimizer(kind, rate, **options), theirs)


def test_groups_with_a_schedule_and_clipping_follow_mlxs():
    def schedule(rate):
        phases = [optim.linear_schedule(0, rate, 2), optim.cosine_decay(rate, 4, rate / 10)]
        return optim.join_schedules(phases, [2])

    ours = new_optimizer("muon", 0.02)
    wf.optimizer_add_group(ours, wf.adamw(0.01, weight_decay=0.5), max_ndim=1)
    wf.optimizer_add_group(ours, wf.sgd(0.1), pattern="ker*")
    wf.optimizer_add_phase(ours, wf.lib.WF_CURVE_LINEAR, steps=2, to=1, **{"from": 0})
    wf.optimizer_add_phase(ours, wf.lib.WF_CURVE_COSINE, steps=4, to=0.1)
    wf.optimizer_set_clipping(ours, norm=20)
    theirs = optim.MultiOptimizer(
        [
            optim.AdamW(schedule(0.01), weight_decay=0.5, bias_correction=True),
            optim.SGD(schedule(0.1)),
            optim.Muon(schedule(0.02)),
        ],
        [lambda name, w: w.ndim <= 1, lambda name, w: name == "kernel"],
    )
    compare(ours, theirs, lambda gradients: optim.clip_grad_norm(gradients, 20)[0])


@pytest.mark.parametrize(
    ("options", "theirs"),
    [({}, optim.exponential_decay(0.1, 0.9)), ({"period": 7}, optim.step_decay(0.1, 0.9, 7))],
)
def test_a_decay_follows_mlxs(options, theirs):
    sgd = new_optimizer("sgd", 0.1)
    wf.optimizer_add_phase(sgd, wf.lib.WF_CURVE_EXPONENTIAL, decay=0.9, **options)
    assert_close(wf.numpy(wf.optimizer_rate_at(sgd, np.arange(40))), theirs(mx.arange(40)))
