"""The one estimator: weights that let the labelled frauds stand for all the fraud of some days.

Every figure, for any model, threshold or segment, is a weighted sum over these frauds beside exact counts of the
traffic. The weights come from facts alone. docs/methods.md follows the same steps on a worked example.

1. **Inverse probability weighting** makes up for declines. A fraud that a 10% holdout let through stands for ten.
2. **The Cape Cod method** makes up for late labels. If a block of days has a quarter of its labels, the other three
   quarters are taken to be like them.
3. **Bühlmann credibility** steadies a young block. With few labels of its own, a part of its unlabelled fraud is taken
   to be like the frauds of the weeks before, which so get a small weight too.

Each step is taken apart for each stratum (see `probability`). Arrays here are by stratum and day.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from shadow.analysis.evidence import Evidence
from shadow.analysis.labels.issuer import Holdout
from shadow.analysis.labels.probability import Route
from shadow.analysis.labels.reach import LabelGap, label_gaps
from shadow.analysis.labels.strata import LabelTotals, Strata
from shadow.domain.columns import Bools, Floats, Ints, day_number, ratio

PRIOR_DAYS = 56
# The weeks before are worth so many stolen cards: the first number while production's flag rate and the labels are as
# they were then, and the second otherwise, as a strong prior would hide an attack.
CALM_PRIOR, WEAK_PRIOR = 30.0, 2.0
CALM_FLAG_RATE = 0.06
# Labels are unusual when they are this many standard deviations from what other days lead one to expect. The
# deviation includes this much ordinary swing in the amount of fraud.
UNUSUAL_AT, USUAL_SWING = 2.5, 0.1
# A long window is cut this many days before its end if the labels after the cut are unusual.
CUTS = (14, 42)
# Days on which no label could come yet are taken to be like the others if they are this few, or the lesser part.
MOST_SILENT_DAYS = 7
# Late labels are estimated only from this many labelled frauds, or once half of the labels are in.
FEWEST_LABELS = 5
# Too few labels may be less fraud or slower reports. Beyond this shortfall, on a log scale, this much of it widens the
# interval upwards.
USUAL_SHORTFALL, SHORTFALL_DOUBTED = 0.05, 0.6
PER_FRAUD = ("inside", "weight", "borrowed", "prior_error", "error_if_faster", "error_if_slower", "stopped_anyway")


@dataclass(frozen=True)
class WeightedFrauds:
    """The fraud of some days. The `PER_FRAUD` arrays have one entry for each of `rows`."""

    days: Ints
    """Their places among the evidence's digests."""
    rows: slice
    """Of `Evidence.frauds`: those of the days, and those before them that are borrowed."""
    inside: Bools
    """The fraud is of these days."""
    weight: Floats
    borrowed: Floats
    """The part of the weight that stands for the fraud of later days than its own block's."""
    prior_error: Floats
    error_if_faster: Floats
    error_if_slower: Floats
    """These three are by how much the weight is off when the prior, or the delay curve, is off by one deviation."""
    stopped_anyway: Floats
    """Beside the weight, the declined frauds that the issuer would have stopped. They are neither caught nor good."""
    estimated: Bools
    """By stratum and day: whether the weights stand for its unlabelled fraud."""
    growth: Floats
    """By stratum and day: the factor by which step 2 and 3 raise the weight of a fraud of that day."""


class Nowcast:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.days: Ints = np.array([day_number(digest.day) for digest in evidence.digests], np.int64)
        # Each model, threshold and segment of a window asks for the same days.
        self._estimate_once = lru_cache(4)(self._estimate)
        self.results: dict[Hashable, Any] = {}
        """For `Period.once`."""

    def frauds(self, days: Sequence[date], borrow_from: date = date.min) -> WeightedFrauds:
        """Estimate the fraud of these days, which are in order and have traffic.

        Frauds before `borrow_from` tell how much fraud there is, but get no weight themselves. That serves a model
        which did not score them, and leaves the total as it is.
        """
        return self._estimate_once(tuple(days), int(self.days.searchsorted(day_number(borrow_from))))

    def _estimate(self, days: Sequence[date], first_lender: int) -> WeightedFrauds:
        strata, places = self.strata, self.days.searchsorted([day_number(day) for day in days])
        blocks = list(self._blocks(places)) if len(places) else []
        late = [block for block in blocks if strata.lacks_labels[block].any()]
        first = min([*places[:1], *(self._prior_days(block)[:1].min(initial=block[0]) for block in late)], default=0)
        rows = slice(*strata.fraud_days.searchsorted([first, places[-1] + 1 if len(places) else first]))
        inside = np.zeros(len(self.days), np.bool_)
        inside[places] = True
        size, shape = rows.stop - rows.start, strata.traffic.shape
        weights = {name: np.zeros(size) for name in PER_FRAUD[1:]}
        in_days, estimated = inside[strata.fraud_days[rows]], np.zeros(shape, np.bool_)
        result = WeightedFrauds(places, rows, in_days, estimated=estimated, growth=np.ones(shape), **weights)
        for block in blocks:
            self._weigh_block(result, block, first_lender)
        if self.evidence.stopped_elsewhere and self.holdout.comes_first:
            result.stopped_anyway[:] = self.holdout.stopped_anyway(places, self.evidence.frauds[rows], result.weight)
        return result

    @cached_property
    def holdout(self) -> Holdout:
        return Holdout(self.evidence, self.days)

    @cached_property
    def strata(self) -> Strata:
        return Strata(self.evidence, self.days)

    @cached_property
    def label_gaps(self) -> list[LabelGap]:
        return label_gaps(self.evidence, self.days)

    @cached_property
    def labels_missing(self) -> Floats:
        """For each day, the share of its labels that the gaps leave out. A file's labels are taken as they are."""
        trusted = self.evidence.labelled_only or "labels_reach" in self.evidence.waived_checks
        return sum((gap.shares for gap in ([] if trusted else self.label_gaps)), np.zeros(len(self.days)))

    def _blocks(self, places: Ints) -> Iterator[Ints]:
        """Split the days into runs within which the fraud can be taken to be steady."""
        changes = [day_number(day) for day in self.evidence.production_changes]
        for run in np.split(places, np.unique(self.days[places].searchsorted(changes))):
            for cut in CUTS if len(run) and self.strata.lacks_labels[run].any() else ():
                is_recent = self.days[run] > self.days[places[-1]] - cut
                if is_recent.any() and not is_recent.all() and self._unusual(run[is_recent], run[~is_recent]):
                    yield run[is_recent]
                    run = run[~is_recent]
            if len(run):
                yield run

    def _weigh_block(self, result: WeightedFrauds, block: Ints, first_lender: int) -> None:
        strata, prior_days = self.strata, self._prior_days(block)
        labels, prior = strata.labels_of(block), strata.labels_of(prior_days)
        traffic, estimated = self._estimable(block, labels, prior)
        to_come = np.maximum(traffic - labels.exposure, 0) * (strata.routes != Route.EARLY_CHARGEBACK)

        # Credibility is n / (n + k), for n cards expected to be labelled in the block and a prior worth k cards.
        # A prior that holds fewer cards than that counts for just those, which amounts to pooling the days.
        prior_cards = CALM_PRIOR if self._calm(block, prior_days) else WEAK_PRIOR
        cards_seen = ratio(prior.frauds**2, strata.clustering * prior.squares)
        prior_exposure = prior.exposure * prior_cards / np.maximum(cards_seen, prior_cards)
        credibility = ratio(labels.exposure, labels.exposure + prior_exposure)
        growth = 1 + credibility * ratio(to_come, labels.exposure)
        to_borrow = (1 - credibility) * to_come * ratio(prior.frauds, prior.exposure)

        lenders = prior_days[prior_days >= first_lender]
        if not strata.labels_of(lenders).frauds[to_borrow > 0].all():
            lenders = np.append(lenders, block)
        available = strata.labels_of(lenders).frauds
        estimated &= ((available > 0) | (to_borrow == 0))[:, None]
        result.estimated[:, block], result.growth[:, block] = estimated, growth[:, None]

        in_block, lent = (strata.among(days, result.rows) for days in (block, lenders))
        stratum, base = strata.fraud_strata[result.rows], strata.fraud_weights[result.rows]
        stands_for_others = (
            result.estimated[stratum, strata.fraud_days[result.rows]] & strata.fraud_reachable[result.rows]
        )
        result.weight[in_block] += np.where(stands_for_others, base * growth[stratum], 1)[in_block]
        if to_come.any():
            borrowed = lent * base * ratio(to_borrow, available)[stratum]
            late = in_block * stands_for_others * base * (growth - 1)[stratum]
            if_faster, if_slower = self._curve_errors(block, labels, prior, ratio(labels.exposure, traffic))
            # The weeks before have more of their labels, so an error in the curve does less to what they lend.
            prior_to_come = 1 - ratio(prior.exposure, strata.traffic[:, prior_days].sum(1))
            of_borrowed = borrowed * (self.evidence.history.curve_error * prior_to_come)[stratum]
            result.weight[:] += borrowed
            result.borrowed[:] += borrowed
            result.prior_error[:] += borrowed / np.sqrt(prior_cards)
            result.error_if_faster[:] += late * if_faster[stratum] + of_borrowed
            result.error_if_slower[:] += late * if_slower[stratum] + of_borrowed

    def _estimable(self, block: Ints, labels: LabelTotals, prior: LabelTotals) -> tuple[Floats, Bools]:
        """Give each stratum's days that the labels can speak for, after the traffic of those days."""
        strata = self.strata
        traffic, heard = strata.traffic[:, block], strata.completeness[:, block] > 0
        silent = (traffic > 0) & ~heard
        few_silent = (silent.sum(1) <= MOST_SILENT_DAYS) | ((traffic * silent).sum(1) <= (traffic * heard).sum(1))
        is_early = np.isin(strata.routes, [Route.EARLY_CHARGEBACK, Route.EARLY_REVIEW])
        # Without a delay curve nothing is known of a silent day's approved payments, so its declines stay open too.
        filled = few_silent & heard.any(1) & ~traffic[is_early].any()
        estimated = heard | (silent & filled[:, None])
        covered = (traffic * estimated).sum(1)
        informed = (labels.count + prior.count).sum() >= FEWEST_LABELS
        trusted = informed | is_early | (2 * labels.exposure >= covered)
        return covered * trusted, estimated & trusted[:, None]

    def _prior_days(self, block: Ints) -> Ints:
        return np.arange(self.days.searchsorted(self.days[block[0]] - PRIOR_DAYS), block[0])

    def _calm(self, block: Ints, prior_days: Ints) -> bool:
        flags, traffic = self.strata.production_flags, self.strata.all_traffic
        now, before = (ratio(flags[days].sum(), traffic[days].sum()) for days in (block, prior_days))
        return bool(abs(now - before) < CALM_FLAG_RATE * before) and not self._unusual(block, prior_days)

    def _unusual(self, days: Ints, reference_days: Ints) -> bool:
        """Test the days' labels against the reference's, in each stratum and in all together, on a log scale."""
        strata = self.strata
        labels, reference = strata.labels_of(days), strata.labels_of(reference_days)
        # In cards, each stratum counts by the labels that it has, whatever they weigh.
        card = strata.clustering * ratio(labels.squares + reference.squares, labels.frauds + reference.frauds)
        comparable = (labels.exposure > 0) & (reference.exposure > 0)
        seen, seen_before = (ratio(each.frauds, card) * comparable for each in (labels, reference))
        due = seen_before * ratio(labels.exposure, reference.exposure)
        seen, seen_before, due = (np.append(cards, cards.sum()) + 1 for cards in (seen, seen_before, due))
        variance = 2 / (seen + due) + 1 / seen_before + USUAL_SWING**2
        return bool((np.log(seen / due) ** 2 > UNUSUAL_AT**2 * variance).any())

    def _curve_errors(
        self, block: Ints, labels: LabelTotals, prior: LabelTotals, share: Floats
    ) -> tuple[Floats, Floats]:
        """Give the deviation of the log odds of the share of labels that are in: for faster reports, and for slower.

        The frauds still to come are the labelled ones over those odds, so they are off by the same factor.
        """
        strata = self.strata
        of_curve = ratio((strata.traffic * strata.curve_variance)[:, block].sum(1), labels.exposure)
        sampling = np.minimum(ratio(strata.clustering * of_curve, (1 - share) ** 2), 1)
        error = np.sqrt(self.evidence.history.curve_error**2 + sampling)
        due, seen = prior.count * ratio(labels.exposure, prior.exposure), labels.count * (prior.exposure > 0)
        if self.evidence.delays.faster is None:
            by_chargeback = strata.routes == Route.CHARGEBACK
            due, seen = due @ by_chargeback, seen @ by_chargeback
        shortfall = np.maximum(np.log((due + strata.clustering) / (seen + strata.clustering)) - USUAL_SHORTFALL, 0)
        # A shortfall in the share is a larger one in its odds. The floor keeps a nearly mature block from blowing up.
        return error, np.hypot(error, np.minimum(SHORTFALL_DOUBTED * shortfall / np.maximum(1 - share, 0.3), 1))
