"""libmlxc's ops for tests, through cffi, with their declarations read from the headers.

`call("sum_axes", a, [0], True)` calls mlx_sum_axes on the default CPU stream. NumPy arrays become
handles, lists become vectors or a pointer and a count, and None is what may be left out. Results
come back as a list of NumPy arrays, and a failure raises MlxError with what the handler was told.
"""

import re
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import cffi
import numpy as np
from binding import LIBRARY, ROOT, numpy_dtype

MLXC = LIBRARY.with_name("libmlxc.so")
FOLDERS = [ROOT / "compat/mlx-c/include", LIBRARY.parents[1] / "compat/mlx-c/include"]
DTYPE_NAMES = """bool uint8 uint16 uint32 uint64 int8 int16 int32 int64 float16 float32 float64
    bfloat16 complex64"""
DTYPES = DTYPE_NAMES.split()


class MlxError(Exception):
    pass


def declarations():
    with tempfile.TemporaryDirectory() as stubs:
        for name in ("stdbool.h", "stddef.h", "stdint.h", "stdio.h", "stdlib.h"):
            (Path(stubs) / name).touch()
        command = ["cc", "-E", "-P", "-nostdinc", "-U__aarch64__", "-xc", "-"]
        command += [f"-I{folder}" for folder in (stubs, *FOLDERS)]
        text = subprocess.check_output(command, input="#include <mlx/c/mlx.h>", text=True)
    return re.sub(r"^static .*", "", text, flags=re.M)


ffi = cffi.FFI()
ffi.cdef(declarations())
lib = ffi.dlopen(str(MLXC))
messages = []


@ffi.callback("void(const char *, void *)")
def handler(message, data):
    messages.append(ffi.string(message).decode())


lib.mlx_set_error_handler(handler, ffi.NULL, ffi.NULL)
stream = lib.mlx_default_cpu_stream_new()


def check(status):
    if status:
        raise MlxError(messages.pop())


class Spaced:
    """An array that is passed as a view of every second element of a longer one."""

    def __init__(self, array):
        self.longer = np.stack([array, array], -1)
        self.shape = array.shape
        self.steps = [step // array.itemsize for step in self.longer.strides[:-1]]


def to_handle(value, stack):
    if value is None:
        return lib.mlx_array_new()
    if isinstance(value, Spaced):
        view, rank = ffi.new("mlx_array *", to_handle(value.longer, stack)), len(value.shape)
        check(lib.mlx_as_strided(view, view[0], value.shape, rank, value.steps, rank, 0, stream))
        return view[0]
    value = np.asarray(value)
    dtype = DTYPES.index(value.dtype.name)
    handle = lib.mlx_array_new_data(value.tobytes(), list(value.shape), value.ndim, dtype)
    stack.callback(lib.mlx_array_free, handle)
    return handle


def to_numpy(handle):
    """A copy of the array, read at its strides. It is row-major only if the array is."""
    dtype, rank = numpy_dtype(DTYPES[lib.mlx_array_dtype(handle)]), lib.mlx_array_ndim(handle)
    check(lib.mlx_array_eval(handle))
    shape = ffi.unpack(lib.mlx_array_shape(handle), rank)
    steps = ffi.unpack(ffi.cast("int64_t *", lib.mlx_array_strides(handle)), rank)
    first = np.frombuffer(ffi.buffer(lib.mlx_array_data_uint8(handle), dtype.itemsize), dtype)
    view = np.lib.stride_tricks.as_strided(first, shape, [step * dtype.itemsize for step in steps])
    return view.copy() if view.flags.c_contiguous else np.stack([view, view], -1)[..., 0]


def convert(value, ctype, stack):
    """The C arguments for one value."""
    name = ctype.cname
    if isinstance(value, type):
        value = DTYPES.index(np.dtype(value).name)
    if name == "mlx_array":
        return [to_handle(value, stack)]
    if name == "mlx_vector_array":
        vector = lib.mlx_vector_array_new_data([to_handle(a, stack) for a in value], len(value))
        stack.callback(lib.mlx_vector_array_free, vector)
        return [vector]
    if name.startswith("mlx_optional"):
        return [{"value": value or 0, "has_value": value is not None}]
    if isinstance(value, str):
        return [value.encode()]
    if ctype.kind == "pointer":
        return [ffi.NULL, 0] if value is None else [list(value), len(value)]
    return [value]


def read_result(result, stack):
    if ffi.typeof(result).item.cname == "mlx_array":
        stack.callback(lib.mlx_array_free, result[0])
        return [to_numpy(result[0])]
    stack.callback(lib.mlx_vector_array_free, result[0])
    items = [ffi.new("mlx_array *") for _ in range(lib.mlx_vector_array_size(result[0]))]
    for index, item in enumerate(items):
        check(lib.mlx_vector_array_get(item, result[0], index))
    return [read_result(item, stack)[0] for item in items]


def call(name, *values):
    function = getattr(lib, f"mlx_{name}")
    ctypes = ffi.typeof(function).args
    results = [ffi.new(ctype) for ctype in ctypes if ctype.cname.endswith("array *")]
    with ExitStack() as stack:
        arguments = list(results)
        for value in values:
            arguments += convert(value, ctypes[len(arguments)], stack)
        check(function(*arguments, *[stream] * (ctypes[-1].cname == "mlx_stream")))
        return [array for result in results for array in read_result(result, stack)]
