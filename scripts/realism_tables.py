from typing import TYPE_CHECKING

from simlib.jobs.job import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    from simlib.jobs.realism import write_tables

    write_tables(
        snakemake.params.settings,
        snakemake.input.blocks,
        snakemake.params.owners,
        dict(snakemake.output.items()),
    )
