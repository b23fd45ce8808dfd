"""The user's own method. It runs in another process, so that no crash or hang ends a campaign."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from simlib.campaign.trials import MethodError
from simlib.da import Method
from simlib.own import exchange
from simlib.own.environments import check_programs, variables_of
from simlib.own.processes import Command, Function, KilledError
from simlib.own.settings import OwnMethod

__all__ = ["check_programs", "running"]


def _call(runner: Command | Function, arguments: dict[str, Any], scratch: str) -> float:
    """What befalls the machine must not be stored as the method's failure."""
    try:
        try:
            return runner.call(arguments)
        except KilledError:
            # Perhaps from outside. A method that exhausts the memory is killed again.
            return runner.call(arguments)
    except MethodError as failure:
        for number in (errno.ENOSPC, errno.EDQUOT):
            if os.strerror(number) in str(failure):
                raise OSError(number, os.strerror(number)) from failure
        raise
    finally:
        # A program may cut its output short without a word.
        if not shutil.disk_usage(scratch).free:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), scratch)


@contextmanager
def running(settings: OwnMethod, environment: str | None = None) -> Iterator[Method]:
    """The method, ready to call. `environment` is the marker file of its conda environment."""
    runner_class = Function if settings.function is not None else Command
    with (
        tempfile.TemporaryDirectory(prefix="simlib-") as scratch,
        closing(runner_class(settings, variables_of(environment), Path(scratch))) as runner,
    ):
        files = {name: Path(scratch, f"{name}.tsv") for name in ("counts", "metadata", "output")}

        def test(
            counts: pd.DataFrame, metadata: pd.DataFrame, covariates: Sequence[str], **rest: Any
        ) -> pd.DataFrame:
            counts.to_csv(files["counts"], sep="\t")
            metadata.to_csv(files["metadata"], sep="\t")
            files["output"].unlink(missing_ok=True)
            paths = {name: str(path) for name, path in files.items()}
            seconds = _call(runner, paths | rest | {"covariates": list(covariates)}, scratch)
            result = exchange.read_result(files["output"], counts.columns)
            result.attrs["seconds"] = seconds
            return result

        yield settings.declared(test)
