"""A program for MLX or Weft, which saves logits and gradients of mlx-lm's tiny architectures.

    python [-m weft.mlx [--metal]] mlx_lm_logits.py FOLDER [ARCHITECTURES]

Each architecture leaves NAME.npz in the folder, or NAME.txt with the exception that stopped it.
"""

import copy
import dataclasses
import importlib.util
import inspect
import sys
import traceback
import zlib
from pathlib import Path

import mlx.core as mx
import numpy as np
from mlx import nn
from mlx.utils import tree_flatten, tree_map_with_path
from mlx_lm_configs import COMMON, REQUIRED, SPECIAL, UNTRAINABLE, VOCABULARY, architectures

# The prompt is longer than the windows, and has enough tokens for the experts to sort them.
BATCH, PROMPT, STEPS = 2, 19, 3
MOST_PARAMETERS = 30e6

launches = []


def module_of(name):
    return importlib.import_module(f"mlx_lm.models.{name}")


def settings_for(arguments, name):
    """A value for each field of the dataclass that the tables know, and True for other switches."""
    settings = {"model_type": name}
    for field in dataclasses.fields(arguments):
        if field.name in COMMON:
            settings[field.name] = COMMON[field.name]
        elif field.default is field.default_factory and field.name in REQUIRED:
            settings[field.name] = REQUIRED[field.name]
        elif field.default is field.default_factory and field.type in (bool, "bool"):
            settings[field.name] = True
    return settings | SPECIAL.get(name, {})


def config_of(name):
    module = module_of(name)
    config = settings_for(module.ModelArgs, name)
    inner = [vars(module).get(kind) for kind in ["TextArgs", "TextConfig", "TextModelArgs"]]
    if "text" in config:
        text = config_of(config["text"])
        config["text_config"] = text.get("text_config", text)
    elif any(inner):
        config["text_config"] = settings_for(next(filter(None, inner)), name)
    return copy.deepcopy(config)


def drawn(path, like):
    """A parameter that depends only on its name and shape, and keeps activations near 1."""
    random = np.random.default_rng(zlib.crc32(path.encode()))
    if not mx.issubdtype(like.dtype, mx.floating):
        return mx.array(random.integers(0, 3, like.shape)).astype(like.dtype)
    values = random.standard_normal(like.shape, np.float32)
    if like.ndim > 1:
        return mx.array(values / np.float32(max(like.shape[-1], 8) ** 0.5))
    return mx.array(values / 8 + np.float32("bias" not in path))


def logits_of(model):
    ids = mx.array(np.random.default_rng(0).integers(0, VOCABULARY, (BATCH, PROMPT + STEPS)))
    cache = module_of("cache").make_prompt_cache(model)
    pieces = mx.split(ids, list(range(PROMPT, PROMPT + STEPS)), axis=1)
    return np.concatenate([np.array(model(p, cache=cache)[..., :VOCABULARY]) for p in pieces], 1)


def gradients_of(model):
    """Each parameter's gradient, as a random sum of its elements and as its norm."""
    ids = mx.array(np.random.default_rng(1).integers(0, VOCABULARY, (BATCH, PROMPT + 1)))

    def loss():
        return nn.losses.cross_entropy(model(ids[:, :-1])[..., :VOCABULARY], ids[:, 1:]).mean()

    model.train()
    gradients = nn.value_and_grad(model, loss)()[1]
    mx.eval(gradients)
    flat = [np.array(gradient).ravel() for _, gradient in sorted(tree_flatten(gradients))]
    signs = np.random.default_rng(2).choice([-1.0, 1.0], max(map(len, flat)))
    return np.array([(g @ signs[: len(g)], np.linalg.norm(g)) for g in flat])


def built(name):
    module = module_of(name)
    model = module.Model(module.ModelArgs.from_dict(config_of(name)))
    count = sum(a.size for _, a in tree_flatten(model.parameters()))
    assert count < MOST_PARAMETERS, f"{count} parameters: a size is missing from the configuration"
    model.update(tree_map_with_path(drawn, model.parameters()))
    model.eval()
    return model


def quantized(model):
    is_wanted = getattr(model, "quant_predicate", None) or (lambda *_: True)

    def is_chosen(path, layer):
        method = getattr(layer, "to_quantized", lambda: None)
        fits = "mode" in inspect.signature(method).parameters and layer.weight.shape[-1] % 32 == 0
        return fits and bool(is_wanted(path, layer))

    nn.quantize(model, group_size=32, class_predicate=is_chosen)
    return model


def counted(make_kernel):
    """mx.fast.metal_kernel, with kernels that note their launches."""

    def make(*args, **options):
        kernel = make_kernel(*args, **options)
        return lambda **launch: launches.append(kernel) or kernel(**launch)

    return make


def run(name):
    launches.clear()
    results = {"plain": logits_of(built(name)), "quantized": logits_of(quantized(built(name)))}
    if name not in UNTRAINABLE and not mx.metal.is_available():
        results["gradients"] = gradients_of(built(name))
    return results | {"launches": len(launches)}


def main(folder, *names):
    # The package's __init__ would spend seconds on importing transformers and PyTorch.
    sys.modules["mlx_lm"] = importlib.util.module_from_spec(importlib.util.find_spec("mlx_lm"))
    mx.fast.metal_kernel = counted(mx.fast.metal_kernel)
    for name in names or architectures():
        try:
            np.savez(Path(folder, f"{name}.npz"), **run(name))
        except (Exception, SystemExit):
            Path(folder, f"{name}.txt").write_text(traceback.format_exc())


if __name__ == "__main__":
    main(*sys.argv[1:])
