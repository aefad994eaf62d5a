"""Checks on how the labelled fraud lies along a model's ranking.

Fraud thins out smoothly as the score falls. A model knows nothing of its threshold, so payments just above it are much
like those just below. If their labels differ all the same, something that acts on the flags is taking labels away.
"""

from dataclasses import replace
from datetime import date
from math import exp, inf, sqrt

import numpy as np
import polars as pl

from shadow.analysis.cells import APPROVAL, transactions_in
from shadow.analysis.comparison.checks.profiles import BinnedRanking, Profile
from shadow.analysis.comparison.checks.steps import (
    Step,
    deepest_dip,
    most_that_is_lost,
    shortfall_of_flags,
    step_at_threshold,
)
from shadow.analysis.comparison.checks.symptom import Case, Finding, Symptom
from shadow.analysis.digest import ALL
from shadow.analysis.labels.probability import Route
from shadow.analysis.period import Period
from shadow.domain.columns import risk
from shadow.domain.figure import Z, counted, squares_by_card
from shadow.domain.model import Model
from shadow.domain.outcome import DECLINED
from shadow.domain.policy import PARTIAL, Action
from shadow.options import Option, Phrase

# A score points the wrong way if its ROC AUC is below a half by this much, and by this many standard errors.
BACKWARDS_BY, BACKWARDS_AT = 0.05, 3.0
# A step counts from the first number of standard errors, and is beyond doubt from the second. From the third it counts
# if the labels fit a loss that would turn the verdict better than they fit none.
STEP_AT, CERTAIN_STEP_AT, POSSIBLE_STEP_AT = 2.3, 4.0, 1.5
# So many frauds outside the champion's flags make it suspect if there are none among them; and the other way round.
SUSPECT_FROM, ALL_CAUGHT_FROM, FEWEST_AT_THE_THRESHOLD = 20, 100, 8
# Flags count as a cut through the ranking if this share of them are among twice as many top scores.
LIKE_A_THRESHOLD, NEAR_THE_TOP = 0.95, 2


def direction(case: Case) -> Finding:
    backwards = (case.trial.once(backwards_score, model) for model in case.models)
    return next(filter(None, backwards), "Neither score points the wrong way." if case.frauds.height else None)


def backwards_score(period: Period, model: Model) -> Symptom | None:
    """Notice a score on which the frauds stand lower than the traffic does, by a rank-sum test on a sample of it."""
    period = period.between(model.same_scale_since)
    typical = [each for digest in period.digests for each in digest.typical_scores.get(model.name, ())]
    traffic = np.sort(model.policy.risk(np.array(typical, np.float64)))
    frauds = period.weighted_frauds(model).filter("inside")
    if not (len(traffic) and frauds.height):
        return None
    risks, weights = frauds[risk(model.name)].to_numpy(), frauds["weight"].to_numpy()
    ranks = (traffic.searchsorted(risks, "left") + traffic.searchsorted(risks, "right")) / 2 / len(traffic)
    auc = float(np.average(ranks, weights=weights))
    if auc > 0.5 - BACKWARDS_BY:
        return None
    error = sqrt((squares_by_card(weights, frauds["card"]) / weights.sum() ** 2 + 1 / len(traffic)) / 12)
    # Declines take the riskiest payments' labels away, which lowers the frauds' rank by up to half their share.
    declined = transactions_in(period.within(period.evidence.totals).filter(segment=ALL, outcome=DECLINED))
    if auc > 0.5 - declined / period.transactions / 2 - max(BACKWARDS_BY, BACKWARDS_AT * error):
        return None
    higher = model.policy.higher_is_riskier
    step = f"set higher_is_riskier = {str(not higher).lower()} under [models.{model.name}]"
    if period.evidence.labelled_only:
        step = Phrase("say so with " if higher else "leave out ", Option("lower_is_riskier", model.name))
    return Symptom(
        f"The score of {model.name} seems to point the wrong way: it ranks a fraud as riskier than another payment "
        f"only {auc:.0%} of the time.",
        "Its flags and its figures then mean nothing.",
        Phrase(f"If a {'low' if higher else 'high'} score of {model.name} means risky, ", step, "."),
    )


def jump(case: Case) -> Finding:
    """Look along the champion's ranking, and along the challenger's in case production acts on that."""
    champion = case.models[0]
    trial = case.trial.between(max(model.same_scale_since or date.min for model in case.models))
    rankings = {model: trial.once(BinnedRanking, model) for model in case.models}
    profiles = {model: ranking.split_by(model) for model, ranking in rankings.items()}
    steps = {model: step_at_threshold(each) if _is_a_cut(each) else None for model, each in profiles.items()}
    found = [
        _no_fraud_in_flags(case),
        _fraud_only_in_flags(case, profiles[champion]),
        *(_step(case, model, step, most_that_is_lost(profiles[model])) for model, step in steps.items() if step),
        *(_shortfall(case, model, rankings[case.other(model)].split_by(model)) for model in case.models),
        *(_dip(case, model, profile) for model, profile in profiles.items()),
    ]
    if symptoms := [symptom for symptom in found if symptom]:
        # One fault shows in several of them. Those that flatter different models leave neither to be trusted.
        worst = max(symptoms, key=lambda symptom: (symptom.taints, symptom.size))
        agree = len({symptom.flatters for symptom in symptoms if symptom.size > case.lead.clearance}) < 2
        return worst if agree else replace(worst, flatters=None)
    if step := steps[champion]:
        low, high = (exp(np.clip(step.log_ratio + side * Z * step.error, -5, 4.5)) for side in (-1, 1))
        return (
            f"Fraud runs on across the threshold of {champion.name} with no clear jump: just above it, there is "
            f"{low:.1f} to {high:.1f} times as much as the payments around would suggest."
        )
    return None


def _is_a_cut(profile: Profile) -> bool:
    """Flags that were raised on another scale, or by production's own record, may lie anywhere in the ranking."""
    sizes, flags = profile.payments.sum(1), profile.payments[:, 1]
    return bool(flags[sizes.cumsum() - sizes < NEAR_THE_TOP * flags.sum()].sum() >= LIKE_A_THRESHOLD * flags.sum())


def _step(case: Case, model: Model, step: Step, most_lost: float) -> Symptom | None:
    if step.z > 0 and _unflagged_lack_a_factor(case):
        return None
    symptom = (_flags_lose_labels if step.z < 0 else _others_lose_labels)(case, model, step)
    if abs(step.z) > CERTAIN_STEP_AT:
        return replace(symptom, taints=step.z < 0)
    # Nothing is known to act just below a challenger's threshold, so only a step beyond doubt counts there.
    if step.z > 0 and not model.champion:
        return None
    undercounted, factor = model, min(exp(-step.log_ratio), 1 / max(1 - most_lost, 1e-3))
    if step.z > 0:
        undercounted, factor = case.other(model), exp(step.log_ratio)
    symptom = replace(symptom, size=min(symptom.size, case.lead.if_undercounted(undercounted, factor)))
    if abs(step.z) > STEP_AT:
        return symptom
    if abs(step.z) > POSSIBLE_STEP_AT and factor**2 > case.lead.undercount_that_turns(undercounted):
        cause = "That may be chance, but a real loss of labels on this scale would turn the verdict."
        wait = Phrase("Wait for more labels. If it stays: ", symptom.next_step)
        return replace(symptom, cause=cause, next_step=wait, passes_with_time=True)
    return None


def _shortfall(case: Case, model: Model, profile: Profile) -> Symptom | None:
    if not (shortfall := shortfall_of_flags(profile)):
        return None
    seen = (
        f"Among payments that {case.other(model).name} ranks alike, those that {model.name} flags have "
        f"{1 - exp(shortfall.log_ratio):.0%} less fraud reported than those that it does not."
    )
    return replace(_flags_lose_labels(case, model, shortfall), seen=seen, taints=shortfall.z < -CERTAIN_STEP_AT)


def _dip(case: Case, model: Model, profile: Profile) -> Symptom | None:
    if not (dip := deepest_dip(profile)):
        return None
    seen = (
        f"Some payments that {model.name} ranks as riskier have {1 - exp(dip.log_ratio):.0%} less fraud reported "
        "than those ranked just below them."
    )
    lose_labels = _flags_lose_labels if dip.among_flags else _others_lose_labels
    # A challenger may simply be bad, which says nothing against the labels.
    return replace(lose_labels(case, model, dip), seen=seen, taints=model.champion)


def _flags_lose_labels(case: Case, model: Model, step: Step) -> Symptom:
    return Symptom(
        f"Payments just above the threshold of {model.name} have {1 - exp(step.log_ratio):.0%} less fraud reported "
        "than those just below it.",
        f"Most likely something stops what {model.name} flags, such as a decline or an analyst, and shadow takes "
        f"those payments for approved. Then {model.name} gets no credit for the fraud that it stopped.",
        _say_what_is_stopped(case),
        case.other(model),
        inf if model.champion else _most_the_challenger_could_gain(case),
    )


def _most_the_challenger_could_gain(case: Case) -> float:
    """A challenger may simply flag the wrong payments. Lost labels matter only where it is the stricter model."""
    stricter = case.pairing.change(np.arange(len(Action), dtype=np.float64)) > 0
    return case.lead.if_all_fraud(case.models[1], transactions_in(case.trial.within(case.cells).filter(stricter)))


def _others_lose_labels(case: Case, model: Model, step: Step) -> Symptom:
    return Symptom(
        f"Payments just below the threshold of {model.name} have {1 - exp(-abs(step.log_ratio)):.0%} less fraud "
        "reported than those just above it.",
        f"Most likely a step such as 3-D Secure stops fraud there, the threshold was once lower, or only the flags "
        f"get labels. Then {case.other(model).name} gets no credit for the fraud that it finds there.",
        "Compare on labels that reach the unflagged payments too."
        if case.trial.evidence.labelled_only
        else f"Describe that band in the rules of {model.name}, and apply them to the past with `shadow restate`.",
        model,
    )


def _say_what_is_stopped(case: Case) -> str:
    if case.trial.evidence.labelled_only:
        return Phrase("Name the column that says which payments were declined, with ", Option("decision"), ".")
    return "Say under [declines] who declines."


def _no_fraud_in_flags(case: Case) -> Symptom | None:
    """Notice that the champion's approved flags have no fraud at all, however few payments lie near its threshold."""
    champion, flag = case.models[0], pl.col("champion_flag")
    plainly_approved = (pl.col("approval") == 1) & ~pl.col("production").is_in(PARTIAL)
    flagged = case.trial.within(case.cells).filter(flag)
    if (flags := transactions_in(flagged.filter(plainly_approved))) < transactions_in(flagged) / 2:
        return None
    labelled = case.frauds.select(flag, "production", "drawn", APPROVAL).filter(plainly_approved, ~pl.col("drawn"))
    if labelled["champion_flag"].any() or min(flags, labelled.height) < SUSPECT_FROM:
        return None
    seen = f"{counted(labelled.height, 'fraud')} are reported, and none among the flags of {champion.name}."
    return replace(_flags_lose_labels(case, champion, Step(-inf, 0.0)), seen=seen, taints=True)


def _fraud_only_in_flags(case: Case, profile: Profile) -> Symptom | None:
    """A champion may really have caught it all, if its flags are nearly all fraud or its lowest ones have none."""
    champion, flagged = case.models[0], case.frauds["champion_flag"].filter(~case.frauds["drawn"])
    flags = transactions_in(case.trial.within(case.cells).filter("champion_flag"))
    in_lowest_flags = profile.labels[profile.payments[:, 1] > 0, 1][-2:].sum()
    runs_on = in_lowest_flags >= FEWEST_AT_THE_THRESHOLD and profile.payments[:, 0].sum() >= flags / 2
    if not (flagged.all() and runs_on and ALL_CAUGHT_FROM <= len(flagged) < 0.9 * flags):
        return None
    return Symptom(
        f"All {len(flagged):,} labelled frauds are among the flags of {champion.name}.",
        "Most likely the labels come only from analysts, who look at nothing else.",
        "Load the chargebacks too, which reach every payment.",
        champion,
        taints=True,
    )


def _unflagged_lack_a_factor(case: Case) -> bool:
    """Without a delay curve, chargebacks give an unknown part of the fraud, while reviews give all of it."""
    routes = set(case.trial.nowcast.strata.routes.tolist())
    is_mixed = Route.EARLY_REVIEW in routes or case.trial.evidence.delays.faster is not None
    return Route.EARLY_CHARGEBACK in routes and is_mixed
