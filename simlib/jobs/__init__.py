"""The workflow's side of the package: for each stage, what to plan and what a job does."""

import errno
import os
import signal
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from simlib.errors import InputError
from simlib.jobs import runs
from simlib.jobs.work import WORK

DISK_FULL = "The disk is full. Free some space, and the same command carries on."


@contextmanager
def logged(log: str | Path) -> Iterator[None]:
    """Run a job's body. A failure goes to the log, whose last message the run then prints."""
    start = time.perf_counter()
    # Unwinding stops a user's method and removes partial files.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    root, inside, _ = str(log).rpartition(WORK)
    if inside and runs.RUN_ID in os.environ:
        runs.watch(runs.ticket(Path(root)), lambda: os.kill(os.getpid(), signal.SIGTERM))
    try:
        yield
    except KeyboardInterrupt:
        sys.exit(1)
    except Exception as error:
        unforeseen = f"A job failed with {error!r}. The traceback is in {log}."
        message = f"Error: {explained(error) or unforeseen}"
        try:
            Path(log).write_text(f"{traceback.format_exc()}\n{message}\n", encoding="utf-8")
        except OSError:
            print(message, file=sys.stderr)
        sys.exit(1)
    with suppress(OSError):  # Snakemake would delete the finished output of a job that fails here
        Path(log).write_text(f"Done in {time.perf_counter() - start:.2f} s.\n", encoding="utf-8")


def explained(error: Exception) -> str | None:
    match error:
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return f"{DISK_FULL} ({error})"
        case MemoryError():
            return "A job ran out of memory. Try fewer --cores, or on a cluster --set-resources."
        case InputError() | OSError():
            return str(error)
    return None
