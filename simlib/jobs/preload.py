"""What the helper of local jobs imports, in the order in which a run needs it."""

EVERY_RUN = [
    "snakemake.iocontainers",
    "snakemake.logging",
    "simlib.jobs.job",
    "simlib.jobs.templates",
    "pyarrow.parquet",
    "pyarrow.dataset",
    "scipy.optimize",
    "simlib.jobs.trials",
    "simlib.jobs.campaign_tables",
    "numba",
    "matplotlib",
    "matplotlib.figure",
    "simlib.jobs.sections",
    "matplotlib.backends.backend_agg",
    "matplotlib.backends.backend_pdf",
    "fontTools.subset",
    "simlib.report.page",
]
REALISM = ["simlib.jobs.realism", "sklearn.ensemble", "sklearn.manifold"]
