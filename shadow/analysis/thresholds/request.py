"""What is asked about thresholds, from the command line or from Python."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import inf

from shadow.analysis.thresholds.options import CAPACITIES, Goal, Target
from shadow.config.review import Costs
from shadow.errors import InputError
from shadow.options import Option

MOST_CAPACITY = 1e12


@dataclass(frozen=True)
class ThresholdRequest:
    limits: Mapping[Goal, Sequence[float]] = field(default_factory=dict)
    thresholds: Sequence[tuple[str, float]] = ()
    """Thresholds to try, each with its model, or with "" for all."""
    false_positive_cost: float | None = None
    missed_fraud_fee: float | None = None
    missed_fraud_cost: float | None = None
    """In place of the amount and the fee."""
    models: Sequence[str] = ()
    """Empty for all."""
    segments: Sequence[str] = ()
    review_capacity: float | None = None
    """The most reviews on the mean day, for the best bands."""

    def __post_init__(self) -> None:
        for target in self.targets():
            if target.goal in CAPACITIES and not 0 < target.value <= MOST_CAPACITY:
                raise InputError(
                    Option(target.goal), f": {target.value:g} is no number of flags a day. Give one above 0."
                )
            if target.goal not in CAPACITIES and not 0 <= target.value <= 1:
                raise InputError(
                    Option(target.goal),
                    f": {target.value:g} is not a share. Give one from 0 to 1, such as 0.8 for 80%.",
                )
        for name in ("false_positive_cost", "missed_fraud_fee", "missed_fraud_cost", "review_capacity"):
            if not 0 <= (getattr(self, name) or 0) < inf:
                raise InputError(Option(name), " must be 0 or more.")
        if self.missed_fraud_cost is not None and self.missed_fraud_fee is not None:
            raise InputError(
                Option("missed_fraud_cost"),
                " is the whole cost of a missed fraud, and ",
                Option("missed_fraud_fee"),
                " comes on top of its amount. Give one of them.",
            )

    def targets(self) -> list[Target]:
        return [Target(goal, value) for goal, values in self.limits.items() for value in dict.fromkeys(values)]

    def tried(self, model: str) -> list[Target]:
        values = (value for name, value in self.thresholds if name in ("", model))
        return [Target("given", value) for value in dict.fromkeys(values)]

    def costs(self, in_settings: Costs | None) -> Costs | None:
        """Lay the costs that were asked for over those of the settings."""
        asked: dict[str, float | None] = {}
        if self.false_positive_cost is not None:
            asked["false_positive"] = self.false_positive_cost
        if self.missed_fraud_fee is not None or self.missed_fraud_cost is not None:
            asked |= {"missed_fraud_fee": self.missed_fraud_fee or 0, "missed_fraud_cost": self.missed_fraud_cost}
        return (in_settings or Costs()).model_copy(update=asked) if asked else in_settings
