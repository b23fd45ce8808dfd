from pathlib import Path
from typing import TYPE_CHECKING

from simlib.jobs.job import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake, draws=True):
    from simlib.report.page import write_page

    folders = [Path(section).parent for section in snakemake.input.sections]
    write_page(folders, snakemake.params.settings, snakemake.output[0])
