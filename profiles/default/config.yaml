# Snakemake finds this profile by itself. `simlib run` gives the same options.
nolock: true # a run takes a lock of its own, which the system frees when the run dies
ignore-incomplete: true # outputs appear whole or not at all
scheduler: greedy # jobs are alike, so there is nothing to optimise
show-failed-logs: true
