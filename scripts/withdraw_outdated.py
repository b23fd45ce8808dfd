from pathlib import Path
from typing import TYPE_CHECKING

from simlib.jobs.job import job
from simlib.jobs.published import withdraw_outdated

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    withdraw_outdated(Path(snakemake.output[0]), snakemake.params.study)
