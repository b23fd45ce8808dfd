from typing import TYPE_CHECKING

from simlib.jobs import logged
from simlib.jobs.sections import write_campaign_section

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with logged(snakemake.log[0]):
    write_campaign_section(
        snakemake.params.campaigns, dict(snakemake.input.items()), snakemake.output[0]
    )
