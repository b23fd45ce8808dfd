from simlib.jobs.job import job

with job(snakemake):
    from simlib.jobs.templates import prepare

    prepare(snakemake.params.spec, snakemake.input.get("download") or None, snakemake.output[0])
