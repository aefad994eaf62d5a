"""Answers questions about one model's thresholds quickly, from one reading of its scores."""

from dataclasses import replace
from functools import lru_cache
from math import ceil, isfinite

import numpy as np

from shadow.analysis.period import Period
from shadow.analysis.thresholds.digits import shortest_above
from shadow.analysis.thresholds.options import Option, Target, choose, options, with_threshold
from shadow.analysis.thresholds.study import sweep
from shadow.analysis.thresholds.what_if import WhatIf, as_configured, daily_scored
from shadow.config.review import Costs
from shadow.domain.model import Model

# A search is exact at any threshold that flags up to this many transactions, which take 16 bytes each.
EXPLORED_FLAGS = 1_000_000
# The sliders reach to this many times the flags of the live threshold, or to this share of the traffic.
SLIDER_RANGE, SLIDER_SHARE = 5, 0.02
# Two models count as having scored the same payments if their counts differ by no more than this share.
SAME_PAYMENTS = 0.01


class Explorer:
    """Holds the rows that the sliders can reach. A threshold beyond them has the other rows read again."""

    def __init__(self, period: Period, model: Model) -> None:
        self.model, period = model, period.between(model.same_scale_since)
        self.sweep = swept = sweep(period, model, [Target.live(model)], EXPLORED_FLAGS)
        if period.evidence.exchange and period.evidence.exchange.lost_margin:
            # Read them now, as the traffic may have changed by the time that a page asks.
            swept.flagged_amounts()
        cut = model.policy.cut
        if model.threshold is None:
            self.live_flags_a_day = as_configured(period, model, None)[0].flagged_per_day
            cut = choose(swept, model.policy, Target("capacity", self.live_flags_a_day)).cut
            cut = cut if isfinite(cut) else float(max(swept.cuts[np.isfinite(swept.cuts)], default=0))
            cut = model.policy.risk(self._shortest(model.policy.risk(cut)))
        else:
            live_flags = float(swept.flags(np.array([swept.nearest(cut)]))[0]) if swept.scored else 0.0
            self.live_flags_a_day = live_flags / (swept.days or 1)
        # Where the slider starts: the live threshold, or the one that flags as many as the rules do.
        self.first_threshold = self._shortest(model.policy.risk(cut)) if model.threshold is None else model.threshold
        cut = model.policy.risk(self.first_threshold)
        self.most_flags_a_day = ceil(
            max(SLIDER_RANGE * self.live_flags_a_day, SLIDER_SHARE * swept.scored / (swept.days or 1), 1)
        )
        lowest = min(choose(swept, model.policy, Target("capacity", self.most_flags_a_day)).cut, cut)
        ends = [model.policy.risk(float(end)) for end in (lowest, cut, *swept.cuts[-2:-1])]
        self.threshold_range = min(ends), max(ends)

        days, evidence = set(period.days), period.evidence
        digests = [each.deepened(model, lowest) if each.day in days else each for each in evidence.digests]
        self.period = Period.of(replace(evidence, models=[model], digests=digests)).only(period.days)
        currencies = period.within(evidence.totals)["currency"].unique()
        self.currency: str | None = currencies[0] if len(currencies) == 1 else None
        self.options = lru_cache(64)(self._options)
        self._with_champion = period.only(list(daily_scored(period, model)))
        self.champion = evidence.champion
        self.production = lru_cache(8)(self._production)

    def _production(self, costs: Costs | None) -> WhatIf | None:
        """Give what the champion did on this model's days. None if it scored other payments, as sums would mislead."""
        period = self._with_champion
        scored = sum(daily_scored(period, self.champion).values())
        if not scored or abs(scored - self.sweep.scored) > SAME_PAYMENTS * scored:
            return None
        return as_configured(period, self.champion, costs)[0]

    def _options(self, targets: tuple[Target, ...], costs: Costs | None) -> list[Option]:
        (tried,) = options(self.period, self.model, [self.sweep], [targets], costs)
        return [with_threshold(option, self._shortest) for option in tried]

    def _shortest(self, threshold: float) -> float:
        swept, policy = self.sweep, self.model.policy
        cut = policy.risk(threshold)
        if cut <= swept.exact_above:
            return threshold
        below = max([swept.exact_above, *swept.cuts[: swept.cuts.searchsorted(cut)][-1:]])
        return policy.risk(shortest_above(below, cut))
