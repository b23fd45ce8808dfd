"""The contract between simulators and everything that uses them."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from simlib.arrays import Floats, Ints, Seed
from simlib.errors import InputError, unknown
from simlib.simulators import storage


@dataclass(frozen=True, eq=False)
class Template:
    """What every model remembers of the real table, and all that a design may know of it."""

    taxa: NDArray[np.str_]
    depths: Ints
    mean_abundance: Floats
    prevalence: Floats

    @classmethod
    def of(cls, counts: Ints, taxa: Iterable[str]) -> Self:
        depths = counts.sum(axis=1)
        mean_abundance = (counts / depths[:, None]).mean(axis=0)
        return cls(np.array(list(taxa)), depths, mean_abundance, (counts > 0).mean(axis=0))


@dataclass(frozen=True, eq=False)
class Request:
    """The checked arguments of one simulation. Matrices are samples by taxa."""

    library_sizes: Ints
    # The template sample whose depth each row took; None when the caller chose the depths.
    template_rows: Ints | None = None
    log_fold_change: Floats | None = None
    presence_log_odds: Floats | None = None
    subjects: Ints | None = None  # codes from 0
    subject_correlation: float = 0.0

    def normals(self, width: int, rng: np.random.Generator, dtype: Any = np.float64) -> NDArray:
        """Standard normals, a row for each sample, correlated within a subject."""
        own = rng.standard_normal((len(self.library_sizes), width), dtype=dtype)
        if self.subjects is None:
            return own
        shared = rng.standard_normal((self.subjects.max() + 1, width), dtype=dtype)
        share = self.subject_correlation
        return share**0.5 * shared[self.subjects] + (1 - share) ** 0.5 * own


@dataclass(frozen=True, eq=False)
class Model(ABC):
    """A fitted simulator: a frozen dataclass of arrays and scalars, which is all that is saved."""

    name: ClassVar[str]
    label: ClassVar[str]  # the name in figures
    citation: ClassVar[str]
    departures: ClassVar[str] = ""  # where it differs from the original program, for the report
    abundance_moves_prevalence: ClassVar[bool]
    supports_presence_effects: ClassVar[bool] = False
    supports_subjects: ClassVar[bool] = False
    # It edits real samples: no more samples than the template has, and no realism ranking.
    reuses_samples: ClassVar[bool] = False
    # Realism tests that it passes by construction, which are no evidence in its favour.
    matches_by_construction: ClassVar[tuple[str, ...]] = ()

    template: Template

    @classmethod
    @abstractmethod
    def fit(cls, counts: Ints, template: Template) -> Self:
        """Fit to checked counts with no empty sample. Options are keyword-only arguments."""

    @abstractmethod
    def draw(self, request: Request, rng: np.random.Generator) -> Ints:
        """Counts, samples by taxa, with no empty sample."""

    @property
    def max_samples(self) -> int | None:
        return len(self.template.depths) if self.reuses_samples else None

    def simulate(
        self,
        n_samples: int | None = None,
        *,
        library_sizes: ArrayLike | None = None,
        log_fold_change: ArrayLike | None = None,
        presence_log_odds: ArrayLike | None = None,
        subjects: ArrayLike | None = None,
        subject_correlation: float = 0.0,
        seed: Seed = None,
    ) -> pd.DataFrame:
        """Draw one table, with samples in rows and the template's taxa in order."""
        rng = np.random.default_rng(seed)
        depths, rows = self.template.depths, None
        if library_sizes is None:
            if self.max_samples is not None and (n_samples or 0) > self.max_samples:
                raise InputError(f"{self.name} gives at most {self.max_samples} samples.")
            resample = n_samples is not None and not self.reuses_samples
            rows = rng.choice(len(depths), n_samples or len(depths), replace=resample)
        request = Request(
            depths[rows] if rows is not None else np.asarray(library_sizes, dtype=np.int64),
            rows,
            None if log_fold_change is None else np.asarray(log_fold_change, dtype=float),
            None if presence_log_odds is None else np.asarray(presence_log_odds, dtype=float),
            None if subjects is None else pd.factorize(np.asarray(subjects))[0],
            subject_correlation,
        )
        counts = self.draw(request, rng)
        samples = pd.Index([f"sim{i + 1}" for i in range(len(counts))], name="sample")
        return pd.DataFrame(counts, index=samples, columns=self.template.taxa, copy=False)

    @classmethod
    def check_options(cls, options: Mapping[str, Any]) -> None:
        parameters = inspect.signature(cls.fit).parameters.values()
        known = [p.name for p in parameters if p.kind is p.KEYWORD_ONLY]
        for name in options.keys() - known:
            raise unknown(f"option of {cls.name}", name, known)

    def save(self, path: str | Path) -> None:
        """Write the model to a versioned file that `simlib.load_model` opens."""
        own = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "template"}
        summary = {f"template.{name}": value for name, value in vars(self.template).items()}
        storage.write(path, self.name, own | summary)

    @classmethod
    def from_fields(cls, saved: dict[str, Any]) -> Self:
        summary = {f.name: saved.pop(f"template.{f.name}") for f in fields(Template)}
        return cls(Template(**summary), **saved)
