from pathlib import Path
from typing import TYPE_CHECKING

from simlib.jobs.job import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    from simlib.jobs.trials import export_datasets

    folder = Path(snakemake.output.staged, "da/datasets")
    export_datasets(snakemake.params.scenarios, snakemake.input.models, str(folder))
    (folder / ".complete").touch()
