"""One case's race: checks that the contestants agree, and times them in turns."""

import contextlib
import json
import statistics
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from contestant import Contestant, ContestantError
from roster import COMPILED, PYTORCH, VULKAN, WEFT, Roster

CHECK_STEPS = 3  # momentum takes part from the second, and so does the replay of a plan
LIMIT = "limit"
COLD_ROUNDS = 2
FEWEST_QUEUED_STEPS = 10  # on a GPU, where in a loop the host prepares a step during the last
KERNEL_CACHES = ["WEFT_CACHE_DIR", "CUDA_CACHE_PATH", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"]


@dataclass
class Entry:
    """One way of one contestant to do the row, and what was measured of it."""

    name: str
    process: str  # its key in the roster
    description: str = ""
    failure: str = ""
    error: float = 0  # how far its results are from the reference's
    milliseconds: list[float] = field(default_factory=list)  # for a step, in each round
    peak_bytes: int | None = None  # that a step takes beyond its inputs and state

    def median(self) -> float:
        return statistics.median(self.milliseconds)

    def spread(self) -> float:
        """The interquartile range over the median."""
        low, median, high = statistics.quantiles(self.milliseconds, method="inclusive")
        return (high - low) / median

    @contextlib.contextmanager
    def may_fail(self) -> Iterator[None]:
        try:
            yield
        except ContestantError as error:
            self.failure = str(error)


class Race:
    def __init__(self, case: dict[str, Any], roster: Roster, peers: list[str] | None) -> None:
        """`case` is one that the referee listed. `peers` picks among those beside PyTorch."""
        self.case, self.roster, self.settings = case, roster, roster.settings
        self.subject = " ".join(map(str, [case["row"], case["dtype"], *case["size"]]))
        self.limit_amount = 0
        self.entries = [Entry(WEFT, WEFT)]
        self.entries += [Entry(VULKAN, VULKAN)] if self.settings.vulkan else []
        for name in case["variants"]:
            if self.settings.admits(name):
                self.entries.append(Entry(name, COMPILED if COMPILED in name else PYTORCH))
        self.entries += [Entry(n, n) for n in case["peers"] if peers is None or n in peers]
        self.processes = {entry.process: roster.get(entry.process) for entry in self.entries}

    def ask(self, process: Contestant, request: str, seconds: float = 0) -> str:
        seconds = min(seconds or self.settings.answer_seconds, self.settings.seconds_left())
        return process.ask(request, seconds)

    def time(self, entry: Entry, steps: int) -> float:
        return float(self.ask(self.processes[entry.process], f"time {steps} {entry.name}")) / steps

    def running(self) -> list[Entry]:
        return [entry for entry in self.entries if not entry.failure]

    def check(self) -> None:
        """Drops each entry whose results are too far from the reference's, or in other dtypes."""
        referee, loaded = self.processes[PYTORCH], {PYTORCH}
        for stale in self.roster.folder.glob("*.safetensors"):
            stale.unlink()
        try:
            self.ask(referee, f"make {CHECK_STEPS} {self.subject}")
        except ContestantError as error:
            for entry in self.entries:
                entry.failure = f"there is no reference to check it against: {error}"
        # Eager PyTorch goes first, to show the dtypes and a fair error. A failed capture can spoil
        # its process, so graphs go last.
        for entry in sorted(self.running(), key=lambda e: (e.name != "eager", "graph" in e.name)):
            process = self.processes[entry.process]
            with entry.may_fail():
                if entry.process not in loaded:
                    self.ask(process, f"load {self.subject}")
                    loaded.add(entry.process)
                seconds = self.settings.compile_seconds if entry.process == COMPILED else 0
                self.ask(process, f"check {CHECK_STEPS} {entry.name}", seconds)
                entry.description = self.ask(process, f"describe {entry.name}")
                entry.error = float(self.ask(referee, f"judge {entry.name}"))

    def add_limit(self) -> None:
        """Enters the bare hardware: plain loops in Weft's process, or PyTorch's calls on a GPU."""
        kind = self.case["limit"]
        entry = Entry(LIMIT, WEFT if self.settings.device == "cpu" else PYTORCH)
        self.entries.append(entry)
        with entry.may_fail():
            traffic = json.loads(self.ask(self.processes[PYTORCH], "traffic"))
            amounts = {"copy": (traffic["read"] + traffic["written"]) // 2, "read": traffic["read"]}
            self.limit_amount = int(amounts.get(kind) or self.case["flops"])
            self.ask(self.processes[entry.process], f"limit {kind} {self.limit_amount}")

    def steps_in_a_turn(self, entry: Entry) -> int:
        """Warms the entry up."""
        steps = 1
        while (seconds := self.time(entry, steps)) * steps < self.settings.turn_seconds / 4:
            steps *= 4
        fewest = 1 if self.settings.device == "cpu" else FEWEST_QUEUED_STEPS
        return max(round(self.settings.turn_seconds / seconds), fewest)

    def measure(self) -> None:
        steps: dict[str, int] = {}
        for first in range(self.settings.rounds):
            # Each round starts with another entry, so that none always has the same place.
            running = self.running()
            for place in range(len(running)):
                entry = running[(first + place) % len(running)]
                with entry.may_fail():
                    count = steps[entry.name] = steps.get(entry.name) or self.steps_in_a_turn(entry)
                    if count > 1:  # the others have emptied its caches
                        self.time(entry, max(count // 8, 1))
                    entry.milliseconds.append(1000 * self.time(entry, count))

    def measure_first_steps(self) -> None:
        for entry in self.running() * COLD_ROUNDS:
            with tempfile.TemporaryDirectory() as empty, entry.may_fail():
                if entry.process == PYTORCH:  # it compiles nothing, and takes long to start
                    entry.milliseconds.append(1000 * self.time(entry, 1))
                    continue
                process = self.roster.start(entry.process, dict.fromkeys(KERNEL_CACHES, empty))
                with contextlib.closing(process):
                    self.ask(process, f"load {self.subject}")
                    seconds = self.ask(process, f"time 1 {entry.name}")
                entry.milliseconds.append(1000 * float(seconds))

    def measure_memory(self, entry: Entry) -> None:
        """Weft and PyTorch count their own, since a process also grows by the holes in its heap.
        For other peers it is that growth, less the pages of files that they touched."""
        process = self.processes[entry.process]
        if "graph" in entry.name:
            entry.peak_bytes = int(self.ask(process, f"captured {entry.name}"))
            return
        self.ask(process, "trim")
        if self.settings.device != "cpu" or entry.process in (WEFT, VULKAN):
            self.time(entry, 2)
            entry.peak_bytes = int(self.ask(process, "peak"))
            return
        if entry.process in (PYTORCH, COMPILED):
            entry.peak_bytes = int(self.ask(process, f"tally 2 {entry.name}"))
            return
        process.reset_resident_peak()
        before = process.resident_bytes("RssAnon")
        self.time(entry, 2)
        growth = process.resident_bytes("VmHWM") - process.resident_bytes("RssFile") - before
        entry.peak_bytes = max(growth, 0)

    def run(self) -> None:
        self.check()
        if self.entries[0].failure:  # there is nothing to compare the peers with
            self.entries = [entry for entry in self.entries if entry.failure]
            return
        if self.case["cold"]:
            self.measure_first_steps()
            return
        # The CPU's loop of arithmetic is in float32, which is no limit for narrower dtypes.
        narrow = self.settings.device == "cpu" and self.case["dtype"] != "float32"
        if self.case["limit"] and not (narrow and self.case["limit"] == "flops"):
            self.add_limit()
        self.measure()
        for entry in self.running():
            if entry.name != LIMIT:
                with contextlib.suppress(ContestantError, OSError):
                    self.measure_memory(entry)
