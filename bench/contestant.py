"""A contestant's process, as the driver sees it.

It is started as `PROGRAM ROW DEVICE FOLDER`, reads FOLDER/inputs.safetensors, and
answers each line of its standard input with one line:

    describe            what it is and what it runs on
    check STEPS NAME    takes STEPS steps from the inputs, writes the results to
                        FOLDER/NAME.safetensors, and says "ok"
    time STEPS NAME     the seconds that STEPS steps took, with the wait for the last

NAME is a variant: one of the contestant's ways to do the row. An answer may be "error MESSAGE".
"""

import contextlib
import os
import select
import signal
import subprocess
import tempfile
from types import TracebackType


class ContestantError(Exception):
    """A contestant could not do what it was asked."""


class Contestant:
    def __init__(self, command: list[str], environment: dict[str, str]) -> None:
        self.log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115 (see __exit__)
        # A group of its own, so that signals reach any compilers that it starts.
        self.process = subprocess.Popen(
            command,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            bufsize=0,
            process_group=0,
        )

    def __enter__(self) -> "Contestant":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.signal(signal.SIGKILL)
        self.process.communicate()
        self.log.close()

    def signal(self, number: signal.Signals) -> None:
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, number)

    def ask(self, request: str, seconds: float = 300) -> str:
        """Lets the process run until it answers. Stopped, its idle threads cannot spin."""
        requests, answers = self.process.stdin, self.process.stdout
        assert requests and answers
        self.signal(signal.SIGCONT)
        with contextlib.suppress(BrokenPipeError):
            requests.write(f"{request}\n".encode())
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
            raise ContestantError(answer.removeprefix("error "))
        return answer
