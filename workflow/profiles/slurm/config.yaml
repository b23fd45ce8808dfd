# simlib run CONFIG --profile slurm. Options on the command line win; docs/cluster.md has examples.
executor: slurm
jobs: 100 # in the queue at one time
local-cores: 2 # for the short steps that stay on the submitting machine
retries: 2 # each with twice the memory and time of the attempt before
keep-going: true
latency-wait: 60 # seconds for a shared file system to show a job's output
scheduler: greedy # jobs are alike, so there is nothing to optimise
