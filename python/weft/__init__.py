"""Weft: lazy arrays, gradients and compiled evals on CPUs and GPUs.

`weft.core` has the interface of `mlx.core`, and `weft.mlx` runs MLX's programs on it unchanged.
"""

from weft._native import version as __version__

__all__ = ["__version__"]
