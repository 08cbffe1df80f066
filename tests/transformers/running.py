"""Running a model in Weft and in transformers, and comparing logits."""

import json
import shutil

import numpy as np
import torch
from binding import models

wf = models()


def owned(pointer, free):
    if not pointer:
        wf.raise_last_error()
    return wf.ffi.gc(pointer, free)


class Model:
    def __init__(self, path, **options):
        self.lm = owned(wf.lm_load(path, **options), wf.lib.wf_lm_free)
        self.info = wf.ffi.new("wf_lm_info *", {"size": wf.ffi.sizeof("wf_lm_info")})
        wf.lm_get_info(self.lm, self.info)

    def cache(self, **options):
        return owned(wf.lm_cache_new(self.lm, **options), wf.lib.wf_lm_cache_free)

    def __call__(self, ids, **options):
        logits = wf.lm_forward(self.lm, np.atleast_2d(np.asarray(ids, np.int32)), **options)
        return wf.numpy(logits).astype(np.float32)

    def greedy(self, ids, count):
        cache, chosen = self.cache(), []
        for _ in range(count):
            ids = [int(self(ids, cache=cache, last=1).argmax())]
            chosen += ids
        return chosen


def concatenate(caches):
    return owned(wf.lib.wf_lm_cache_concatenate(caches, len(caches)), wf.lib.wf_lm_cache_free)


def expected(model, ids, **options):
    with torch.no_grad():
        return model(torch.tensor(np.atleast_2d(ids)), **options).logits.float().numpy()


def some_ids(*shape):
    return np.random.default_rng(sum(shape)).integers(0, 96, shape)


def assert_close(got, wanted, tolerance=1e-4):
    """No logit is off by more than that share of the greatest."""
    assert got.shape == wanted.shape
    assert np.abs(got - wanted).max() <= tolerance * np.abs(wanted).max()


def edited_copy(folder, target, drop=(), **settings):
    shutil.copytree(folder, target)
    config = json.loads((folder / "config.json").read_text())
    config = {key: value for key, value in config.items() if key not in drop}
    (target / "config.json").write_text(json.dumps(config | settings))
    return target
