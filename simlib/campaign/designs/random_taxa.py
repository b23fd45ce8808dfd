"""The MIDASim paper's design: each data set draws its own causal taxa from a pool."""

from typing import Annotated, Literal, get_args

import numpy as np
from pydantic import BeforeValidator, Field

from simlib.arrays import Floats, Ints
from simlib.campaign.designs.cohort import Cohort
from simlib.errors import InputError
from simlib.simulators import Template

_NamedPool = Literal["all", "prevalent", "abundant", "middle", "rare"]
_NAMED_POOLS = get_args(_NamedPool)
_STRATA = _NAMED_POOLS[2:]


def _pool(value: object) -> object:
    if value in _NAMED_POOLS or (type(value) is int and value > 0):
        return value
    raise ValueError(f"Give a number k, for the k most abundant taxa, or one of {_NAMED_POOLS}.")


Pool = Annotated[int | _NamedPool, BeforeValidator(_pool)]


class RandomTaxa(Cohort):
    n_causal: int = Field(default=10, ge=0)
    effect: float = Field(default=1.0, ge=-20, le=20)
    share_up: float = Field(default=1.0, ge=0, le=1)
    pool: Pool = 100
    # From which the template's taxa count as prevalent, whatever filter the analysis has.
    pool_prevalence: float = Field(default=0.2, ge=0, le=1)
    confounder_effect: float = Field(default=1.0, ge=-20, le=20)
    n_confounded: int = Field(default=10, ge=0)
    n_shared: int = Field(default=5, ge=0)

    def effects(self, template: Template, rng: np.random.Generator) -> tuple[Floats, Floats]:
        confounded = 0 if self.confounder == "none" else self.n_confounded
        shared = min(self.n_shared, self.n_causal, confounded)
        pool = rng.permutation(self._pool_of(template))
        needed = self.n_causal + confounded - shared
        if needed > len(pool):
            raise InputError(
                f"The design needs {needed} taxa for X1 and X2 together, but the pool "
                f"{self.pool!r} has {len(pool)}. Lower n_causal or n_confounded, or widen the pool."
            )
        up = rng.permutation(self.n_causal) < round(self.share_up * self.n_causal)
        size, confounder_size = np.zeros((2, len(template.taxa)))
        size[pool[: self.n_causal]] += np.where(up, self.effect, -self.effect)
        confounder_size[pool[needed - confounded : needed]] = self.confounder_effect
        return size, confounder_size

    def _pool_of(self, template: Template) -> Ints:
        ranked = np.argsort(-template.mean_abundance, kind="stable")
        prevalence = template.prevalence[ranked]
        # Odds of 0 or of infinity cannot be changed.
        movable = (prevalence > 0) & ((prevalence < 1) | (self.effect_on == "abundance"))
        if isinstance(self.pool, int):
            return ranked[movable][: self.pool]
        if self.pool == "all":
            return ranked[movable]
        prevalent = ranked[movable & (prevalence >= self.pool_prevalence)]
        if self.pool == "prevalent":
            return prevalent
        return np.array_split(prevalent, len(_STRATA))[_STRATA.index(self.pool)]

    def describe(self) -> list[str]:
        prevalent = "the taxa in a share of at least {pool_prevalence} of the template's samples"
        pool = {
            "all": "all taxa",
            "prevalent": prevalent,
            **dict.fromkeys(_STRATA, f"the {{pool}} third of {prevalent}"),
        }.get(str(self.pool), "the {pool} most abundant taxa")
        sentences = [
            f"X1 changes {{n_causal}} taxa, drawn anew for each data set from {pool}.",
            f"Its effect is {{effect}} ({self.effect_unit}), and a share of {{share_up}} of "
            "those taxa go up.",
        ]
        if self.effect_on == "prevalence":
            sentences.append("Taxa that every sample of the template holds are never drawn.")
        if self.confounder != "none":
            sentences.append(
                "X2 changes the log abundance of {n_confounded} taxa by {confounder_effect}, and "
                "up to {n_shared} of them are causal too."
            )
        return super().describe() + sentences
