"""A model as the analysis sees it: its role, its version and which policy holds for which of its scores."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import Self

import polars as pl

from shadow.domain.columns import PRODUCTION_RULE, score, version
from shadow.domain.policy import Policy


@dataclass(frozen=True)
class Model:
    name: str
    champion: bool
    policy: Policy
    """As the settings have it today."""
    version: str | None = None
    since: date | None = None
    """The first day that only this version scored, if another came before it and the model is not retrained."""
    trained_through: date | None = None
    in_production_since: date | None = None
    """The first day after its earlier versions that were never champion."""
    last_day_in_training: date | None = None
    """The last day that any of its versions both scored and was trained on."""
    last_day_before_seen: date | None = None
    """The last day that shadow scored with it in hindsight, while its end of training is not stated."""
    sample: float = 1.0
    same_scale_since: date | None = None
    """The first day from which one threshold means the same for all versions, if that is not so from the start."""
    other_scales: frozenset[int] = frozenset()
    """The numbers of the versions before that."""
    past_policies: Mapping[int, Policy] = field(default_factory=dict, hash=False)
    """By version number, where that is not today's policy."""
    on_record: bool = True
    """Whether the transactions that it decided as champion keep the actions that it gave them then."""

    @property
    def threshold(self) -> float | None:
        """None for a model with rules."""
        return self.policy.threshold

    @property
    def rule_policies(self) -> set[Policy]:
        return {policy for policy in (self.policy, *self.past_policies.values()) if policy.rules}

    @property
    def first_fair_day(self) -> date:
        """The first day that this version alone scored, and was not trained on."""
        return max(self.since or date.min, _day_after(self.trained_through))

    @property
    def first_judged_day(self) -> date:
        """The first day of a verdict. A challenger is held against production as it ran, whichever version that was."""
        if self.champion and self.since:
            return max(self.in_production_since or date.min, _day_after(self.last_day_in_training))
        return self.first_fair_day

    @property
    def first_day_seen(self) -> date:
        """The first day that it cannot have been trained on, whatever the settings leave unsaid."""
        return _day_after(self.last_day_before_seen)

    def what_if(self, threshold: float) -> Self:
        """Give the model as if it had always had this threshold, on the versions that share today's scale."""
        kept = {number: policy for number, policy in self.past_policies.items() if number in self.other_scales}
        return replace(self, policy=self.policy.at(threshold), past_policies=kept, on_record=False)

    def action(self) -> pl.Expr:
        """Give each row's action, or null where the model has no score."""
        return self._by_policy(Policy.action, pl.col("production"))

    def rule(self) -> pl.Expr:
        """Give the number of the rule that decided each row, among those of the policy that holds for the row."""
        return self._by_policy(Policy.rule, pl.coalesce(PRODUCTION_RULE, pl.col("production") > 0)).cast(pl.Int16)

    def _by_policy(self, outcome: Callable[[Policy, pl.Expr], pl.Expr], recorded: pl.Expr) -> pl.Expr:
        scores, number = pl.col(score(self.name)), pl.col(version(self.name))
        result = outcome(self.policy, scores)
        for policy in dict.fromkeys(self.past_policies.values()):
            if policy != self.policy:
                numbers = [past for past, used in self.past_policies.items() if used == policy]
                result = pl.when(number.is_in(numbers)).then(outcome(policy, scores)).otherwise(result)
        if self.on_record:
            result = pl.when(number == pl.col("decided_by"), scores.is_not_null()).then(recorded).otherwise(result)
        return result


def _day_after(day: date | None) -> date:
    return day + timedelta(1) if day else date.min
