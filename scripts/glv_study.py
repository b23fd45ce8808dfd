from typing import TYPE_CHECKING

from simlib.jobs.job import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    from simlib.jobs.glv import run_planned

    run_planned(snakemake.params.spec, snakemake.output[0])
