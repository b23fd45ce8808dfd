# The demo: a real 16S table, a few simulators, and a small campaign.
# Relative paths start at this file's folder. docs/config.md lists every key.
seed: 1

templates:
  demo:
    table: demo/table.tsv
    metadata: demo/metadata.tsv
    min_depth: 3000 # drop samples with fewer reads
    min_samples: 4 # drop taxa seen in fewer samples

realism:
  simulators: [local-copula, midasim, midasim-parametric, dirichlet-multinomial]
  replicates: 20 # simulated tables to test against the real one
  splits: 8 # random halves to fit to, judged by the other half
  views: [tsne] # add umap if umap-learn is installed

campaigns:
  paper: # the design of the MIDASim paper, with the effects implanted
    template: demo
    simulator: local-copula
    replicates: 200
    n_samples: 200
    n_causal: 10
    effect: [1, 1.5] # natural-log fold change; a list is an axis of the grid
    fdr: 0.2
    methods: [linda, ancombc, ancombc2-ss, locom, wilcoxon]
