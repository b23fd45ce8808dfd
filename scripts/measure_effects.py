from typing import TYPE_CHECKING

from simlib.jobs import logged
from simlib.jobs.campaigns import measure_effects

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with logged(snakemake.log[0]):
    measure_effects(
        snakemake.params.spec, snakemake.input.model, snakemake.wildcards.block, snakemake.output[0]
    )
