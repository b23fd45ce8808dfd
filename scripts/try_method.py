from typing import TYPE_CHECKING

from simlib.jobs import logged
from simlib.jobs.campaigns import try_method

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with logged(snakemake.log[0]):
    try_method(
        snakemake.params.spec,
        snakemake.input.model,
        snakemake.input.get("environment"),
        snakemake.wildcards.block,
        snakemake.output[0],
    )
