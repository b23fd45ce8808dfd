"""Start, time and stop the process of a user's command or function."""

import json
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from simlib.campaign.trials import MethodError
from simlib.own.settings import PLACEHOLDER, OwnMethod

_START_UP_LIMIT = 300  # seconds for a function's imports, which its time limit does not cover
_TAIL = 1500  # bytes of a failed method's messages that are kept


class KilledError(MethodError):
    """The process ended by a signal that someone else may have sent."""


class _Runner:
    def __init__(self, settings: OwnMethod, variables: dict[str, str], scratch: Path) -> None:
        self.settings, self.variables = settings, variables
        self.messages = (scratch / "messages").open("a+b")
        self.process: subprocess.Popen[bytes] | None = None

    def _start(self, command: list[str], **pipes: Any) -> subprocess.Popen[bytes]:
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": self.messages} | pipes
        try:
            # A group of its own, so that stopping it stops its children too.
            self.process = subprocess.Popen(
                command,
                cwd=self.settings.folder,
                env=self.variables,
                process_group=0,
                stderr=self.messages,
                **streams,
            )
        except (FileNotFoundError, PermissionError) as error:
            raise MethodError(f"Could not start {command[0]!r}: {error.strerror}.") from None
        return self.process

    def _stop(self) -> None:
        if self.process is not None:
            with suppress(ProcessLookupError), self.process:
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process = None

    def _failure(self, summary: str) -> MethodError:
        self._stop()
        self.messages.seek(max(0, self.messages.seek(0, os.SEEK_END) - _TAIL))
        return MethodError(f"{summary} {self.messages.read().decode(errors='replace')}".strip())

    def _timed_out(self, limit: float | None) -> MethodError:
        return self._failure(f"Timed out: stopped at the time limit of {limit:g} s.")

    def _crashed(self, status: int) -> MethodError:
        cause = (
            f"exit status {status}" if status >= 0 else f"the signal {signal.strsignal(-status)}"
        )
        failure = self._failure(f"Ended with {cause}.")
        return KilledError(failure) if -status in (signal.SIGKILL, signal.SIGTERM) else failure

    def close(self) -> None:
        self._stop()
        self.messages.close()


class Command(_Runner):
    """A new process for each data set. Its time includes its start-up."""

    def call(self, arguments: dict[str, Any]) -> float:
        texts = arguments | {
            "covariates": ",".join(arguments["covariates"]),
            "subject": arguments["subject"] or "",
        }
        command = [
            PLACEHOLDER.sub(lambda match: str(texts.get(match[1], match[0])), word)
            for word in self.settings.command or []
        ]
        self.messages.truncate(0)
        start = time.perf_counter()
        try:
            status = self._start(command).wait(self.settings.time_limit)
        except subprocess.TimeoutExpired:
            raise self._timed_out(self.settings.time_limit) from None
        if status:
            raise self._crashed(status)
        self._stop()
        return time.perf_counter() - start


class Function(_Runner):
    """One Python process for many data sets, started again after a crash or a time-out."""

    def call(self, arguments: dict[str, Any]) -> float:
        self.messages.truncate(0)
        if self.process is None:
            python = sys.executable if self.settings.conda is None else "python"
            worker = Path(__file__).with_name("worker.py")
            name = str(self.settings.function).rpartition(":")[2]
            command = [python, str(worker), str(self.settings.function_file), name]
            self._start(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
            self._ask(None, _START_UP_LIMIT)
        reply = self._ask(arguments, self.settings.time_limit)
        if "error" in reply:
            raise MethodError(reply["error"])
        return reply["seconds"]

    def _ask(self, arguments: dict[str, Any] | None, limit: float | None) -> dict[str, Any]:
        process = self.process
        assert process and process.stdin and process.stdout
        if arguments is not None:
            with suppress(BrokenPipeError):
                process.stdin.write(json.dumps(arguments).encode() + b"\n")
        if not select.select([process.stdout], [], [], limit)[0]:
            raise self._timed_out(limit)
        if not (reply := process.stdout.readline()):
            raise self._crashed(process.wait())
        return json.loads(reply)
