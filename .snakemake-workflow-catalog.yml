usage:
  mandatory-flags:
    desc: >-
      Install this repository with pip into Snakemake's own environment first, since the Snakefile
      imports the simlib package. Without a config file, the workflow runs its demo.
    flags: --configfile config/config.yaml
  software-stack-deployment:
    conda: true
    apptainer: false
    apptainer+conda: false
  report: true
