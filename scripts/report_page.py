from typing import TYPE_CHECKING

from simlib.jobs import logged
from simlib.report.page import write_page

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with logged(snakemake.log[0]):
    write_page(snakemake.input.sections, snakemake.params.settings, snakemake.output[0])
