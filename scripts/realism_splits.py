from simlib.jobs.job import job

with job(snakemake):
    from simlib.jobs.realism import judge_splits

    judge_splits(
        snakemake.params.spec,
        snakemake.input.template,
        snakemake.wildcards.block,
        snakemake.output[0],
    )
