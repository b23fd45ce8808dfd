from simlib.jobs.job import job

with job(snakemake, draws=True):
    from simlib.jobs.sections import write_template_section

    files = dict(zip(snakemake.params.names, snakemake.input.templates, strict=True))
    staged = f"{snakemake.output.staged}/templates"
    write_template_section(files, f"{staged}/filters.tsv", f"{staged}/figures")
