"""Checks that labels come for all fraud, and for both models' frauds alike."""

from math import sqrt

import numpy as np
import polars as pl

from shadow.analysis.comparison.checks.symptom import CLEAR, Case, Finding, Symptom, share_by_review, total
from shadow.analysis.labels.reach import TOLERATED_SHARE
from shadow.domain.columns import day_numbers, ratio
from shadow.domain.outcome import APPROVED
from shadow.domain.ramp import acted

FEWEST_FRAUDS = 20
# Analysts are held to account from this many standard errors, as their errors go straight into the verdict.
ANALYSTS_AT = 2.0
# The share of the reports that are in is itself known only to about this part of what is still to come.
CURVE_ERROR = 0.08


def labels_reach(case: Case) -> Finding:
    trial = case.trial
    traffic = np.array([trial.evidence.traffic[day] for day in trial.days])
    places = trial.nowcast.days.searchsorted(day_numbers(pl.Series(trial.days)))
    shares = [float(np.average(gap.shares[places], weights=traffic)) for gap in trial.nowcast.label_gaps]
    if not any(shares):
        return (
            "Fraud is reported for every large segment and every run of days."
            if case.frauds.height >= FEWEST_FRAUDS
            else None
        )
    gap, missing = trial.nowcast.label_gaps[int(np.argmax(shares))], min(sum(shares), 0.99)
    return Symptom(
        gap.seen,
        f"{gap.cause} About {missing:.0%} of the labels seem to be missing, and those frauds count as good payments.",
        gap.next_step,
        size=missing / (1 - missing) if missing <= TOLERATED_SHARE else np.inf,
    )


def analysts(case: Case) -> Finding:
    """Count the fraud among the approved payments of the review samples twice: by the answers, and by chargebacks."""
    (champion, challenger), evidence = case.models, case.trial.evidence
    if "charged_back" not in evidence.reviews.columns:
        return None
    labels = evidence.labels.select("id", "day", reported=pl.col("fraud") & (pl.col("channel") != "review"))
    rows = (
        case.trial.within(
            evidence.top_rows["id", "day", "card", "age", "production", "outcome", "propensity", "reviewed"]
        )
        .filter(pl.col("reviewed") > 0, pl.col("age") >= 0, outcome=APPROVED)
        .join(evidence.reviews.drop("reviewed", "drawn"), on=["id", "day"])
        .join(labels, on=["id", "day"], how="left")
        .with_columns(reported=pl.col("charged_back") | pl.col("reported").fill_null(False))
    )
    share_in, _ = evidence.delays.at(rows["age"].to_numpy(), rows["production"].to_numpy() > 0)
    mean_share = float(share_in.mean()) if rows.height else 0.0
    labelled_before = (rows["labelled_before"] & rows["reported"]).to_numpy()
    by_answers = ratio((rows["recognised"] & ~rows["labelled_before"]).to_numpy(), rows["reviewed"].to_numpy())
    by_chargebacks = ratio(rows["reported"].to_numpy(), mean_share) - labelled_before
    if rows["reported"].sum() < FEWEST_FRAUDS or by_chargebacks.sum() <= 0:
        return None
    differing = by_answers != by_chargebacks
    difference, variance = total(
        (by_answers - by_chargebacks)[differing],
        rows["card"].fill_null(pl.int_range(rows.height, eager=True)).filter(differing),
    )
    due = float(by_chargebacks.sum())
    error, found = sqrt(variance + (CURVE_ERROR * (1 - mean_share) * due) ** 2) / due, 1 + difference / due
    # Without a delay curve the chargebacks are an unknown part of the fraud, so analysts may well find more.
    if abs(found - 1) <= ANALYSTS_AT * error or (found > 1 and not evidence.delays.complete):
        return "Analysts find about as much fraud among approved payments as the chargebacks show."
    # Declines have no label but the analysts', so it is there that their errors count in full.
    factor = 1 / max(found - error, 0.01) if found < 1 else 1 / (found + error)
    ours, theirs = (share_by_review(case, model) * case.lead.if_undercounted(model, factor) for model in case.models)
    tilt = ours - theirs
    seen = f"Among approved payments, analysts find {found:.0%} of the fraud that the chargebacks show."
    if found < 1:
        cause = "They miss or skip frauds, and on declined payments no chargeback corrects them."
    else:
        cause = (
            "They take good payments for fraud, or much fraud is never disputed. Either way declines count for more."
        )
    step = f"Let a random holdout of the flags of {champion.name} through, so that chargebacks judge both models."
    return Symptom(
        seen, cause, step, challenger if tilt > 0 else champion, abs(tilt), taints=abs(found - 1) > 0.25 + 2 * error
    )


def reporting_speed(case: Case) -> Finding:
    """Test that the frauds which only one model flags are not reported sooner than the delay curve has it."""
    delays = case.trial.evidence.delays
    frauds = case.frauds.filter(
        pl.col("gain") != 0, pl.col("age") >= 0, ~pl.col("final"), ~pl.col("drawn"), outcome=APPROVED
    )
    flagged, age = acted(frauds).to_numpy() > 0, frauds["age"].to_numpy()
    delay = np.clip(day_numbers(frauds["reported_on"]) - day_numbers(frauds["day"]), 0, age)
    by_now, before, by_then = (delays.at(each, flagged)[0] for each in (age, delay - 1, delay))
    # Where each report came among those that are in by now. By the curve, that is uniform from 0 to 1.
    place, ours = (before + by_then) / 2 / by_now - 0.5, frauds["gain"].to_numpy() < 0
    if min(ours.sum(), (~ours).sum()) < FEWEST_FRAUDS or by_now.min() == 1:
        return None
    later, variance = total((place - place.mean()) * np.where(ours, 1 / ours.sum(), -1 / (~ours).sum()), frauds["card"])
    if abs(later) <= CLEAR * sqrt(variance):
        return "The frauds that only one model flags are reported equally fast."
    faster = case.models[later > 0]
    to_come = 1 - float(len(by_now) / (1 / np.maximum(by_now, 0.1)).sum())
    return Symptom(
        f"The frauds that only {faster.name} flags are reported sooner than those that only "
        f"{case.other(faster).name} flags.",
        f"They are of another kind, and while labels are still coming that flatters {faster.name}.",
        "Wait until more of the labels are in.",
        faster,
        to_come * case.lead.own(faster),
        passes_with_time=True,
    )
