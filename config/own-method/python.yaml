# A Python function of your own beside two built-in methods.
templates:
  demo: {table: ../demo/table.tsv, min_depth: 3000, min_samples: 4}

campaigns:
  mine:
    template: demo
    replicates: 100
    n_samples: 200
    effect: [0, 1, 2]
    methods:
      - linda
      - ancombc
      - name: welch
        function: "welch.py:run"
        null_hypothesis: absolute
        depends_on_fdr: false
        adjusts_for_covariates: false
        uses_subject: false
        needs_two_groups: true
