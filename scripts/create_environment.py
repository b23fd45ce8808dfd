from simlib.jobs.job import job

with job(snakemake):
    from simlib.own.environments import create

    create(snakemake.params.file, snakemake.output[0])
