"""LeNet-5 in PyTorch. Files hold Weft's layouts: images (N, H, W, C), kernels (O, H, W, C).

bfloat16 training is mixed precision, with float32 parameters; bfloat16 inference is all bfloat16.
"""

import contextlib

import torch
from tensor_files import Tensors
from torch import nn
from torch.nn import functional
from workload import Variant, Workload

TRAINING_BATCH, INFERENCE_BATCH, POOL_SIZE = 100, 1000, 4000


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


def random_inputs(dtype: torch.dtype, weight_dtype: torch.dtype) -> Tensors:
    weights: Tensors = LeNet(channels_last=True).to(weight_dtype).views()
    for weight in weights.values():
        if weight.ndim > 1:
            weight *= 6**0.5  # He's scale: at PyTorch's default, the biases drown the images
    images = torch.rand(POOL_SIZE, 28, 28, 1).to(dtype)
    return weights | {"images": images, "labels": torch.randint(10, (POOL_SIZE,))}


def training_inputs(dtype: torch.dtype) -> Tensors:
    return random_inputs(dtype, torch.float32)


def inference_inputs(dtype: torch.dtype) -> Tensors:
    return random_inputs(dtype, dtype)


def training(inputs: Tensors, variant: Variant) -> Workload:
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
        optimizer.zero_grad()
        value = loss(images, labels)
        value.backward()
        optimizer.step()
        return value.detach()

    def reset() -> None:
        model.read(inputs)
        for moments in optimizer.state.values():
            moments["momentum_buffer"].zero_()

    def state() -> Tensors:
        return {name: view.reshape(inputs[name].shape) for name, view in model.views().items()}

    images = image_batches(inputs, model, TRAINING_BATCH)
    batches = list(zip(images, inputs["labels"].split(TRAINING_BATCH), strict=True))
    return Workload(step, batches, contextlib.nullcontext, reset, state)


def inference(inputs: Tensors, variant: Variant) -> Workload:
    model = model_from(inputs, variant).eval()
    batches = [(images,) for images in image_batches(inputs, model, INFERENCE_BATCH)]
    return Workload(variant.compile(model), batches)
