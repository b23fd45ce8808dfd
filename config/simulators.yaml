# Does the conclusion depend on the simulator? Implantation into real samples is the yardstick.
templates:
  demo: {table: demo/table.tsv, min_depth: 3000, min_samples: 4}

campaigns:
  simulators:
    template: demo
    simulator: [implant, local-copula, midasim, midasim-parametric, dirichlet-multinomial]
    replicates: 200
    n_samples: 100
    effect: 1.5
    methods: [ancombc, ldm-clr, linda, locom, wilcoxon]
