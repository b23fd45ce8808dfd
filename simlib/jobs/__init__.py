"""The workflow's side of the package: for each stage, what to plan and what a job does."""

import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from simlib.errors import InputError


@contextmanager
def logged(log: str | Path) -> Iterator[None]:
    """Run a job's body. Bad input and a full disk end it with one message, the rest in the log."""
    start = time.perf_counter()
    try:
        yield
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        Path(log).write_text(f"{traceback.format_exc()}\nError: {error}\n", encoding="utf-8")
        sys.exit(1)
    except Exception:
        Path(log).write_text(traceback.format_exc(), encoding="utf-8")
        raise
    Path(log).write_text(f"Done in {time.perf_counter() - start:.2f} s.\n", encoding="utf-8")
