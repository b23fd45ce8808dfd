from simlib.jobs.job import job

with job(snakemake):
    from simlib.jobs.realism import compare_replicates

    compare_replicates(
        snakemake.params.spec,
        snakemake.input.template,
        snakemake.input.model,
        snakemake.wildcards.block,
        snakemake.output[0],
    )
