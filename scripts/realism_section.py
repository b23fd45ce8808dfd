from typing import TYPE_CHECKING

from simlib.jobs.job import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake, draws=True):
    from simlib.jobs.realism import write_section
    from simlib.report.section import CORES

    CORES.set(snakemake.threads)
    write_section(
        snakemake.params.settings,
        snakemake.input.blocks,
        snakemake.params.owners,
        f"{snakemake.output.staged}/realism/figures",
    )
