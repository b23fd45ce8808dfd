from typing import TYPE_CHECKING

from simlib.jobs.job import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    from simlib.jobs.trials import try_methods

    try_methods(
        snakemake.params.spec,
        snakemake.input.model,
        snakemake.input.get("environment") or None,
        snakemake.output[0],
    )
