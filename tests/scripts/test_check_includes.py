"""The include-direction check, on small trees."""

import pytest
from check_includes import violations


def check(root, source, line):
    for header in ["include/weft/array.h", "src/base/text.h", "src/core/node.h", "src/plan/plan.h"]:
        (root / header).parent.mkdir(parents=True, exist_ok=True)
        (root / header).touch()
    (root / source).parent.mkdir(parents=True, exist_ok=True)
    (root / source).write_text(f"// A file.\n{line}\n")
    return list(violations(root))


@pytest.mark.parametrize(
    ("source", "line"),
    [
        ("src/core/a.c", '#include "node.h"'),
        ("src/backend/cuda/kernels/a.cu", '#include "base/text.h"'),
        ("src/nn/a.c", "#include <weft/array.h>"),
        ("src/base/a.c", "#include <stdio.h>"),
    ],
)
def test_lower_layers_and_public_headers_are_allowed(tmp_path, source, line):
    assert check(tmp_path, source, line) == []


@pytest.mark.parametrize(
    ("layer", "line", "target"),
    [
        ("src/base", '#include "core/node.h"', "src/core/node.h"),
        ("src/ops", "#  include <plan/plan.h>", "src/plan/plan.h"),
        ("src/nn", '#include "base/text.h"', "src/base/text.h"),
        ("examples", '#include "../src/core/node.h"', "src/core/node.h"),
        ("include", '#include "core/node.h"', "src/core/node.h"),
    ],
)
def test_any_other_include_is_named_with_its_line(tmp_path, layer, line, target):
    expected = f"{layer}/a.h:2: {layer} may not include {target}"
    assert check(tmp_path, f"{layer}/a.h", line) == [expected]


def test_a_new_folder_needs_a_row(tmp_path):
    [message] = check(tmp_path, "src/new/a.c", "")
    assert "no row" in message
