"""What the model review goes by."""

from typing import Annotated, Literal, Self

from pydantic import Field, PrivateAttr, StringConstraints, field_validator, model_validator

from shadow.config.section import Section

Currency = Annotated[str, StringConstraints(strip_whitespace=True, to_upper=True, min_length=1)]
Share = Annotated[float, Field(ge=0, le=1)]
CheckName = Literal[
    "direction",
    "training_days",
    "still_works",
    "failures",
    "labels_reach",
    "holdout",
    "analysts",
    "issuer",
    "jump",
    "repeat_attempts",
    "reporting_speed",
    "equal_volume",
]


class Effect(Section):
    """What a challenge or a review does to the payments that are sent to it."""

    stops_fraud: tuple[Share, Share]
    """The least and the most that it may be. The settings can give one number."""
    stops_good: Share
    cost: float = Field(0.0, ge=0)
    """Of each one, whatever comes of it."""

    @field_validator("stops_fraud", mode="before")
    @classmethod
    def _one_number_is_a_range(cls, given: object) -> object:
        return given if isinstance(given, list | tuple) else (given, given)

    @field_validator("stops_fraud")
    @classmethod
    def _is_ascending(cls, ends: tuple[float, float]) -> tuple[float, float]:
        if ends[0] > ends[1]:
            raise ValueError("give the lower end first, such as [0.8, 0.95]")
        return ends


class Actions(Section):
    challenge: Effect | None = None
    review: Effect | None = None


class Costs(Section):
    missed_fraud_fee: float = Field(0.0, ge=0)
    missed_fraud_cost: float | None = Field(None, ge=0)
    """A fixed cost of a missed fraud, in place of its amount and the fee."""
    false_positive: float = Field(0.0, ge=0)
    lost_margin: Share = 0.0
    """The part of a good payment's amount that is lost by stopping it, on top of `false_positive`."""
    currency: Currency | None = None
    rates: dict[Currency, Annotated[float, Field(gt=0)]] = Field(default_factory=dict)
    """What one unit of each other currency is worth in `currency`."""

    _actions: Actions = PrivateAttr(default_factory=Actions)

    @property
    def actions(self) -> Actions:
        """The settings' `[actions]`, without which a challenge or a review has no cost."""
        return self._actions

    def with_actions(self, actions: Actions) -> Self:
        changed = self.model_copy()
        changed._actions = actions
        return changed

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.missed_fraud_cost is not None and self.missed_fraud_fee:
            raise ValueError("missed_fraud_cost is the whole cost of a missed fraud, so leave missed_fraud_fee out")
        if self.rates and self.currency is None:
            raise ValueError('rates need the currency that they lead to, such as currency = "EUR"')
        if self.currency and self.rates.get(self.currency, 1) != 1:
            raise ValueError(f"the rate of {self.currency} to itself has to be 1")
        return self


class Gates(Section):
    """What a challenger has to meet at its own threshold, besides being better."""

    max_fpr: Share | None = None
    min_precision: Share | None = None
    min_recall: Share | None = None
    max_latency_ms: float | None = Field(None, gt=0)
    min_coverage: Share | None = None
    max_segment_loss: Share | None = None


class Review(Section):
    metric: Literal["recall", "cost"] = "recall"
    margin: float = Field(0.015, ge=0, lt=0.5)
    daily_capacity: int | None = Field(None, ge=1)
    top_k: int = Field(100, ge=1)
    gates: Gates = Field(default_factory=Gates)
    waived_checks: frozenset[CheckName] = frozenset()
    """Checks on the evidence whose symptom has been looked into, and has a harmless cause."""
