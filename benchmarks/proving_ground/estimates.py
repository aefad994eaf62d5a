"""How near the estimates for a young week come to the truth, beside taking silence for legitimate."""

from dataclasses import dataclass

import numpy as np

from harness.proving_ground import hazards as h
from harness.proving_ground.hazards import COSTS
from harness.proving_ground.stored import SHOPS, Stored, on
from harness.proving_ground.world import Hazard, Plan, World
from shadow.analysis.labels.nowcast import PRIOR_DAYS
from shadow.analysis.metrics.performance import performance
from shadow.analysis.metrics.ranking import Ranking
from shadow.analysis.metrics.scorecard import Groups, Scorecard
from shadow.analysis.period import Period

FIGURES = ("precision", "recall", "fpr", "f1", "average_precision", "amount_recall", "cost")
DAYS = 90
TODAY = DAYS - 1


@dataclass(frozen=True)
class Row:
    age: int
    """How many days ago the window ended."""
    hazards: tuple[Hazard, ...] = ()
    gaps: tuple[float, ...] = (0.0,)
    model: int = 0
    shop: str | None = None
    days: int = 7


def _start(age: int) -> int:
    """Give the first day of the week that ended so many days ago."""
    return TODAY - age - 6


_HOLDOUT, _REVIEWS, _SEVERAL = (h.declines(0.1),), (h.declines(), h.reviews(0.25)), (0.05, 0.0, -0.1)
ROWS = {
    **{f"Week ended {age} days ago": Row(age) for age in (30, 14, 7, 0)},
    **{f"{age} days ago, fraud doubled that week": Row(age, (h.more_fraud(_start(age), 2),)) for age in (14, 7)},
    "14 days ago, analysts label 60% of flags at once": Row(14, (h.analysts_label_flags(0.6),)),
    "14 days ago, flags declined but for a 10% holdout": Row(14, _HOLDOUT),
    "14 days ago, flags declined, 50 sampled reviews a day": Row(14, _REVIEWS),
    **{
        f"14 days ago, delays 30% slower from {since}": Row(14, (h.slower_reports(_start(14) - earlier, 1.3),))
        for since, earlier in (("that week", 0), ("4 weeks before", 28), ("8 weeks before", 56))
    },
    "14 days ago, flags declined, uneven reviews of 5% and 40%": Row(14, (h.declines(), h.uneven_reviews(0.05, 0.4))),
    "14 days ago, three challengers and 50 reviews a day: the champion": Row(14, _REVIEWS, _SEVERAL),
    "14 days ago, three challengers and 50 reviews a day: the best of them": Row(14, _REVIEWS, _SEVERAL, model=1),
    "14 days ago, a segment with 4% of the traffic": Row(14, shop=SHOPS[1]),
    "14 days ago, a segment with 1% of the traffic": Row(14, shop=SHOPS[2]),
    "14 days ago, a segment with 4%, flags declined but for a 10% holdout": Row(14, _HOLDOUT, shop=SHOPS[1]),
    "The last 28 days": Row(0, days=28),
    "The last 28 days, fraud doubled for the last 14": Row(0, (h.more_fraud(_start(7), 2),), days=28),
}


def run(name: str, seed: int) -> dict[str, float]:
    """Give each figure's error and whether its interval held. An unknown counts as an interval that did not."""
    row = ROWS[name]
    last = TODAY - row.age
    first = last - row.days + 1
    sizes = {"payments": 100_000, "fpr": 0.003, "shops": (0.95, 0.04, 0.01), "depth": 1.4}
    world = World(Plan(hazards=row.hazards, gaps=row.gaps, first_day=first - PRIOR_DAYS, **sizes), seed)
    stored, rows = Stored(world), world.rows
    window, model = Period.of(stored.evidence(TODAY, last)).between(on(first)), stored.models[row.model]
    chosen = (rows.day >= first) & (rows.day <= last)
    if row.shop:
        cells, groups = window.cells(field="shop"), Groups("shop", list(SHOPS))
        figures = Scorecard(window, model, cells, groups=groups).figures([window], COSTS)[list(SHOPS).index(row.shop)]
        chosen &= rows.shop == list(SHOPS).index(row.shop)
    else:
        figures = performance(window, window, window.cells(), model, 100, COSTS).window
    risks = [] if row.shop else [window.evidence.ranked(digest, model.name) for digest in window.digests]
    is_known = (world.charged_back <= TODAY) | (world.asked | world.picked_by_analysts) & (rows.day < TODAY)
    scores, amount = rows.scores[chosen, row.model], rows.amount[chosen]
    truth, usual = (
        _figures(scores, fraud[chosen], amount, model.threshold, figures["scored"].value, risks)
        for fraud in (rows.fraud, rows.fraud & is_known)
    )
    result = {}
    for metric in FIGURES:
        figure = figures.get(metric)
        exists = figure is not None and not np.isnan(truth[metric])
        known = exists and figure.value is not None
        result[f"{metric} held"] = float(known and figure.low <= truth[metric] <= figure.high) if exists else np.nan
        result[f"{metric} error"] = abs(figure.value - truth[metric]) if known else np.nan
        result[f"{metric} width"] = figure.high - figure.low if known else np.nan
        result[f"{metric} usual"] = abs(usual[metric] - truth[metric])
    return result


def _figures(
    scores: np.ndarray, fraud: np.ndarray, amount: np.ndarray, cut: float, transactions: float, risks: list[np.ndarray]
) -> dict[str, float]:
    flagged = scores >= cut
    flags, tp, frauds = (np.float64(chosen.sum()) for chosen in (flagged, flagged & fraud, fraud))
    ranking = Ranking(scores[fraud])
    for of_day in risks:
        ranking.add(of_day)
    with np.errstate(invalid="ignore"):
        return {
            "precision": tp / flags,
            "recall": tp / frauds,
            "fpr": (flags - tp) / (transactions - frauds),
            "f1": 2 * tp / (flags + frauds),
            "average_precision": ranking.average_precision(1).value or 0,
            "amount_recall": amount[flagged & fraud].sum() / amount[fraud].sum(),
            "cost": (amount[fraud & ~flagged] + COSTS.missed_fraud_fee).sum() + (flags - tp) * COSTS.false_positive,
        }
