"""Simulators: each is fitted to a real table and returns a model that draws new ones."""

from pathlib import Path
from typing import Any

import pandas as pd

from simlib.io import as_counts
from simlib.registry import Registry
from simlib.simulators import storage
from simlib.simulators.model import Model, Request, Template

__all__ = ["SIMULATORS", "Model", "Request", "Template", "fit", "load_model"]

SIMULATORS: Registry[type[Model]] = Registry(
    "simulator",
    {
        "midasim": "simlib.simulators.midasim:Nonparametric",
        "midasim-parametric": "simlib.simulators.midasim:Parametric",
        "dirichlet-multinomial": "simlib.simulators.dirichlet_multinomial:DirichletMultinomial",
        "metasparsim": "simlib.simulators.metasparsim:MetaSparSim",
        "sparsedossa": "simlib.simulators.sparsedossa:SparseDossa",
        "implant": "simlib.simulators.implant:Implant",
    },
)


def fit(table: pd.DataFrame, simulator: str = "midasim", **options: Any) -> Model:
    """Fit a simulator to a count table with samples in rows. Empty samples are left out."""
    model_class = SIMULATORS[simulator]
    model_class.check_options(options)
    table = as_counts(table)
    counts = table.to_numpy()
    counts = counts[counts.any(axis=1)]
    return model_class.fit(counts, Template.of(counts, table.columns), **options)


def load_model(path: str | Path) -> Model:
    """Open a model that `Model.save` wrote."""
    name, fields = storage.read(path)
    return SIMULATORS[name].from_fields(fields)
