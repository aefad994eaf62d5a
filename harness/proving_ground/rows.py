"""The worlds in which the verdict is tried: each hazard alone, and mixtures that are drawn at random."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from harness.proving_ground import hazards as h
from harness.proving_ground.world import Hazard
from shadow.config.review import Effect
from shadow.domain.policy import Action

Switches = tuple[Hazard, ...]

HOLDOUT: Switches = (h.declines(0.1),)
REVIEWS: Switches = (h.declines(), h.reviews())
STEP_UP = Effect(stops_fraud=0.8, stops_good=0.1, cost=0.05)
STEP_UP_BAND: Switches = (*HOLDOUT, *h.band(Action.CHALLENGE, STEP_UP))

# Nothing is wrong in these, so a held-back verdict is a loss.
SOUND: Mapping[str, Switches] = {
    "Nothing is declined": (),
    "A new install": (h.new_install(),),
    "Flags declined, but for a 10% holdout": HOLDOUT,
    "Flags declined, with sampled reviews": REVIEWS,
    "A step-up band": STEP_UP_BAND,
    "Issuer declines, with a holdout": (*HOLDOUT, h.issuer_declines()),
    "An issuer that answers before the holdout is drawn": (*HOLDOUT, h.issuer_declines(True)),
    "A challenger that adds a rule": (h.declines(), *h.extra_rule()),
    "A challenger that decides a quarter of the cards": (replace(h.ramp(0.25), one_challenger=True),),
    "A champion retrained weekly": (h.retrained_weekly(),),
    "A threshold that was raised, on record": (h.threshold_raised(),),
    "Payments held, of unknown outcome, or awaiting their event": (h.held_and_unknown(), h.flags_still_in_review()),
    "Seasons, campaigns and friendly fraud": (h.seasons(), h.campaigns(), h.friendly_fraud()),
    "Tied scores, no cards, and a threshold far off": (
        h.lumpy_scores(),
        h.no_card_field(),
        h.challengers_threshold_is_off(),
    ),
    "A challenger that scores a 30% sample": (h.sampled_challengers(0.3),),
    "Analysts label 60% of the flags at once": (h.analysts_label_flags(0.6),),
    "A week of payments is missing": (h.payments_feed_gap(),),
}
# These act on any production, so they are drawn into mixtures too.
HAZARDS: Mapping[str, Switches] = {
    "30% of flagged frauds cancelled unseen": (h.flags_cancelled(0.3),),
    "70% of flagged frauds cancelled unseen": (h.flags_cancelled(0.7),),
    "A warehouse's 0 on every decline": (h.flags_cancelled(1.0),),
    "Declines from a higher score than the threshold": (h.declines_from_higher_up(),),
    "Only flags get labels": (h.only_flags_labelled(),),
    "An unstated step-up band": (h.step_up_below(1.0),),
    "A narrow unstated step-up band": (h.step_up_below(0.2),),
    "The challenger already declines half of its flags": (h.challenger_is_live(0.5),),
    "Cards blocked after a flagged fraud": (h.cards_blocked(),),
    "Fraudsters retry after a flag": (h.retries_after_a_flag(),),
    "One card is tested 600 times": (h.card_testing(),),
    "A fresh attack that only the champion catches": (h.attack_unseen_by("challenger"),),
    "A fresh attack that only the challenger catches": (h.attack_unseen_by("champion"),),
    "The challenger has stopped flagging": (h.goes_dead("challenger"),),
    "The challenger's features broke": (h.goes_blind("challenger"),),
    "The champion's false positives quadrupled": (h.flags_more_good("champion"),),
    "The challenger fails on hard rows": (h.fails_on_hard_rows("challenger"),),
    "The champion fails on hard rows": (h.fails_on_hard_rows("champion"),),
    "The challenger's scale drifts": (h.challengers_scale_drifts(),),
    "A backtest on unstated training days": (h.backtested_on_training_days(False),),
    "One processor's chargebacks are missing": (h.one_processor_missing(),),
    "30% of ids do not match": (h.ids_unmatched(0.3),),
    "Two weeks of chargebacks are missing": (h.chargeback_feed_gap(),),
    "The challenger's frauds are reported sooner": (h.challengers_frauds_reported_sooner(),),
}
WITH_REVIEWS: Mapping[str, Switches] = {
    "The threshold was lower, off the record": (h.threshold_was_lower(),),
    "Analysts miss half of the frauds": (h.analysts_err(0.5, 0),),
    "Analysts call 10% of good payments fraud": (h.analysts_err(0, 0.1),),
    "Analysts are unsure of half of the frauds": (h.analysts_skip_frauds(),),
    "Small frauds are never disputed": (h.small_frauds_undisputed(),),
    "Issuer declines": (h.issuer_declines(),),
}
WITH_A_HOLDOUT: Mapping[str, Switches] = {
    "A holdout of 5% that is stated as 10%": (h.declines(0.1, 0.05),),
    "A holdout of mild flags only": (*HOLDOUT, h.holdout_of_mild_flags()),
    "A band stops 93% of fraud, and is stated at 80%": (*HOLDOUT, *h.band(Action.CHALLENGE, STEP_UP, 0.93)),
}
UNSOUND = HAZARDS | {f"{name}, with reviews": (*REVIEWS, *each) for name, each in WITH_REVIEWS.items()} | WITH_A_HOLDOUT
# The same evidence comes from a world with nothing wrong and a weaker champion, so no check can be right in both.
AMBIGUOUS: Mapping[str, Switches] = {"A loss of labels that fades in with the champion's score": (h.loss_fades_in(),)}
SETTINGS: Sequence[Switches] = [(), (), HOLDOUT, REVIEWS, STEP_UP_BAND]
BACKGROUND = [
    h.new_install(),
    h.seasons(),
    h.campaigns(),
    h.retrained_weekly(),
    h.issuer_declines(),
    h.friendly_fraud(),
]


def sound_mixture(random: np.random.Generator) -> Switches:
    production = SETTINGS[random.integers(len(SETTINGS))]
    # Reviews beside issuer declines are a hazard.
    background = BACKGROUND[:4] if production is REVIEWS else BACKGROUND
    return (*production, *random.choice(background, 2, replace=False))


def unsound_mixture(random: np.random.Generator) -> Switches:
    """Lay two hazards over a sound mixture. At most one of them changes which model is the better."""
    sound = sound_mixture(random)
    pool = [*HAZARDS.values(), *(WITH_REVIEWS.values() if REVIEWS[1] in sound else ())]
    while True:
        drawn = [hazard for place in random.choice(len(pool), 2, replace=False) for hazard in pool[place]]
        if sum(hazard.harms is not None for hazard in drawn) < 2:
            return (*sound, *drawn)


MIXTURES: Mapping[str, Callable[[np.random.Generator], Switches]] = {
    "Sound mixtures": sound_mixture,
    "Mixtures with two hazards": unsound_mixture,
}


def switches(row: str, seed: int) -> Switches:
    if row in MIXTURES:
        return MIXTURES[row](np.random.default_rng([seed, 1]))
    return (SOUND | UNSOUND | AMBIGUOUS)[row]
