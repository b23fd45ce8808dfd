from typing import TYPE_CHECKING

from simlib.jobs import logged
from simlib.jobs.campaign_tables import write_tables

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with logged(snakemake.log[0]):
    templates = dict(zip(snakemake.params.templates, snakemake.input.templates, strict=True))
    write_tables(
        snakemake.params.campaigns,
        snakemake.input.blocks,
        templates,
        dict(snakemake.output.items()),
    )
