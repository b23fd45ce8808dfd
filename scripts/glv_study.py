from simlib.jobs.job import job

with job(snakemake):
    from simlib.jobs.glv import run_planned

    run_planned(snakemake.params.spec, snakemake.output[0])
