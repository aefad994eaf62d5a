"""Checks, without waiting for labels, that the last days are like those on which the verdict rests."""

from dataclasses import dataclass, replace
from math import sqrt

import numpy as np
import polars as pl

from shadow.analysis.comparison.checks.symptom import Case, Finding, Symptom
from shadow.analysis.labels.probability import cell_probability
from shadow.domain.columns import Floats, day_numbers, ratio, sums_by
from shadow.domain.effects import LEAST, Effects
from shadow.domain.figure import counted
from shadow.domain.model import Model
from shadow.domain.outcome import APPROVED, DECLINED
from shadow.domain.policy import PARTIAL
from shadow.domain.ramp import acted

# A change is looked for in the last so many days, against at least so many before them.
LATEST_DAYS, FEWEST_EARLIER_DAYS = 28, 14
# It has to be of this many standard deviations, and to add this share to the flags that the model alone raises.
CHANGE_AT, LARGE_CHANGE = 5.0, 0.5
# Extra flags count as an attack if this share of them is fraud. Labels rule that out from so many standard deviations.
ATTACK_PRECISION, RULED_OUT_AT = 0.25, 2.5
# A model has stopped if it scored on none of so many last days.
SILENT_DAYS = 2


@dataclass(frozen=True)
class Rise:
    """In the flags that only one model raises. The arrays give their number in each of the case's cells."""

    before: Floats
    lately: Floats
    days: int
    usual: float

    @property
    def extra(self) -> float:
        return float(self.lately.sum()) - self.usual


def still_works(case: Case) -> Finding:
    """Without waiting for labels, set the last days' flags against those of the days on which the verdict rests."""
    if not case.trial.evidence.dated:
        return None
    for model in case.models:
        if len(silent := case.offered.between(case.offered.scored_by(model).span[1]).days[1:]) >= SILENT_DAYS:
            return Symptom(
                f"{model.name} has scored nothing since {silent[0]}.",
                "It has failed or been stopped, so the verdict would be about a model that no longer runs.",
                f"Get {model.name} running again, and fill in those days with `shadow backtest`.",
                model,
                passes_with_time=True,
            )
    if case.cells["day"].n_unique() <= FEWEST_EARLIER_DAYS:
        return None
    symptoms = [each for model in case.models if (each := _own_flags_rose(case, model))]
    if len(symptoms) == 2:
        return replace(symptoms[0], flatters=None)
    return symptoms[0] if symptoms else "In the last days the models disagree no more than they did before."


def _own_flags_rose(case: Case, model: Model) -> Symptom | None:
    """Notice more flags that only this model raises. A model that goes blind leaves its flags to the other one too."""
    if not (rise := _rise(case.cells, model)):
        return None
    seen = (
        f"In the last {counted(rise.days, 'day')}, {model.name} flagged {counted(rise.lately.sum(), 'payment')} that "
        f"{case.other(model).name} did not, where about {rise.usual:,.0f} would be usual."
    )
    if _labels_rule_out_an_attack(case, rise) or _challenges_rule_out_an_attack(case, rise):
        cause = f"The extra ones have proved mostly good, so {model.name} is no longer as it was judged."
        return Symptom(seen, cause, f"Find what changed in {model.name} or its features.", model, passes_with_time=True)
    return Symptom(
        seen,
        f"Either one of the two has stopped working as it did, or this is an attack that only {model.name} sees. The "
        "verdict rests on earlier days, whose labels are in.",
        "Check that both models still get their features. If they do, have the last days reviewed with "
        "`shadow review`, or wait for their chargebacks.",
        passes_with_time=True,
    )


def _rise(cells: pl.DataFrame, model: Model) -> Rise | None:
    days, day = np.unique(day_numbers(cells["day"]), return_inverse=True)
    count, gain = cells["transactions"].to_numpy(), cells["gain"].to_numpy()
    alone = count * np.maximum(-gain if model.champion else gain, 0)
    shared = count * cells["champion_flag"].to_numpy() * (1 + np.minimum(gain, 0))
    latest, usual, z = _onset(*(sums_by(day, each, len(days)) for each in (alone, shared, count)))
    is_late = day >= len(days) - latest
    rise = Rise(alone * ~is_late, alone * is_late, latest, usual)
    return rise if z >= CHANGE_AT and rise.extra >= LARGE_CHANGE * usual else None


def _labels_rule_out_an_attack(case: Case, rise: Rise) -> bool:
    delays = case.trial.evidence.delays
    probability, is_fraud = cell_probability(case.cells, delays), (case.cells["state"] == "fraud").to_numpy()
    usual_precision = float(ratio(rise.before @ is_fraud, rise.before @ probability.now))
    precision = (rise.usual * usual_precision + rise.extra * ATTACK_PRECISION) / rise.lately.sum()
    # A holdout or a review takes single payments, so it labels fewer of a card's frauds together.
    card = 1 + (delays.most_clustering - 1) * probability.final
    due, variance = (precision * float(rise.lately @ (probability.now * each)) for each in (1, card))
    return bool(rise.lately @ is_fraud < due - RULED_OUT_AT * sqrt(variance))


def _challenges_rule_out_an_attack(case: Case, rise: Rise) -> bool:
    """Most frauds fail a challenge or a review, and most good payments pass it. That is known at once."""
    cells, evidence = case.cells, case.trial.evidence
    effects, taken = Effects.of(evidence.actions, LEAST), acted(cells).to_numpy()
    is_settled = acted(cells).is_in(PARTIAL) & cells["outcome"].is_in([APPROVED, DECLINED])
    tried, failed = is_settled.to_numpy(), (is_settled & (cells["outcome"] == DECLINED)).to_numpy()
    usual_tried, usual_failed = (rise.usual * ratio(rise.before @ each, rise.before.sum()) for each in (tried, failed))
    extra_tried = rise.lately @ tried - usual_tried
    if rise.extra - extra_tried >= LARGE_CHANGE * rise.usual:
        return False
    in_an_attack = ATTACK_PRECISION * effects.stops_fraud + (1 - ATTACK_PRECISION) * effects.stops_good
    due = usual_failed + extra_tried * ratio(rise.lately @ np.where(tried, in_an_attack[taken], 0), rise.lately @ tried)
    return bool(due > 0 and rise.lately @ failed < due - RULED_OUT_AT * sqrt(evidence.delays.most_clustering * due))


def _onset(flags: Floats, agreed: Floats, traffic: Floats) -> tuple[int, float, float]:
    """Find the number of last days whose flags stand out most. Give it, the flags that would be usual, and a z.

    More fraud of the usual kind raises all flags alike, so the usual count follows the traffic or the flags on which
    the models agree, whichever gives more.
    """
    latest = np.arange(1, min(LATEST_DAYS, len(flags) - FEWEST_EARLIER_DAYS) + 1)
    from_the_end = np.stack([flags, agreed, traffic])[:, ::-1].cumsum(1)
    (now, before), *bases = ((sums[latest - 1], sums[-1] - sums[latest - 1]) for sums in from_the_end)
    scale = np.maximum(*(ratio(*base) for base in bases))
    usual = (before + 1) * scale
    # Days differ by more than Poisson noise. Successive differences measure that, and a lasting change barely moves
    # them. The median of their squares is 0.91 times the variance.
    residuals = flags - traffic * flags.sum() / traffic.sum()
    dispersion = max(float(np.median(np.diff(residuals) ** 2) / 0.91 / max(np.median(flags), 1)), 1)
    # The square root makes the variance of a count one, whatever its size.
    z = 2 * (np.sqrt(now) - np.sqrt(usual)) / np.sqrt(dispersion * (1 + scale))
    best = int(z.argmax())
    return int(latest[best]), float(usual[best]), float(z[best])
