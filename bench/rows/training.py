"""Training steps that no one kernel can win. bfloat16 is mixed precision, with float32 parameters.

ResNet-18's size is (batch, the images' side). It has SGD with momentum, and neither side keeps
running statistics. GPT's is (batch, positions, blocks, width, vocabulary), and it has AdamW.
PyTorch uses its own batch norm and GELU, where Weft's are written out in plain ops.
"""

import contextlib
from collections.abc import Callable, Iterator

import torch
from cases import Size, ahead, cpu, cuda
from row import LIKE_EAGER, Row
from tensor_files import Tensors
from torch import Tensor
from torch.nn import functional
from workload import Variant, Workload

BATCHES = 2  # steps take these in turn
HEAD_WIDTH = 64


def weight(*shape: int) -> Tensor:
    return torch.randn(shape) / torch.Size(shape[1:]).numel() ** 0.5


def norm_parameters(layer: str, width: int) -> Tensors:
    return {f"{layer}.scale": torch.ones(width), f"{layer}.shift": torch.zeros(width)}


def linear_parameters(layer: str, inputs: int, outputs: int) -> Tensors:
    return {f"{layer}.weight": weight(outputs, inputs), f"{layer}.bias": torch.zeros(outputs)}


def linear(p: Tensors, layer: str, x: Tensor) -> Tensor:
    return functional.linear(x, p[f"{layer}.weight"], p.get(f"{layer}.bias"))


def parameters_of(inputs: Tensors, layout: torch.memory_format) -> Tensors:
    """Copies of the parameters, with the axes of kernels in PyTorch's order."""
    return {
        name: x.permute(0, 3, 1, 2).clone(memory_format=layout) if x.ndim == 4 else x.clone()
        for name, x in inputs.items()
        if "." in name
    }


def training(
    inputs: Tensors,
    variant: Variant,
    p: Tensors,
    optimizer: torch.optim.Optimizer,
    model: Callable[[Tensor], Tensor],
    examples: list[Tensor],
    dtype: torch.dtype,
) -> Workload:
    @variant.compile
    def loss(x: Tensor, labels: Tensor) -> Tensor:
        mixed = dtype == torch.bfloat16
        with torch.autocast(x.device.type, torch.bfloat16, enabled=mixed, cache_enabled=False):
            return functional.cross_entropy(model(x).flatten(0, -2), labels.flatten())

    def step(x: Tensor, labels: Tensor) -> Tensor:
        value = loss(x, labels)
        value.backward()
        optimizer.step()
        optimizer.zero_grad()  # so that gradients count as the step's memory, and not as state
        return value.detach()

    def state() -> Tensors:
        return {name: (x.permute(0, 2, 3, 1) if x.ndim == 4 else x).data for name, x in p.items()}

    def reset() -> None:
        for name, view in state().items():
            view.copy_(inputs[name])
        for moments in optimizer.state.values():
            for moment in moments.values():
                moment.zero_()

    for parameter in p.values():
        parameter.requires_grad_()
    batches = list(zip(examples, inputs["labels"].chunk(BATCHES), strict=True))
    return Workload(step, batches, contextlib.nullcontext, reset, state)


def optimizer_form(variant: Variant) -> dict[str, bool]:
    return {"fused" if variant.fused else "foreach": True}


def resnet_layers() -> Iterator[tuple[str, int, int, int]]:
    """Each convolution's name, inputs, outputs and kernel."""
    yield "stem", 3, 64, 7
    for block in range(8):
        inputs, outputs = 64 << max(block - 1, 0) // 2, 64 << block // 2
        yield f"{block}.first", inputs, outputs, 3
        yield f"{block}.second", outputs, outputs, 3
        if inputs != outputs:
            yield f"{block}.skip", inputs, outputs, 1


def resnet_inputs(size: Size, dtype: torch.dtype) -> Tensors:
    count, side = BATCHES * size[0], size[1]
    made = linear_parameters("out", 512, 1000)
    for layer, inputs, outputs, kernel in resnet_layers():
        made[f"{layer}.weight"] = weight(outputs, kernel, kernel, inputs)
        made |= norm_parameters(layer, outputs)
    images = torch.randn(count, side, side, 3).to(dtype)
    return made | {"images": images, "labels": torch.randint(1000, (count,))}


def resnet(inputs: Tensors, variant: Variant, size: Size) -> Workload:
    layout = torch.channels_last if variant.channels_last else torch.contiguous_format
    p = parameters_of(inputs, layout)

    def normed_conv(layer: str, x: Tensor, stride: int) -> Tensor:
        w, scale, shift = (p[f"{layer}.{kind}"] for kind in ("weight", "scale", "shift"))
        y = functional.conv2d(x, w, stride=stride, padding=w.shape[-1] // 2)
        return functional.batch_norm(y, None, None, scale, shift, training=True)

    def model(x: Tensor) -> Tensor:
        x = functional.max_pool2d(normed_conv("stem", x, 2).relu_(), 3, 2, 1)
        for block in range(8):
            stride = 2 if f"{block}.skip.weight" in p else 1
            y = normed_conv(f"{block}.second", normed_conv(f"{block}.first", x, stride).relu_(), 1)
            x = y.add_(normed_conv(f"{block}.skip", x, stride) if stride > 1 else x).relu_()
        return linear(p, "out", x.mean((2, 3)))

    sgd = torch.optim.SGD(p.values(), 1e-3, 0.9, weight_decay=1e-4, **optimizer_form(variant))
    images = inputs["images"].permute(0, 3, 1, 2).chunk(BATCHES)
    batches = [x.contiguous(memory_format=layout) for x in images]
    return training(inputs, variant, p, sgd, model, batches, images[0].dtype)


def gpt_inputs(size: Size, dtype: torch.dtype) -> Tensors:
    batch, positions, blocks, width, vocabulary = size
    made = norm_parameters("norm", width)
    made["tokens.weight"] = weight(vocabulary, width)
    made["positions.weight"] = weight(positions, width)
    for block in range(blocks):
        made |= norm_parameters(f"{block}.norm1", width) | norm_parameters(f"{block}.norm2", width)
        for layer, inputs, outputs in ("qkv", 1, 3), ("mix", 1, 1), ("up", 1, 4), ("down", 4, 1):
            made |= linear_parameters(f"{block}.{layer}", inputs * width, outputs * width)
        # A bias of the keys has no gradient but rounding errors, which Adam would blow up.
        del made[f"{block}.qkv.bias"]
    tokens, labels = torch.randint(vocabulary, (2, BATCHES * batch, positions))
    return made | {
        "tokens": tokens,
        "labels": labels.clone(),
        "precision": torch.zeros(1).to(dtype),
    }


def gpt(inputs: Tensors, variant: Variant, size: Size) -> Workload:
    p = parameters_of(inputs, torch.contiguous_format)

    def norm(layer: str, x: Tensor) -> Tensor:
        return functional.layer_norm(x, x.shape[-1:], p[f"{layer}.scale"], p[f"{layer}.shift"])

    def model(tokens: Tensor) -> Tensor:
        x = functional.embedding(tokens, p["tokens.weight"]) + p["positions.weight"]
        for block in range(size[2]):
            parts = linear(p, f"{block}.qkv", norm(f"{block}.norm1", x)).chunk(3, -1)
            q, k, v = (part.unflatten(-1, (-1, HEAD_WIDTH)).transpose(1, 2) for part in parts)
            y = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
            x = x + linear(p, f"{block}.mix", y.transpose(1, 2).flatten(2))
            y = functional.gelu(linear(p, f"{block}.up", norm(f"{block}.norm2", x)))
            x = x + linear(p, f"{block}.down", y)
        return functional.linear(norm("norm", x), p["tokens.weight"])

    form = optimizer_form(variant)
    adamw = torch.optim.AdamW(p.values(), 3e-4, capturable=variant.graph, **form)
    batches = list(inputs["tokens"].chunk(BATCHES))
    return training(inputs, variant, p, adamw, model, batches, inputs["precision"].dtype)


ON_CPU = ahead(1.2, "eager", leaner=True), ahead(1.2)
ON_CUDA = ahead(0.9, "compiled", leaner=True), ahead(1)
ROWS = [
    Row(
        "resnet-train",
        resnet_inputs,
        resnet,
        (
            cpu((8, 112), *ON_CPU, odd=(7, 101), skinny=(1, 224), large=(20, 224)),
            cuda((64, 224), *ON_CUDA, odd=(61, 201)),
            cuda((64, 224), *ON_CUDA, "bfloat16"),
        ),
        # A rounding that flips a ReLU moves gradients by far more than itself, and more in each
        # layer: PyTorch's own bfloat16 updates lie up to 0.4 from its float32 ones.
        {"float32": 5e-2, "bfloat16": LIKE_EAGER},
        choices=("channels_last", "fused"),
    ),
    Row(
        "gpt-train",
        gpt_inputs,
        gpt,
        (
            cpu(
                (4, 256, 4, 256, 4096),
                *ON_CPU,
                odd=(3, 251, 4, 320, 4001),
                skinny=(1, 64, 4, 256, 4096),
                large=(8, 512, 4, 448, 4096),
            ),
            cuda((16, 512, 6, 512, 16384), *ON_CUDA),
            cuda((16, 512, 6, 512, 16384), *ON_CUDA, "bfloat16", odd=(15, 501, 6, 576, 16001)),
        ),
        # Adam follows the sign of a gradient near zero: PyTorch's own bfloat16 is off by 0.09.
        {"float32": 1e-2, "bfloat16": LIKE_EAGER},
        choices=("fused",),
    ),
]
