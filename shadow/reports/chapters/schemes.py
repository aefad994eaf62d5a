"""The card schemes' ratios against their limits."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from operator import attrgetter

from shadow.analysis.report.content import Report
from shadow.analysis.schemes.ratios import Month, Programme, SchemeRatios
from shadow.config.schemes import Limit
from shadow.reports.document import Cell, Row, Section, cell
from shadow.reports.wording import listed, number

KEY = (
    "Visa counts a month's fraud reports and disputes, over its sales. Mastercard counts its chargebacks, over the "
    "sales of the month before, so its ratio grows through the month."
)
BOTH = "A month is over a limit only when it reaches both the ratio and the number of cases."
TONES = {"over": "fail", "close": "open"}


def sections(report: Report) -> Iterator[Section]:
    if (ratios := report.schemes) is None:
        return
    if not ratios.programmes:
        yield Section("", [outlook(ratios)])
        return
    programmes = list(ratios.programmes.values())
    table: list[Row] = [["", *(title for programme in programmes for title in (programme.name, "Cases"))]]
    reasons: dict[str, None] = {}
    for row in zip(*map(_months, programmes), strict=True):
        table.append([row[0][0], *(each for _, month in row for each in _cells(month))])
        reasons |= {month.ratio.reason: None for _, month in row if month.ratio.reason}
    tiers = zip_longest(*(sorted(each.limits, key=attrgetter("ratio", "cases")) for each in programmes))
    for tier, limits in enumerate(tiers):
        pairs = ((_percent(limit), f"{limit.cases:,}") if limit else ("", "") for limit in limits)
        table.append(["Next limit" if tier else "Limit", *(text for pair in pairs for text in pair)])
    notes = [*reasons, *ratios.notes]
    if programmes[0].with_challenger:
        notes.append("A month with a challenger is as if it had been deciding all along. A switch takes weeks to show.")
    if any(each.next_month.cases.value is not None and not each.by_delay_curve for each in programmes):
        notes.append("It is not yet known how late disputes come, so the forecast only carries on their recent pace.")
    footnotes = [KEY, " ".join(notes)] if notes else [KEY]
    yield Section("", [f"{outlook(ratios)} {BOTH}"], table, footnotes, tone="compact")


def outlook(ratios: SchemeRatios) -> str:
    """Say in a sentence or two whether any limit is in sight."""
    if not ratios.programmes:
        return " ".join(["The card schemes' ratios are unknown.", *ratios.notes])
    warnings = {each.name: warning(each) for each in ratios.programmes.values()}
    sentences = [sentence for sentence in warnings.values() if sentence]
    if clear := [name for name, sentence in warnings.items() if not sentence]:
        last = next(iter(ratios.programmes.values())).next_month.last
        are, their = ("are", "their") if len(clear) > 1 else ("is", "its")
        sentences.append(f"{listed(clear)} {are} forecast to stay under {their} limits through {last:%B}.")
    return " ".join(sentences)


def forecasts(ratios: SchemeRatios) -> str:
    """Give this month's ratios in one sentence, for where the table has no room."""
    known = [each for each in ratios.programmes.values() if each.this_month.ratio.value is not None]
    figures = [f"{each.name} {cell('small_share', each.this_month.ratio)}" for each in known]
    return f"In {known[0].this_month.first:%B}: {listed(figures)}." if known else ""


def warning(programme: Programme) -> str:
    """Word the programme's worst month. Empty if all are known to be under the limits."""
    months, name = (programme.this_month, programme.next_month), programme.name
    earlier = programme.last_month
    before = f"{name} was {_at(earlier)}, over {_limit(earlier)}. " if earlier.standing == "over" else ""
    subject = f"{before}It" if before else name
    for standing, words in (("over", "over"), ("close", "close to"), ("possible", "and could reach")):
        for month in months:
            if month.standing == standing:
                return f"{subject} is forecast {_at(month)}, {words} {_limit(month)}."
    for month in months:
        if month.standing == "unknown":
            return f"{subject} cannot be forecast for {month.first:%B}. {month.ratio.reason}"
        if month.limit and (month.ratio.value or 0) >= month.limit.ratio:
            return (
                f"{subject} is forecast {_at(month)}. That is over {_percent(month.limit)}, but the programme "
                f"begins only at {month.limit.cases:,} cases."
            )
    return before and f"{subject} is forecast to be back under it."


def _at(month: Month) -> str:
    ratio = number("small_share", month.ratio.value or 0)
    return f"at {ratio} in {month.first:%B}, with {month.cases.value:,.0f} cases"


def _limit(month: Month) -> str:
    return f"the limit of {_percent(month.limit)} and {month.limit.cases:,} cases" if month.limit else "the limit"


def _percent(limit: Limit) -> str:
    return f"{100 * limit.ratio:g}%"


def _months(programme: Programme) -> Iterator[tuple[str, Month]]:
    yield f"{programme.last_month.first:%B}", programme.last_month
    if programme.so_far.last < programme.this_month.last:
        yield f"{programme.so_far.first:%B} so far, to day {programme.so_far.last.day}", programme.so_far
        yield f"{programme.this_month.first:%B}, forecast", programme.this_month
    else:
        yield f"{programme.this_month.first:%B}", programme.this_month
    yield f"{programme.next_month.first:%B}, forecast", programme.next_month
    for name, month in programme.with_challenger.items():
        yield f"{month.first:%B}, with {name}", month


def _cells(month: Month) -> tuple[Cell, Cell]:
    ratio = cell("small_share", month.ratio)
    return replace(ratio, tone=TONES.get(month.standing, ratio.tone)), cell("count", month.cases)
