# The study of the MIDASim paper (He, Zhao and Satten 2024, Microbiome 12:135).
# Each template is read from `table` if that file is there, and fetched from `url` if it is not.
# The authors have filtered both already.
seed: 1

templates:
  ibd:
    table: data/count.ibd.rda
    url: https://raw.githubusercontent.com/mengyu-he/MIDASim/098a20933a95b7d18cb5667b1da225ac1ce80e74/data/count.ibd.rda
    sha256: 5fe14b615fba34a2b9e91483b9b8cc30c476dafacebbe93b93683d5eef79a413
    taxa_in: columns
  vaginal:
    table: data/count.vaginal.rda
    url: https://raw.githubusercontent.com/mengyu-he/MIDASim/098a20933a95b7d18cb5667b1da225ac1ce80e74/data/count.vaginal.rda
    sha256: a5cae838ae713b6d6346cb02ebc0559ceb831cadd34c3387cb0fc9a23012a80e
    taxa_in: columns

realism:
  simulators:
    - midasim
    - midasim-parametric
    - dirichlet-multinomial
    - metasparsim
    - {name: sparsedossa, options: {median_depth: 50000}} # log-normal depths, as in the paper
    - glv
    - local-copula
  replicates: 20

campaigns:
  paper:
    template: ibd
    simulator: midasim-parametric
    planting: simulator # as in the paper
    replicates: 500
    n_samples: [100, 200]
    n_causal: [10, 20]
    effect: [0.5, 1, 1.5, 2] # natural-log fold change
    pool: 100 # causal taxa come from the 100 most abundant
    fdr: 0.2
    # The paper's seven, in the versions of its time, and ANCOM-BC2 by its authors' present rule.
    methods: [ancombc, ancombc2, ldm, ldm-clr, linda-0.2, locom, zinq, ancombc2-ss]
  implanted: # its hardest scenarios again, with the default simulator and planting
    template: ibd
    replicates: 250
    n_samples: 200
    n_causal: 20
    effect: [1, 2]
    fdr: 0.2
    methods: [ancombc, ancombc2, ldm, ldm-clr, linda-0.2, locom, zinq, ancombc2-ss, linda]
