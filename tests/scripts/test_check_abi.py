"""The check of the binary interface, on a small header that is changed in one way at a time."""

import pytest
from check_abi import breaks, read_headers

HEADER = """
#include <stddef.h>
typedef enum wf_color { WF_RED = 1, WF_GREEN } wf_color;
typedef struct wf_point { int x, y; } wf_point;
typedef struct wf_options { size_t size; char first; } wf_options;
typedef int (*wf_callback)(void *context);
int wf_draw(wf_point at, const wf_options *options);
#define WF_MOST 16
"""


def read(folder, text):
    (folder / "weft").mkdir(exist_ok=True)
    (folder / "weft" / "models.h").write_text(text)
    return read_headers(folder)


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("char first;", "char first; long second;", None),
        ("WF_GREEN", "WF_GREEN, WF_BLUE", None),
        ("wf_point at", "wf_point where", None),
        ("char first;", "char first, second;", "wf_options.second begins within the 16 bytes"),
        ("int x, y;", "int x, y, z;", "struct wf_point was '8' and is '12'"),
        ("int x, y;", "int y, x;", "wf_point.x was 'int at 0' and is 'int at 4'"),
        ("WF_GREEN", "WF_BLUE, WF_GREEN", "WF_GREEN was '2' and is '3'"),
        ("WF_MOST 16", "WF_MOST 32", "WF_MOST was '16' and is '32'"),
        ("int wf_draw", "long wf_draw", "function wf_draw was"),
        ("wf_draw", "wf_paint", "function wf_draw is gone"),
        ("void *context", "int count", "type wf_callback was"),
    ],
)
def test_only_additions_are_allowed(tmp_path, old, new, fault):
    found = list(breaks(read(tmp_path, HEADER), read(tmp_path, HEADER.replace(old, new))))
    assert any(fault in line for line in found) if fault else found == []
