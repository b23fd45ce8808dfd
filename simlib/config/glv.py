"""The `glv` section: longitudinal studies by name. docs/dynamics.md describes every key."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Discriminator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    Tag,
    model_validator,
)

from simlib.settings import ExistingPath, Name, OneOrMany, Settings

Share = Annotated[float, Field(ge=0, le=1)]
Numbers = Annotated[list[float], OneOrMany]


class Draw(Settings):
    """A method of NumPy's `Generator`, and its leading arguments."""

    distribution: Literal[
        "beta", "exponential", "gamma", "laplace", "lognormal", "normal", "standard_t", "uniform"
    ]
    parameters: Numbers


def _form(value: Any) -> str:
    if isinstance(value, str | Path):
        try:
            float(str(value))  # YAML reads 1e-3 as text
        except ValueError:
            return "file"
    if isinstance(value, dict | Draw):
        return "draw" if "distribution" in dict(value) else "by label"
    return "list" if isinstance(value, list) else "number"


Vector = Annotated[
    Annotated[float, Tag("number")]
    | Annotated[list[float], Tag("list")]
    | Annotated[dict[str, float], Tag("by label")]
    | Annotated[ExistingPath, Tag("file")]
    | Annotated[Draw, Tag("draw")],
    Discriminator(_form),
]
Matrix = Annotated[
    Annotated[list[list[float]], Tag("list")]
    | Annotated[ExistingPath, Tag("file")]
    | Annotated[Draw, Tag("draw")],
    Discriminator(
        _form,
        custom_error_type="matrix",
        custom_error_message="Give a list of rows, a file or a draw",
    ),
]


def _one_of(settings: Settings, *keys: str, needed: bool = True) -> None:
    given = sum(getattr(settings, key) is not None for key in keys)
    if given > 1 or (needed and not given):
        listing = " or ".join(f"`{key}`" for key in keys)
        raise ValueError(f"Give {'exactly' if needed else 'at most'} one of {listing}.")


class PenaltySettings(Settings):
    interactions: NonNegativeFloat
    growth: NonNegativeFloat
    responses: NonNegativeFloat = 1.0


class PilotSettings(Settings):
    table: ExistingPath
    model: Literal["ridge", "compositional"]
    metadata: ExistingPath | None = None
    first_taxon: str | None = None  # where the taxa begin, in a table that holds the metadata too
    subject: str = "subject"
    time: str = "time"
    inputs: Annotated[list[str], OneOrMany] = Field(default_factory=list)
    group: str | None = None
    zeros: Literal["zero-rate", "pseudocount"] = "zero-rate"
    pseudocount: PositiveFloat | None = None
    penalties: PenaltySettings | None = None

    @model_validator(mode="after")
    def _has_metadata(self) -> Self:
        _one_of(self, "metadata", "first_taxon")
        return self


class NodeSettings(Settings):
    """A node with a `size` is part of the random community. Others interact only as listed."""

    size: PositiveInt | None = None
    pilot: PilotSettings | None = None
    growth: Vector | None = None
    start: Vector | None = None
    labels: list[str] | None = None
    noise: Literal["multiplicative", "additive"] = "multiplicative"
    noise_sd: NonNegativeFloat | None = None

    @model_validator(mode="after")
    def _has_source(self) -> Self:
        for key in ("size", "growth", "labels"):
            _one_of(self, "pilot", key, needed=False)
        if not (self.size or self.pilot or self.growth is not None):
            raise ValueError("Give a node a `size`, a `pilot` or its `growth` rates.")
        return self


class RandomSettings(Settings):
    connectance: Share = 0.5
    sd: NonNegativeFloat = 1.0
    correlation: Annotated[float, Field(ge=-1, le=1)] = -0.4
    self_limitation: NonNegativeFloat | None = None


class InteractionSettings(Settings):
    source: str
    target: str
    matrix: Matrix
    connectance: Share = 1.0  # the share of entries that are kept, at random
    lag: NonNegativeFloat = 0.0


class PushSettings(Settings):
    """What interventions and the treatment of cases share."""

    node: str | None = None  # by default the first
    kind: Literal["growth", "pulse", "inflow"] = "growth"
    response: Vector | None = None  # by default uniform from -0.5 to 0.5
    pilot_input: str | None = None  # take the response that was inferred for this input
    effect_size: float = 1.0
    start: float | None = None
    end: float | None = None
    times: Numbers | None = None
    doses: Numbers | None = None

    @model_validator(mode="after")
    def _has_one_schedule(self) -> Self:
        for keys in (("response", "pilot_input"), ("times", "start"), ("times", "end")):
            _one_of(self, *keys, needed=False)
        if self.doses is not None and self.times is None:
            raise ValueError("`doses` need their `times`.")
        return self


class CaseSettings(PushSettings):
    fraction: Annotated[float, Field(gt=0, lt=1)] = 0.5


class SpreadSettings(Settings):
    growth_sd: NonNegativeFloat = 0.0
    interaction_sd: NonNegativeFloat = 0.0
    start_sd: NonNegativeFloat = 0.0


class FigureSettings(Settings):
    pca: Literal["paths", "endpoints", "both"] = "both"
    individuals: Annotated[int, Field(ge=1, le=12)] = 1  # stacked bars for so many in each group


class GlvSettings(Settings):
    """One longitudinal study: a system, and the plan by which it is sampled."""

    folder: ExistingPath | None = None  # in MiSDEED's layout
    dose_step: PositiveFloat | None = None
    nodes: dict[Name, NodeSettings] = Field(default_factory=dict)
    random: RandomSettings = RandomSettings()
    interactions: list[InteractionSettings] = Field(default_factory=list)
    interventions: dict[Name, PushSettings] = Field(default_factory=dict)
    cases: CaseSettings | None = None

    participants: PositiveInt = 1
    duration: PositiveFloat = 10.0
    visits: PositiveInt = 51
    thin: PositiveInt = 1
    times: Numbers | None = None
    visit_jitter: NonNegativeFloat = 0.0
    depth: PositiveInt = 100_000
    depth_sd: NonNegativeFloat = 0.0
    extinct_fraction: Share = 0.0
    individual_spread: SpreadSettings = SpreadSettings()
    clusters: PositiveInt = 1
    cluster_spread: SpreadSettings = SpreadSettings()

    noise_sd: NonNegativeFloat = 0.1
    noise_distribution: Literal["normal", "laplace", "logistic", "uniform"] = "normal"
    burn_in: NonNegativeFloat = 0.0
    dt: PositiveFloat = 0.01
    tolerance: PositiveFloat = 0.01
    extinction_threshold: NonNegativeFloat = 0.0
    ceiling: PositiveFloat | None = None
    floor: Share = 1e-9
    on_failure: Literal["raise", "continue"] = "raise"

    prefix: Name | None = None  # for the names of the tables by sample
    format: Literal["tsv", "csv", "tsv.gz", "csv.gz"] = "tsv"
    figures: FigureSettings = FigureSettings()

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not (self.nodes or self.folder):
            raise ValueError("Give `nodes`, or a `folder` in MiSDEED's layout.")
        if self.times is not None and self._changed("duration", "visits", "thin"):
            raise ValueError("Give either `times`, or `duration`, `visits` and `thin`.")
        if self._changed("random") and not any(node.size for node in self.nodes.values()):
            raise ValueError("`random` applies to nodes with a `size`, and there are none.")
        return self

    def _changed(self, *keys: str) -> bool:
        return any(getattr(self, key) != type(self).model_fields[key].default for key in keys)

    @property
    def files(self) -> list[Path]:
        """Every file that the study reads."""
        found = set(_paths(self.model_dump(exclude={"folder"})))
        if self.folder is not None:
            found |= {
                f for f in self.folder.glob("*") if f.suffix.lower() in (".tsv", ".csv", ".txt")
            }
        return sorted(found)


def _paths(value: Any) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _paths(inner)
