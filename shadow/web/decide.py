"""The page on which a meeting acts: it promotes, rolls back, and draws and takes in a sample for analysts."""

from datetime import datetime
from pathlib import Path
from typing import Any

from litestar import Response, get, post
from litestar.datastructures import UploadFile
from litestar.di import NamedDependency
from litestar.exceptions import NotFoundException, PermissionDeniedException
from litestar.params import FromPath, MultipartBody, URLEncodedBody

from shadow import limits
from shadow.errors import InputError
from shadow.reports.chapters.verdict import verdicts
from shadow.services import promote as promotions
from shadow.services.review import draw_sample
from shadow.store.models.roles import read_promotions, standing, who_decides, with_roles
from shadow.web import actions
from shadow.web.access import Access
from shadow.web.cache import QueryCache
from shadow.web.database import Database
from shadow.web.forms import Form
from shadow.web.guard import AnyRequest
from shadow.web.layout import Page, done, download, page
from shadow.web.queries import ReportQuery

SHEETS_KEPT = 10
AT_THE_SAMPLE = "/decide?about=sample#sample"
# A reason of the greatest length, in a script whose every character takes twelve bytes in a form.
REASON_BODY_BYTES = limits.BODY_BYTES + 12 * promotions.LONGEST_REASON
TURNED_OFF = "This dashboard may not promote, roll back or draw a sample. Set server.decisions = true to let it."


@get("/decide", sync_to_thread=True)
def decide(
    database: NamedDependency[Database],
    cache: NamedDependency[QueryCache],
    access: NamedDependency[Access],
    request: AnyRequest,
) -> Page:
    return _page(database, cache, access, request, Form({}))


@post("/decide/champion", sync_to_thread=True, request_max_body_size=REASON_BODY_BYTES)
def change_champion(
    database: NamedDependency[Database],
    cache: NamedDependency[QueryCache],
    access: NamedDependency[Access],
    request: AnyRequest,
    data: URLEncodedBody[dict[str, Any]],
) -> Response[Any]:
    """Promote the form's `model`, or roll back if its button says so."""
    _require(access)
    form, by = Form(data), ""
    with form.blaming("by"):
        by = actions.author(form.text("by"))
    with database.engine() as engine:
        with engine.begin() as connection:
            settings, count = with_roles(connection, database.settings), len(read_promotions(connection))
        # A second click, or a page left open, must not undo a promotion that its reader never saw.
        if form.text("promotions") != str(count):
            form.refuse("page", "The champion has changed since that page was shown, so nothing was done.")
        with form.blaming("page"):
            settings.model(form.text("model"))
        if not form.faults:
            with form.blaming("reason"):
                if form.text("action") == "rollback":
                    change = promotions.roll_back(engine, settings, by, form.text("reason"))
                else:
                    change = promotions.promote(engine, settings, form.text("model"), by, form.text("reason"))
                return done(request, "/decide", [f"{change.model} is the champion now."], by)
    return _page(database, cache, access, request, form)


@post("/decide/sample", sync_to_thread=True)
def draw(
    database: NamedDependency[Database],
    cache: NamedDependency[QueryCache],
    access: NamedDependency[Access],
    request: AnyRequest,
    data: URLEncodedBody[dict[str, Any]],
) -> Response[Any]:
    _require(access)
    form = Form(data)
    days, budget = form.days(database.latest_day()), form.number("budget", 1, limits.REVIEW_BUDGET)
    if budget and not budget.is_integer():
        form.refuse("budget", "Type a whole number.")
    if not form.faults:
        # The sheet is kept, as a sample cannot be drawn twice and a download can be lost.
        database.settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        _folder(database).mkdir(exist_ok=True)
        path = _folder(database) / f"sample-{datetime.now(database.settings.zone):%Y-%m-%d-%H%M%S}.xlsx"
        with form.blaming("from"), database.engine() as engine:
            if path.exists():
                raise InputError("A sample was drawn this very second. Its sheet is listed below.")
            with engine.begin() as connection:
                settings = with_roles(connection, database.settings, days[1])
            said = draw_sample(engine, settings, *days, int(budget) if budget else None, path)
            for old in _sheets(database)[SHEETS_KEPT:]:
                (_folder(database) / old).unlink(missing_ok=True)
            news = [line for line in said.splitlines() if str(path) not in line]
            return done(request, AT_THE_SAMPLE, news + ["Its sheet is the first of those below."] * path.exists())
    return _page(database, cache, access, request, form)


@get("/decide/sheets/{name:str}", sync_to_thread=True)
def sheet(database: NamedDependency[Database], request: AnyRequest, name: FromPath[str]) -> Response[Any]:
    if not request.scope["state"]["signed_in"]:
        return done(request, "/sign-in?next=/decide")
    if name not in _sheets(database):
        raise NotFoundException("There is no such sheet.")
    return download((_folder(database) / name).read_bytes(), name)


@post("/decide/answers", request_max_body_size=limits.LABEL_BODY_BYTES + limits.BODY_BYTES, sync_to_thread=True)
def upload(
    database: NamedDependency[Database],
    cache: NamedDependency[QueryCache],
    access: NamedDependency[Access],
    request: AnyRequest,
    data: MultipartBody[dict[str, Any]],
) -> Response[Any]:
    """Whoever has the token may do this, as they may post the same sheet to the API."""
    form, file = Form({}), data.get("sheet")
    with form.blaming("sheet"):
        if not isinstance(file, UploadFile):
            raise InputError("Choose the sheet that the analysts filled in.")
        return done(request, AT_THE_SAMPLE, actions.load_sheet(database, file.file.read(), file.filename or "The file"))
    return _page(database, cache, access, request, form)


def _page(database: Database, cache: QueryCache, access: Access, request: AnyRequest, form: Form) -> Page:
    report, current = cache.latest(ReportQuery())
    with database.connection() as connection:
        settings, history = with_roles(connection, database.settings), read_promotions(connection)
    return page(
        request,
        "decide.html",
        "Decide",
        current=current,
        form=form,
        report=report,
        verdicts=verdicts(report),
        objections={name: promotions.objection(report, name) for name in report.comparisons},
        roles=who_decides(settings),
        history=history,
        undoable=next((each for each in standing(history)[-1:] if each.model == settings.champion), None),
        turned_off="" if access.may_decide else TURNED_OFF,
        longest_reason=promotions.LONGEST_REASON,
        sheets=_sheets(database),
        most_bytes=limits.LABEL_BODY_BYTES,
        traffic=database.traffic(),
    )


def _require(access: Access) -> None:
    if not access.may_decide:
        raise PermissionDeniedException(TURNED_OFF)


def _folder(database: Database) -> Path:
    return database.settings.data_dir / "samples"


def _sheets(database: Database) -> list[str]:
    """List the newest first."""
    return sorted((path.name for path in _folder(database).glob("sample-????-??-??-??????.xlsx")), reverse=True)


ROUTES = (decide, change_champion, draw, sheet, upload)
