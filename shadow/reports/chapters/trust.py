"""How far the labels have come, and what each model scored."""

from collections.abc import Iterator
from itertools import groupby

from shadow.analysis.report.content import Report, Trust
from shadow.domain.figure import counted
from shadow.reports.chapters.trend import day_axis, edges
from shadow.reports.charts import Axis, Chart, Series
from shadow.reports.document import KEY, Cell, Row, Section
from shadow.reports.wording import span

MOST_GAPS = 5
STATES = {
    "fraud": "known to be fraud so far",
    "legitimate": "good",
    "pending": "pending (may still be charged back)",
    "unobservable": "declined and never labelled",
}
STATES_IN_A_FILE = STATES | {"fraud": "fraud", "pending": "without a label"}


def sections(report: Report) -> Iterator[Section]:
    paragraphs = [*(_labels(report, report.trust) if report.trust and report.transactions else []), *report.notes]
    if report.transactions and report.verdict_has_other_days:
        paragraphs.insert(0, label_counts(report))
    scored = {name: result.count("scored") for name, result in report.models.items()}
    if set(scored.values()) != {report.transactions}:
        coverage = (f"{name} {_share(count, report.transactions)}" for name, count in scored.items())
        paragraphs.append(f"Share of the transactions scored: {', '.join(coverage)}.")
    runs = [list(run) for empty, run in groupby(report.trend, lambda day: not day.transactions) if empty]
    if runs and report.transactions:
        more = f", and {counted(len(runs) - MOST_GAPS, 'earlier gap')}" if len(runs) > MOST_GAPS else ""
        paragraphs.append(f"No data on {', '.join(span(run[0].day, run[-1].day) for run in runs[-MOST_GAPS:])}{more}.")
    charted = report.trust and any(week.transactions for week in report.weeks)
    yield Section("", paragraphs, footnotes=[KEY], charts=[_maturity(report)] if charted else [], tone="beside")
    if report.trust and report.trust.checks:
        table: list[Row] = [["Payments of", "Estimated on", "Frauds then", "Expected by now", "Labelled now", ""]]
        for check in report.trust.checks:
            expected = Cell(f"~{check.expected:,.0f}", f"{check.low:,.0f}-{check.high:,.0f}", "estimated")
            held = Cell("held", tone="pass") if check.held else Cell("missed", tone="fail")
            counts = f"{check.labelled_then:,}", expected, f"{check.labelled_now:,}"
            table.append([span(check.first, check.last), str(check.made_on), *counts, held])
        yield Section("Past estimates against the labels that came later", table=table, depth="folded")


def label_counts(report: Report) -> str:
    words = STATES if report.trust else STATES_IN_A_FILE
    labels = ", ".join(f"{n:,} {words[state]}" for state, n in report.labels.items() if n or state == "fraud")
    return f"{counted(report.transactions, 'transaction')}: {labels}."


def share_reported(share: float | None) -> str:
    """Begin a sentence on the fraud that is reported, while more may come. Never round to all or to nothing."""
    if share is None:
        return "It is not known what share"
    return "Under 1%" if share < 0.01 else f"About {min(share, 0.99):.0%}"


def _share(part: int, whole: int) -> str:
    """Never round to all or to nothing."""
    share = part / whole
    return f"{share:.0%}" if part in (0, whole) else f"{min(max(share, 0.0001), 0.9999):.2%}"


def _labels(report: Report, trust: Trust) -> Iterator[str]:
    through = f"Chargebacks are complete through {trust.labels_through}." if trust.labels_through else ""
    if trust.settles_on is None:
        yield f"No label of these days is pending. {through}".strip()
    else:
        yield (
            f"{share_reported(trust.labels_in)} of these days' fraud has been reported so far. "
            f"{through or 'No chargebacks are loaded.'} "
            f"A payment counts as good after {trust.maturity_days} days without one, "
            f"so these days are final on {trust.settles_on}."
        )
    if trust.too_young and trust.delay_curve:
        yield "Estimates for days so young lean on earlier weeks. The counts of flags are exact."
    if trust.declined:
        hidden = report.labels["unobservable"]
        yield (
            f"{_share(trust.declined, report.transactions)} of the payments were declined ({trust.declined:,}). "
            f"A declined payment is never charged back, and {hidden:,} of them have no label."
        )
    else:
        yield "No payment was declined."
    if trust.delay_curve == "supplied":
        yield "The estimates rest on labels.delay_curve in the settings, until enough labels have aged."
    if trust.faster is not None:
        which = ("lets through", "flags")[trust.faster]
        yield f"Frauds that {report.champion} {which} are labelled sooner than the others. The estimates allow for it."
    if trust.checks:
        held = sum(check.held for check in trust.checks)
        widened = " They were further off than usual, so the intervals here are wider." if trust.widened else ""
        yield f"Of {counted(len(trust.checks), 'past estimate')}, {held} held against later labels.{widened}"


def _maturity(report: Report) -> Chart:
    bars = [
        (left + 0.06 * (right - left), right - 0.06 * (right - left), week.labels_in)
        for week in report.weeks
        for left, right in [edges(week)]
        if week.labels_in is not None
    ]
    return Chart(
        "Share of each period's fraud that is reported by now",
        day_axis(report.weeks),
        Axis("percent", 0, 1),
        [Series("", -1, bars=bars)],
        height=200,
        empty="" if bars else "Not known yet",
    )
