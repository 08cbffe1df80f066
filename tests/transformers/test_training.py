"""What mlx.nn and mlx.optimizers lack or do otherwise, against PyTorch."""

import ml_dtypes
import numpy as np
import pytest
import torch
from binding import wf
from training import (
    assert_close,
    gradients_of,
    new_optimizer,
    new_params,
    noise,
    train_step,
    values_of,
)


@pytest.mark.parametrize(
    ("kind", "theirs", "options"),
    [
        ("rmsprop", torch.optim.RMSprop, {"momentum": 0.8, "centered": True, "weight_decay": 0.1}),
        ("adagrad", torch.optim.Adagrad, {"weight_decay": 0.1}),
        ("adadelta", torch.optim.Adadelta, {"weight_decay": 0.1}),
        ("adamax", torch.optim.Adamax, {"weight_decay": 0.1}),
        ("adamw", torch.optim.AdamW, {}),
    ],
)
def test_accumulated_and_clipped_steps_follow_pytorch(kind, theirs, options):
    w = torch.tensor(noise(3, 4), requires_grad=True)
    params, ours = new_params({"w": noise(3, 4)}), new_optimizer(kind, 0.01, **options)
    wf.optimizer_set_accumulation(ours, 2)
    wf.optimizer_set_clipping(ours, norm=5)
    theirs = theirs([w], 0.01, **options)
    for step in range(1, 11):
        train_step(lambda p, k=step: wf.sum(wf.sin(wf.mul(wf.params_get(p, "w"), k))), params, ours)
        (torch.sin(w * step).sum() / 2).backward()
        if step % 2 == 0:
            torch.nn.utils.clip_grad_norm_([w], 5)
            theirs.step()
            theirs.zero_grad()
        assert_close(values_of(params)["w"], w.detach())


def test_bfloat16_parameters_follow_float32_masters():
    start = noise(200).astype(ml_dtypes.bfloat16)
    params, ours = new_params({"w": start}), new_optimizer("adamw", 1e-4)
    master = torch.tensor(start.astype(np.float32))
    theirs = torch.optim.AdamW([master], 1e-4)
    for _ in range(60):
        train_step(lambda p: wf.sum(wf.square(wf.params_get(p, "w"))), params, ours)
        master.grad = 2 * master.bfloat16().float()
        theirs.step()
    found = values_of(params)["w"].astype(np.float32)
    assert (found == master.bfloat16().float().numpy()).mean() > 0.98
    assert (found != start.astype(np.float32)).mean() > 0.9


@pytest.mark.parametrize(
    ("mode", "lengths", "options"),
    [
        ("nearest", (7, 4), {}),
        ("linear", (11,), {}),
        ("linear", (1,), {"align_corners": True}),
        ("bilinear", (3, 10), {"antialias": True}),
        ("bicubic", (7, 4), {}),
        ("bicubic", (2, 11), {"antialias": True}),
        ("trilinear", (7, 4, 3), {"align_corners": True}),
    ],
)
def test_upsampling_to_any_lengths_matches_pytorch(mode, lengths, options):
    start = noise(2, *(5, 9, 2)[: len(lengths)], 3)
    x, weights = torch.tensor(start, requires_grad=True), noise(2, *lengths, 3)
    y = torch.nn.functional.interpolate(x.movedim(-1, 1), lengths, mode=mode, **options)
    y.movedim(1, -1).backward(torch.tensor(weights))
    number = 2 if mode == "bicubic" else int(mode != "nearest")

    def resized(p):
        return wf.upsample(wf.params_get(p, "x"), lengths=lengths, mode=number, **options)

    params = new_params({"x": start})
    assert_close(wf.numpy(resized(params)), y.detach().movedim(1, -1))
    assert_close(gradients_of(lambda p: wf.sum(wf.mul(resized(p), weights)), params)["x"], x.grad)
