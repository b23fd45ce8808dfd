from pathlib import Path

import numpy as np
import pandas as pd
import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of real tables and reference values that developers keep beside the checkout."""
    if not SHARED.exists():
        pytest.skip("the reference data in ../shared are not part of the project")
    return SHARED


@pytest.fixture(scope="session")
def ibd(shared):
    return pd.read_csv(shared / "templates" / "ibd.tsv", sep="\t", index_col=0, dtype={0: str})


@pytest.fixture(scope="session")
def table():
    """A generated template: 80 samples by 50 correlated taxa, from ubiquitous to rare."""
    rng = np.random.default_rng(7)
    factors = rng.normal(size=(80, 3)) @ rng.normal(scale=0.5, size=(3, 50))
    abundance = np.exp(np.linspace(3, -5, 50) + factors + rng.normal(size=(80, 50)))
    abundance *= rng.random((80, 50)) < np.linspace(1.3, 0.3, 50)
    depths = rng.lognormal(9.3, 0.4, 80).astype(int)
    counts = rng.multinomial(depths, abundance / abundance.sum(axis=1, keepdims=True))
    samples, taxa = [f"s{i}" for i in range(80)], [f"t{j}" for j in range(50)]
    return pd.DataFrame(counts, index=pd.Index(samples, name="sample"), columns=taxa)
