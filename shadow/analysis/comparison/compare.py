"""Everything that a report says about one challenger against the champion."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import partial

import polars as pl

from shadow.analysis.cells import transactions_in
from shadow.analysis.comparison.equal_volume import EqualPairing, EqualVolume
from shadow.analysis.comparison.gates import gated, gates
from shadow.analysis.comparison.judgement import judge
from shadow.analysis.comparison.pairing import Pairing, agreement, paired
from shadow.analysis.comparison.verdict import Verdict
from shadow.analysis.metrics.intervals import Estimates
from shadow.analysis.metrics.scorecard import ALL_TRAFFIC, Figures, Scorecard
from shadow.analysis.metrics.tally import Tallier
from shadow.analysis.period import Period
from shadow.analysis.thresholds.digits import shortest
from shadow.config.review import Costs, Review
from shadow.domain.columns import SEGMENT, names
from shadow.domain.figure import Figure, unknown
from shadow.domain.model import Model

DIFFERENCES = ("precision", "recall", "f1", "fpr")


@dataclass(frozen=True)
class AtEqualVolume:
    """A challenger at the threshold that gives it the champion's volume over the verdict's period."""

    threshold: float
    """With just enough digits to flag the same transactions."""
    window: Figures
    """Its figures there on the window."""
    judged: Mapping[str, Figures]
    """Both models' figures on the transactions of the verdict. Empty if those are the window's."""
    with_ties_shared: Mapping[str, Figures]
    """The same with each score that is tied at the threshold counted as a part of a flag. Empty without such a tie."""


@dataclass(frozen=True)
class Comparison:
    verdict: Verdict
    paired: int
    """The window's transactions that both models scored. The next two fields are about those."""
    agreement: Mapping[str, Mapping[str, int]]
    differences: Figures
    """Challenger less champion, each by its own policy."""
    first: date | None = None
    """With `last`, the days on which the verdict, the equal volume and `segments` rest."""
    last: date | None = None
    equal_volume: EqualVolume | None = None
    at_equal_volume: AtEqualVolume | None = None
    segments: Mapping[str, Figures] = field(default_factory=dict)
    """The difference in recall as judged, by configured field and value."""
    as_they_stand: Mapping[str, Figures] = field(default_factory=dict)
    """Both models' figures on the transactions of the verdict, if that is not at equal volume."""
    approval_rate_difference: Figure = field(default_factory=lambda: unknown("No transaction was scored by both."))
    """As judged: the share of the transactions that would go through, challenger less champion."""


def compare(
    trial: Period, window: Period, cells: pl.DataFrame, challenger: Model, review: Review, costs: Costs | None
) -> Comparison:
    """Judge on the days of the trial and describe those of the window. `cells` are those of both."""
    champion = trial.evidence.champion
    shared = paired(window.within(cells), champion, challenger)
    describe = partial(
        Comparison,
        paired=transactions_in(shared),
        agreement=agreement(shared, champion, challenger),
        differences=paired_differences(
            window, shared, Pairing(champion, challenger), costs, [*DIFFERENCES, *["cost"] * bool(costs)]
        ),
    )
    judgement = judge(trial, cells, challenger, review, costs, len(trial.evidence.models) - 1)
    if isinstance(judgement, Verdict):
        return describe(judgement)
    trial, pairing, judged, verdict = judgement.trial, judgement.case.pairing, judgement.judge, judgement.verdict
    first, last = trial.span if trial.evidence.dated else (None, None)
    fields = [] if verdict.failed_checks else names(trial.digests[-1].top_rows, SEGMENT)
    segments = {name: judged.by_value(name) for name in fields}
    by_segment = [(f"{name} {value}", gain) for name, values in segments.items() for value, gain in values.items()]
    describe = partial(describe, first=first, last=last, segments=segments)
    if isinstance(pairing, EqualPairing):
        matched = _at_equal_volume(trial, window, pairing, judged.figures, costs)
        shipped, approvals = challenger.what_if(matched.threshold), Figure(0.0)
        describe = partial(describe, equal_volume=pairing.volume, at_equal_volume=matched)
    else:
        rates = paired_differences(trial, judgement.case.cells, pairing, costs, ["approval_rate"])
        shipped, approvals = challenger, rates["approval_rate"]
        describe = partial(describe, as_they_stand=judged.figures[0])
    return describe(gated(verdict, list(gates(trial, shipped, review, by_segment))), approval_rate_difference=approvals)


def _at_equal_volume(
    trial: Period, window: Period, pairing: EqualPairing, judged: Sequence[Mapping[str, Figures]], costs: Costs | None
) -> AtEqualVolume:
    threshold = shortest(trial, pairing.challenger, pairing.volume.threshold)
    model = pairing.challenger.what_if(threshold)
    figures = Scorecard.of(window, model).over(window, costs)
    is_window = judged[0][model.name] == figures and figures["scored"].value == window.transactions
    return AtEqualVolume(threshold, figures, {} if is_window else judged[0], judged[-1] if len(judged) > 1 else {})


def paired_differences(
    window: Period, cells: pl.DataFrame, pairing: Pairing, costs: Costs | None, metrics: Sequence[str]
) -> Figures:
    """Tally by both models' actions at once, so that the draws are paired."""
    level, pairs = pairing.action_pairs()
    tallier = Tallier(window.nowcast, cells, pairing.frauds(window), level, ALL_TRAFFIC.number, (len(pairs), 1))
    tally = tallier.tally(window.frauds(pairing.champion, pairing.challenger))
    ours, theirs = zip(*pairs, strict=True)
    return Estimates(tally, ours, costs, window.evidence.delays.most_clustering).differences(metrics, theirs)[0]
