"""What late labels changed, the open incidents, and how to get this report again."""

from collections.abc import Iterator

from shadow.analysis.report.content import Event, Previous, Report
from shadow.reports.document import Row, Section, cell
from shadow.reports.wording import VERDICTS, span

MOST_IN_FULL = 10


def sections(report: Report) -> Iterator[Section]:
    history = report.history
    if history is None:
        return
    if history.previous:
        yield _since(report, history.previous)
    else:
        yield Section("", ["There is no earlier report to set this one against."])
    if history.promotions:
        lines = [f"{event.day}: {event.title}. {event.text}".strip() for event in history.promotions]
        yield Section("Changes of champion", lines)
    if not still_open(report):
        yield Section("", ["No open incident is on record. `shadow alerts` looks for new ones."])
    yield Section("", ["To make this report again:"], command=history.command)


def still_open(report: Report) -> list[Event]:
    return [event for event in report.history.incidents if event.ended_on is None] if report.history else []


def open_incidents(report: Report) -> Iterator[Section]:
    if incidents := still_open(report):
        rows = ([str(event.began or event.day), event.title] for event in incidents)
        yield Section(table=[["Since", "Incident"], *rows], tone="prose")
        for event in incidents[-MOST_IN_FULL:]:
            yield Section(f"In full: {event.title}", event.text.splitlines(), depth="folded")


def _since(report: Report, previous: Previous) -> Section:
    title = f"Since the {previous.kind} report up to {previous.last}"
    paragraphs = [
        f"The verdict on {name} went from {VERDICTS[then]} to {VERDICTS[now]}."
        for name, then in previous.verdicts.items()
        if name in report.comparisons and (now := report.comparisons[name].verdict.outcome) != then
    ]
    if not previous.revisions:
        return Section(title, [*paragraphs, "No late label has changed its counts of fraud."])
    paragraphs.append(f"Late labels changed the frauds on its days by {previous.new_frauds:+,}. The largest changes:")
    table: list[Row] = [["Days", "Frauds then", "Now", "Recall then", "Now", "Precision then", "Now"]]
    for change in previous.revisions:
        rates = (cell(name, when.get(name)) for name in ("recall", "precision") for when in (change.then, change.now))
        table.append([span(change.first, change.last), f"{change.frauds_then:,}", f"{change.frauds_now:,}", *rates])
    return Section(title, paragraphs, table, [f"Recall and precision are those of {report.champion}."])
