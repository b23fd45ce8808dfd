"""Simulators: each is fitted to a real table and returns a model that draws new ones."""

from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from simlib.errors import InputError
from simlib.io import as_counts
from simlib.registry import Registry
from simlib.simulators import arguments, storage
from simlib.simulators.model import Model, Request, Template

__all__ = ["SIMULATORS", "Model", "Request", "Template", "fit", "load_model"]

MIN_SAMPLES, MIN_TAXA = 3, 2

SIMULATORS: Registry[type[Model]] = Registry(
    "simulator",
    {
        "midasim": "simlib.simulators.midasim.nonparametric:Nonparametric",
        "midasim-parametric": "simlib.simulators.midasim.parametric:Parametric",
        "dirichlet-multinomial": "simlib.simulators.dirichlet_multinomial:DirichletMultinomial",
        "metasparsim": "simlib.simulators.metasparsim:MetaSparSim",
        "sparsedossa": "simlib.simulators.sparsedossa:SparseDossa",
        "glv": "simlib.simulators.glv:Glv",
        "local-copula": "simlib.simulators.local_copula:LocalCopula",
        "implant": "simlib.simulators.implant:Implant",
        "glv-static": "simlib.simulators.glv:StaticGlv",
    },
)


def fit(table: pd.DataFrame, simulator: str = "midasim", **options: Any) -> Model:
    """Fit a simulator to a count table with samples in rows. Empty samples are left out."""
    model_class = SIMULATORS[simulator]
    model_class.check_options(options)
    table = as_counts(table)
    if table.shape[1] > model_class.max_taxa:
        raise InputError(
            f"{simulator} fits at most {model_class.max_taxa:,} taxa, and the table has "
            f"{table.shape[1]:,}. Filter out rare taxa, or fit another simulator."
        )
    counts = table.to_numpy()
    counts = counts[counts.any(axis=1)]
    n_taxa = counts.any(axis=0).sum()
    if len(counts) < MIN_SAMPLES or n_taxa < MIN_TAXA:
        raise InputError(
            f"A template needs reads in at least {MIN_SAMPLES} samples and {MIN_TAXA} taxa, and "
            f"this one has them in {len(counts):,} and {n_taxa:,}. Use a larger table, or filter "
            "it less."
        )
    if counts.sum(axis=1).max() > arguments.MAX_DEPTH:
        raise InputError(
            f"A sample has more than {arguments.MAX_DEPTH:,} reads. Check that the table holds "
            "read counts."
        )
    # Eigenvectors change with the number of threads, and with them the table that a seed gives.
    with threadpool_limits(1):
        return model_class.fit(counts, Template.of(counts, table.columns), **options)


def load_model(path: str | Path) -> Model:
    """Open a model that `Model.save` wrote."""
    name, fields = storage.read(path)
    model_class = SIMULATORS[name]
    try:
        return model_class.from_fields(fields)
    except InputError as error:
        raise InputError(
            f"{path} does not hold the parameters of a {name} model: {error} Fit the model again."
        ) from None
