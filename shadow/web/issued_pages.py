"""The list of the issued reports, and each of them as it was issued."""

import re
from datetime import date
from typing import Any

from litestar import Response, get
from litestar.di import NamedDependency
from litestar.exceptions import NotFoundException
from litestar.params import FromPath

from shadow.reports.render import templates
from shadow.reports.wording import VERDICTS
from shadow.services.issue import report_path, with_issue_date
from shadow.store.monitoring.dashboard import list_reports
from shadow.store.monitoring.issued import read_report
from shadow.web.api import REPORT_POLICY, Kind
from shadow.web.database import Database
from shadow.web.forms import Form
from shadow.web.guard import AnyRequest
from shadow.web.layout import Page, download, page

MOST_REPORTS = 14
_SAVED_POLICY = re.compile(r'<meta http-equiv="Content-Security-Policy"[^>]*>')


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


ROUTES = (reports, issued)
