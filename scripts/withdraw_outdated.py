from pathlib import Path

from simlib.jobs.job import job
from simlib.jobs.published import withdraw_outdated

with job(snakemake):
    stamp = snakemake.output[0]
    withdraw_outdated([*snakemake.params.stamps, stamp], all_parts=True, demo=snakemake.params.demo)
    Path(stamp).touch()
