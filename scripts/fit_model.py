from simlib.jobs.job import job

with job(snakemake):
    from simlib.jobs.templates import fit_model

    fit_model(snakemake.params.spec, snakemake.input.template, snakemake.output[0])
