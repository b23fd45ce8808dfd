from typing import TYPE_CHECKING

from simlib.jobs.job import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    from simlib.jobs.power import answer_planned

    answer_planned(
        snakemake.params.spec,
        snakemake.input.get("template") or None,
        snakemake.input.get("environment") or None,
        snakemake.threads,
        snakemake.output[0],
    )
