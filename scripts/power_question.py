from simlib.jobs.job import job

with job(snakemake):
    from simlib.jobs.power import answer_planned

    answer_planned(
        snakemake.params.spec,
        snakemake.input.get("template") or snakemake.input.origin,
        snakemake.input.get("environment") or None,
        snakemake.threads,
        snakemake.output[0],
    )
