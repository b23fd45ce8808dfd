from pathlib import Path
from typing import TYPE_CHECKING

from simlib.jobs import logged
from simlib.jobs.power import gather

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with logged(snakemake.log[0]):
    gather(snakemake.params.plans, snakemake.input.answers, Path(snakemake.output.summary).parent)
