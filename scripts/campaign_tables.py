from simlib.jobs.job import job

with job(snakemake):
    from simlib.jobs.campaign_tables import write_tables

    templates = dict(zip(snakemake.params.templates, snakemake.input.templates, strict=True))
    write_tables(
        snakemake.params.campaigns,
        snakemake.input.blocks,
        templates,
        dict(snakemake.output.items()),
    )
