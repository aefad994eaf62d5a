"""The page that lists the incidents, and acknowledges and mutes them."""

from typing import Any

from litestar import Response, get, post
from litestar.di import NamedDependency
from litestar.params import FromPath, URLEncodedBody

from shadow import limits
from shadow.store.monitoring.incidents import read_incidents
from shadow.web import actions
from shadow.web.database import Database
from shadow.web.forms import Form
from shadow.web.guard import AnyRequest
from shadow.web.layout import Page, done, page

MOST_RESOLVED = 50
HOURS_IN = {"hours": 1, "days": 24}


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


ROUTES = (incidents, update_incident)
