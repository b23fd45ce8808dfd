"""Import the libraries once a run, and not once a job: they are most of the cost of a short one.

A helper process imports them and waits. A local job's script passes it its name and surroundings,
is run again in a fork of the helper, and ends as that fork ends. Any other script just carries on.
"""

import atexit
import gc
import json
import os
import runpy
import select
import shutil
import signal
import socket
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from simlib.jobs import runs

_ADDRESS, _PYTHON = "SIMLIB_HELPER", "SIMLIB_HELPER_PYTHON"
_STREAMS = [0, 1, 2]
_THREADS = ("OMP", "OPENBLAS", "MKL", "GOTO", "NUMEXPR")


class Helper:
    """As the run sees it."""

    def __init__(self) -> None:
        self._process: Any = None

    def load(self, modules: list[str]) -> None:
        """Start it, if need be. It imports the modules, in order, while it has no job to start."""
        with suppress(OSError):  # such as a path that is too long for a socket
            if self._process is None and sys.platform == "linux":
                self._start()
            if self._process is not None:
                self._process.stdin.write(f"{' '.join(modules)}\n".encode())

    def offer(self) -> None:
        """To the jobs that start from now on."""
        if self._process is not None:
            os.environ.update({_ADDRESS: self._address, _PYTHON: sys.executable})

    def _start(self) -> None:
        import subprocess
        import tempfile

        folder = tempfile.mkdtemp(prefix="simlib-")  # which only this user can enter
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        self._address = f"{folder}/helper"
        # The helper has to find the package where this process did.
        code = f"import sys; sys.path[:] = {sys.path!r}; import {__name__} as warm; warm.serve()"
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(self._address)
            listener.listen(socket.SOMAXCONN)
            self._process = subprocess.Popen(
                [sys.executable, "-c", code, str(listener.fileno())],
                env=os.environ | {f"{name}_NUM_THREADS": "1" for name in _THREADS},
                stdin=subprocess.PIPE,
                bufsize=0,
                pass_fds=[listener.fileno()],
                start_new_session=True,  # Ctrl-C is for the run
            )
        atexit.register(self._process.wait)
        atexit.register(self._process.terminate)


helper = Helper()


def serve() -> None:
    listener, modules = socket.socket(fileno=int(sys.argv[1])), list[str]()
    signal.signal(signal.SIGCHLD, _reap)
    gc.disable()  # imports make many objects and no garbage
    while True:
        ready = select.select([sys.stdin, listener], [], [], 0 if modules else None)[0]
        if sys.stdin in ready:
            if not (named := os.read(0, 2**16)):  # the run was killed
                shutil.rmtree(Path(listener.getsockname()).parent, ignore_errors=True)
                sys.exit("Stopped.")
            modules += named.decode().split()
        elif listener in ready:
            gc.freeze()  # or the fork's collections would copy every page
            with listener.accept()[0] as connection:
                if os.fork() == 0:
                    listener.close()
                    _run_script(connection)
        else:
            with suppress(Exception):  # the job that needs it will say what is wrong
                import_module(modules.pop(0))


def _reap(*_: object) -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _run_script(connection: socket.socket) -> None:
    status = 1
    try:
        gc.enable()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for received, stream in zip(socket.recv_fds(connection, 1, 3)[1], _STREAMS, strict=True):
            os.dup2(received, stream)
            os.close(received)
        script, folder, variables = json.loads(connection.makefile("rb").readline())
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(variables)
        runs.watch(lambda: connection.recv(1), runs.stop_job)  # if the script's process is killed
        runpy.run_path(script, run_name="__main__")
        status = 0
    except Exception:
        sys.excepthook(*sys.exc_info())
    finally:
        with suppress(OSError):
            sys.stdout.flush()
            connection.send(bytes([status]))
        os._exit(status)


def hand_over() -> None:
    """Returns only if the script is to do its work in this process."""
    address = os.environ.pop(_ADDRESS, None)
    if address is None or os.environ[_PYTHON] != sys.executable:
        return
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(address)
            socket.send_fds(connection, [b"."], _STREAMS)
            request = [sys.argv[0], str(Path.cwd()), dict(os.environ)]
            connection.sendall(f"{json.dumps(request)}\n".encode())
        except OSError:
            return
        reply = b""
        with suppress(OSError):
            reply = connection.recv(1)
        os._exit(reply[0] if reply else 1)
