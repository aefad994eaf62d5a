"""The checks on each verdict's evidence."""

from collections.abc import Iterator, Mapping

from shadow.analysis.comparison.verdict import Check, Verdict
from shadow.analysis.report.content import Report
from shadow.config.review import CheckName
from shadow.domain.figure import counted
from shadow.reports.document import Cell, Row, Section

QUESTIONS: Mapping[CheckName, str] = {
    "direction": "Do the scores point the right way?",
    "training_days": "Are training days left out?",
    "still_works": "Do both models still work?",
    "failures": "Are failed scores counted fairly?",
    "labels_reach": "Do labels reach all traffic?",
    "holdout": "Is the holdout as stated?",
    "analysts": "Do analysts agree with chargebacks?",
    "issuer": "Do issuer declines tilt the reviews?",
    "jump": "Is fraud stopped unseen?",
    "repeat_attempts": "Do blocked cards or retries tilt it?",
    "reporting_speed": "Are frauds reported equally fast?",
    "equal_volume": "Are the flags equal on each day?",
}


def sections(report: Report) -> Iterator[Section]:
    for name, comparison in report.comparisons.items():
        verdict = comparison.verdict
        if not verdict.checks:
            continue
        failed = verdict.failed_checks
        paragraphs = [f"{check.found} {check.cause} Next: {check.next_step}" for check in failed]
        if verdict.tipping_point and not failed:
            is_open = verdict.outcome in ("not_yet", "unknowable")
            paragraphs.append("The lead so far decides nothing. " * is_open + verdict.tipping_point.sentence)
        yield Section(f"{name}: the evidence {tally(verdict)}.", paragraphs, tone="warning" if failed else "")
        untried = [each for each in QUESTIONS if each not in {check.name for check in verdict.checks}]
        footnotes = [f"These do not apply, or have too few labels to go on: {', '.join(untried)}."] if untried else []
        table = [["Check", "Result", "What it found"], *map(_row, verdict.checks)]
        yield Section(f"Each check for {name}", table=table, footnotes=footnotes, tone="prose", depth="folded")


def tally(verdict: Verdict) -> str:
    failed, tried = len(verdict.failed_checks), counted(len(verdict.checks), "check")
    return f"fails {failed} of {tried}" if failed else f"passes {tried}"


def _row(check: Check) -> Row:
    result = Cell("passes", tone="pass") if check.passed else Cell("fails", tone="fail")
    return [f"{QUESTIONS[check.name]} ({check.name})", result, check.found]
