"""Two-dimensional views of a matrix of distances."""

import warnings
from importlib.util import find_spec

import numpy as np

from simlib import diversity
from simlib.arrays import Floats

VIEWS = {"tsne": "t-SNE", "umap": "UMAP"}


def pcoa(distances: Floats, n_real: int) -> tuple[Floats, Floats]:
    """All samples on the first two principal coordinates of the first `n_real`.

    The others are added by Gower's (1968) formula, so that all replicates and simulators share
    their axes. Also returns the share of the real samples' sum of squares on each axis.
    """
    from scipy.linalg import eigh

    real = distances[:n_real, :n_real]
    products = diversity.gower(real)
    total = np.trace(products)
    values, vectors = eigh(products, subset_by_index=(n_real - 2, n_real - 1))
    values, vectors = values[::-1], vectors[:, ::-1]
    spread = values > 1e-10 * max(total, 1)
    largest = vectors[np.abs(vectors).argmax(axis=0), [0, 1]]  # fixes each axis's direction
    weights = spread * vectors * np.sign(largest) / np.sqrt(np.where(spread, values, 1))
    inner = (np.square(real).mean(axis=0) - np.square(distances[:, :n_real])) / 2
    return inner @ weights, spread * values / (total or 1)


def is_installed(view: str) -> bool:
    return view != "umap" or find_spec("umap") is not None


def embed(distances: Floats, view: str, rng: np.random.Generator) -> Floats:
    """A t-SNE or UMAP layout of all samples together."""
    seed, n = int(rng.integers(2**32)), len(distances)
    if view == "tsne":
        from sklearn.manifold import TSNE

        perplexity = min(30, (n - 1) / 3)
        layout = TSNE(
            metric="precomputed",
            init="random",
            perplexity=perplexity,
            max_iter=500,
            random_state=seed,
        )
        return layout.fit_transform(distances).astype(float)
    from umap import UMAP

    layout = UMAP(metric="precomputed", n_neighbors=min(15, n - 1), random_state=seed, n_jobs=1)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "using precomputed metric|compatibility_layout")
        return layout.fit_transform(distances).astype(float)
