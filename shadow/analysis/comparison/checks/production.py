"""Checks that production's own acts leave both models' flags with the same chance of a label."""

from math import log, sqrt

import numpy as np
import polars as pl

from shadow.analysis.comparison.checks.symptom import (
    CLEAR,
    Case,
    Finding,
    Symptom,
    only,
    share_by_review,
    total,
    weight_of,
)
from shadow.domain.columns import amount_sizes
from shadow.domain.figure import counted
from shadow.domain.outcome import APPROVED, DECLINED, ELSEWHERE
from shadow.domain.policy import PARTIAL

# Attempts on one card within a stretch of this many days belong together.
EPISODE_DAYS = 14
# Frauds that follow one model's flags have to be this many times as common as those that follow the other's.
FOLLOW_RATIO, FEWEST_EPISODES = 1.3, 10
FEWEST_HELD_OUT = 20


def holdout(case: Case) -> Finding:
    """Test the stated chance of being let through against what was, by count and by amount. This needs no labels."""
    if not case.cells["approval"].is_between(0, 1, "none").any():
        return None
    drawn_from = [APPROVED, DECLINED, *[ELSEWHERE] * case.trial.nowcast.holdout.comes_first]
    propensity, settled = pl.col("propensity"), pl.col("outcome").is_in(drawn_from)
    rows = case.flags.filter(propensity.is_between(0, 1, "none"), settled, ~pl.col("production").is_in(PARTIAL))
    # Some feeds give a propensity only with the payments that were let through.
    if not (rows["outcome"] == DECLINED).any() or rows["propensity"].sum() < FEWEST_HELD_OUT:
        return None
    for model in case.models:
        side = rows.filter(only(model))
        chance, let_through = side["propensity"].to_numpy(), (side["outcome"] != DECLINED).to_numpy()
        for what, sizes in (("number", np.ones(side.height)), ("amount", amount_sizes(side))):
            seen, stated = float(sizes @ (let_through / chance)), float(sizes.sum())
            # The first is too small for a holdout that takes whole cards.
            variance = max(
                sizes**2 @ (1 / chance - 1),
                total(
                    sizes * (let_through / chance - 1), side["card"].fill_null(pl.int_range(side.height, eager=True))
                )[1],
            )
            if chance.sum() >= FEWEST_HELD_OUT and abs(seen - stated) > CLEAR * sqrt(variance):
                factor = stated / max(seen, 1e-9)
                return Symptom(
                    f"Of the payments that only {model.name} flags, the holdout let through {1 / factor:.0%} of the "
                    f"{what} that its stated chance would give.",
                    "The holdout is of another size than stated, or it is not random. Each fraud in it then stands for "
                    "the wrong number of declines.",
                    "Send each payment's true chance of being let through in the field of declines.propensity.",
                    case.other(model) if factor > 1 else model,
                    abs(case.lead.if_undercounted(model, factor)),
                    taints=not 0.7 < factor < 1 / 0.7,
                )
    return "The holdout lets through as much as its stated chance says."


def issuer(case: Case) -> Finding:
    """A decline never meets the issuer, so a review of it finds fraud that the issuer would have stopped anyway.

    The challenger's own flags did meet it, and those frauds are left out. They are counted here without labels, as the
    stopped payments beyond the issuer's usual share of the good ones.
    """
    (champion, challenger), trial = case.models, case.trial
    stopped = sum(trial.evidence.stopped_elsewhere.get(day, 0) for day in trial.days)
    if not stopped or not (by_review := share_by_review(case, champion)):
        return None
    usual, theirs = stopped / (stopped + trial.transactions), case.flags.filter(only(challenger))
    passed, found = (
        theirs.filter(pl.col("outcome") != ELSEWHERE).height,
        weight_of(case.frauds.filter(only(challenger))),
    )
    good_stopped = (passed - found) * usual / (1 - usual)
    frauds_stopped = theirs.height - passed - good_stopped
    if frauds_stopped <= CLEAR * sqrt(max(good_stopped, 1)):
        return "Too little fraud is stopped elsewhere to tilt the reviews of declined payments."
    return Symptom(
        f"About {counted(frauds_stopped, 'fraud')} that only {challenger.name} flags were stopped elsewhere, and are "
        "left out.",
        f"The declines of {champion.name} never got that far, so their reviews credit it with fraud that would have "
        "been stopped anyway.",
        f"Let a random holdout of the flags of {champion.name} through, in place of the reviews.",
        champion,
        by_review * case.lead.if_undercounted(challenger, 1 + frauds_stopped / max(found, 1)),
    )


def repeat_attempts(case: Case) -> Finding:
    """Test that as much fraud follows on a card after one model's flag as after the other's.

    A card that production blocks has no more frauds for the champion to catch, while those that it missed run on. A
    fraudster who tries again after each decline does the opposite. Either way the card's first flag is still fair.
    """
    (champion, challenger), episode = case.models, ["card", "episode"]
    stretch = (pl.col("day").to_physical() // EPISODE_DAYS).alias("episode")
    flags = (
        case.flags.select("card", "time", "gain", stretch)
        .drop_nulls()
        .filter(pl.col("card").is_in(case.frauds["card"].implode()))
    )
    first = flags.group_by(episode).agg(
        first_time=pl.col("time").min(), first_gain=pl.col("gain").get(pl.col("time").arg_min())
    )
    frauds = case.frauds.select("card", "time", "gain", "weight", stretch).join(first, on=episode, how="left")
    follows = (pl.col("time") > pl.col("first_time")).fill_null(False)
    log_ratio, variance, followers = 0.0, 0.0, []
    for side, sign in ((pl.col("first_gain") < 0, 1), (pl.col("first_gain") > 0, -1)):
        leading, following = (frauds.filter(side, rows) for rows in (pl.col("time") == pl.col("first_time"), follows))
        if leading.height < FEWEST_EPISODES:
            return None
        # Half a fraud more keeps the logarithm finite.
        (led, led_variance), (after, after_variance) = (
            total(each["weight"], each["card"]) for each in (leading, following)
        )
        half = 0.5 * led / leading.height
        log_ratio += sign * log((after + half) / led)
        variance += led_variance / led**2 + (after_variance + 2 * half**2) / (after + half) ** 2
        followers.append(after / led)
    if abs(log_ratio) < max(CLEAR * sqrt(variance), log(FOLLOW_RATIO)):
        return "As much fraud follows on a card after a flag of either model."
    fair = frauds.filter(~follows)
    lead, fair_lead = (
        float((each["weight"] * each["gain"]).sum()) / float(each["weight"].sum()) for each in (frauds, fair)
    )
    blocked = log_ratio < 0
    return Symptom(
        f"After a fraud that only {champion.name} flags, the card has {followers[0]:.1f} more. After one that only "
        f"{challenger.name} flags, it has {followers[1]:.1f}.",
        f"Most likely production blocks the card, so {champion.name} gets no credit for the later attempts."
        if blocked
        else f"Most likely fraudsters try again after a decline, and {champion.name} gets credit for each attempt.",
        "Let each model decide a random share of the cards, and compare what gets through.",
        challenger if blocked else champion,
        abs(lead - fair_lead),
    )
