"""libweft for tests, through cffi, with its declarations read from the public headers.

`wf.sum(a, axes=[0], keepdims=True)` calls wf_sum. NumPy arrays and numbers become arrays, lists
become wf_ints or a pointer and a count, and keywords fill the option struct. A result that failed
raises WeftError. `wf.lib` and `wf.ffi` are there for anything else. `models()` is the same for
libweft-models.
"""

import functools
import os
import re
import subprocess
import tempfile
from pathlib import Path

import cffi
import ml_dtypes
import numpy as np

ROOT = Path(__file__).parents[2]
LIBRARY = ROOT / os.environ.get("BUILD", "build") / "lib" / "libweft.so"


class WeftError(Exception):
    def __init__(self, kind, message):
        super().__init__(message)
        self.kind = kind


def declarations():
    """The public headers after the preprocessor, with empty files in place of the C library's."""
    headers = sorted((ROOT / "include" / "weft").glob("*.h"))
    with tempfile.TemporaryDirectory() as stubs:
        for header in headers:
            for name in re.findall(r"#include <(\w+\.h)>", header.read_text()):
                (Path(stubs) / name).touch()
        command = ["cc", "-E", "-P", "-nostdinc", "-U__GNUC__", "-DWF_NO_SUGAR", "-xc", "-"]
        text = subprocess.run(
            [*command, "-I", stubs, "-I", ROOT / "include"],
            input="".join(f"#include <weft/{header.name}>\n" for header in headers),
            capture_output=True,
            text=True,
            check=True,
        ).stdout
    return re.sub(r"^static inline [^{]*\{(?:[^{}]|\{[^{}]*\})*\}", "", text, flags=re.M)


def numpy_dtype(name):
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


class Weft:
    def __init__(self, library=LIBRARY, ffi=None):
        self.ffi = ffi or cffi.FFI()
        if not ffi:
            self.ffi.cdef(declarations())
        self.lib = self.ffi.dlopen(str(library))
        self.array_type = self.ffi.typeof("wf_array")

    def raise_last_error(self):
        message = self.ffi.string(self.lib.wf_last_error()).decode(errors="replace")
        raise WeftError(self.lib.wf_last_status(), message)

    def dtype(self, dtype):
        return self.lib.wf_dtype_from_name(np.dtype(dtype).name.encode())

    def array(self, value):
        """A NumPy array as an array, or a Python number as a weak scalar."""
        if isinstance(value, self.ffi.CData):
            return value
        if type(value) is complex:
            return self.lib.wf_weak_complex(value.real, value.imag)
        if type(value) in (bool, int, float):
            return getattr(self.lib, f"wf_weak_{type(value).__name__}")(value)
        value = np.asarray(value)
        return self.from_data(value.tobytes(), value.size, value.dtype, value.shape)

    def numpy(self, array):
        name = self.ffi.string(self.lib.wf_dtype_name(self.lib.wf_dtype_of(array))).decode()
        shape = self.lib.wf_shape(array)
        out = np.empty([shape.items[i] for i in range(shape.count)], numpy_dtype(name))
        self.read(array, self.ffi.cast("void *", out.ctypes.data), out.size, out.dtype)
        return out

    def convert(self, value, ctype, keep):
        if isinstance(value, self.ffi.CData):
            return value
        name = ctype.cname
        if value is None and ctype.kind == "pointer":
            return self.ffi.NULL
        if ctype == self.array_type:
            return self.array(value)
        if name == "wf_ints":
            items = [int(item) for item in np.atleast_1d(value)]
            keep.append(self.ffi.new("int64_t[]", [*items, 0]))
            return {"items": keep[-1], "count": len(items)}
        if name.startswith("wf_optional"):
            return {"value": value, "is_set": True}
        if name == "wf_dtype" and not isinstance(value, int):
            return self.dtype(value)
        if isinstance(value, str | Path):
            keep.append(self.ffi.new("char[]", os.fsencode(value)))
            return keep[-1]
        return value

    def options(self, ctype, given, keep):
        fields = dict(ctype.item.fields)
        values = {
            name: self.convert(value, fields[name].type, keep)
            for name, value in given.items()
            if value is not None
        }
        return self.ffi.new(ctype, {"size": self.ffi.sizeof(ctype.item), **values})

    def call(self, function, values, given):
        ctypes, arguments, keep = self.ffi.typeof(function).args, [], []
        for value in values:
            ctype = ctypes[len(arguments)]
            if isinstance(value, list) and ctype.kind == "pointer":
                arguments += [[self.array(item) for item in value], len(value)]
            else:
                arguments.append(self.convert(value, ctype, keep))
        if given or len(arguments) < len(ctypes):
            arguments.append(self.options(ctypes[-1], given, keep))
        result = function(*arguments)
        returned = self.ffi.typeof(function).result
        if returned == self.array_type:
            failed = self.lib.wf_check(result)
        else:
            failed = returned.cname == "wf_status" and result
        if failed:
            self.raise_last_error()
        return result

    def __getattr__(self, name):
        function = getattr(self.lib, f"wf_{name}")
        return lambda *values, **given: self.call(function, values, given)


wf = Weft()


@functools.cache
def models():
    """libweft-models, whose functions include libweft's and whose types are those of `wf`."""
    return Weft(LIBRARY.with_name("libweft-models.so"), wf.ffi)
