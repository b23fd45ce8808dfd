from typing import TYPE_CHECKING

from simlib.jobs import logged
from simlib.jobs.realism import compare_replicates

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with logged(snakemake.log[0]):
    compare_replicates(
        snakemake.params.spec,
        snakemake.input.template,
        snakemake.input.model,
        snakemake.wildcards.block,
        snakemake.output[0],
    )
