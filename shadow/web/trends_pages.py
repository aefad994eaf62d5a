"""The trends by segment, and the charts of drift that they lead to."""

from dataclasses import replace
from datetime import date
from pathlib import Path

from litestar import Response, get
from litestar.di import NamedDependency
from litestar.exceptions import NotFoundException
from litestar.params import FromPath

from shadow.reports.chapters import trend
from shadow.reports.chapters.segments import drift
from shadow.reports.document import Section
from shadow.services.drift.refresh import page_path
from shadow.store.monitoring.drift import read_drift
from shadow.store.monitoring.incidents import read_incidents
from shadow.web.cache import QueryCache
from shadow.web.database import Database
from shadow.web.forms import Form
from shadow.web.guard import AnyRequest
from shadow.web.layout import Page, page
from shadow.web.queries import ReportQuery, TrendsQuery

FIGURES = {"flagged": "Share flagged", **dict(trend.CHARTS)}
DRIFT_DAYS = 14
# Evidently's page runs scripts on users' text. In the sandbox it has no origin, and none of the dashboard's rights.
DRIFT_POLICY = (
    "sandbox allow-scripts; default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; "
    "img-src data: blob:; font-src data:; form-action 'none'; frame-ancestors 'self'"
)


@get("/trends", sync_to_thread=True)
def trends(database: NamedDependency[Database], cache: NamedDependency[QueryCache], request: AnyRequest) -> Page:
    (report, _), (fields, current) = cache.latest(ReportQuery()), cache.latest(TrendsQuery())
    with database.connection() as connection:
        incidents = read_incidents(connection, only_open=True)[::-1]
    troubled = [place for incident in incidents for place in (incident.segment or {}).items() if place[0] in fields]
    form = Form(request.query_params)
    field = form.choice("field", list(fields)) or next((name for name, _ in troubled), next(iter(fields), ""))
    figure = form.choice("figure", list(FIGURES)) or "flagged"
    model = form.choice("model", list(report.models)) or report.champion
    by_value = sorted(fields.get(field, {}).items(), key=lambda item: (field, item[0]) not in troubled)
    charts = [
        trend.chart(report, weeks, figure, value + " (open incident)" * ((field, value) in troubled))
        for value, weeks in by_value
    ]
    top = max((chart.y.high for chart in charts), default=0)
    charts = [replace(chart, y=replace(chart.y, high=top)) for chart in charts]
    sections = [Section("", ["No data: no stored traffic has a segment or an amount."])]
    if charts:
        key = "Flags are counted, so these need no labels." if figure == "flagged" else trend.KEY
        sections = [Section(f"{FIGURES[figure]}, by {field}", charts=charts, footnotes=[key, *trend.events(report)])]
        sections += [
            Section(f"{model}, {field} {value}", table=trend.table(weeks, model), depth="folded")
            for value, weeks in by_value
        ]
    drift_days = [
        day.day for day in report.trend[::-1][:DRIFT_DAYS] if page_path(database.settings.data_dir, day.day).exists()
    ]
    assert report.history
    return page(
        request,
        "trends.html",
        "Trends by segment",
        current=current,
        form=form,
        fields=list(fields),
        field=field,
        figures=FIGURES,
        models=list(report.models),
        sections=sections,
        drift=drift(report.history),
        drift_days=drift_days,
        traffic=database.traffic(),
    )


@get("/drift/{day:date}", sync_to_thread=True)
def drift_of_day(database: NamedDependency[Database], request: AnyRequest, day: FromPath[date]) -> Page:
    _drift_page(database, day)
    with database.connection() as connection:
        (measured,) = read_drift(connection, day, day)
    return page(request, "drift.html", f"Drift on {day}", drift=measured)


@get("/drift/{day:date}/charts", sync_to_thread=True)
def drift_charts(database: NamedDependency[Database], day: FromPath[date]) -> Response[bytes]:
    html = _drift_page(database, day).read_bytes()
    return Response(html, media_type="text/html", headers={"content-security-policy": DRIFT_POLICY})


def _drift_page(database: Database, day: date) -> Path:
    if not (path := page_path(database.settings.data_dir, day)).exists():
        raise NotFoundException(f"There are no drift charts of that day. `shadow drift --day {day}` draws them.")
    return path


ROUTES = (trends, drift_of_day, drift_charts)
