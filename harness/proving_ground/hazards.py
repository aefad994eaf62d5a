"""The switches. Each changes one step of a world, and `rows.py` says what it stands for."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtr

from harness.proving_ground.world import (
    APPROVED,
    DECLINED,
    HELD,
    ISSUER,
    LOG_AMOUNT,
    LOG_AMOUNT_SPREAD,
    UNHEARD_OF,
    Hazard,
    Stage,
    World,
)
from shadow.config.review import Actions, Costs, Effect
from shadow.domain.policy import Action

COSTS = Costs(missed_fraud_fee=25, false_positive=15)
CHAMPION, CHALLENGERS = slice(0, 1), slice(1, None)
# A band is this wide. Above the threshold it holds a sixth of the fraud, and three quarters of the good flags.
BAND_WIDTH = 0.45


def hazard(stage: Stage, **traits: Any) -> Callable[[Callable[..., None]], Callable[..., Hazard]]:
    """Turn a function of a world and some sizes into one that takes the sizes and gives the switch."""
    return lambda change: lambda *sizes: Hazard(stage, partial(_apply, change, sizes), **traits)


def _apply(change: Callable[..., None], sizes: tuple[Any, ...], world: World) -> None:
    change(world, *sizes)


# The traffic and its scores.


@hazard(Stage.TRAFFIC)
def campaigns(world: World) -> None:
    """Bursts of 2 to 4 weeks, each adding 10% to 30% to the fraud, which one side happens to see better."""
    random, plan = world.random, world.plan
    for start in np.flatnonzero(random.random(plan.days + 28) < 1 / 30) - 28:
        days = np.arange(max(start, -plan.history), min(start + random.integers(14, 29), plan.days))
        lean = random.uniform(-0.4, 0.4) * np.where(np.arange(len(world.cuts)), 1, -1)
        world.rows += world.new_frauds(days, np.full(len(days), plan.frauds * random.uniform(0.1, 0.3)), lean - 0.4)


@hazard(Stage.TRAFFIC)
def seasons(world: World) -> None:
    """Good traffic and fraud each swing by up to 40%, out of step with each other."""
    rows, (good_phase, fraud_phase) = world.rows, world.random.uniform(0, 2 * np.pi, 2)
    kept = 0.8 + 0.2 * np.sin(rows.day / 10 + np.where(rows.fraud, fraud_phase, good_phase))
    rows.count = np.where(rows.count > 1, np.maximum(rows.count * kept, 2), 1).astype(np.int64)
    world.rows = rows.take((rows.count > 1) | world.chance_by_card(kept))


@hazard(Stage.TRAFFIC)
def more_fraud(world: World, since: int, factor: float) -> None:
    days = np.arange(since, world.plan.days)
    world.rows += world.new_frauds(days, np.full(len(days), (factor - 1) * world.plan.frauds))


def _attack(world: World, blind: slice) -> None:
    """It adds as many frauds as 20 to 30 ordinary days have."""
    days = np.arange(world.onset, world.plan.days)
    attack = world.new_frauds(days, np.full(len(days), world.random.uniform(20, 30) * world.plan.frauds / len(days)))
    attack.scores = world.cuts + world.random.exponential(0.7, attack.scores.shape)
    attack.scores[:, blind] = world.random.standard_normal(attack.scores[:, blind].shape)
    world.rows += attack


def _goes_dead(world: World, models: slice) -> None:
    world.shifts[world.plan.history + world.onset :, models] = -10


def _goes_blind(world: World, models: slice) -> None:
    """Its features are wrong, so it flags as many payments as before, but other ones."""
    late = np.flatnonzero((world.rows.day >= world.onset) & (world.rows.count == 1))
    others = world.new_good(world.rows.day[late])
    others.scores[:] = 0
    others.scores[:, models], world.rows.scores[late, models] = world.rows.scores[late, models], 0
    world.rows += others


def _flags_more_good(world: World, models: slice) -> None:
    """Its false positives go up fourfold."""
    plan = world.plan
    extra = world.new_good(np.arange(world.onset, plan.days).repeat(round(3 * plan.fpr * plan.payments)))
    extra.scores = world.random.standard_normal(extra.scores.shape)
    extra.scores[:, models] = world.cuts[models] + world.random.exponential(0.35, extra.scores[:, models].shape)
    world.rows += extra


def _fails_on_hard_rows(world: World, models: slice) -> None:
    world.rows.scores[world.chance(0.3, 0.02), models] = np.nan


def _to(change: Callable[[World, slice], None], lately: bool = True) -> Callable[[str], Hazard]:
    """Give the switch that does this to the champion or to the challengers."""
    sides = {"champion": CHAMPION, "challenger": CHALLENGERS}
    return lambda side: Hazard(Stage.TRAFFIC, partial(_apply, change, (sides[side],)), side, lately)


attack_unseen_by, goes_dead, goes_blind, flags_more_good = map(
    _to, (_attack, _goes_dead, _goes_blind, _flags_more_good)
)
fails_on_hard_rows = _to(_fails_on_hard_rows, lately=False)


@hazard(Stage.TRAFFIC)
def sampled_challengers(world: World, share: float) -> None:
    world.rows.scores[~world.chance(share, share), CHALLENGERS] = np.nan
    for settings in world.settings[CHALLENGERS]:
        settings["sample"] = share


@hazard(Stage.TRAFFIC)
def backtested_on_training_days(world: World, stated: bool) -> None:
    """The challengers come on day 55, and know the frauds of the first 40 by heart."""
    rows = world.rows
    rows.scores[rows.fraud & (rows.day < 40), CHALLENGERS] += 2
    for settings in world.settings[CHALLENGERS]:
        settings |= {"trained_through": 39} if stated else {"last_day_before_seen": 54}


@hazard(Stage.TRAFFIC)
def challengers_scale_drifts(world: World) -> None:
    world.shifts[world.plan.history :, CHALLENGERS] += np.linspace(0.15, -0.15, world.plan.days)[:, None]


@hazard(Stage.TRAFFIC)
def challengers_threshold_is_off(world: World) -> None:
    for settings in world.settings[CHALLENGERS]:
        settings["threshold"] += 1.5


@hazard(Stage.TRAFFIC)
def card_testing(world: World) -> None:
    """One card makes as many attempts in a day as there are frauds in three, and only the challengers flag them."""
    burst = world.new_good(np.full(3 * world.plan.frauds, world.random.integers(20)))
    burst.fraud[:], burst.card[:], burst.delay[:], burst.amount[:] = True, burst.card[0], 5, 1
    burst.scores[:, CHAMPION], burst.scores[:, CHALLENGERS] = 0, 4
    world.rows += burst


@hazard(Stage.TRAFFIC)
def friendly_fraud(world: World) -> None:
    """Good customers add a fifth to the disputes."""
    days = np.arange(-world.plan.history, world.plan.days)
    disputed = world.new_good(days.repeat(world.plan.frauds // 5))
    disputed.scores = world.random.standard_normal(disputed.scores.shape)
    disputed.fraud[:], disputed.delay = True, world.card_delays(len(disputed.day)) % 120
    world.rows += disputed


@hazard(Stage.TRAFFIC)
def retries_after_a_flag(world: World) -> None:
    """A fraudster whom the champion stops tries twice more, in the same way."""
    stopped = world.rows.take(world.rows.fraud & (world.rows.scores[:, 0] >= world.cuts[0]))
    for _ in range(2):
        stopped.second = stopped.second + 1
        world.rows += stopped


@hazard(Stage.TRAFFIC)
def no_card_field(world: World) -> None:
    world.has_cards = False


@hazard(Stage.TRAFFIC)
def new_install(world: World) -> None:
    world.has_older_disputes = False


@hazard(Stage.TRAFFIC)
def payments_feed_gap(world: World) -> None:
    world.lost_days = world.random.integers(3, 20) + np.arange(7)


# The models' policies.


@hazard(Stage.POLICIES)
def lumpy_scores(world: World) -> None:
    """Scores come in steps of a fifth, as a forest's or a scorecard's do."""
    world.rows.scores[:] = world.cuts[0] + np.floor((world.rows.scores - world.cuts[0]) * 5) / 5 + 1e-9


@hazard(Stage.POLICIES)
def retrained_weekly(world: World) -> None:
    """Each version of the champion is up to 3 points of recall better or worse."""
    rows, weeks = world.rows, (world.rows.day + world.plan.history) // 7
    shifts = world.random.uniform(-0.09, 0.09, weeks.max() + 1)
    rows.scores[:, 0] += (shifts - shifts[weeks[rows.day >= 0][0] :].mean())[weeks] * rows.fraud
    world.version = weeks.astype(np.int32)


@hazard(Stage.POLICIES)
def threshold_raised(world: World) -> None:
    """Until day 25 the champion flagged about half as much again, and the record has that."""
    world.production_cuts[world.rows.day < 25] -= 0.22
    world.production_changes.append(25)


def band(action: Action, effect: Effect, true_stop: float | None = None, by_card: bool = False) -> tuple[Hazard, ...]:
    """Every model sends its lowest flags to a challenge or a review, which stops `true_stop` of the fraud."""
    stops_fraud = true_stop or float(np.mean(effect.stops_fraud))
    return _band_rules(action, effect), _band_stops(action, stops_fraud, effect.stops_good, by_card)


@hazard(Stage.POLICIES)
def _band_rules(world: World, action: Action, effect: Effect) -> None:
    world.actions = Actions(**{action.word: effect})
    for model, cut in enumerate(world.cuts):
        scores = world.rows.scores[:, model]
        world.rules[model] = [(scores >= cut + BAND_WIDTH, Action.DECLINE), (scores >= cut, action)]


@hazard(Stage.PRODUCTION)
def _band_stops(world: World, action: Action, of_fraud: float, of_good: float, by_card: bool) -> None:
    world.band_stops_fraud, share = of_fraud, np.where(world.rows.fraud, of_fraud, of_good)
    fails = world.chance_by_card(share) if by_card else world.chance(of_fraud, of_good)
    world.decision[fails & (world.action == action)] = DECLINED


def extra_rule() -> tuple[Hazard, ...]:
    """Each challenger adds a rule that catches 15 points more. Its false positives cut that to the planted gap."""
    return _ordinary_payments(), _extra_rule()


@hazard(Stage.TRAFFIC)
def _ordinary_payments(world: World) -> None:
    """A rule on other fields also hits payments that no model ranks high, so some of those need a row."""
    ordinary = world.new_good(np.arange(world.first_day, world.plan.days).repeat(3 * world.plan.frauds))
    ordinary.scores = np.minimum(world.random.standard_normal(ordinary.scores.shape), world.floor)
    world.rows += ordinary


@hazard(Stage.POLICIES)
def _extra_rule(world: World) -> None:
    rows, plan = world.rows, world.plan
    flagged, loss = (
        rows.scores[:, 0] >= world.cuts[0],
        np.exp(LOG_AMOUNT + LOG_AMOUNT_SPREAD**2 / 2) + COSTS.missed_fraud_fee,
    )
    free = ~flagged & (rows.count == 1)
    good_a_day = (free & ~rows.fraud).sum() / (plan.days - world.first_day)
    for model, gap in enumerate(plan.gaps, 1):
        false_positives = (0.15 - gap) * plan.frauds * loss / COSTS.false_positive
        matches = world.chance_by_card(np.where(rows.fraud, 0.15 / (1 - world.recall), false_positives / good_a_day))
        world.rules[model] = [(flagged, Action.DECLINE), (matches & free, Action.DECLINE)]


# What production does, as the settings say.


@hazard(Stage.PRODUCTION)
def declines(world: World, holdout: float = 0.0, really: float | None = None) -> None:
    """The champion's declines stand, but for a random share, which is `really` another if that is given."""
    flagged, share = world.action == Action.DECLINE, holdout if really is None else really
    world.propensity[flagged] = holdout
    world.decision[flagged & ~world.chance(share, share)] = DECLINED


@hazard(Stage.AFTERWARDS)
def holdout_of_mild_flags(world: World) -> None:
    """The holdout has its stated size, but takes only the less risky half of the flags."""
    flagged, scores = world.action == Action.DECLINE, world.rows.scores[:, 0]
    mild = scores < np.median(scores[flagged])
    world.decision[flagged] = np.where(
        mild & (world.random.random(world.size) < 2 * world.propensity), APPROVED, DECLINED
    )[flagged]


@hazard(Stage.PRODUCTION)
def ramp(world: World, share: float) -> None:
    """The first challenger decides a share of the cards, and each message has the chance of being let through."""
    ours, theirs = world.action == Action.DECLINE, world.action_of(1) == Action.DECLINE
    world.propensity = 1 - (1 - share) * ours - share * theirs
    world.decision[np.where(world.chance_by_card(share), theirs, ours)] = DECLINED


@hazard(Stage.AFTERWARDS)
def issuer_declines(world: World, comes_first: bool = False) -> None:
    """The issuer stops 40% of the frauds and 8% of the good payments that reach it."""
    world.issuer_refuses = world.chance(0.4, 0.08)
    world.decision[((world.decision == APPROVED) | comes_first) & world.issuer_refuses] = ISSUER


@hazard(Stage.AFTERWARDS)
def held_and_unknown(world: World) -> None:
    for decision in (HELD, UNHEARD_OF):
        world.decision[world.chance(0.01, 0.01)] = decision


@hazard(Stage.AFTERWARDS)
def flags_still_in_review(world: World) -> None:
    """The later events of the last three days' flags have not come."""
    world.decision[(world.action > 0) & (world.rows.day >= world.plan.days - 3)] = HELD


@hazard(Stage.AFTERWARDS)
def reviews(world: World, for_each_fraud: float = 0.5) -> None:
    world.sample_for_review(round(for_each_fraud * world.plan.frauds))


@hazard(Stage.AFTERWARDS)
def uneven_reviews(world: World, of_agreed: float, of_disputed: float) -> None:
    flags = np.column_stack([world.action_of(model) > 0 for model in range(len(world.cuts))])
    world.reviewed = flags.any(1) * (world.rows.day >= 0) * np.where(flags.all(1), of_agreed, of_disputed)


# What production does, unknown to the settings.


def _never_disputed(world: World, rows: np.ndarray) -> None:
    world.rows.delay[rows] = np.inf


@hazard(Stage.AFTERWARDS)
def flags_cancelled(world: World, share: float) -> None:
    _never_disputed(world, (world.action > 0) & world.chance(share, 0))


@hazard(Stage.AFTERWARDS)
def step_up_below(world: World, width: float) -> None:
    """3-D Secure stops 80% of the fraud just under the threshold."""
    below = world.cuts[0] - world.rows.scores[:, 0]
    _never_disputed(world, (below > 0) & (below < width) & world.chance(0.8, 0))


@hazard(Stage.AFTERWARDS)
def threshold_was_lower(world: World) -> None:
    _never_disputed(world, (world.rows.day < 60) & (world.rows.scores[:, 0] >= world.cuts[0] - 0.5))


@hazard(Stage.AFTERWARDS)
def declines_from_higher_up(world: World) -> None:
    _never_disputed(world, world.rows.scores[:, 0] >= world.cuts[0] + 0.3)


@hazard(Stage.AFTERWARDS, one_challenger=True)
def challenger_is_live(world: World, share: float) -> None:
    _never_disputed(world, (world.action_of(1) > 0) & world.chance_by_card(share))


@hazard(Stage.AFTERWARDS)
def loss_fades_in(world: World) -> None:
    """An upstream system stops up to 80% of the fraud, the more the higher the champion would score it."""
    share = 0.8 * ndtr((world.rows.scores[:, 0] - world.cuts[0]) / 0.7)
    _never_disputed(world, world.random.random(world.size) < share)


@hazard(Stage.PRODUCTION)
def cards_blocked(world: World) -> None:
    """After a fraud that the champion flags, the card makes no more payments."""
    rows, caught = world.rows, np.flatnonzero(world.rows.fraud & (world.action > 0))
    cards, first = np.unique(rows.card[caught], return_index=True)
    place = np.minimum(cards.searchsorted(rows.card), len(cards) - 1)
    later = (cards[place] == rows.card) & (np.arange(world.size) > caught[first][place])
    world.is_stored &= ~later
    _never_disputed(world, later)


# The labels.


@hazard(Stage.LABELS)
def only_flags_labelled(world: World) -> None:
    world.rows.delay[:] = np.where(
        world.rows.fraud & (world.action > 0), world.random.uniform(0, 2, world.size), np.inf
    )


@hazard(Stage.LABELS)
def analysts_label_flags(world: World, share: float) -> None:
    world.picked_by_analysts = (world.action > 0) & world.chance(share, share) & (world.rows.day >= world.first_day)


@hazard(Stage.LABELS)
def analysts_err(world: World, of_fraud: float, of_good: float) -> None:
    world.called_fraud ^= world.chance(of_fraud, of_good)


@hazard(Stage.LABELS)
def analysts_skip_frauds(world: World) -> None:
    world.unsure = world.chance(0.5, 0.05)


@hazard(Stage.LABELS)
def small_frauds_undisputed(world: World) -> None:
    """Nobody disputes the 30% of frauds that are smallest."""
    _never_disputed(world, world.rows.amount < np.exp(LOG_AMOUNT - 0.52 * LOG_AMOUNT_SPREAD))


@hazard(Stage.LABELS)
def one_processor_missing(world: World) -> None:
    _never_disputed(world, world.rows.shop == 1)


@hazard(Stage.LABELS)
def ids_unmatched(world: World, share: float, days: range | None = None) -> None:
    world.id_matches &= ~(world.chance_by_card(share) & (np.isin(world.rows.day, days) if days else True))


@hazard(Stage.LABELS)
def chargeback_feed_gap(world: World) -> None:
    reported, start = world.rows.day + np.floor(world.rows.delay), world.random.integers(15, 70)
    _never_disputed(world, (reported >= start) & (reported < start + 14))


@hazard(Stage.LABELS)
def slower_reports(world: World, since: int, factor: float) -> None:
    late = (world.rows.day >= since) & np.isfinite(world.rows.delay)
    world.rows.delay[late] = world.rows.delay[late] * factor % 120


@hazard(Stage.LABELS, one_challenger=True)
def challengers_frauds_reported_sooner(world: World) -> None:
    """What only the challenger catches is of a kind that is reported in two thirds of the time."""
    world.rows.delay[(world.action_of(1) > 0) & (world.action == 0)] *= 2 / 3
