"""Assembles the application: its routes, signing in, and how failures are worded."""

import logging
import re
import time
from dataclasses import dataclass
from importlib.metadata import version
from importlib.resources import files
from typing import Any

from litestar import Litestar, Response, Router, get, post
from litestar.datastructures import Cookie, State
from litestar.di import NamedDependency, Provide
from litestar.exceptions import HTTPException
from litestar.openapi import OpenAPIConfig
from litestar.openapi.plugins import JsonRenderPlugin
from litestar.openapi.spec import Components, SecurityScheme
from litestar.params import URLEncodedBody
from litestar.response import Redirect
from litestar.types import ASGIApp

from shadow import limits
from shadow.errors import InputError, ShadowError, UnavailableError
from shadow.masking import mask
from shadow.options import Option, worded
from shadow.web import (
    api,
    decide,
    disagreements_page,
    explorer_page,
    health,
    incidents_page,
    issued_pages,
    payment,
    promotion_page,
    ramp_page,
    review_pages,
    trends_pages,
)
from shadow.web.access import SESSION_SECONDS, Access
from shadow.web.cache import QueryCache
from shadow.web.database import Database
from shadow.web.guard import FOR_PROGRAMS, AnyRequest, cookie_name, guarded
from shadow.web.layout import Page, page

log = logging.getLogger(__name__)

# A second slash or a backslash would make a browser leave for another site.
_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]*")
_TITLES = {400: "That cannot be used", 404: "Not found", 503: "Waiting for the database"}


@dataclass
class SignIn:
    token: str = ""
    next: str = "/"


@get("/sign-in", sync_to_thread=False)
def sign_in_form(access: NamedDependency[Access], request: AnyRequest) -> Page:
    back = request.query_params.get("next", "/")
    return page(request, "sign_in.html", "Sign in", next=back, wrong=False, open_to_read=access.open_to_read)


@post("/sign-in", sync_to_thread=False)
def sign_in(access: NamedDependency[Access], request: AnyRequest, data: URLEncodedBody[SignIn]) -> Response[Any]:
    if not access.is_token(data.token):
        return page(
            request, "sign_in.html", "Sign in", status=401, next=data.next, wrong=True, open_to_read=access.open_to_read
        )
    secure = request.headers.get("origin", "").startswith("https:")
    value = access.sign_in(time.time())
    cookie = Cookie(cookie_name(request), value=value, max_age=SESSION_SECONDS, httponly=True, secure=secure)
    return Redirect(data.next if _LOCAL_PATH.fullmatch(data.next) else "/", status_code=303, cookies=[cookie])


@post("/sign-out")
async def sign_out(access: NamedDependency[Access], request: AnyRequest) -> Redirect:
    access.sign_out(request.cookies.get(name := cookie_name(request), ""))
    return Redirect("/", status_code=303, cookies=[Cookie(name, value="", max_age=0)])


@get("/style.css", media_type="text/css", sync_to_thread=False)
def style() -> str:
    sheets = files("shadow.reports") / "templates/report.css", files("shadow.web") / "static/dashboard.css"
    return "".join(sheet.read_text("utf-8") for sheet in sheets)


@get("/dashboard.js", media_type="text/javascript", sync_to_thread=False)
def script() -> str:
    return (files("shadow.web") / "static/dashboard.js").read_text("utf-8")


def application(database: Database, cache: QueryCache, access: Access) -> ASGIApp:
    pages = [*review_pages.ROUTES, *trends_pages.ROUTES, *incidents_page.ROUTES, *issued_pages.ROUTES]
    pages += [*decide.ROUTES, explorer_page.thresholds, payment.payment]
    pages += [health.health, sign_in_form, sign_in, sign_out, style, script]
    pages += [*promotion_page.ROUTES, *disagreements_page.ROUTES, ramp_page.ramp]
    openapi = OpenAPIConfig(
        "shadow",
        version("shadow-monitor"),
        path="/api",
        use_handler_docstrings=True,
        # The other renderers load their scripts from a CDN.
        render_plugins=[JsonRenderPlugin()],
        components=Components(security_schemes={"token": SecurityScheme("http", scheme="bearer")}),
        security=[{"token": []}],
    )
    app = Litestar(
        [
            *api.ROUTES,
            ramp_page.ramp_data,
            *api.MONITORING_ROUTES,
            Router("/", route_handlers=pages, include_in_schema=False),
        ],
        dependencies={
            "database": Provide(lambda: database, sync_to_thread=False),
            "cache": Provide(lambda: cache, sync_to_thread=False),
            "access": Provide(lambda: access, sync_to_thread=False),
        },
        state=State({"zone": database.settings.zone}),
        exception_handlers={Exception: _failure},
        openapi_config=openapi,
        request_max_body_size=limits.BODY_BYTES,
        logging_config=None,
        debug=False,
    )
    return guarded(app, access)


def _as_parameter(option: Option) -> str:
    return {"first": "from", "last": "to", "models": "model"}.get(option.name, option.name)


def _failure(request: AnyRequest, error: Exception) -> Response[Any]:
    if isinstance(error, ShadowError):
        status = 400 if isinstance(error, InputError) else 503 if isinstance(error, UnavailableError) else 500
        message = worded(error.message, _as_parameter)
    elif isinstance(error, HTTPException) and error.status_code == 413:
        status, message = 413, f"The body is over {request.route_handler.resolve_request_max_body_size():,} bytes."
    elif isinstance(error, HTTPException) and error.status_code < 500:
        faults = [f"{each.get('key')}: {each.get('message')}" for each in error.extra or ()]  # type: ignore[union-attr]
        status, message = error.status_code, "; ".join(faults) or error.detail
    else:
        log.error("%s %r failed.", request.method, request.scope["path"], exc_info=error)
        status, message = 500, "The server failed. Its log has the details."
    if request.scope["path"].startswith(FOR_PROGRAMS):
        return Response({"error": mask(message)}, status_code=status, media_type="application/json")
    title = _TITLES.get(status, "That failed")
    return page(request, "failure.html", title, status=status, message=mask(message), waits=status == 503)
