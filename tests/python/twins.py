"""weft.core from the build beside the real mlx.core, and a comparison of what the two give."""

import os
import sys

import mlx.core as theirs
import numpy as np
from binding import LIBRARY

PACKAGE = LIBRARY.parents[1] / "python"
sys.path.insert(0, str(PACKAGE))

import weft.core as ours  # noqa: E402

PARTS = ["config", "cuda", "distributed", "fast", "fft", "linalg", "metal", "random"]
TOLERANCES = {"float16": 4e-3, "bfloat16": 3e-2, "float32": 2e-5, "complex64": 2e-5}


def environment(**more):
    """For another Python that must find the package."""
    return os.environ | {"PYTHONPATH": str(PACKAGE)} | more


def to_numpy(a):
    mx = ours if isinstance(a, ours.array) else theirs
    return np.array(a.astype(mx.float32) if a.dtype == mx.bfloat16 else a)


def assert_same(got, want):
    """Compares two trees: their containers, and their leaves' dtypes, shapes and values."""
    if isinstance(want, theirs.array):
        assert isinstance(got, ours.array)
        assert (repr(got.dtype), got.shape) == (repr(want.dtype), want.shape)
        if tolerance := TOLERANCES.get(repr(want.dtype).removeprefix("mlx.core.")):
            np.testing.assert_allclose(to_numpy(got), to_numpy(want), tolerance, tolerance)
        else:
            np.testing.assert_array_equal(to_numpy(got), to_numpy(want))
    elif isinstance(want, dict):
        assert got.keys() == want.keys()
        assert_same([got[key] for key in want], list(want.values()))
    elif isinstance(want, list | tuple):
        assert (type(got), len(got)) == (type(want), len(want))
        for pair in zip(got, want, strict=True):
            assert_same(*pair)
    else:
        assert repr(got) == repr(want)
