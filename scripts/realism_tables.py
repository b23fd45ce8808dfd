from simlib.jobs.job import job

with job(snakemake):
    from simlib.jobs.realism import write_tables

    write_tables(
        snakemake.params.settings,
        snakemake.input.blocks,
        snakemake.params.owners,
        dict(snakemake.output.items()),
    )
