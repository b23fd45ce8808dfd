from typing import TYPE_CHECKING

from simlib.jobs import logged
from simlib.jobs.glv import gather

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with logged(snakemake.log[0]):
    folders = dict(zip(snakemake.params.names, snakemake.input.studies, strict=True))
    gather(folders, snakemake.output.studies, snakemake.output.figures)
