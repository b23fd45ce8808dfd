"""The user's own method. It runs in another process, so that no crash or hang ends a campaign."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from simlib.campaign.own import exchange
from simlib.campaign.own.environments import check_programs, variables_of
from simlib.campaign.own.processes import Command, Function
from simlib.config.methods import OwnMethod
from simlib.da import Method

__all__ = ["check_programs", "running"]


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
            seconds = runner.call(paths | rest | {"covariates": list(covariates)})
            result = exchange.read_result(files["output"], counts.columns)
            result.attrs["seconds"] = seconds
            return result

        yield settings.declared(test)
