"""The contestants' processes and their environments. A process lasts until it fails."""

import fnmatch
import math
import os
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from contestant import Contestant

WEFT, VULKAN, PYTORCH, COMPILED = "weft", "weft-vulkan", "pytorch", "compiled"
# By default glibc hands large blocks back to the system and asks for no huge pages, so that the
# peers would pay page faults in each step, and more misses of the TLB.
PEER_ENVIRONMENT = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**34),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}
# What holds PyTorch, oneDNN, MKL, OpenBLAS and NumPy to one of Weft's instruction sets.
ISA_VARIABLES = "ATEN_CPU_CAPABILITY ONEDNN_MAX_CPU_ISA MKL_ENABLE_INSTRUCTIONS OPENBLAS_CORETYPE"
ISA_VALUES = {
    "baseline": "default SSE41 SSE4_2 Nehalem",
    "avx2": "avx2 AVX2 AVX2 Haswell",
    "avx512": "avx512 AVX512_CORE_VNNI AVX512_E1 SkylakeX",
    "avx512bf16": "avx512 AVX512_CORE_BF16 AVX512_E3 SkylakeX",
    "amx": "avx512 AVX512_CORE_AMX AVX512_E4 SkylakeX",
}
NUMPY_AVX512 = "X86_V4 AVX512_ICL AVX512_SPR"
NUMPY_DISABLED = {"baseline": f"X86_V3 {NUMPY_AVX512}", "avx2": NUMPY_AVX512}


@dataclass(frozen=True)
class Settings:
    program: Path
    device: str
    threads: int
    isa: str | None
    vulkan: bool  # whether Weft also runs through Vulkan
    variants: tuple[str, ...]  # patterns for the forms of PyTorch that take part
    rounds: int
    turn_seconds: float
    compile_seconds: float
    answer_seconds: float  # for any other request
    deadline: float = math.inf  # by time.monotonic

    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def admits(self, variant: str) -> bool:
        is_named = any(fnmatch.fnmatch(variant, pattern) for pattern in self.variants)
        return is_named and (COMPILED not in variant or self.compile_seconds > 0)

    def environment(self) -> dict[str, str]:
        environment = dict(os.environ, NVIDIA_TF32_OVERRIDE="0", TORCHINDUCTOR_FREEZING="1")
        environment.pop("OPENBLAS_CORETYPE", None)  # it can halve OpenBLAS's speed
        for name in ["WEFT_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"]:
            environment[name] = str(self.threads)
        if self.isa:
            environment |= zip(ISA_VARIABLES.split(), ISA_VALUES[self.isa].split(), strict=True)
            environment |= {"WEFT_ISA": self.isa}
            environment |= {"NPY_DISABLE_CPU_FEATURES": NUMPY_DISABLED.get(self.isa, "")}
        return environment


class Roster:
    def __init__(self, settings: Settings, folder: Path) -> None:
        self.settings, self.folder = settings, folder
        self.processes: dict[str, Contestant] = {}

    def start(self, key: str, extra_environment: dict[str, str]) -> Contestant:
        """A new process, which the caller closes. Any key but Weft's gives a Python one."""
        environment = self.settings.environment() | extra_environment
        device = "vulkan" if key == VULKAN else self.settings.device
        if key in (WEFT, VULKAN):
            return Contestant([str(self.settings.program), device], environment, self.folder)
        script = str(Path(__file__).resolve().with_name("python_contestant.py"))
        command = [sys.executable, script, device]
        return Contestant(command, environment | PEER_ENVIRONMENT, self.folder)

    def get(self, key: str) -> Contestant:
        if key in self.processes and not self.processes[key].is_sound():
            self.processes.pop(key).close()
        if key not in self.processes:
            self.processes[key] = self.start(key, {})
        return self.processes[key]

    def close(self) -> None:
        for process in self.processes.values():
            process.close()
