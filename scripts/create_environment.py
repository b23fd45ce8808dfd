from typing import TYPE_CHECKING

from simlib.jobs import logged
from simlib.own.environments import create

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with logged(snakemake.log[0]):
    create(snakemake.params.file, snakemake.output[0])
