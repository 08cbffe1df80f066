"""LeNet-5 in PyTorch. Files hold Weft's layouts: images (N, H, W, C), kernels (O, H, W, C).

bfloat16 training is mixed precision, with float32 parameters; bfloat16 inference is all bfloat16.
"""

import contextlib

import torch
from cases import Size, ahead, cpu, cuda, within
from row import LIKE_EAGER, Row
from tensor_files import Tensors
from torch import nn
from torch.nn import functional
from workload import Variant, Workload

POOL_SIZE = 4000  # steps take their batches in turn from about this many images


class LeNet(nn.Module):
    def __init__(self, channels_last: bool) -> None:
        super().__init__()
        self.channels_last = channels_last
        self.layout = torch.channels_last if channels_last else torch.contiguous_format
        self.conv1, self.conv2 = nn.Conv2d(1, 6, 5), nn.Conv2d(6, 16, 5)
        self.fc1, self.fc2, self.out = nn.Linear(256, 128), nn.Linear(128, 84), nn.Linear(84, 10)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = functional.max_pool2d(self.conv1(x).relu_(), 2)
        x = functional.max_pool2d(self.conv2(x).relu_(), 2)
        # Each layout flattens in its own order, with no copy.
        x = (x.permute(0, 2, 3, 1) if self.channels_last else x).flatten(1)
        return self.out(self.fc2(self.fc1(x).relu_()).relu_())

    def views(self) -> Tensors:
        """The parameters, with their elements in Weft's order."""
        views = {name: parameter.detach() for name, parameter in self.named_parameters()}
        if not self.channels_last:
            views["fc1.weight"] = views["fc1.weight"].view(128, 16, 4, 4)
        return {name: v.permute(0, 2, 3, 1) if v.ndim == 4 else v for name, v in views.items()}

    def read(self, weights: Tensors) -> None:
        for name, view in self.views().items():
            view.copy_(weights[name].view(view.shape))


def model_from(inputs: Tensors, variant: Variant) -> LeNet:
    model = LeNet(variant.channels_last)
    model.to(inputs["out.bias"], memory_format=model.layout)
    model.read(inputs)
    return model


def image_batches(inputs: Tensors, model: LeNet, size: int) -> list[torch.Tensor]:
    # With one channel both layouts have the same bytes, and only `empty` sets the strides anew.
    images = inputs["images"].permute(0, 3, 1, 2)
    return [torch.empty_like(x, memory_format=model.layout).copy_(x) for x in images.split(size)]


def random_inputs(batch: int, dtype: torch.dtype, weight_dtype: torch.dtype) -> Tensors:
    weights: Tensors = LeNet(channels_last=True).to(weight_dtype).views()
    for weight in weights.values():
        if weight.ndim > 1:
            weight *= 6**0.5  # He's scale: at PyTorch's default, the biases drown the images
    count = max(POOL_SIZE // batch, 2) * batch
    images = torch.rand(count, 28, 28, 1).to(dtype)
    return weights | {"images": images, "labels": torch.randint(10, (count,))}


def training_inputs(size: Size, dtype: torch.dtype) -> Tensors:
    return random_inputs(size[0], dtype, torch.float32)


def inference_inputs(size: Size, dtype: torch.dtype) -> Tensors:
    return random_inputs(size[0], dtype, dtype)


def training(inputs: Tensors, variant: Variant, size: Size) -> Workload:
    model = model_from(inputs, variant)
    form = {"fused" if variant.fused else "foreach": True}
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9, **form)

    @variant.compile
    def loss(images: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        if images.dtype != torch.bfloat16:
            return functional.cross_entropy(model(images), labels)
        with torch.autocast(images.device.type, images.dtype, cache_enabled=False):
            return functional.cross_entropy(model(images).float(), labels)

    def step(images: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        value = loss(images, labels)
        value.backward()
        optimizer.step()
        optimizer.zero_grad()  # so that gradients count as the step's memory, and not as state
        return value.detach()

    def reset() -> None:
        model.read(inputs)
        for moments in optimizer.state.values():
            moments["momentum_buffer"].zero_()

    def state() -> Tensors:
        return {name: view.reshape(inputs[name].shape) for name, view in model.views().items()}

    images = image_batches(inputs, model, size[0])
    batches = list(zip(images, inputs["labels"].split(size[0]), strict=True))
    return Workload(step, batches, contextlib.nullcontext, reset, state)


def inference(inputs: Tensors, variant: Variant, size: Size) -> Workload:
    model = model_from(inputs, variant).eval()
    batches = [(images,) for images in image_batches(inputs, model, size[0])]
    return Workload(variant.compile(model), batches)


NEAR_FLOAT32 = within(1.25, "float32"), ahead(1, "float32")
ROWS = [
    Row(
        "lenet-train",
        training_inputs,
        training,
        (
            cpu((100,), ahead(1.5), ahead(3), odd=(97,), skinny=(1,), large=(1000,)),
            cpu((100,), *NEAR_FLOAT32, "bfloat16"),
            cuda((100,), ahead(1), ahead(2), odd=(97,), skinny=(1,), large=(1000,)),
        ),
        # A rounding that flips a ReLU or a pooling window moves gradients by far more than itself:
        # PyTorch's own bfloat16 updates lie up to 0.04 from its float32 ones.
        {"float32": 2e-3, "bfloat16": LIKE_EAGER},
        choices=("channels_last", "fused"),
    ),
    Row(
        "lenet-infer",
        inference_inputs,
        inference,
        (
            cpu((1000,), ahead(1.5), ahead(3), odd=(997,), skinny=(1,), large=(10000,)),
            cpu((1000,), *NEAR_FLOAT32, "bfloat16"),
            cuda((1000,), ahead(1), ahead(2), odd=(997,), skinny=(1,), large=(10000,)),
        ),
        choices=("channels_last",),
    ),
]
