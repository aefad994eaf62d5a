"""Puts a page into the dashboard's frame."""

from collections.abc import Sequence
from typing import Any

from litestar import Response
from litestar.response import Redirect

from shadow.reports.render import templates
from shadow.web.access import Session
from shadow.web.forms import Form
from shadow.web.guard import AnyRequest, sign_in_address

MENU = {
    "/": "Overview",
    "/comparison": "Comparison",
    "/disagreements": "Disagreements",
    "/trends": "Trends",
    "/thresholds": "Thresholds",
    "/ramp": "Ramp",
    "/decide": "Decide",
    "/incidents": "Incidents",
    "/reports": "Reports",
    "/payment": "Payment",
    "/health": "Health",
}
Page = Response[str]


def page(
    request: AnyRequest, template: str, title: str, *, status: int = 200, current: bool = True, **values: Any
) -> Page:
    """Render a template. `current=False` adds a note that newer data has come since the figures were worked out."""
    state, zone = request.scope["state"], request.app.state.zone
    session: Session = state.get("session") or Session(0, "")
    news, session.news = session.news, []
    form = values.setdefault("form", Form(request.query_params))
    values |= {"menu": MENU, "title": title, "current": current, "news": news, "author": session.name}
    values |= {"path": "/" + request.scope["path"].split("/")[1], "parameters": request.query_params}
    values |= {"signed_in": state.get("signed_in", False), "sign_in": sign_in_address(request), "blank": Form({})}
    values |= {"zone": zone, "clock": lambda time: f"{time.astimezone(zone):%Y-%m-%d %H:%M %Z}"}
    html = templates("shadow.web").get_template(template).render(values)
    return Response(html, status_code=400 if form.faults else status, media_type="text/html")


def done(request: AnyRequest, address: str, news: Sequence[str] = (), author: str = "") -> Redirect:
    """Answer a write with a page that can be reloaded without repeating it."""
    if session := request.scope["state"].get("session"):
        session.news, session.name = list(news), author or session.name
    return Redirect(address, status_code=303)


def download(content: bytes, name: str) -> Response[bytes]:
    """`name` must be ours, and plain ASCII."""
    headers = {"content-disposition": f'attachment; filename="{name}"'}
    return Response(content, media_type="application/octet-stream", headers=headers)
