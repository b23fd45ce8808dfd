from typing import TYPE_CHECKING

from simlib.jobs.job import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    from simlib.jobs.templates import download

    download(snakemake.params.url, snakemake.wildcards.sha256, snakemake.output[0])
