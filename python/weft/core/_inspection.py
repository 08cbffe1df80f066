"""What the array API lets a program ask about its namespace."""

from weft import _dtypes
from weft._dtypes import Dtype
from weft.core._devices import Device, DeviceType, default_device, device_count
from weft.core._types import isdtype


class NamespaceInfo:
    """The result of __array_namespace_info__()."""

    def capabilities(self) -> dict[str, bool | int]:
        """What arrays can do."""
        return {"boolean indexing": True, "data-dependent shapes": False, "max dimensions": 16}

    def default_device(self) -> Device:
        """Where ops run."""
        return default_device()

    def devices(self) -> tuple[Device, ...]:
        """Every device that is there."""
        return tuple(Device(kind, at) for kind in DeviceType for at in range(device_count(kind)))

    def default_dtypes(self, *, device: Device | None = None) -> dict[str, Dtype]:
        """What Python's numbers become, on any device."""
        return {
            "real floating": _dtypes.float32,
            "complex floating": _dtypes.complex64,
            "integral": _dtypes.int32,
            "indexing": _dtypes.int32,
        }

    def dtypes(
        self, *, device: Device | None = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, Dtype]:
        """The standard's dtypes by name, or those of a kind. It knows no 16-bit floats."""
        return {
            name: dtype
            for name, dtype in _dtypes.BY_NAME.items()
            if not name.endswith("float16") and (kind is None or isdtype(dtype, kind))
        }
