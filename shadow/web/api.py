"""The JSON API, and the endpoints for probes and Prometheus. The docstrings become the OpenAPI document."""

from dataclasses import dataclass
from datetime import date
from typing import Annotated, Any, Literal

from anyio import to_thread
from litestar import Response, get, post
from litestar.di import NamedDependency
from litestar.exceptions import NotFoundException
from litestar.openapi.spec import OpenAPIMediaType, Operation, RequestBody, Schema
from litestar.params import FromPath, FromQuery, JSONBody, QueryParameter

from shadow import limits
from shadow.alerts.listing import as_data
from shadow.analysis.thresholds.options import Capacity
from shadow.analysis.thresholds.request import ThresholdRequest
from shadow.errors import InputError
from shadow.reports.data import attributes
from shadow.reports.render import render
from shadow.services.prometheus import CONTENT_TYPE, render_metrics
from shadow.store.models.roles import with_roles
from shadow.store.monitoring.dashboard import Listed, list_reports
from shadow.store.monitoring.incidents import Incident, read_incidents
from shadow.store.monitoring.issued import read_report
from shadow.store.monitoring.status import read_status
from shadow.store.transactions.payment import PaymentLookup, find_payment
from shadow.web import actions, explorer
from shadow.web.cache import QueryCache
from shadow.web.database import FINE, Database, readiness
from shadow.web.forms import within_limits
from shadow.web.guard import AnyRequest
from shadow.web.queries import ExplorersQuery, TrendsQuery, report_query

Kind = Literal["daily", "weekly"]
FirstDay = Annotated[date | None, QueryParameter(name="from", description="The first day.")]
LastDay = Annotated[date | None, QueryParameter(name="to", description="The last day. By default, the last whole one.")]
MEDIA = {"json": "application/json", "html": "text/html", "markdown": "text/markdown", "csv": "text/csv"}
MOST_LISTED = 26
# A report's page has its styles inside it, and no script.
REPORT_POLICY = {
    "content-security-policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
}


@dataclass
class Acknowledgement:
    by: str


@dataclass
class Mute:
    by: str
    hours: int = 24


@dataclass
class _FileUpload(Operation):
    def __post_init__(self) -> None:
        kinds = ("application/json", "application/x-ndjson", "text/csv", "application/octet-stream")
        self.request_body = RequestBody({kind: OpenAPIMediaType(Schema()) for kind in kinds})


@get("/api/report", sync_to_thread=True)
def report(
    cache: NamedDependency[QueryCache],
    kind: FromQuery[Kind | None] = None,
    first: FirstDay = None,
    last: LastDay = None,
    as_of: FromQuery[date | None] = None,
    whole_trial: FromQuery[bool] = False,
    format: FromQuery[Literal["json", "html", "markdown", "csv", "text"]] = "json",
) -> Response[bytes]:
    """The report that `shadow report` gives, on the data as it is now."""
    days = within_limits(first), within_limits(last), within_limits(as_of)
    content = cache.fresh(report_query(kind, *days, whole_trial))
    return Response(render(content, format).encode(), media_type=MEDIA.get(format, "text/plain"), headers=REPORT_POLICY)


@get("/api/reports", sync_to_thread=True)
def reports(
    database: NamedDependency[Database], kind: FromQuery[Kind] = "weekly", before: FromQuery[date | None] = None
) -> list[Listed]:
    """The latest 26 issued reports that end before a day."""
    with database.connection() as connection:
        return list_reports(connection, kind, before, MOST_LISTED)


@get("/api/reports/{kind:str}/{last:date}", sync_to_thread=True)
def issued(database: NamedDependency[Database], kind: FromPath[Kind], last: FromPath[date]) -> dict[str, Any]:
    """An issued report, as it was issued."""
    with database.connection() as connection:
        if issued_report := read_report(connection, kind, last):
            return issued_report.content
    raise NotFoundException(f"No {kind} report ends on {last}.")


@get("/api/trends", sync_to_thread=True)
def trends(cache: NamedDependency[QueryCache]) -> dict[str, Any]:
    """Thirteen weeks of each model's figures, by field and value."""
    return dict(cache.fresh(TrendsQuery()))


@get("/api/thresholds", sync_to_thread=True)
def thresholds(
    database: NamedDependency[Database],
    cache: NamedDependency[QueryCache],
    model: FromQuery[str | None] = None,
    threshold: FromQuery[float | None] = None,
    capacity: FromQuery[float | None] = None,
    peak_capacity: FromQuery[float | None] = None,
    false_positive_cost: FromQuery[float | None] = None,
    missed_fraud_fee: FromQuery[float | None] = None,
    first: FirstDay = None,
    last: LastDay = None,
) -> dict[str, Any]:
    """What the live threshold, a given one, a daily capacity and the least cost would have done."""
    explorers = cache.fresh(ExplorersQuery(within_limits(first), within_limits(last)))
    if model:
        database.settings.model(model)
    if capacity is not None and peak_capacity is not None:
        raise InputError("Give capacity or peak_capacity, not both.")
    goal: Capacity = "capacity" if peak_capacity is None else "peak_capacity"
    limit = capacity if peak_capacity is None else peak_capacity
    request = ThresholdRequest({goal: [] if limit is None else [limit]}, (), false_positive_cost, missed_fraud_fee)
    chosen = explorers[model or next(iter(explorers))]
    exploration = explorer.explore(chosen, database.settings, request, goal, threshold)
    first, last = exploration.days
    return {"model": chosen.model.name, "from": first, "to": last, **exploration.options}


@get("/api/incidents", sync_to_thread=True)
def incidents(database: NamedDependency[Database], only_open: FromQuery[bool] = False) -> list[dict[str, Any]]:
    """The incidents on record, oldest first."""
    with database.connection() as connection:
        return [_incident(incident) for incident in read_incidents(connection, only_open=only_open)]


@post("/api/incidents/{number:int}/acknowledge", sync_to_thread=True, status_code=200)
def acknowledge(
    database: NamedDependency[Database], number: FromPath[int], data: JSONBody[Acknowledgement]
) -> dict[str, Any]:
    """Say who is looking into an incident."""
    return _incident(actions.acknowledge(database, number, data.by))


@post("/api/incidents/{number:int}/mute", sync_to_thread=True, status_code=200)
def mute(database: NamedDependency[Database], number: FromPath[int], data: JSONBody[Mute]) -> dict[str, Any]:
    """Send nothing new on the incident's rule and model for so many hours. 0 ends the mute."""
    return _incident(actions.mute(database, number, data.by, data.hours))


@get("/api/payment", sync_to_thread=True)
def payment(database: NamedDependency[Database], id: FromQuery[str]) -> PaymentLookup:
    """A payment's scores, its features, its label and its label events."""
    with database.engine() as engine:
        lookup = find_payment(engine, database.settings, id)
    if not (lookup.payments or lookup.events):
        raise NotFoundException("No payment or label has this id.")
    return lookup


@post("/api/labels", status_code=200, request_max_body_size=limits.LABEL_BODY_BYTES, operation_class=_FileUpload)
async def labels(
    database: NamedDependency[Database],
    request: AnyRequest,
    complete_from: FromQuery[date | None] = None,
    complete_through: FromQuery[date | None] = None,
    source: FromQuery[str | None] = None,
) -> dict[str, list[str]]:
    """Load labels, all or none. The body is a JSON array or any file that `shadow labels` takes. Safe to repeat.

    The period for which chargebacks are complete moves only if both dates are given. `source` is one of
    `labels.covers`.
    """
    dates = within_limits(complete_from), within_limits(complete_through)
    return {"messages": await to_thread.run_sync(actions.load_labels, database, await request.body(), *dates, source)}


@get("/api/status", sync_to_thread=True)
def status(database: NamedDependency[Database]) -> dict[str, Any]:
    """What `shadow status` shows."""
    with database.connection() as connection:
        return vars(read_status(connection, with_roles(connection, database.settings)))


@get("/metrics", sync_to_thread=True)
def metrics(database: NamedDependency[Database]) -> Response[str]:
    """Metrics for Prometheus."""
    with database.engine() as engine:
        return Response(render_metrics(engine, database.settings), media_type=CONTENT_TYPE.partition("; charset")[0])


@get("/healthz")
async def healthz() -> dict[str, str]:
    """Whether the server itself answers. Needs no token."""
    return {"server": "ok"}


@get("/readyz", sync_to_thread=True)
def readyz(
    database: NamedDependency[Database], only: FromQuery[Literal["postgres", "kafka"] | None] = None
) -> Response[dict[str, str]]:
    """503 while Postgres, or the consumer's Kafka, is out of reach. Needs no token."""
    services = readiness(database)
    ready = all(services[name] in FINE for name in ([only] if only else services))
    return Response(services, status_code=200 if ready else 503)


def _incident(incident: Incident) -> dict[str, Any]:
    handling = "acknowledged_by", "acknowledged_at", "muted_until", "muted_by", "muted_at"
    return as_data(incident) | attributes(incident, *handling)


ROUTES = (report, reports, issued, trends, thresholds, incidents, acknowledge, mute, payment, labels, status)
MONITORING_ROUTES = (metrics, healthz, readyz)
