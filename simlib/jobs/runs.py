"""One run at a time in a folder, and no job that outlasts its run into the next.

The run holds a lock that the system frees when the process dies, and keeps a ticket: a file
named by an ID that its jobs inherit. Whoever finds their ticket gone stops.
"""

import atexit
import errno
import fcntl
import os
import socket
import sys
import threading
import time
import uuid
from collections.abc import Callable
from pathlib import Path

from simlib.errors import InputError
from simlib.jobs import recovery
from simlib.jobs.work import WORK

RUN_ID = "SIMLIB_RUN"
_THIS_RUN = uuid.uuid4().hex
_POLL = 1.0  # seconds


def ticket(root: Path) -> Path:
    return root.absolute() / WORK / "runs" / os.environ[RUN_ID]


def claim(root: Path) -> Path:
    """Take the folder until this process ends, repair it, and return the new ticket."""
    os.environ[RUN_ID] = _THIS_RUN
    root, own = root.absolute(), ticket(root)
    if own.exists():  # this process has loaded the Snakefile before
        return own
    own.parent.mkdir(parents=True, exist_ok=True)
    _lock(root)
    # A killed run's ticket is renamed, not deleted, in case the repair is cut short too.
    killed = [old.replace(old.with_suffix(".ended")) for old in [*own.parent.iterdir()]]
    if killed:
        time.sleep(1.5 * _POLL)  # for its jobs to notice
    recovery.repair(root, killed=bool(killed))
    for old in killed:
        old.unlink()
    own.touch()
    ending = watch(own, abandon)

    @atexit.register
    def release() -> None:
        ending.set()
        recovery.remove_partial_files(root)
        own.unlink(missing_ok=True)

    return own


def _lock(root: Path) -> None:
    lock = os.open(root / WORK / "lock", os.O_RDWR | os.O_CREAT, 0o666)
    try:
        fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        holder = os.read(lock, 300).decode(errors="replace")
        raise InputError(
            f"Another run is using {root / 'results'} ({holder}). "
            "Wait for it to end, stop it, or work in another folder."
        ) from None
    except OSError as error:
        # Some clusters' file systems have no locks. There the tickets let the later run win.
        if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            raise
    os.ftruncate(lock, os.write(lock, f"process {os.getpid()} on {socket.gethostname()}".encode()))


def watch(own: Path, stop: Callable[[], None]) -> threading.Event:
    """Call `stop` once the ticket is gone, unless the returned event has been set."""
    ending = threading.Event()

    def look() -> None:
        while is_valid(own):
            time.sleep(_POLL)
        if not ending.is_set():
            stop()

    threading.Thread(target=look, daemon=True).start()
    return ending


def is_valid(own: Path) -> bool:
    try:
        own.open("rb").close()  # NFS would answer `exists` from its cache
    except OSError as error:
        return error.errno not in (errno.ENOENT, errno.ESTALE)
    return True


def abandon() -> None:
    """Leave without Snakemake's clean-up, which would delete what is now another run's output."""
    try:
        print(
            "Error: This run's folder was deleted, or a later run has taken it over.",
            file=sys.stderr,
            flush=True,
        )
    finally:
        os._exit(1)
