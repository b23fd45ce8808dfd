"""A logger plugin for `simlib run`: one line a job, and after a failure, the cause last.

Snakemake's log file keeps every detail.
"""

import logging
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent

from simlib.jobs import runs
from simlib.jobs.job import DISK_FULL

_NEARLY_FULL = 2**20  # free bytes


class LogHandler(LogHandlerBase):
    writes_to_stream = True
    writes_to_file = has_filter = has_formatter = needs_rulegraph = False

    def __post_init__(self) -> None:
        self.folder: Path | None = None  # of a run that is to be brief
        self.early: list[str] = []  # said only if no run follows, as under --report
        self.percent, self.has_started, self.has_jobs = 0, False, False
        self.titles: dict[int, str] = {}
        self.failed: dict[int, list[str]] = {}  # each job's logs
        self.errors: list[str] = []

    def emit(self, record: Any) -> None:
        event, settings = getattr(record, "event", None), self.common_settings
        if event == LogEvent.WORKFLOW_STARTED:
            self.has_started, self.early = True, []
            if not (settings.dryrun or settings.verbose or settings.quiet):
                self.folder = Path.cwd()
        elif self.folder:
            self._print(self._brief(record, event))
        elif self.has_started or record.levelno > logging.INFO:
            self._print(self.format(record))
        else:
            self.early.append(self.format(record))

    def _print(self, text: str | None) -> None:
        stream = sys.stdout if self.common_settings.stdout else sys.stderr
        with suppress(OSError):
            if text and not runs.interrupted.is_set():
                print(text, file=stream, flush=True)

    def _brief(self, record: Any, event: LogEvent | None) -> str | None:
        match event:
            case LogEvent.JOB_INFO:
                self.has_jobs = True
                self.titles[record.jobid] = record.rule_msg or record.rule_name
                return record.rule_msg and f"[{self.percent:3}%] {record.rule_msg}"
            case LogEvent.JOB_ERROR:
                self.failed[record.jobid] = [log for log in record.log if log]
                return f"Failed: {self.titles.get(record.jobid, record.rule_name)}"
            case LogEvent.JOB_FINISHED if record.job_id in self.failed:  # a later attempt worked
                del self.failed[record.job_id]
                self.errors.clear()
            case LogEvent.PROGRESS:
                self.percent = 100 * record.done // record.total
            case LogEvent.SHELLCMD:
                return self.format(record)
            case _ if record.levelno >= logging.ERROR:
                self.errors.append(self.format(record))
            case _ if record.levelno >= logging.WARNING or hasattr(record, "for_the_user"):
                return record.getMessage()
        return None

    def close(self) -> None:
        self._print(self._last(self.folder) if self.folder else "\n".join(self.early))
        self.folder, self.early = None, []
        super().close()

    def _last(self, folder: Path) -> str | None:
        failed = {job: [folder / log for log in logs] for job, logs in self.failed.items()}
        for cause in filter(None, map(_cause, failed.values())):
            return f"\n{cause}"
        if (failed or self.errors) and shutil.disk_usage(folder).free < _NEARLY_FULL:
            return f"\nError: {DISK_FULL}"
        for job, logs in failed.items():
            return (
                "\nError: A job ended without a message, perhaps killed for lack of memory or time "
                f"({self.titles.get(job, job)}). The same command carries on from here."
                + "".join(f" See {log}." for log in logs if log.exists())
            )
        if self.errors or self.has_jobs or sys.exception():
            return "\n".join(self.errors)
        return "Nothing to be done: the results are up to date."


def _cause(logs: list[Path]) -> str | None:
    """What a job said before it ended, in its own log or in the cluster's."""
    for log in logs:
        with suppress(OSError):
            text = "\n" + log.read_text(encoding="utf-8", errors="replace")
            if (start := text.find("\nError: ")) >= 0:
                cause = text[start:].strip()
                return cause if log == logs[0] else cause.splitlines()[0]
    return None
