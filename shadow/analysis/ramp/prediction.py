"""What the days in shadow predict for an arm. It acts by its own threshold or rules, so that is how it is compared."""

from dataclasses import dataclass, replace
from datetime import date

from shadow.analysis.cells import transactions_in
from shadow.analysis.comparison.compare import paired_differences
from shadow.analysis.comparison.judgement import fair_days
from shadow.analysis.comparison.pairing import Pairing
from shadow.analysis.comparison.running import MONTH_DAYS, RunningTrial
from shadow.analysis.metrics.definitions import NO_COSTS
from shadow.analysis.period import Period
from shadow.config.review import Actions, Costs, Review
from shadow.domain.columns import action
from shadow.domain.figure import Figure, unknown
from shadow.domain.model import Model
from shadow.domain.policy import Action

LATEST_DAYS = 14


@dataclass(frozen=True)
class Prediction:
    """The differences are per payment offered, as a ramp's are."""

    first: date
    last: date
    fraud_rate_difference: Figure
    approval_rate_difference: Figure
    monthly_saving: Figure


def predict(before: Period, champion: Model, challenger: Model, costs: Costs | None) -> Prediction | None:
    """None if the two models did not score any fair day together."""
    trial = fair_days(before, champion, challenger).scored_by(champion, challenger)
    pairing = Pairing.over(trial, champion, challenger)
    if not trial.digests or (cells := pairing.cells(trial)).is_empty():
        return None
    evidence, offered = trial.evidence, sum(digest.transactions for digest in trial.digests)
    # With a price of 1 on a fraud and on nothing else, the saving is a number of frauds.
    free = {name: effect and effect.model_copy(update={"cost": 0.0}) for name, effect in evidence.actions}
    by_count = Costs(missed_fraud_cost=1).with_actions(Actions(**free))
    frauds, saving = (
        RunningTrial(trial, pairing, cells, Review(), prices).saving(1) if prices else unknown(NO_COSTS)
        for prices in (by_count, costs)
    )
    approvals = paired_differences(trial, cells, pairing, by_count, ["approval_rate"])["approval_rate"]
    per_payment = -len(trial.digests) / offered / MONTH_DAYS
    return Prediction(*trial.span, scaled(frauds, per_payment), scaled(approvals, trial.transactions / offered), saving)


def extra_declines(before: Period, champion: Model, challenger: Model) -> float | None:
    """Give the largest share of the payments that the challenger could lately have stopped beyond the champion."""
    lately = before.only(before.scored_by(champion, challenger).days[-LATEST_DAYS:])
    if not lately.digests or (cells := Pairing(champion, challenger).cells(lately)).is_empty():
        return None
    ours, theirs = (cells[action(model.name)] for model in (champion, challenger))
    # With no labels to tell how many of them would be stopped, a challenge or a review counts against the challenger.
    stricter, milder = theirs > ours, (ours == Action.DECLINE) & (theirs == Action.APPROVE)
    return (transactions_in(cells.filter(stricter)) - transactions_in(cells.filter(milder))) / transactions_in(cells)


def scaled(figure: Figure, factor: float) -> Figure:
    value, low, high = (each and each * factor for each in (figure.value, figure.low, figure.high))
    return replace(figure, value=value, low=low if factor > 0 else high, high=high if factor > 0 else low)
