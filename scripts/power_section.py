from pathlib import Path

from simlib.jobs.job import job

with job(snakemake, draws=True):
    from simlib.jobs.power import gather

    gather(snakemake.params.plans, snakemake.input.answers, Path(snakemake.output.staged, "power"))
