"""A contestant's process, as the driver sees it.

It is started as `PROGRAM DEVICE` in a folder that all share, serves one case after another, and
answers each line of its standard input with one line:

    load ROW DTYPE SIZE...  drops the last case and reads inputs.safetensors
    describe NAME           what it is and what it runs on
    check STEPS NAME        takes STEPS steps from the inputs and writes NAME.safetensors
    time STEPS NAME         the seconds that STEPS steps took, with the wait for the last
    limit KIND AMOUNT       makes "limit" the NAME of a bare copy, read or arithmetic of that size
    trim                    gives back the memory that it caches
    peak                    the most bytes that it has added on its device since then
    tally STEPS NAME        for PyTorch on the CPU, which keeps no peak: that of STEPS steps
    captured NAME           for a CUDA graph: the most bytes that its step took at capture

One Python process is also the referee:

    cases                         the device's cases, as JSON
    make STEPS ROW DTYPE SIZE...  writes inputs.safetensors, loads it, and computes the reference
    judge NAME                    how far NAME.safetensors is from the reference
    traffic                       the bytes that a step must read and write, as JSON

NAME is one of the contestant's ways to do the row. An answer may be "error MESSAGE".
"""

import contextlib
import os
import re
import select
import signal
import subprocess
import tempfile
from pathlib import Path


class ContestantError(Exception):
    """A contestant could not do what it was asked."""


class Contestant:
    def __init__(self, command: list[str], environment: dict[str, str], folder: Path) -> None:
        self.log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115 (see close)
        self.has_failed = False  # after which a GPU's context may be of no more use
        # A group of its own, so that signals reach any compilers that it starts.
        self.process = subprocess.Popen(
            command,
            env=environment,
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            process_group=0,
        )

    def close(self) -> None:
        self.signal(signal.SIGKILL)
        self.process.communicate()
        self.log.close()

    def signal(self, number: signal.Signals) -> None:
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, number)

    def ask(self, request: str, seconds: float) -> str:
        """Lets the process run until it answers. Stopped, its idle threads cannot spin."""
        requests, answers = self.process.stdin, self.process.stdout
        assert requests and answers
        self.signal(signal.SIGCONT)
        with contextlib.suppress(BrokenPipeError):
            os.write(requests.fileno(), f"{request}\n".encode())
        if not select.select([answers], [], [], max(seconds, 0))[0]:
            self.signal(signal.SIGKILL)
            self.process.wait()
            raise ContestantError("it ran out of time")
        answer = answers.readline().decode(errors="replace").strip()
        if not answer:
            status = self.process.wait()
            self.log.seek(0)
            last_words = self.log.read().strip().rpartition("\n")[2]
            raise ContestantError(f"it ended with status {status}: {last_words}")
        self.signal(signal.SIGSTOP)
        if answer.startswith("error "):
            self.has_failed = True
            raise ContestantError(answer.removeprefix("error "))
        return answer

    def is_sound(self) -> bool:
        """Whether it can serve another case."""
        if self.has_failed and self.process.poll() is None:
            with contextlib.suppress(ContestantError):
                self.ask("trim", 5)  # which waits for the device
                self.has_failed = False
        return not self.has_failed and self.process.poll() is None

    def resident_bytes(self, kind: str) -> int:
        """One of Linux's figures for the process, such as VmHWM."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        if not (match := re.search(rf"^{kind}:\s*(\d+) kB", status, re.MULTILINE)):
            raise OSError(f"the system does not report {kind}")
        return 1024 * int(match[1])

    def reset_resident_peak(self) -> None:
        Path(f"/proc/{self.process.pid}/clear_refs").write_text("5")
