"""The contract between designs and everything that uses them."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from simlib.settings import Settings
from simlib.simulators import Model, Template

VARIABLE = "X1"
SUBJECT = "subject"


@dataclass(frozen=True, eq=False)
class Layout:
    """One data set, short of its counts."""

    # What methods see: X1, the covariates to adjust for, and `subject` if samples repeat.
    metadata: pd.DataFrame
    hidden: pd.DataFrame  # variables that act on the counts, and that no method sees
    arguments: dict[str, Any]  # of `Model.simulate`
    # By taxon: `causal`, `kind` and `size` of X1's effect, and whether another variable
    # moves it (`confounded`). Further columns are exported with the data.
    truth: pd.DataFrame


class Design(Settings):
    """A design with all its settings fixed. In a config, each setting can be an axis of a grid."""

    n_samples: int = Field(default=100, ge=4, le=100_000)
    # Methods get the taxa that are present in at least this share of a data set's samples.
    min_prevalence: float = Field(default=0.2, ge=0, le=1)

    @abstractmethod
    def draw(self, template: Template, rng: np.random.Generator) -> Layout:
        """Raises `InputError` if the template cannot serve these settings."""

    @abstractmethod
    def describe(self) -> list[str]:
        """Sentences for the report, with `{setting}` where a setting's values belong."""

    def check_simulator(self, simulator: type[Model]) -> None:
        """Raise `InputError` if the simulator cannot serve these settings."""

    @property
    def two_groups(self) -> bool:
        return True
