from pathlib import Path

from simlib.jobs.job import job

with job(snakemake, draws=True):
    from simlib.jobs.glv import gather

    folders = dict(zip(snakemake.params.names, snakemake.input.studies, strict=True))
    staged = Path(snakemake.output.staged, "glv")
    gather(folders, str(staged / "studies"), str(staged / "figures"))
    (staged / "studies/.complete").touch()
