from typing import TYPE_CHECKING

from simlib.jobs import logged
from simlib.jobs.glv import run_planned

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with logged(snakemake.log[0]):
    run_planned(snakemake.params.spec, snakemake.output[0])
