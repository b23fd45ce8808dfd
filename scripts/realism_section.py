from typing import TYPE_CHECKING

from simlib.jobs import logged
from simlib.jobs.realism import write_section

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with logged(snakemake.log[0]):
    write_section(
        snakemake.params.settings,
        snakemake.input.blocks,
        snakemake.params.owners,
        snakemake.output[0],
    )
