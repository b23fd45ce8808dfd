from typing import TYPE_CHECKING

from simlib.jobs import logged
from simlib.jobs.templates import fit_model

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with logged(snakemake.log[0]):
    fit_model(snakemake.params.spec, snakemake.input.template, snakemake.output[0])
