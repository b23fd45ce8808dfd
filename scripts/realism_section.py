from simlib.jobs.job import job

with job(snakemake, draws=True):
    from simlib.jobs.realism import write_section

    write_section(
        snakemake.params.settings,
        snakemake.input.blocks,
        snakemake.params.owners,
        f"{snakemake.output.staged}/realism/figures",
    )
