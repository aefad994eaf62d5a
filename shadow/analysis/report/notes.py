"""What a reader should know about the days that a report covers."""

from collections.abc import Iterator, Mapping

import polars as pl

from shadow.analysis.cells import transactions_in
from shadow.analysis.comparison.checks.ranking import backwards_score
from shadow.analysis.digest import ALL
from shadow.analysis.period import Period
from shadow.analysis.report.content import ModelReport
from shadow.domain.columns import day_number
from shadow.domain.figure import counted
from shadow.domain.outcome import UNKNOWN
from shadow.domain.window import TREND_DAYS
from shadow.options import Option, Phrase

MOST_WORDS = 5


def report_notes(window: Period, labels: Mapping[str, int], models: Mapping[str, ModelReport]) -> Iterator[str]:
    transactions = sum(labels.values())
    if not transactions:
        yield "No data: the window holds no transactions."
    totals = window.within(window.evidence.totals).filter(segment=ALL)
    if window.evidence.labelled_only and (blank := transactions_in(totals.filter(~pl.col("final")))):
        yield (
            f"The label is blank on {counted(blank, 'transaction')}, counted as pending. "
            "The figures are measured on the labelled transactions only."
        )
    for name, part in models.items():
        if failed := part.count("failed"):
            yield f"{name} failed to score {counted(failed, 'transaction')}, left out of its own figures."
        if absent := transactions - part.count("scored") - failed:
            yield f"{name} was not running for {counted(absent, 'transaction')}, left out of its figures."
        if part.model.since and window.span[0] < part.model.since:
            yield f"The figures of {name} include an earlier version, before {part.model.since}."
    yield from data_notes(window)


def data_notes(window: Period) -> Iterator[str]:
    """Say what the figures leave out or cannot rely on, whatever the threshold."""
    evidence = window.evidence
    for model in evidence.models:
        if symptom := backwards_score(window.with_past(TREND_DAYS) if window.digests else window, model):
            yield Phrase(symptom.seen, " ", symptom.cause, " ", symptom.next_step)
    places = window.nowcast.days.searchsorted([day_number(day) for day in window.days])
    if window.nowcast.labels_missing[places].any():
        gaps = (gap for gap in window.nowcast.label_gaps if gap.shares[places].any())
        yield from (f"{gap.seen} {gap.cause} {gap.next_step}" for gap in gaps)
    if elsewhere := sum(evidence.stopped_elsewhere.get(day, 0) for day in window.days):
        yield f"The figures leave out {counted(elsewhere, 'payment')} that someone else stopped, such as the issuer."
        if (anyway := window.frauds(evidence.champion).stopped_anyway.sum()) >= 1:
            yield (
                f"By the holdout, about {counted(anyway, 'declined fraud')} would have been stopped that way too. They "
                "count as flags, but neither as fraud caught nor as good customers."
            )
    totals = window.within(evidence.totals).filter(segment=ALL)
    if (unknown := totals.filter(~pl.col("conclusive"), outcome=UNKNOWN)).height:
        step = "List each word under [declines], which mends the past too."
        if evidence.labelled_only:
            step = Phrase(
                "Name each with ", Option("declined_values"), ", ", Option("approved_values"), " or the like."
            )
        yield Phrase(
            f"The outcome of {counted(transactions_in(unknown), 'payment')} is unknown, so they never count as "
            f"approved: {unknown_words(unknown)}. ",
            step,
        )
    if evidence.maturity.field and evidence.maturity.through is None and (uncovered := totals.filter(part=0)).height:
        yield (
            f"No chargeback source covers the {evidence.maturity.field} of "
            f"{counted(transactions_in(uncovered), 'payment')}, so they stay pending. See labels.covers."
        )
    labels = window.within(evidence.labels)
    if disputed := labels.filter("disputed").height:
        yield f"A dispute that is ambiguous or not understood keeps {counted(disputed, 'payment')} pending."
    amounts = labels.filter("fraud")["amount"]
    if 0 < amounts.null_count() < len(amounts):
        yield f"The amount is missing on {counted(amounts.null_count(), 'fraud')}, left out of the sums of money."


def unknown_words(totals: pl.DataFrame) -> str:
    """List the commonest words in the `decision` of these totals, with their counts."""
    counts = (
        totals.group_by("decision").agg(pl.col("transactions").sum()).sort("transactions", "decision", descending=True)
    )
    words = [
        f'"{word[:40]}" ({n:,})' if word else f"no value ({n:,})" for word, n in counts.head(MOST_WORDS).iter_rows()
    ]
    return ", ".join(words) + (f" and {counts.height - MOST_WORDS:,} more" if counts.height > MOST_WORDS else "")
