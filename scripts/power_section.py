from pathlib import Path
from typing import TYPE_CHECKING

from simlib.jobs.job import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake, draws=True):
    from simlib.jobs.power import gather

    gather(snakemake.params.plans, snakemake.input.answers, Path(snakemake.output.staged, "power"))
