"""The contract between designs and everything that uses them."""

from abc import abstractmethod
from typing import Any

import numpy as np
from pydantic import Field

from simlib.campaign.layout import Layout
from simlib.campaign.planting import Planting
from simlib.settings import Settings
from simlib.simulators import Model, Template


class Design(Settings):
    """A design with all its settings fixed. In a config, each setting can be an axis of a grid."""

    n_samples: int = Field(default=100, ge=4, le=100_000)
    planting: Planting = "implant"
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
    def stream_name(self) -> dict[str, Any]:
        """What names its random streams. No setting of the analysis is part of it.

        Both plantings share their metadata and truths. Defaults are left out, so that a new
        setting does not change old draws.
        """
        left_out = {"min_prevalence", "planting"}
        return self.model_dump(mode="json", exclude_defaults=True, exclude=left_out)

    @property
    def two_groups(self) -> bool:
        return True
