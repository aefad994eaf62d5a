"""Words a report: one module for each of its chapters."""

from shadow.analysis.report.content import Report
from shadow.domain.figure import counted
from shadow.reports.chapters import (
    actions,
    changes,
    checks,
    curves,
    disagreement,
    head_to_head,
    ramp,
    schemes,
    segments,
    trend,
    trust,
    verdict,
)
from shadow.reports.document import Chapter, Document
from shadow.reports.wording import span

TITLES = {"daily": "Daily report", "weekly": "Weekly review", "period": "Report", "file": "Model comparison"}
# Where the verdict goes back further, these chapters say in their titles that they do not.
WINDOWS = {"daily": "This day", "weekly": "This week"}
OF_THE_WINDOW = ("trust", "head-to-head", "actions", "disagreement")
CHAPTERS = {
    "verdict": ("Verdict", verdict.sections),
    "ramp": ("Live ramp", ramp.sections),
    "incidents": ("Open incidents", changes.open_incidents),
    "checks": ("Checks on the evidence", checks.sections),
    "schemes": ("Card-scheme ratios", schemes.sections),
    "trust": ("How far to trust it", trust.sections),
    "head-to-head": ("Head to head", head_to_head.sections),
    "actions": ("Actions and rules", actions.sections),
    "disagreement": ("Where the models disagree", disagreement.sections),
    "trend": ("Trend", trend.sections),
    "curves": ("Curves and thresholds", curves.sections),
    "segments": ("Segments and drift", segments.sections),
    "changes": ("Changes", changes.sections),
}


def document(report: Report, *names: str) -> Document:
    """Word the named chapters, or all. One with nothing to say is left out."""
    summary = trust.label_counts(report) if report.transactions else "No data."
    titles = {name: title for name, (title, _) in CHAPTERS.items()}
    if report.verdict_has_other_days:
        window = WINDOWS.get(report.kind, "These days")
        titles |= {name: f"{window}: {titles[name].lower()}" for name in OF_THE_WINDOW}
        since = min(each.first for each in report.comparisons.values() if each.first)
        traffic = f"{window} had {counted(report.transactions, 'payment')}." if report.transactions else summary
        summary = f"{traffic} The verdict goes further back, to {since}."
    summary += f" Labels as of {report.as_of}." if report.as_of else ""
    if not names and (still_open := changes.still_open(report)):
        summary += f" {counted(len(still_open), 'incident')} {'is' if len(still_open) == 1 else 'are'} open."
    days = f", {span(report.first, report.last)} ({report.timezone})" if report.first else ""
    chapters = [Chapter(name, titles[name], list(CHAPTERS[name][1](report))) for name in names or CHAPTERS]
    return Document(TITLES[report.kind] + days, summary, [chapter for chapter in chapters if chapter.sections])


def message(report: Report) -> tuple[str, str]:
    """Give the title and the few lines that go to the alert channels."""
    page = document(report, "verdict")
    lines = [page.summary]
    for section in page.chapters[0].sections:
        lines += [" ".join([section.title, *section.paragraphs])] if section.paragraphs else []
    lines += ramp.message_lines(report.ramp) if report.ramp else []
    if report.history:
        lines.append(f"{counted(len(changes.still_open(report)), 'open incident')}.")
        lines.append(f"In full: {report.history.command} --output review.html")
    return page.title, "\n".join(lines)
