"""One run at a time in a folder, and no job that outlasts its run.

The run holds a lock that the system frees when the process dies, and keeps a ticket: a file
named by an ID that its jobs inherit. A job stops when it finds either gone.
"""

import atexit
import errno
import fcntl
import os
import re
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

from simlib.errors import InputError
from simlib.jobs import WORK

RUN_ID = "SIMLIB_RUN"
_THIS_RUN = f"{os.urandom(8).hex()}@{socket.gethostname()}"
_POLL = 0.5  # seconds
_GRACE = 2  # seconds for a job to unwind
interrupted = threading.Event()


def ticket(root: Path) -> Path | None:
    """Of the run that this process belongs to."""
    return root.absolute() / WORK / "runs" / run if (run := os.environ.get(RUN_ID)) else None


def claim(root: Path, content: bytes) -> None:
    """Take the folder until this process ends, and leave `content` in the ticket."""
    tickets = root.absolute() / WORK / "runs"
    tickets.mkdir(parents=True, exist_ok=True)
    _lock(tickets.with_name("lock"))
    if killed := [*tickets.iterdir()]:
        for old in killed:
            old.unlink()
        time.sleep(2 * _POLL)  # for its jobs to notice
    own = tickets / _THIS_RUN
    os.environ[RUN_ID] = own.name
    ending = threading.Event()

    def interrupt(*_: object) -> None:
        """Snakemake would wait for its local jobs to finish."""
        ending.set()
        own.unlink(missing_ok=True)
        if not interrupted.is_set():
            interrupted.set()
            raise KeyboardInterrupt

    @atexit.register
    def release() -> None:
        if own.exists() or interrupted.is_set():  # else the folder is another run's
            ending.set()
            own.unlink(missing_ok=True)
            _remove_partial_files(tickets.parents[1])

    own.write_bytes(content)
    watch(lambda: _exists(own) or ending.is_set(), abandon)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, interrupt)


def _lock(file: Path) -> None:
    lock = os.open(file, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        holder = os.read(lock, 300).decode(errors="replace")
        raise InputError(
            f"Another run is using {file.parents[1]} ({holder}). "
            "Wait for it to end, stop it, or work in another folder."
        ) from None
    except OSError as error:
        # Some clusters' file systems have no locks. There the tickets let the later run win.
        if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            raise
    os.ftruncate(lock, os.write(lock, f"process {os.getpid()} on {socket.gethostname()}".encode()))


def _remove_partial_files(results: Path) -> None:
    for folder, folders, files in os.walk(results):
        if Path(folder) == results.parent / WORK / "environments":
            folders.clear()
        for name in files:
            if re.match(r"\.partial-[0-9a-f]{8}-", name):
                Path(folder, name).unlink(missing_ok=True)


def is_running(own: Path) -> bool:
    """For a job to ask. Only on the run's own host can it trust what the lock tells."""
    if own.name.endswith(f"@{socket.gethostname()}"):
        try:
            with own.parent.with_name("lock").open("rb") as lock:
                os.lockf(lock.fileno(), os.F_TEST, 0)
            return False
        except OSError:
            pass
    return _exists(own)


def _exists(own: Path) -> bool:
    try:
        own.open("rb").close()  # NFS would answer `exists` from its cache
    except OSError as error:
        return error.errno not in (errno.ENOENT, errno.ESTALE)
    return True


def watch(condition: Callable[[], object], otherwise: Callable[[], None]) -> None:
    def look() -> None:
        while condition():
            time.sleep(_POLL)
        otherwise()

    threading.Thread(target=look, daemon=True).start()


def stop_with_the_run(root: Path) -> None:
    # Unwinding stops a user's method and removes partial files.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    if own := ticket(root):
        watch(lambda: is_running(own), stop_job)


def stop_job() -> None:
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
    time.sleep(_GRACE)
    os._exit(1)


def abandon() -> None:
    """Leave without Snakemake's clean-up, which would delete what is now another run's output."""
    try:
        print(
            "Error: This run has ended, its folder was deleted, or a later run has taken it over.",
            file=sys.stderr,
            flush=True,
        )
    finally:
        os._exit(1)
