"""An MLX program that runs mlx.nn's layers and mlx.optimizers, and saves what they give as npz."""

import sys

import mlx.core as mx
import numpy as np
from mlx import nn, optimizers
from mlx.utils import tree_flatten

SEQUENCE = """Linear(8,4) Conv1d(8,4,3,padding=1,groups=2) ConvTranspose1d(8,4,3,2) LayerNorm(8)
RMSNorm(8) GroupNorm(2,8) InstanceNorm(8) BatchNorm(8) Dropout(.3) RNN(8,4) GRU(8,4) LSTM(8,4)
RoPE(8) RoPE(4,True) SinusoidalPositionalEncoding(8) MaxPool1d(2) AvgPool1d(3,2,1) Upsample(2)
Upsample(2.,'linear') Upsample(1.5,'cubic') PReLU(8) GLU() CELU() GELU() GELU('tanh') Hardswish()
LogSigmoid() LogSoftmax() Mish() ReLU6() SELU() SiLU() Softmin() Softplus() Softshrink()"""
IMAGE = """Conv2d(8,4,3,2,1) ConvTranspose2d(8,4,3) MaxPool2d(3,2,1) AvgPool2d(2) Dropout2d(.5)
Upsample((2,1.5),'linear',True) ALiBi()"""
OPTIMIZERS = "SGD RMSprop Adagrad AdaDelta Adam AdamW Adamax Lion Adafactor Muon"


def arrays_in(tree):
    return [leaf for _, leaf in tree_flatten([tree])]


def through(layer, shape, *more):
    """A layer's result, and the gradients of its parameters and of its input."""

    def loss(parameters, x):
        layer.update(parameters)
        result = layer(x, *more)
        return sum(mx.sin(y).sum() for y in arrays_in(result)), result

    return mx.value_and_grad(loss, (0, 1))(layer.trainable_parameters(), mx.random.normal(shape))


def train(kind):
    model = nn.Sequential(nn.Linear(8, 8), nn.Dropout(0.1), nn.ReLU(), nn.Linear(8, 2))
    optimizer = getattr(optimizers, kind)(learning_rate=optimizers.cosine_decay(0.01, 5))
    state = [model.state, optimizer.state, mx.random.state]

    def step(x):
        loss, gradients = nn.value_and_grad(model, lambda: nn.losses.mse_loss(model(x), x[:, :2]))()
        optimizer.update(model, optimizers.clip_grad_norm(gradients, 1.0)[0])
        return loss

    compiled = mx.compile(step, state, state)
    return [compiled(mx.random.normal((16, 8))) for _ in range(4)], model.parameters()


mx.random.seed(0)
results = {text: through(eval(text, vars(nn)), (2, 6, 8)) for text in SEQUENCE.split()}
results |= {text: through(eval(text, vars(nn)), (2, 6, 6, 8)) for text in IMAGE.split()}
results["encoder"] = through(nn.TransformerEncoder(1, 8, 2, checkpoint=True), (2, 6, 8), None)
results["quantised"] = through(nn.QuantizedLinear(64, 8), (2, 64))
results |= {kind: train(kind) for kind in OPTIMIZERS.split()}
np.savez(sys.argv[1], **{name: np.array(a) for name, a in tree_flatten(results)})
