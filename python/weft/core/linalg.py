"""Linear algebra on the matrices in the last two axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from weft._native import array
from weft.core._declare import Ints, StreamOrDevice, as_lists, native


@native
def cross(a: array, b: array, axis: int = -1, *, stream: StreamOrDevice = None) -> array:
    """The cross product of vectors of length 3 or 2."""


@native
def solve(a: array, b: array, *, stream: StreamOrDevice = None) -> array:
    """The x with a @ x = b."""


@native
def solve_triangular(
    a: array, b: array, *, upper: bool = False, stream: StreamOrDevice = None
) -> array:
    """The same, for a triangular `a`."""


@native
def inv(a: array, *, stream: StreamOrDevice = None) -> array:
    """The inverse."""


@native
def tri_inv(a: array, upper: bool = False, *, stream: StreamOrDevice = None) -> array:
    """The inverse of a triangular matrix."""


@native
def pinv(a: array, *, stream: StreamOrDevice = None) -> array:
    """The Moore-Penrose inverse."""


@native
def det(a: array, *, stream: StreamOrDevice = None) -> array:
    """The determinant."""


@native
def slogdet(a: array, *, stream: StreamOrDevice = None) -> tuple[array, array]:
    """The sign of the determinant, and the logarithm of its magnitude."""


@native
def cholesky(a: array, upper: bool = False, *, stream: StreamOrDevice = None) -> array:
    """The triangular factor of a positive definite matrix."""


@native
def cholesky_inv(a: array, upper: bool = False, *, stream: StreamOrDevice = None) -> array:
    """The inverse of a matrix, from its Cholesky factor."""


@native
def lu(a: array, *, stream: StreamOrDevice = None) -> tuple[array, array, array]:
    """(rows, L, U), with a = (L @ U)[rows]."""


@native
def lu_factor(a: array, *, stream: StreamOrDevice = None) -> tuple[array, array]:
    """L and U in one matrix, and the pivots, as LAPACK gives them but counted from 0."""


@native
def qr(a: array, *, stream: StreamOrDevice = None) -> tuple[array, array]:
    """(Q, R), where Q has orthonormal columns and R is upper triangular."""


@native
def svd(a: array, compute_uv: bool = True, *, stream: StreamOrDevice = None) -> Any:
    """(U, S, Vh), or the falling singular values S alone."""


@native
def eig(a: array, *, stream: StreamOrDevice = None) -> tuple[array, array]:
    """The complex eigenvalues, and right eigenvectors as columns."""


@native
def eigvals(a: array, *, stream: StreamOrDevice = None) -> array:
    """The complex eigenvalues."""


@native
def eigh(a: array, UPLO: str = "L", *, stream: StreamOrDevice = None) -> tuple[array, array]:
    """The rising eigenvalues and the eigenvectors of a Hermitian matrix, from one triangle."""


@native
def eigvalsh(a: array, UPLO: str = "L", *, stream: StreamOrDevice = None) -> array:
    """The rising eigenvalues of a Hermitian matrix."""


@native
def _norm_of_order(
    a: array,
    order: float | None,
    nuclear: bool,
    axis: Ints | None,
    keepdims: bool,
    stream: StreamOrDevice,
) -> array:
    """norm, with its order as a number."""


def norm(
    a: array,
    /,
    ord: float | str | None = None,
    axis: Ints | None = None,
    keepdims: bool = False,
    *,
    stream: StreamOrDevice = None,
) -> array:
    """The norm of vectors or of matrices, with NumPy's orders: a number, "fro" or "nuc"."""
    if not isinstance(ord, str):
        return _norm_of_order(a, ord, False, axis, keepdims, stream)
    if ord not in ("f", "fro", "nuc"):
        raise ValueError(f"[linalg.norm] {ord!r} is no order")
    axis = as_lists(axis)
    if (a.ndim if axis is None else len(axis) if isinstance(axis, Sequence) else 1) != 2:
        raise ValueError(f"[linalg.norm] the order {ord!r} needs two axes")
    return _norm_of_order(a, None, ord == "nuc", axis, keepdims, stream)
