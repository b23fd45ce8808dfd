from typing import TYPE_CHECKING

from simlib.jobs.job import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    from simlib.jobs.templates import fit_model

    fit_model(snakemake.params.spec, snakemake.input.template, snakemake.output[0])
