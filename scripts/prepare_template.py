from typing import TYPE_CHECKING

from simlib.jobs import logged
from simlib.jobs.templates import prepare

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with logged(snakemake.log[0]):
    prepare(snakemake.params.spec, snakemake.input.get("download"), snakemake.output[0])
