"""Tests against NumPy, SciPy, MLX and the file formats' own packages: `make test-oracles`."""

import os

import pytest
from binding import wf
from hypothesis import HealthCheck, settings

# MLX's fusion calls a C++ compiler.
os.environ["MLX_DISABLE_COMPILE"] = "1"

# The examples are the same in every run, unless --hypothesis-seed picks others.
# Hypothesis would otherwise ignore the seed where the variable CI is set.
settings.register_profile(
    "seeded",
    database=None,
    deadline=None,
    derandomize=False,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure(config):
    if config.option.hypothesis_seed is None:
        import hypothesis.core

        hypothesis.core.global_force_seed = 0


@pytest.fixture(autouse=True)
def scope():
    opened = wf.ffi.new("wf_scope *", wf.lib.wf_scope_open())
    yield
    wf.lib.wf_scope_close(opened)
