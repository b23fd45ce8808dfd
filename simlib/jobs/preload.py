"""What the helper of local jobs imports, in the order in which a run needs it."""

EVERY_RUN = [
    "snakemake.iocontainers",
    "snakemake.logging",
    "simlib.jobs.job",
    "simlib.jobs.templates",
    "pyarrow.parquet",
    "simlib.jobs.trials",
    "simlib.jobs.campaign_tables",
    "matplotlib.figure",
    "simlib.jobs.sections",
    "simlib.report.page",
    "matplotlib.backends.backend_agg",
    "matplotlib.backends.backend_pdf",
    "fontTools.subset",
]
REALISM = ["numba", "simlib.jobs.realism", "sklearn.ensemble", "simlib.report.realism"]
