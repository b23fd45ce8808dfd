from pathlib import Path
from typing import TYPE_CHECKING

from simlib.jobs.job import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake, draws=True):
    from simlib.jobs.glv import gather
    from simlib.report.section import CORES

    CORES.set(snakemake.threads)
    folders = dict(zip(snakemake.params.names, snakemake.input.studies, strict=True))
    staged = Path(snakemake.output.staged, "glv")
    gather(folders, str(staged / "studies"), str(staged / "figures"))
    (staged / "studies/.complete").touch()
