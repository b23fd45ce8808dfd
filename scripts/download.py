from simlib.jobs.job import job

with job(snakemake):
    from simlib.jobs.templates import download

    download(snakemake.params.url, snakemake.wildcards.sha256, snakemake.output[0])
