"""The layers that neural networks spend their time in, and kernels of your own."""

from __future__ import annotations

from weft._native import array
from weft.core._declare import StreamOrDevice, native
from weft.core._kernels import cuda_kernel as cuda_kernel
from weft.core._kernels import metal_kernel as metal_kernel
from weft.core._kernels import precompiled_cuda_kernel as precompiled_cuda_kernel


@native
def rms_norm(x: array, weight: array | None, eps: float, *, stream: StreamOrDevice = None) -> array:
    """x / sqrt(mean(x^2) + eps) * weight, along the last axis."""


@native
def layer_norm(
    x: array, weight: array | None, bias: array | None, eps: float, *, stream: StreamOrDevice = None
) -> array:
    """(x - mean(x)) / sqrt(var(x) + eps) * weight + bias, along the last axis."""


@native
def cross_entropy(logits: array, targets: array, *, stream: StreamOrDevice = None) -> array:
    """Each example's -log(softmax(logits)[target])."""


@native
def rope(
    a: array,
    dims: int,
    *,
    traditional: bool,
    base: float | None,
    scale: float,
    offset: int | array,
    freqs: array | None = None,
    stream: StreamOrDevice = None,
) -> array:
    """Turns the first `dims` features of (..., positions, features) by their positions."""


@native
def scaled_dot_product_attention(
    q: array,
    k: array,
    v: array,
    *,
    scale: float,
    window_size: int = -1,
    mask: str | array | None = None,
    sinks: array | None = None,
    force_fused: bool = False,
    stream: StreamOrDevice = None,
) -> array:
    """softmax(scale * q @ k.mT + mask) @ v. The mask is an array or "causal"."""


@native
def gated_delta_update(
    q: array,
    k: array,
    v: array,
    gamma: array,
    beta: array,
    initial_state: array | None = None,
    mask: array | None = None,
    stream: StreamOrDevice = None,
) -> list[array]:
    """The gated delta rule over (batch, positions, heads, width): its results and last state.

    At each position the state S decays by `gamma`, gains beta * (v - S k) k^T, and gives S q.
    """
