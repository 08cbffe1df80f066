"""Steps of two simulations in plain ops, which no one kernel can win."""

from cases import ahead, cpu, cuda
from row import array_row, normal
from torch import Tensor


def diffuse(u: Tensor) -> Tensor:
    middle = u[1:-1, 1:-1]
    around = (u[:-2, 1:-1] + u[2:, 1:-1]) + (u[1:-1, :-2] + u[1:-1, 2:])
    result = u.clone()
    result[1:-1, 1:-1] = middle + (around - middle * 4) * 0.1
    return result


def attract(positions: Tensor, velocities: Tensor, masses: Tensor) -> tuple[Tensor, Tensor]:
    apart = positions - positions[:, None]
    nearness = (apart.square().sum(2) + 0.01).rsqrt()
    pull = nearness * nearness * nearness * masses
    velocities = velocities + (apart * pull[:, :, None]).sum(1) * 0.01
    return positions + velocities * 0.01, velocities


ON_CPU = ahead(1.2, "eager", leaner=True), ahead(1, "compiled")
ON_CUDA = ahead(0.9, "compiled", leaner=True), ahead(1)
ROWS = [
    array_row(
        "stencil",
        diffuse,
        cpu((2048, 2048), *ON_CPU, odd=(2039, 2053), skinny=(419430, 10), large=(20480, 2048)),
        cuda((8192, 8192), *ON_CUDA, odd=(8191, 8195), skinny=(6710886, 10)),
        limit="copy",
    ),
    array_row(
        "n-body",
        attract,
        cpu((2048,), *ON_CPU, odd=(2039,), large=(6476,)),
        cuda((8192,), *ON_CUDA, odd=(8191,), large=(25905,)),
        make_inputs=normal(lambda n: {"positions": (n, 3), "velocities": (n, 3), "masses": (n,)}),
    ),
]
