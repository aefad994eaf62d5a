"""The pages that show a report: the overview, and the comparison for any days."""

from datetime import datetime
from typing import Any, get_args

from litestar import Response, get
from litestar.di import NamedDependency

from shadow.analysis.report.content import Report
from shadow.reports.chapters import document
from shadow.reports.render import render
from shadow.store.models.roles import Promotion, read_promotions, with_roles
from shadow.store.monitoring.incidents import read_incidents
from shadow.web.api import Kind
from shadow.web.cache import QueryCache
from shadow.web.database import FINE, Database, readiness
from shadow.web.forms import Form
from shadow.web.guard import AnyRequest
from shadow.web.layout import Page, download, page
from shadow.web.queries import ReportQuery, report_query

SUFFIXES = {"html": "html", "markdown": "md", "csv": "csv", "json": "json"}


@get("/", sync_to_thread=True)
def overview(database: NamedDependency[Database], cache: NamedDependency[QueryCache], request: AnyRequest) -> Page:
    report, current = cache.latest(ReportQuery())
    with database.connection() as connection:
        incidents = read_incidents(connection, only_open=True)
    kafka = readiness(database)["kafka"]
    today = datetime.now(database.settings.zone).date()
    return page(
        request,
        "overview.html",
        "Overview",
        current=current,
        report=report,
        document=document(report, "verdict", "schemes", "trend", "trust"),
        days_old=(today - (report.last or today)).days,
        incidents=incidents[::-1],
        kafka="" if kafka in FINE else kafka,
        promotion=_promotion_in_force(database),
        traffic=database.traffic(),
    )


@get("/comparison", sync_to_thread=True)
def comparison(
    database: NamedDependency[Database], cache: NamedDependency[QueryCache], request: AnyRequest
) -> Response[Any]:
    form, latest = Form(request.query_params), database.latest_day()
    (first, last), as_of = form.days(latest), form.day("as_of", latest)
    kind, format = form.choice("kind", get_args(Kind)), form.choice("save", list(SUFFIXES))
    query = report_query(kind, first, last, as_of, whole_trial=not form.text("alone"))
    report, current = None, True
    if not form.faults:
        with form.blaming("from"):
            report, current = (cache.fresh(query), True) if format else cache.latest(query)
    if report and report.transactions and format:
        return download(render(report, format).encode(), f"{_file_name(report)}.{SUFFIXES[format]}")
    return page(
        request,
        "comparison.html",
        "Comparison",
        current=current,
        form=form,
        report=report,
        # A verdict rests on earlier days too, and would pass for that of days which have nothing.
        document=document(report) if report and report.transactions else None,
        formats=SUFFIXES,
        promotion=_promotion_in_force(database),
        traffic=database.traffic(),
    )


def _promotion_in_force(database: Database) -> Promotion | None:
    """Give the promotion or the rollback that made today's champion, unless the settings file has since."""
    with database.connection() as connection:
        champion, promotions = with_roles(connection, database.settings).champion, read_promotions(connection)
    return promotions[-1] if promotions and promotions[-1].model == champion else None


def _file_name(report: Report) -> str:
    days = report.last if report.first == report.last else f"{report.first}-to-{report.last}"
    return f"review-{days}" + (f"-labels-of-{report.as_of}" if report.as_of else "")


ROUTES = (overview, comparison)
