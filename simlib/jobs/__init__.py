"""The workflow's side of the package: for each stage, what to plan and what a job does."""

WORK = "results/work"
TIMESTAMP = ".snakemake_timestamp"  # in each folder that is a rule's output
