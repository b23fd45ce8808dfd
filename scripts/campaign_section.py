from typing import TYPE_CHECKING

from simlib.jobs.job import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake, draws=True):
    from simlib.jobs.sections import write_campaign_section
    from simlib.report.section import CORES

    CORES.set(snakemake.threads)
    tables = {name: file for name, file in snakemake.input.items() if name != "stamp"}
    folder = f"{snakemake.output.staged}/da/figures"
    write_campaign_section(snakemake.params.campaigns, tables, folder)
