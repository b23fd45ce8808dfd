# For a user's method with `conda`, in a campaign or a plan.
rule create_environment:
    output:
        "results/work/environments/{key}/ready",
    log:
        "results/work/logs/environment-{key}.log",
    localrule: True
    conda:
        "../../envs/simlib.yaml"
    params:
        file=plan.methods.environment_file,
    message:
        "Building the environment {params.file}"
    script:
        "../../scripts/create_environment.py"
