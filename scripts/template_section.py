from typing import TYPE_CHECKING

from simlib.jobs import logged
from simlib.jobs.sections import write_template_section

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with logged(snakemake.log[0]):
    files = dict(zip(snakemake.params.names, snakemake.input.templates, strict=True))
    write_template_section(files, snakemake.output.filters, snakemake.output.figures)
