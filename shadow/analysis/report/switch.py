"""What a switch to a challenger would mean for the business, over the days of its verdict."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

import polars as pl

from shadow.analysis.cells import Split, states, transactions_in
from shadow.analysis.comparison.compare import Comparison
from shadow.analysis.comparison.running import MONTH_DAYS
from shadow.analysis.digest import MISSING
from shadow.analysis.labels.nowcast import PER_FRAUD
from shadow.analysis.metrics.intervals import Estimates
from shadow.analysis.metrics.scorecard import Figures, Scorecard
from shadow.analysis.metrics.weeks import labels_in
from shadow.analysis.period import Period
from shadow.analysis.report.weak_spots import WeakSpots, weak_spots
from shadow.config.review import Actions, Costs
from shadow.domain.columns import action, amount_sizes
from shadow.domain.effects import Effects, fraud_loss, good_loss
from shadow.domain.figure import Figure, Z, squares_by_card, unknown
from shadow.domain.label import FRAUD
from shadow.domain.model import Model
from shadow.domain.policy import Action


@dataclass(frozen=True)
class Grounds:
    """What the verdict rests on."""

    days: int
    transactions: int
    frauds: int
    """Those that have a label."""
    labels_in: float | None
    """The share of the approved frauds that are reported by now."""


@dataclass(frozen=True)
class SavingParts:
    """These add up to `Verdict.monthly_saving`. A part that costs more is negative."""

    fraud_losses: float
    good_customers: float
    handling: float
    """The cost of reviews and challenges themselves."""


@dataclass(frozen=True)
class DailyLoad:
    mean: float
    peak: float
    peak_day: date | None


@dataclass(frozen=True)
class Workload:
    flags: DailyLoad
    reviews: DailyLoad
    challenged_share: float


@dataclass(frozen=True)
class Switch:
    grounds: Grounds
    currency: str | None
    saving_parts: SavingParts | None
    """Only with a verdict of promote or keep: before that, no saving is established."""
    workloads: Mapping[str, Workload]
    """Of both models, the challenger as it would be promoted. Empty for a file without times."""
    fraud_let_through: Figure
    """The frauds that would get past the challenger, for each that gets past the champion."""
    weak_spots: WeakSpots | None
    """None while the labels cannot compare the models."""


def switch(
    known: Period,
    cells: pl.DataFrame,
    challenger: Model,
    comparison: Comparison,
    costs: Costs | None,
    reasons: pl.DataFrame | None,
) -> Switch | None:
    """None if nothing was compared. `cells` are the known days', and `reasons` has disputes' `id`, `day`, `reason`."""
    matched, verdict, champion = comparison.at_equal_volume, comparison.verdict, known.evidence.champion
    if not (matched or comparison.as_they_stand):
        return None
    shipped = challenger.what_if(matched.threshold) if matched else challenger
    trial = known.between(comparison.first, comparison.last).scored_by(champion, challenger)
    cells = trial.within(cells).drop_nulls([action(champion.name), action(challenger.name)])
    frauds = weighted_frauds(trial, shipped)
    currencies = set(cells["currency"].unique()) - {MISSING}
    parts = None
    if verdict.monthly_saving.value is not None and verdict.outcome in ("promote", "keep"):
        parts = _saving_parts(trial, cells, frauds, challenger, comparison, costs or Costs())
    comparable = verdict.outcome != "unknowable" and verdict.recall_difference.value is not None
    return Switch(
        Grounds(len(trial.digests), transactions_in(cells), states(cells)[FRAUD], labels_in(trial, cells)),
        currencies.pop() if len(currencies) == 1 else costs.currency if costs else None,
        parts,
        {model.name: _workload(trial, cells, model) for model in (champion, shipped) if trial.evidence.dated},
        _let_through(frauds, costs) if comparable else unknown("The labels cannot compare the models yet."),
        weak_spots(trial, frauds, reasons) if comparable else None,
    )


def weighted_frauds(trial: Period, challenger: Model) -> pl.DataFrame:
    """Give the frauds that both models scored, with their weights and the `champion`'s and `challenger`'s action."""
    champion = trial.evidence.champion
    weighted = trial.frauds(champion, challenger)
    rows = trial.evidence.frauds[weighted.rows].with_columns(**{name: getattr(weighted, name) for name in PER_FRAUD})
    rows = rows.with_columns(champion=champion.action(), challenger=challenger.action())
    return rows.filter(pl.col("weight") > 0).drop_nulls(["champion", "challenger"])


def _saving_parts(
    trial: Period, cells: pl.DataFrame, frauds: pl.DataFrame, challenger: Model, comparison: Comparison, costs: Costs
) -> SavingParts | None:
    """Good payments and handling are all but exact counts, so the rest of the saving, with its error, is fraud."""
    champion, matched = trial.evidence.champion, comparison.at_equal_volume
    if matched:
        judged = matched.with_ties_shared or matched.judged
        judged = judged or {champion.name: Scorecard(trial, champion, cells).over(trial, costs), "": matched.window}
        ours, theirs = (_at_equal_volume(figures, frauds, costs) for figures in judged.values())
    else:
        ours, theirs = (_as_it_stands(trial, cells, model, costs) for model in (champion, challenger))
    if ours is None or theirs is None:
        return None
    monthly_traffic = MONTH_DAYS * trial.transactions / len(trial.digests)
    good, handling = (monthly_traffic * (now - then) for now, then in zip(ours, theirs, strict=True))
    return SavingParts((comparison.verdict.monthly_saving.value or 0) - good - handling, good, handling)


def _as_it_stands(trial: Period, cells: pl.DataFrame, model: Model, costs: Costs) -> tuple[float, float]:
    """Give the cost of the good payments that the model stops, and of its handling, for each payment."""
    matrix = Estimates(Scorecard(trial, model, cells).tally(trial), list(Action), costs).likeliest
    effects, taken = Effects.of(costs.actions), list(matrix.actions)
    good = good_loss(costs, matrix.good, matrix.good_amount).ravel() @ effects.stops_good[taken]
    handling = (matrix.good + matrix.frauds).ravel() @ effects.handling_cost[taken]
    return float(good / matrix.total.item()), float(handling / matrix.total.item())


def _at_equal_volume(figures: Figures, frauds: pl.DataFrame, costs: Costs) -> tuple[float, float] | None:
    """Give the same from a model's figures. Every flag is a decline there, so nothing is handled."""
    scored, caught, missed, stopped, cost = (figures[name].value for name in ("scored", "tp", "fn", "fp", "cost"))
    if stopped is not None and scored and not costs.lost_margin:
        return stopped * costs.false_positive / scored, 0.0
    if caught is None or missed is None or cost is None or not scored:
        return None
    # The figures lack the amount of the good payments, so their cost is what the missed fraud leaves of the whole.
    weights = frauds["weight"].to_numpy()
    fraud_amount = (caught + missed) * (amount_sizes(frauds) @ weights) / weights.sum()
    missed_amount = fraud_amount * (1 - (figures["amount_recall"].value or 0))
    return (cost - float(fraud_loss(costs, missed, missed_amount))) / scored, 0.0


def _workload(trial: Period, cells: pl.DataFrame, model: Model) -> Workload:
    """A model that scores a sample is scaled to all the traffic."""
    taken = pl.col(action(model.name))
    flagged = pl.concat(trial.flagged_rows([Split(model)], ["day"]))
    scored = transactions_in(cells) if not model.champion else trial.transactions

    def load(rows: pl.DataFrame) -> DailyLoad:
        days = rows["day"].value_counts().sort("count", "day", descending=True)
        peak_day, peak = days.row(0) if days.height else (None, 0)
        return DailyLoad(rows.height / scored * trial.transactions / len(trial.digests), peak / model.sample, peak_day)

    challenged = flagged.filter(taken == Action.CHALLENGE).height
    return Workload(load(flagged), load(flagged.filter(taken == Action.REVIEW)), challenged / scored)


def _let_through(frauds: pl.DataFrame, costs: Costs | None) -> Figure:
    """Give the ratio of two weighted counts, with its interval by the delta method, a card being one observation."""
    passes = 1 - Effects.of(costs.actions if costs else Actions()).stops_fraud
    ours, theirs = (
        frauds["weight"].to_numpy() * passes[frauds[role].to_numpy()] for role in ("champion", "challenger")
    )
    if not (ours.sum() > 0 and theirs.sum() >= 0):
        return unknown("It is not known how much fraud the models let through.")
    value = float(theirs.sum() / ours.sum())
    half = Z * float(squares_by_card(theirs - value * ours, frauds["card"]) ** 0.5 / ours.sum())
    return Figure(value, max(value - half, 0.0), value + half, "estimated")
