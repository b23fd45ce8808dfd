# For the R example in config/own-method.
channels:
  - conda-forge
dependencies:
  - r-base >=4.4,<4.6
  - r-gunifrac >=1.8,<2
