"""The `[ramp]` section."""

from collections.abc import Collection
from datetime import date
from typing import Self

from pydantic import Field, field_validator, model_validator

from shadow.config.review import Share
from shadow.config.section import Section

# Stands for the date of a share that was given without one.
UNDATED = date.min


class Ramp(Section):
    field: str = Field(min_length=1)
    """Holds the name of the model that decided the payment."""
    arms: dict[str, str] = Field(default_factory=dict)
    """The model for each value of the field that is not a model's name. A blank is the value ""."""
    shares: dict[str, dict[date, Share]] = Field(default_factory=dict)
    """The plan: each challenger's share of the cards from each date. One number is the share that it has now."""
    since: date | None = None
    max_approval_loss: float = Field(0.01, gt=0, lt=1)

    def check_models(self, models: Collection[str]) -> None:
        for key, names in (("shares", self.shares), ("arms", self.arms.values())):
            if unknown := [name for name in names if name not in models]:
                raise ValueError(f'ramp.{key} names "{unknown[0]}", which is none of the models: {", ".join(models)}')

    def share_on(self, model: str, day: date) -> float:
        plan = self.shares.get(model, {})
        return plan[max(begun)] if (begun := [start for start in plan if start <= day]) else 0.0

    @field_validator("shares", mode="before")
    @classmethod
    def _one_number_has_no_date(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        return {name: plan if isinstance(plan, dict) else {UNDATED: plan} for name, plan in given.items()}

    @model_validator(mode="after")
    def _shares_add_up(self) -> Self:
        for day in sorted({day for plan in self.shares.values() for day in plan}):
            if (total := sum(self.share_on(model, day) for model in self.shares)) > 1 + 1e-9:
                when = "" if day == UNDATED else f" on {day}"
                raise ValueError(f"the shares add up to {total:g}{when}, which is more than all of the cards")
        return self
