"""What a run prints: one line a job if asked to be brief, and after a failure, the cause last."""

import atexit
import logging
import shutil
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from simlib.jobs import DISK_FULL

_CHATTER = (
    "Activating conda",
    "Assuming unrestricted",
    "Building DAG",
    "Cleaning up SLURM",
    "Complete log",
    "Conda environments: ignored",
    "Elapsed time",
    "Exiting because a job",
    "Removing output files of failed",
    "Select jobs",
    "Shutting down",
    "Using shell",
    "WorkflowError:\nAt least one job",
)
_NEARLY_FULL = 2**20  # free bytes
_LOGGER = logging.getLogger("snakemake.logging")


class Console(logging.Formatter):
    """Follows Snakemake's events as a filter of its logger, and words them for the terminal."""

    def __init__(self) -> None:
        super().__init__()
        self.folder = Path.cwd()  # Snakemake leaves its --directory before the end
        self.percent, self.troubled, self.interrupted = 0, False, False
        self.titles: dict[int, str] = {}
        self.failed: dict[int, list[Path]] = {}  # each job's logs

    def follow(self, record: Any) -> bool:
        self.troubled |= record.levelno >= logging.ERROR
        self.interrupted |= str(record.msg).startswith("Terminating processes on user request")
        match _event(record):
            case "job_info":
                self.titles[record.jobid] = record.rule_msg or record.rule_name
            case "job_error":
                self.failed[record.jobid] = [self.folder / log for log in record.log if log]
            case "job_finished":
                self.failed.pop(record.job_id, None)  # a later attempt worked
            case "progress":
                self.percent = 100 * record.done // record.total
        return True

    def format(self, record: Any) -> str:
        """An empty text is not printed."""
        message = record.getMessage()
        match _event(record):
            case "job_info" if record.rule_msg and record.rule_name != "stamp":
                return f"[{self.percent:3}%] {record.rule_msg}"
            case "job_error":
                return f"Failed: {self.titles.get(record.jobid, record.rule_name)}"
            case "error" if "CalledProcessError" in message:
                return ""
            case "error" | "none":
                return "" if message.startswith(_CHATTER) else message
        return ""

    def verdict(self) -> str | None:
        if self.interrupted:
            return "Stopped. The same command carries on from here."
        for logs in self.failed.values():
            if cause := _cause(logs):
                return cause
        if self.troubled and shutil.disk_usage(self.folder).free < _NEARLY_FULL:
            return f"Error: {DISK_FULL}"
        for job, logs in self.failed.items():
            return (
                "Error: A job ended without a message, perhaps killed for lack of memory or time "
                f"({self.titles.get(job, job)}). The same command carries on from here."
                + "".join(f" See {log}." for log in logs if log.exists())
            )
        return None


def _event(record: logging.LogRecord) -> str:
    return str(getattr(record, "event", None)).lower()


def _cause(logs: list[Path]) -> str | None:
    """What a job said before it ended, in its own log or in the cluster's."""
    for log in logs:
        with suppress(OSError):
            text = "\n" + log.read_text(encoding="utf-8", errors="replace")
            if (start := text.find("\nError: ")) >= 0:
                cause = text[start:].strip()
                return cause if log == logs[0] else cause.splitlines()[0]
    return None


class _Terminal(logging.StreamHandler):
    def emit(self, record: logging.LogRecord) -> None:
        if self.format(record):
            super().emit(record)


@cache
def attach(*, brief: bool) -> None:
    """Snakemake's log file keeps every detail."""
    console = Console()
    _LOGGER.addFilter(console.follow)
    logging.raiseExceptions = False  # on a full disk, each line for that file would be a traceback
    for handler in [*_LOGGER.handlers]:
        if brief and handler.name == "DefaultStreamHandler":
            terminal = _Terminal()
            terminal.setFormatter(console)
            _LOGGER.removeHandler(handler)
            _LOGGER.addHandler(terminal)

    @atexit.register
    def conclude() -> None:
        if verdict := console.verdict():
            print(f"\n{verdict}", file=sys.stderr)
