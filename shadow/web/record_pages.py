"""The pages that list what is stored: incidents, issued reports and drift charts."""

import re
from datetime import date
from pathlib import Path
from typing import Any

from litestar import Response, get, post
from litestar.di import NamedDependency
from litestar.exceptions import NotFoundException
from litestar.params import FromPath, URLEncodedBody

from shadow import limits
from shadow.reports.render import templates
from shadow.reports.wording import VERDICTS
from shadow.services.drift.refresh import page_path
from shadow.services.issue import report_path, with_issue_date
from shadow.store.monitoring.dashboard import list_reports
from shadow.store.monitoring.drift import read_drift
from shadow.store.monitoring.incidents import read_incidents
from shadow.store.monitoring.issued import read_report
from shadow.web import actions
from shadow.web.api import REPORT_POLICY, Kind
from shadow.web.database import Database
from shadow.web.forms import Form
from shadow.web.guard import AnyRequest
from shadow.web.layout import Page, done, download, page

MOST_RESOLVED = 50
MOST_REPORTS = 14
HOURS_IN = {"hours": 1, "days": 24}
# Evidently's page runs scripts on users' text. In the sandbox it has no origin, and none of the dashboard's rights.
DRIFT_POLICY = (
    "sandbox allow-scripts; default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; "
    "img-src data: blob:; font-src data:; form-action 'none'; frame-ancestors 'self'"
)
_SAVED_POLICY = re.compile(r'<meta http-equiv="Content-Security-Policy"[^>]*>')


@get("/incidents", sync_to_thread=True)
def incidents(database: NamedDependency[Database], request: AnyRequest) -> Page:
    return _incidents(database, request, Form({}), None)


@post("/incidents/{number:int}", sync_to_thread=True)
def update_incident(
    database: NamedDependency[Database],
    request: AnyRequest,
    number: FromPath[int],
    data: URLEncodedBody[dict[str, Any]],
) -> Response[Any]:
    form, by, hours = Form(data), "", 0.0
    action = form.choice("action", ("acknowledge", "mute", "unmute"))
    with form.blaming("by"):
        by = actions.author(form.text("by"))
    if action == "mute":
        unit = HOURS_IN[form.choice("unit", list(HOURS_IN)) or "hours"]
        if not (hours := unit * (form.number("length", 0, limits.MUTE_HOURS / unit) or 0)):
            form.refuse("length", "Type how long, as a number above 0.")
    if form.faults:
        return _incidents(database, request, form, number)
    if action in ("mute", "unmute"):
        actions.mute(database, number, by, hours)
    else:
        actions.acknowledge(database, number, by)
    return done(request, f"/incidents#incident-{number}", author=by)


def _incidents(database: Database, request: AnyRequest, form: Form, posted: int | None) -> Page:
    """`form` is that of the incident whose number is `posted`."""
    with database.connection() as connection:
        newest_first = read_incidents(connection)[::-1]
    still_open = [incident for incident in newest_first if not incident.resolved_on]
    resolved = [incident for incident in newest_first if incident.resolved_on][:MOST_RESOLVED]
    values: dict[str, Any] = {
        "still_open": still_open,
        "resolved": resolved,
        "posted": posted,
        "traffic": database.traffic(),
    }
    return page(request, "incidents.html", "Incidents", form=form, **values)


@get("/reports", sync_to_thread=True)
def reports(database: NamedDependency[Database], request: AnyRequest) -> Page:
    form = Form(request.query_params)
    before = form.day("before")
    with database.connection() as connection:
        listed = {kind: list_reports(connection, kind, before, MOST_REPORTS + 1) for kind in ("weekly", "daily")}
    return page(
        request, "reports.html", "Issued reports", form=form, listed=listed, most=MOST_REPORTS, verdicts=VERDICTS
    )


@get("/reports/{kind:str}/{last:date}", sync_to_thread=True)
def issued(
    database: NamedDependency[Database], request: AnyRequest, kind: FromPath[Kind], last: FromPath[date]
) -> Response[Any]:
    """The page has the styles of the version that issued it, so it gets a few controls in place of our frame."""
    settings = database.settings
    with database.connection() as connection:
        report = read_report(connection, kind, last)
    if report is None:
        raise NotFoundException(f"No {kind} report ends on {last}.")
    if "save" in request.query_params:
        return download(with_issue_date(report, settings).encode(), report_path(settings, kind, last).name)
    html = with_issue_date(report, settings, templates("shadow.web").get_template("issued.html").render())
    # Its own policy, which is for a saved copy, would stop the script behind Print.
    headers = {name: f"{policy}; script-src 'self'" for name, policy in REPORT_POLICY.items()}
    return Response(_SAVED_POLICY.sub("", html, 1), media_type="text/html", headers=headers)


@get("/drift/{day:date}", sync_to_thread=True)
def drift(database: NamedDependency[Database], request: AnyRequest, day: FromPath[date]) -> Page:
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


ROUTES = (incidents, update_incident, reports, issued, drift, drift_charts)
