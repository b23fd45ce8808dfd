from typing import TYPE_CHECKING

from simlib.jobs import logged
from simlib.jobs.power import answer_planned

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with logged(snakemake.log[0]):
    answer_planned(snakemake.params.spec, snakemake.input.get("template"), snakemake.output[0])
