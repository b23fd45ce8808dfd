from typing import TYPE_CHECKING

from simlib.jobs import logged
from simlib.jobs.realism import judge_splits

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with logged(snakemake.log[0]):
    judge_splits(
        snakemake.params.spec,
        snakemake.input.template,
        snakemake.wildcards.block,
        snakemake.output[0],
    )
