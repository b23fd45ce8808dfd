from typing import TYPE_CHECKING

from simlib.jobs.job import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    from simlib.jobs.templates import prepare

    prepare(snakemake.params.spec, snakemake.input.get("download") or None, snakemake.output[0])
