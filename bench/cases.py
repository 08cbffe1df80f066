"""The sizes at which a row runs on each device, and the bars that Weft has to clear there."""

from dataclasses import dataclass, field, replace

Size = tuple[int, ...]


@dataclass(frozen=True)
class Bar:
    """`against` is "fastest", "pytorch", "eager", "compiled", "graph", another peer's name,
    "limit" for the hardware's, or "float32" for Weft's own time in that dtype."""

    against: str = ""
    ratio: float = 0  # the least that its time over Weft's may be
    leaner: bool = False  # Weft must also take no more memory than it does
    most_ms: float | None = None
    most_bytes: int | None = None


def ahead(ratio: float, against: str = "fastest", leaner: bool = False) -> Bar:
    return Bar(against, ratio, leaner)


def within(factor: float, against: str = "limit") -> Bar:
    return Bar(against, 1 / factor)


@dataclass(frozen=True)
class Case:
    device: str
    size: Size  # the row says what the numbers mean
    must: Bar | None = None
    goal: Bar | None = None
    dtype: str = "float32"
    neighbour: str = ""  # its kind, for a size that only looks for cliffs
    neighbours: dict[str, Size] = field(default_factory=dict)

    def with_neighbours(self) -> list["Case"]:
        alone = replace(self, neighbours={})
        sizes = self.neighbours.items()
        return [alone, *(replace(alone, size=size, neighbour=kind) for kind, size in sizes)]


def cpu(
    size: Size, must: Bar | None, goal: Bar | None, dtype: str = "float32", **neighbours: Size
) -> Case:
    """The usual neighbours are `odd`, `skinny`, and `large` with ten times the work."""
    return Case("cpu", size, must, goal, dtype, neighbours=neighbours)


def cuda(
    size: Size, must: Bar | None, goal: Bar | None, dtype: str = "float32", **neighbours: Size
) -> Case:
    return Case("cuda", size, must, goal, dtype, neighbours=neighbours)
