"""Whether the GPU is NVIDIA's."""

from weft.core import _devices


def is_available() -> bool:
    """Whether the GPU that Weft picks runs CUDA."""
    return _devices.best_place()[0] == _devices.CUDA


def get_arch_list() -> list[str]:
    """The architectures that kernels were built for: none, as they are compiled when first run."""
    return []
