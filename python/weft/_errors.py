"""The exceptions that Weft's failures become.

Each is caught by the class that MLX raises for the same mistake, and by Python's usual one.
"""


class DtypeError(TypeError, ValueError, RuntimeError):
    """A dtype that the op does not take."""


class OutOfRangeError(IndexError, ValueError):
    """An index or an axis that the array does not have."""


class OutOfMemoryError(MemoryError, RuntimeError):
    """The host or the device has no room."""


class FileError(OSError, RuntimeError, ValueError):
    """A file that is missing, damaged or cannot be written."""


class UnsupportedError(NotImplementedError, ValueError):
    """A sensible request that Weft cannot meet."""


# In the order of wf_status.
_CLASSES: tuple[type[Exception], ...] = (
    RuntimeError,
    ValueError,
    DtypeError,
    OutOfRangeError,
    OutOfMemoryError,
    FileError,
    RuntimeError,
    RuntimeError,
    UnsupportedError,
)


def exception_for(failure: tuple[int, bytes]) -> Exception:
    status, message = failure[0], failure[1].decode(errors="backslashreplace")
    # To Weft a wrong axis is a value error, and to MLX an IndexError.
    if _CLASSES[status] is ValueError and "is out of range for rank" in message:
        return OutOfRangeError(message)
    return _CLASSES[status](message)
