from typing import TYPE_CHECKING

from simlib.campaign.own.environments import create
from simlib.jobs import logged

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with logged(snakemake.log[0]):
    create(snakemake.params.file, snakemake.output[0])
