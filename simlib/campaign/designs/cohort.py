"""A cohort with a variable, a confounder, depths and visits. Subclasses choose the effects."""

from abc import abstractmethod
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from simlib.arrays import Floats, Ints
from simlib.campaign.designs.design import Design
from simlib.campaign.layout import Layout
from simlib.da import Analysis
from simlib.errors import InputError
from simlib.simulators import Model, Template

VARIABLE, CONFOUNDER, SUBJECT = "X1", "X2", "subject"
CASES = "1 vs 0"  # the contrast of a binary variable


class Cohort(Design):
    variable: Literal["binary", "continuous"] = "binary"
    case_share: float = Field(default=0.5, gt=0, lt=1)
    effect_on: Literal["abundance", "prevalence"] = "abundance"
    confounder: Literal["adjusted", "hidden", "none"] = "adjusted"
    confounder_correlation: float = Field(default=0.0, gt=-1, lt=1)
    depth: int | None = Field(default=None, ge=10, le=10**9)
    depth_ratio: float = Field(default=1.0, ge=0.01, le=100)
    bias_sd: float = Field(default=0.0, ge=0, le=5)
    visits: int = Field(default=1, ge=1)
    subject_correlation: float = Field(default=0.5, ge=0, lt=1)
    variable_within_subject: bool = False

    @abstractmethod
    def effects(self, template: Template, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """The effect of X1, and that of the confounder X2, on each taxon."""

    @property
    def two_groups(self) -> bool:
        return self.variable == "binary"

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.n_samples % self.visits or self.n_samples < 4 * self.visits:
            raise InputError(
                f"n_samples counts all visits, so {self.n_samples} must be a multiple of visits "
                f"({self.visits}), with at least 4 subjects."
            )
        if {"subject_correlation", "visits"} & self.model_fields_set == {"subject_correlation"}:
            raise InputError("subject_correlation needs visits, the samples of each subject.")
        if self.variable_within_subject and (self.visits == 1 or self.confounder_correlation):
            raise InputError(
                "variable_within_subject needs at least 2 visits, and no confounder_correlation."
            )
        if self.confounder == "none" and self.confounder_correlation:
            raise InputError("confounder_correlation needs a confounder, adjusted or hidden.")
        if self.two_groups:
            self._cells()
        elif self.case_share != 0.5:
            raise InputError("A continuous variable has no cases: leave out case_share.")
        return self

    @property
    def stream_name(self) -> dict[str, Any]:
        """Whether methods are given the confounder is a matter of the analysis."""
        return {k: v for k, v in super().stream_name.items() if (k, v) != ("confounder", "hidden")}

    def check_simulator(self, simulator: type[Model]) -> None:
        if self.visits > 1 and not simulator.supports_subjects:
            raise InputError(f"{simulator.name} cannot simulate repeated measures (visits).")
        if self.planting == "implant":
            return
        if self.effect_on == "prevalence" and not simulator.supports_presence_effects:
            raise InputError(
                f"{simulator.name} has no effects of its own on prevalence. Use planting: implant."
            )
        deepens = self.depth_ratio > 1 or (self.depth_ratio < 1 and not self.two_groups)
        if deepens and simulator.reuses_samples:
            raise InputError(
                f"{simulator.name} cannot read a real sample more deeply. Use planting: implant, "
                "which thins the other samples."
            )

    def draw(self, template: Template, rng: np.random.Generator) -> Layout:
        # A stream for each part, so that changing one setting leaves the other parts as they were.
        for_effects, for_variables, for_bias, for_depths = rng.spawn(4)
        size, confounder_size = self.effects(template, for_effects)
        x1, x2 = self._variables(for_variables)
        log_bias = for_bias.normal(0, self.bias_sd, len(size))

        presence_log_odds = None
        if self.effect_on == "abundance":
            changes = np.column_stack([x1, x2, np.ones_like(x1)])
            log_fold_change = changes @ np.stack([size, confounder_size, log_bias])
        else:
            log_fold_change = np.outer(x2, confounder_size) + log_bias
            presence_log_odds = np.outer(x1, size)

        seen: dict[str, Any] = {VARIABLE: x1}
        hidden: dict[str, Any] = {}
        if self.confounder != "none":
            (seen if self.confounder == "adjusted" else hidden)[CONFOUNDER] = x2
        if self.visits > 1:
            seen[SUBJECT] = [f"subject{i // self.visits + 1}" for i in range(self.n_samples)]
        analysis = Analysis(
            VARIABLE,
            [CONFOUNDER] if CONFOUNDER in seen else [],
            SUBJECT if SUBJECT in seen else None,
        )
        truth = {
            "contrast": CASES if self.two_groups else VARIABLE,
            "causal": size != 0,
            "kind": np.where(size != 0, self.effect_on, "none"),
            "size": size,
            "relative_size": self._relative(size, template),
            "confounded": confounder_size != 0,
            "confounder_size": confounder_size,
            "log_bias": log_bias,
        }
        metadata = pd.DataFrame(seen)
        return Layout(
            metadata,
            pd.DataFrame(hidden, index=metadata.index),
            analysis,
            pd.DataFrame(truth, index=pd.Index(template.taxa, name="taxon")),
            log_fold_change=log_fold_change,
            presence_log_odds=presence_log_odds,
            depths=self._depths(template, for_depths),
            depth_factors=self.depth_ratio ** x1.astype(float),
            subjects=seen.get(SUBJECT),
            subject_correlation=self.subject_correlation if self.visits > 1 else 0.0,
        )

    def _relative(self, size: Floats, template: Template) -> Floats:
        """The log fold change of each share, in a sample of the template's mean composition."""
        if self.effect_on == "prevalence":
            return np.where(size.any(), np.nan, size)
        return size - np.log1p(template.mean_abundance @ np.expm1(size))

    def _variables(self, rng: np.random.Generator) -> tuple[Floats | Ints, Ints]:
        """X1 and the binary X2 of each sample. A subject's visits are consecutive rows."""
        subjects = self.n_samples // self.visits
        x2 = np.arange(subjects) % 2
        if not self.two_groups:
            # Unit variance, and the requested correlation with X2.
            rho = self.confounder_correlation
            repeats = 1 if self.variable_within_subject else self.visits
            x2 = x2.repeat(self.visits)
            noise = rng.standard_normal(self.n_samples // repeats).repeat(repeats)
            return rho * (2 * x2 - 1) + np.sqrt(1 - rho**2) * noise, x2
        cells = self._cells()
        if self.variable_within_subject:
            return np.tile(np.repeat([0, 0, 1, 1], cells), subjects), x2.repeat(self.visits)
        samples = cells * self.visits
        return np.repeat([0, 0, 1, 1], samples), np.repeat([0, 1, 0, 1], samples)

    def _cells(self) -> Ints:
        """How many units have (X1, X2) = (0, 0), (0, 1), (1, 0) and (1, 1)."""
        within = self.variable_within_subject
        units = self.visits if within else self.n_samples // self.visits
        cases = round(units * self.case_share)
        controls = units - cases
        if min(cases, controls) < (1 if within else 2):
            raise InputError(
                f"case_share {self.case_share:g} gives {cases} cases and {controls} controls. "
                "Raise n_samples or even out the groups."
            )
        # X2 is 1 for half of all units, and this many more cases than that gives the correlation.
        excess = self.confounder_correlation * np.sqrt(cases * controls) / 2
        if abs(excess) > min(cases, controls) / 2:
            most = np.sqrt(min(cases, controls) / max(cases, controls))
            raise InputError(f"With these groups confounder_correlation is at most {most:.2f}.")
        exposed = round(controls / 2 - excess), round(cases / 2 + excess)
        cells = np.array([controls - exposed[0], exposed[0], cases - exposed[1], exposed[1]])
        if self.confounder_correlation and np.count_nonzero(cells) < 3:
            raise InputError("X2 would equal X1. Lower confounder_correlation or raise n_samples.")
        return cells

    def _depths(self, template: Template, rng: np.random.Generator) -> Floats | None:
        # Thinning from a continuous variable's deepest sample would leave the others few reads.
        thins_a_group = self.planting == "implant" and self.two_groups
        if self.depth is None and (self.depth_ratio == 1 or thins_a_group):
            return None
        scale = 1.0 if self.depth is None else self.depth / np.median(template.depths)
        return rng.choice(template.depths, self.n_samples) * scale

    def describe(self) -> list[str]:
        sentences = [
            "A data set has {n_samples} samples.",
            "The variable X1 is binary, and the share of cases is {case_share}."
            if self.two_groups
            else "The variable X1 is continuous, with mean 0 and variance 1.",
            "Read depths are drawn from the template's.",
        ]
        optional = {
            "They are scaled to a median of {depth}.": self.depth is not None,
            "Each unit of X1 multiplies the depth by {depth_ratio}.": self.depth_ratio != 1,
            "For that, all samples are drawn alike, and all but the deepest are thinned.": (
                self.depth_ratio != 1 and self.planting == "implant"
            ),
            "Effects are planted by editing the simulator's finished counts: a fall thins a "
            "count, a rise multiplies it, and the sample returns to its depth.": (
                self.planting == "implant"
            ),
            "The simulator plants the effects in its own way.": self.planting == "simulator",
            "A binary X2 has a correlation of {confounder_correlation} with X1.": (
                self.confounder != "none"
            ),
            "Methods are given X2 as a covariate.": self.confounder == "adjusted",
            "Where X2 is hidden, no method sees it.": self.confounder == "hidden",
            "Each taxon is measured with its own efficiency, whose log has a standard deviation "
            "of {bias_sd}.": self.bias_sd > 0,
            "Each subject gives {visits} samples, with a latent correlation of "
            "{subject_correlation}.": self.visits > 1,
            "X1 varies within a subject.": self.variable_within_subject,
        }
        return sentences + [sentence for sentence, holds in optional.items() if holds]

    @property
    def effect_unit(self) -> str:
        if self.effect_on == "prevalence":
            return "log odds of presence"
        return "natural-log fold change of absolute abundance"
