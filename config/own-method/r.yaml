# An R package in its own environment, which needs micromamba, mamba or conda on PATH.
templates:
  demo: {table: ../demo/table.tsv, min_depth: 3000, min_samples: 4}

campaigns:
  mine:
    template: demo
    replicates: 10 # a try-out; a verdict needs a few hundred
    n_samples: 100
    effect: [1, 2]
    methods:
      - linda
      - name: ZicoSeq
        command: [Rscript, zicoseq.R, "{counts}", "{metadata}", "{output}", "{covariates}", "{seed}"]
        conda: ../../envs/zicoseq.yaml
        time_limit: 120 # seconds for one data set
        null_hypothesis: absolute
        citation: >-
          Yang L, Chen J (2022). A comprehensive evaluation of microbial differential abundance
          analysis methods: current status and potential solutions. Microbiome 10:130.
