"""How one model did, over the window and on each day."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date
from math import expm1, hypot, sqrt

import numpy as np
import polars as pl

from shadow.analysis.digest import MISSING, Digest
from shadow.analysis.labels.reach import NOT_REACHED
from shadow.analysis.metrics.card_precision import CardReview
from shadow.analysis.metrics.definitions import NOTHING_SCORED
from shadow.analysis.metrics.intervals import why_open
from shadow.analysis.metrics.knowledge import Knowledge, knowledge
from shadow.analysis.metrics.ranking import Ranking
from shadow.analysis.metrics.scorecard import Figures, Groups, Scorecard, figures_of
from shadow.analysis.metrics.tally import Tally
from shadow.analysis.period import Period
from shadow.config.review import Costs
from shadow.domain.columns import Floats, action, risk, score
from shadow.domain.figure import Figure, Z, clustering, squares_by_card, unknown
from shadow.domain.model import Model
from shadow.prefetch import prefetch

RANKED = ("roc_auc", "average_precision", "card_precision_at_k")


@dataclass(frozen=True)
class Performance:
    """Besides the metrics, each has `scored`, `flagged` and `failed`: not scored on a day when the model was there."""

    window: Figures
    days: Mapping[date, Figures]
    """Days before the window lack the `RANKED` figures, which take all of a day's scores."""


def performance(
    trend: Period, window: Period, cells: pl.DataFrame, model: Model, top_k: int, costs: Costs | None
) -> Performance:
    """Assess the model on the trend, whose last days are the window. `cells` are those of both."""
    periods = [window, *(replace(trend, digests=[digest]) for digest in trend.digests)]
    scorecard = Scorecard(trend, model, cells)
    tally = Tally.side_by_side([scorecard.tally(period) for period in periods])
    whole, *daily = (
        _with_failures(figures, period, model)
        for figures, period in zip(figures_of(trend, tally, costs), periods, strict=True)
    )
    days = dict(zip(trend.days, daily, strict=True))
    by_day = {day: tally.group(n) for n, day in enumerate(trend.days, 1)}
    (known,) = knowledge(window, model, cells)
    ranked, daily_ranked = _rank(window, model, top_k, known, by_day)
    return Performance(whole | ranked, {day: figures | daily_ranked.get(day, {}) for day, figures in days.items()})


def amount_recall_by_currency(window: Period, model: Model, cells: pl.DataFrame) -> dict[str, Figure]:
    """Give each currency's own figure, where there are several."""
    scored = window.within(cells).drop_nulls(action(model.name))
    currencies = scored["currency"].fill_null(MISSING).unique().sort().to_list()
    if len(currencies) < 2:
        return {}
    scorecard = Scorecard(window, model, cells, groups=Groups(values=currencies, column="currency"))
    figures = scorecard.figures([window], names=["amount_recall"])
    return {currency: each["amount_recall"] for currency, each in zip(currencies, figures, strict=True)}


def _with_failures(figures: Figures, period: Period, model: Model) -> dict[str, Figure]:
    there = (digest.day for digest in period.digests if score(model.name) in digest.totals.columns)
    failed = sum(period.evidence.traffic[day] for day in there) - int(figures["scored"].value or 0)
    return {"scored": figures["scored"], "flagged": figures["flagged"], "failed": Figure(failed), **figures}


def _rank(
    window: Period, model: Model, top_k: int, known: Knowledge, tallies: Mapping[date, Tally]
) -> tuple[dict[str, Figure], dict[date, dict[str, Figure]]]:
    """Give the `RANKED` figures of the window and of its days, holding one day's scores at a time."""
    evidence, name = window.evidence, model.name
    why_not = known.no_counts
    if window.span[0] < (model.same_scale_since or date.min) <= window.span[1]:
        why_not = f"Before {model.same_scale_since}, {name} scored on another scale. Choose days on one side of that."
    frauds = window.weighted_frauds(model)
    ranking = Ranking(frauds[risk(name)].to_numpy(), frauds["weight"].to_numpy())
    review, daily_frauds = CardReview(evidence, name, top_k), frauds.filter("inside").partition_by("day", as_dict=True)
    days = {day: dict.fromkeys(RANKED, unknown(_why_unranked(tallies[day]))) for day in window.days}

    def read() -> Iterator[tuple[Digest, bool, Floats]]:
        for digest in window.digests:
            tally = tallies[digest.day]
            if tally.scored.any() and not (why_not and tally.open.any()):
                final_only = bool(tally.transactions.sum() < tally.scored.sum())
                yield digest, final_only, evidence.ranked(digest, name, final_only)

    for digest, final_only, risks in prefetch(read()):
        ranking.add(risks)
        if not (tallies[digest.day].open.any() or tallies[digest.day].lacks_labels):
            of_day = daily_frauds.get((digest.day,), frauds.clear())
            alone = Ranking(of_day[risk(name)].to_numpy())
            alone.add(risks)
            days[digest.day] = _ranked(alone, review.add(digest, of_day, final_only), of_day)
    if why_not:
        return dict.fromkeys(RANKED, unknown(why_not)), days
    if known.basis == "measured":
        return _ranked(ranking, review.figure(), frauds), days
    whole = Tally.side_by_side([tallies[day] for day in window.days])
    figures = _ranked(ranking, unknown(_why_unranked(whole)), frauds.filter("inside"))
    figures["average_precision"] = _with_nowcast_error(figures["average_precision"], ranking, frauds)
    return {key: replace(f, basis="estimated") if f.value is not None else f for key, f in figures.items()}, days


def _ranked(ranking: Ranking, card_precision: Figure, frauds: pl.DataFrame) -> dict[str, Figure]:
    run = clustering(frauds["card"])
    return dict(zip(RANKED, (ranking.roc_auc(run), ranking.average_precision(run), card_precision), strict=True))


def _why_unranked(tally: Tally) -> str:
    if tally.lacks_labels.any():
        return NOT_REACHED
    pending = tally.pending.sum()
    return why_open(pending, tally.open.sum() - pending) if tally.scored.any() else NOTHING_SCORED


def _with_nowcast_error(figure: Figure, ranking: Ranking, frauds: pl.DataFrame) -> Figure:
    """Carry the weights' errors over to average precision, by the delta method on a log scale."""
    if not figure.value or figure.low is None or figure.high is None:
        return figure
    value, influence = figure.value, ranking.influence_on_average_precision() / figure.value
    weights = frauds["weight"].to_numpy()
    # The variance that a fraud adds is w (w - 1) if it is of these days, and w (w + 1) if it is borrowed.
    unlabelled = np.sqrt(weights * np.abs(weights + np.where(frauds["inside"], -1, 1)))
    variance = (
        squares_by_card(unlabelled * influence, frauds["card"]) + (frauds["prior_error"].to_numpy() @ influence) ** 2
    )
    lower, higher = (
        Z * min(sqrt(variance + (frauds[error].to_numpy() @ influence) ** 2), 1)
        for error in ("error_if_faster", "error_if_slower")
    )
    below, above = hypot(value - figure.low, value * expm1(-lower)), hypot(figure.high - value, value * expm1(higher))
    return replace(figure, low=max(value - below, 0.0), high=min(value + above, 1.0))
