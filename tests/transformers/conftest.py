"""Language models against transformers and mlx-lm. It needs scripts/requirements/models.txt."""

import os
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[1] / "python"))
os.environ["MLX_DISABLE_COMPILE"] = "1"
os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(autouse=True)
def scope():
    from binding import wf

    opened = wf.ffi.new("wf_scope *", wf.lib.wf_scope_open())
    yield
    wf.lib.wf_scope_close(opened)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A function from a case's name to its model in transformers and the folder that holds it."""
    from tiny_models import build

    made = {}

    def get(name):
        if name not in made:
            folder = tmp_path_factory.mktemp(name)
            made[name] = build(name), folder
            made[name][0].save_pretrained(folder)
        return made[name]

    return get
