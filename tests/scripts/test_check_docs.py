"""The check of the docs' links and names, on a small page."""

import pytest
from check_docs import faults


def check(folder, text):
    (folder / "other.md").write_text("# `wf_add`, and more\n\n```sh\n# a comment\n```\n")
    (folder / "page.md").write_text(f"# Top\n\n{text}\n")
    return list(faults(folder / "page.md", ["src/ops/add.c"], {"wf_add", "top-k"}))


def test_what_exists_passes(tmp_path):
    text = "[a](other.md#wf_add-and-more) [b](#top) `ops/add.c` `wf_add(a, b)` `--top-k 3`"
    assert check(tmp_path, text) == []


@pytest.mark.parametrize("name", ["wf_plus", "--top-p", "WEFT_GONE", "dd.c"])
def test_a_name_that_is_gone_is_found(tmp_path, name):
    (fault,) = check(tmp_path, f"`{name}`")
    assert fault.endswith(name)


@pytest.mark.parametrize("target", ["gone.md", "other.md#a-comment", "#bottom"])
def test_a_link_to_nothing_is_found(tmp_path, target):
    assert check(tmp_path, f"[a]({target})") == [f"nothing is at {target}"]
