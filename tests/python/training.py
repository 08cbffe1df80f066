"""Runs Python functions as Weft's losses, and keeps parameters as NumPy arrays by name."""

import contextlib

import numpy as np
from binding import WeftError, wf


def made(pointer, free):
    if not pointer:
        wf.raise_last_error()
    return wf.ffi.gc(pointer, free)


def new_params(values, **options):
    params = made(wf.params_new(**options), wf.lib.wf_params_free)
    for name, value in values.items():
        wf.params_set(params, name, np.asarray(value))
    return params


def new_optimizer(kind, rate, **options):
    return made(getattr(wf, kind)(rate, **options), wf.lib.wf_optimizer_free)


def values_of(params):
    names = [wf.ffi.string(wf.params_name(params, i)) for i in range(wf.params_count(params))]
    return {name.decode(): wf.numpy(wf.params_get(params, name)) for name in names}


def as_loss(function):
    """`function(params)` as a wf_loss_function."""

    @wf.ffi.callback("wf_array(wf_params *, const wf_array *, void *)")
    def loss(params, batch, context):
        with contextlib.suppress(WeftError):
            return function(params)
        return wf.lib.wf_last_error_array()

    return loss


def train_step(function, params, optimizer):
    return wf.item(wf.train_step(as_loss(function), params, optimizer, None, 0, None))


def gradients_of(function, params):
    found = made(wf.dict_new(), wf.lib.wf_dict_free)
    wf.params_value_and_grad(as_loss(function), params, None, 0, None, found)
    names = [wf.ffi.string(wf.dict_name(found, i)) for i in range(wf.dict_count(found))]
    return {name.decode(): wf.numpy(wf.dict_get(found, name)) for name in names}


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def assert_close(ours, theirs, tolerance=2e-5):
    """For arrays, or dictionaries of them. Errors count against the greatest element, or 0.1."""
    if isinstance(ours, dict):
        assert ours.keys() == theirs.keys()
    else:
        ours, theirs = {"result": ours}, {"result": theirs}
    for name, actual in ours.items():
        expected = np.asarray(theirs[name])
        assert actual.shape == expected.shape, name
        bound = tolerance * max(np.abs(expected).max(), 0.1)
        np.testing.assert_allclose(actual, expected, 0, bound, equal_nan=False, err_msg=name)
