from pathlib import Path

from simlib.jobs.job import job

with job(snakemake, draws=True):
    from simlib.report.page import write_page

    folders = [Path(section).parent for section in snakemake.input.sections]
    write_page(folders, snakemake.params.settings, snakemake.output[0])
