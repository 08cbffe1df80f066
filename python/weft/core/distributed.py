"""Collective ops among the processes that mpirun starts. Without a group, they are among all."""

from __future__ import annotations

from collections.abc import Sequence

from weft._dtypes import Dtype
from weft._native import array
from weft.core._declare import Operand, StreamOrDevice, native

# The numbers of wf_transport. Weft has none of the transports that MLX has written itself.
_ALONE = 1
_TRANSPORTS = {"any": 0, "mpi": 2, "nccl": 3, "ring": _ALONE, "jaccl": _ALONE}


@native
def _has_transport(transport: int) -> bool: ...
@native
def _join(transport: int) -> object: ...
@native
def _split_group(group: Group, color: int, key: int) -> object: ...
@native
def _facts_of(group: Group) -> tuple[int, int, int]:
    """This process's rank, the size and the transport."""


class Group:
    """Processes that take part in collectives together."""

    def __init__(self, group: object) -> None:
        self._group = group

    def rank(self) -> int:
        """This process's number in the group, from 0."""
        return _facts_of(self)[0]

    def size(self) -> int:
        """How many processes it has."""
        return _facts_of(self)[1]

    def split(self, color: int, key: int = -1) -> Group:
        """The members that give this color, ranked by `key` or else as before. All must call it."""
        return Group(_split_group(self, color, self.rank() if key < 0 else key))

    def __deepcopy__(self, memo: object) -> Group:
        return self


def _transport_called(backend: str) -> int:
    if backend not in _TRANSPORTS:
        raise ValueError(
            f"[distributed] the backend {backend!r} is none of {', '.join(_TRANSPORTS)}"
        )
    return _TRANSPORTS[backend]


def is_available(backend: str = "any") -> bool:
    """Whether the library of "mpi" or of "nccl", or of "any" of them, can be loaded."""
    transport = _transport_called(backend)
    return transport != _ALONE and _has_transport(transport)


def init(strict: bool = False, backend: str = "any", *, all_gather_factory: object = None) -> Group:
    """The group of all processes. With no others to join it is a group of one, unless `strict`."""
    falls_back = not strict and backend == "nccl" and not is_available(backend)
    group = Group(_join(_ALONE if falls_back else _transport_called(backend)))
    if strict and _facts_of(group)[2] == _ALONE:
        raise RuntimeError(
            "[distributed] there is no other process to join: start the program with mpirun, "
            "and ask for mpi, nccl or any"
        )
    return group


@native
def all_sum(x: Operand, *, group: Group | None = None, stream: StreamOrDevice = None) -> array:
    """The sum of the members' arrays."""


@native
def all_max(x: Operand, *, group: Group | None = None, stream: StreamOrDevice = None) -> array:
    """The greatest of the members' arrays, element by element."""


@native
def all_min(x: Operand, *, group: Group | None = None, stream: StreamOrDevice = None) -> array:
    """The least of the members' arrays, element by element."""


@native
def all_gather(x: Operand, *, group: Group | None = None, stream: StreamOrDevice = None) -> array:
    """The members' arrays, joined along the first axis in the order of their ranks."""


@native
def sum_scatter(x: Operand, *, group: Group | None = None, stream: StreamOrDevice = None) -> array:
    """This rank's part of all_sum, along the first axis."""


@native
def send(
    x: Operand, dst: int, *, group: Group | None = None, stream: StreamOrDevice = None
) -> array:
    """Gives `x`, and sends it to rank `dst` when that result is evaluated."""


@native
def recv(
    shape: Sequence[int],
    dtype: Dtype,
    src: int,
    *,
    group: Group | None = None,
    stream: StreamOrDevice = None,
) -> array:
    """The next array that rank `src` sends to this one."""


@native
def recv_like(
    x: Operand, src: int, *, group: Group | None = None, stream: StreamOrDevice = None
) -> array:
    """The same, with the shape and dtype of `x`."""
