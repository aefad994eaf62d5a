"""Checks that the models which were judged are the ones that would run."""

from math import sqrt

import numpy as np
import polars as pl

from shadow.analysis.cells import transactions_in
from shadow.analysis.comparison.checks.symptom import CLEAR, Case, Finding, Symptom, total
from shadow.analysis.comparison.equal_volume import EqualPairing
from shadow.analysis.digest import ALL
from shadow.domain.columns import Floats, day_numbers, risk, score, sums_by
from shadow.domain.figure import counted
from shadow.options import Option, Phrase

# Volumes are matched within runs of days that hold this many flags. In smaller ones the champion's luck sets the count.
FLAGS_IN_A_RUN = 200


def training_days(case: Case) -> Finding:
    first = case.trial.span[0]
    if doubted := [
        model for model in case.models if model.last_day_before_seen and first <= model.last_day_before_seen
    ]:
        model, *both = doubted[::-1]
        return Symptom(
            f"{model.name} scored the days up to {model.last_day_before_seen} only afterwards, and the settings do not "
            "say when its training data ended.",
            "A model looks far better than it is on the days that it was trained on.",
            f"Set trained_through under [models.{model.name}] to the last day of its training data.",
            None if both else model,
        )
    if any(model.trained_through or model.last_day_before_seen for model in case.models):
        return "No day of the verdict can have been in the training data of a model that shadow runs."
    return None


def failures(case: Case) -> Finding:
    """Test that the payments which are left out for want of a score hold no more than their share of the fraud."""
    trial, frauds = case.trial, case.lead.frauds.filter("inside")
    totals, weights = trial.within(trial.evidence.totals).filter(segment=ALL), frauds["weight"].to_numpy()
    counted_in = []
    for model in case.models:
        failed = totals.filter(~pl.col(score(model.name)).fill_null(False))
        on_failure_days = pl.col("day").is_in(case.pairing.failure_days.get(model.name, ()))
        if as_unflagged := transactions_in(failed.filter(on_failure_days)):
            counted_in.append(
                f"{model.name} failed to score {counted(as_unflagged, 'payment')}, counted as not flagged."
            )
        share = (transactions_in(failed) - as_unflagged) / trial.transactions
        left_out = frauds.select(pl.col(score(model.name)).is_null() & ~on_failure_days).to_series().to_numpy()
        excess, variance = total(weights * (left_out - share), frauds["card"])
        if share and excess > max(CLEAR * sqrt(variance), case.lead.margin * weights.sum()):
            return Symptom(
                f"{model.name} has no score for {weights @ left_out / weights.sum():.1%} of the frauds, but for only "
                f"{share:.1%} of all payments.",
                f"It seems to fail on the hard cases, and leaving those out flatters {model.name}.",
                f"Have {model.name} score those payments.",
                model,
                excess / (1 - share) / max(weights @ ~left_out, 1),
            )
        if share:
            unscored = counted(transactions_in(failed) - as_unflagged, "payment")
            counted_in.append(f"Leaving out {unscored} that {model.name} did not score barely tilts the result.")
    return " ".join(counted_in) or "Both models scored every payment."


def equal_volume(case: Case) -> Finding:
    """Match the volumes again within each day. With one threshold, flags on days without labels buy flags on others."""
    if not isinstance(case.pairing, EqualPairing) or not case.frauds.height or len(case.trial.digests) < 2:
        return None
    (champion, challenger), trial, frauds = case.models, case.trial, case.frauds
    flagged = trial.within(case.cells).filter("champion_flag")
    days = day_numbers(pl.Series(trial.days))
    flags = sums_by(days.searchsorted(day_numbers(flagged["day"])), flagged["transactions"].to_numpy(), len(days))
    # What is left over at the end joins the last run.
    runs = np.minimum((flags.cumsum() - flags) // FLAGS_IN_A_RUN, max(flags.sum() // FLAGS_IN_A_RUN - 1, 0))
    starts = np.flatnonzero(np.diff(runs, prepend=-1))
    columns = "day", risk(champion.name), risk(challenger.name)
    rows = case.pairing.comparable(trial.within(trial.evidence.top_rows[columns]))
    # Both are in order of day.
    risks, fraud_risks = (
        np.split(
            each[columns[-1]].fill_null(-np.inf).to_numpy(), day_numbers(each["day"]).searchsorted(days[starts[1:]])
        )
        for each in (rows, frauds)
    )
    matched = np.concatenate(list(map(_flags_among, fraud_risks, risks, np.add.reduceat(flags, starts))))
    as_judged = frauds["gain"].to_numpy() + frauds["champion_flag"].to_numpy()
    weights = frauds["weight"].to_numpy()
    bought, variance = total(weights * np.nan_to_num(as_judged - matched), frauds["card"])
    size = abs(bought) / weights.sum()
    if abs(bought) <= CLEAR * sqrt(variance):
        return (
            f"Matching the flags within each day moves the result by {100 * size:.1f} points, which is within chance."
        )
    return Symptom(
        f"With as many flags as {champion.name} on each day, {challenger.name} catches {100 * size:.1f} points "
        f"{'less' if bought > 0 else 'more'} of the fraud than with one threshold for all days.",
        "The flag rate of one model has moved, so the volumes are equal overall but not on the days that have labels.",
        Phrase("Wait for the last days' labels, or judge only the days since the change, with ", Option("first"), "."),
        challenger if bought > 0 else champion,
        size,
        passes_with_time=True,
    )


def _flags_among(risks: Floats, of_top_rows: Floats, flags: float) -> Floats:
    """Say what part of a flag each risk gets, if so many of the top rows are flagged. NaN if those are too few."""
    if len(of_top_rows) < flags:
        return np.full(len(risks), np.nan)
    ascending = np.sort(of_top_rows)
    above, from_it = (len(ascending) - ascending.searchsorted(risks, side) for side in ("right", "left"))
    return np.asarray(np.clip((flags - above) / np.maximum(from_it - above, 1), 0, 1))
