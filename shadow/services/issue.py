"""Issues a report: keeps it in the database for good, and writes its page under the data folder."""

import json
from collections.abc import Iterable
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, Literal

from sqlalchemy import Connection, Engine

from shadow.analysis.report.content import Report
from shadow.config import Settings
from shadow.domain.window import LONGEST_WINDOW, Window
from shadow.reports.chapters import message
from shadow.reports.render import render
from shadow.services.disagreements import report_with_traits
from shadow.services.stored import evaluate_stored, stored_report
from shadow.store.monitoring.issued import Issued, keep_report, read_report, replace_metrics
from shadow.store.monitoring.outbox import announce


def report_path(settings: Settings, kind: str, last: date) -> Path:
    return settings.data_dir / "reports" / f"{kind}-{last}.html"


def with_issue_date(issued: Issued, settings: Settings, controls: str = "") -> str:
    """Give the page as it was stored, by whichever version, with a line on top. `controls` is HTML for that line."""
    when = f"{issued.issued_at.astimezone(settings.zone):%Y-%m-%d %H:%M %Z}"
    line = f'<p class="summary">Issued on <time>{when}</time>, with the labels known then. {controls}</p>'
    return issued.html.replace("<main>", f"<main>\n{line}", 1)


def issue_reports(engine: Engine, settings: Settings, kind: Literal["daily", "weekly"], ends: Iterable[date]) -> str:
    """Issue the reports that end on these days, and say what was done. One issued before stays as it was.

    Of weekly reports only the latest is sent to the channels, so that making up for lost time does not flood them.
    """
    new, paths = 0, []
    days = sorted(set(ends))
    for last in days:
        with engine.begin() as connection:
            issued = read_report(connection, kind, last)
        if issued is None:
            report = (report_with_traits if kind == "weekly" else stored_report)(
                engine, settings, Window(kind, last=last)
            )
            content = json.loads(render(report, "json"))
            issued = Issued(kind, report.first or last, last, datetime.now(UTC), content, render(report, "html"))
            with engine.begin() as connection:
                keep_report(connection, issued)
                if kind == "weekly" and last == days[-1]:
                    _send(connection, settings, report, content)
            new += 1
        paths.append(report_path(settings, kind, last))
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        paths[-1].parent.mkdir(exist_ok=True)
        paths[-1].write_text(with_issue_date(issued, settings), encoding="utf-8")
    if not paths:
        return "There is no whole day of traffic to report on yet."
    return f"Issued {new} {kind} report{'s' * (new != 1)}. The latest is {paths[-1]}"


def _send(connection: Connection, settings: Settings, report: Report, content: dict[str, Any]) -> None:
    verdicts = {name: own["verdict"] for name, own in content["comparisons"].items()}
    data = {key: content[key] for key in ("window", "transactions", "labels")} | {"verdicts": verdicts}
    announce(connection, settings, f"weekly report {report.last}", *message(report), event="report.weekly", data=data)


def refresh_metrics(engine: Engine, settings: Settings, last: date) -> None:
    """Work out every day's figures again, as a late chargeback can change any of them."""
    with evaluate_stored(engine, settings, Window("period", last=last), LONGEST_WINDOW.days) as evaluation:
        first, rows = evaluation.window.first or last, evaluation.daily_metrics()
    with engine.begin() as connection:
        replace_metrics(connection, first, last, rows)
