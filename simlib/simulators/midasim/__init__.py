"""MIDASim (He, Zhao and Satten 2024): one Gaussian copula for presence, another for abundance."""
