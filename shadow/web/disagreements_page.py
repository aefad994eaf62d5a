"""The page that lists and filters the payments on which two models disagree, and its download."""

from dataclasses import dataclass
from datetime import date
from typing import Any

import polars as pl
from litestar import Response, get
from litestar.di import NamedDependency
from sqlalchemy import Engine

from shadow.config import Settings
from shadow.domain.columns import SEGMENT, names, segment
from shadow.domain.window import Window
from shadow.reports.chapters.disagreement import STATE_NAMES, traits_section
from shadow.reports.disagreements import listing, spreadsheet
from shadow.reports.wording import span
from shadow.services.disagreements import Disagreements, stored_disagreements
from shadow.web.cache import QueryCache
from shadow.web.database import Database
from shadow.web.forms import Form
from shadow.web.guard import AnyRequest
from shadow.web.layout import download, page

MOST_CHOICES = 50


@dataclass(frozen=True)
class DisagreementsQuery:
    first: date | None
    last: date | None

    def run(self, engine: Engine, settings: Settings) -> Disagreements:
        return stored_disagreements(engine, settings, Window(None, self.first, self.last))


@get("/disagreements", sync_to_thread=True)
def disagreements(
    database: NamedDependency[Database], cache: NamedDependency[QueryCache], request: AnyRequest
) -> Response[Any]:
    form, stored = Form(request.query_params), None
    values: dict[str, Any] = {"form": form, "traffic": database.traffic(), "choices": {}, "sections": []}
    query = DisagreementsQuery(*form.days(database.latest_day()))
    with form.blaming("from"):
        stored = cache.fresh(query)
    if stored and stored.rows:
        name = form.choice("challenger", list(stored.rows)) or next(iter(stored.rows))
        values["choices"] = _choices(stored, name)
        rows, models = stored.rows[name].filter(*_filters(form, stored, name)), (stored.champion, name)
        if form.text("download") and not form.faults:
            content = spreadsheet(rows, models, database.settings.timezone)
            return download(content, f"disagreements-{stored.first}-to-{stored.last}.csv")
        days = span(stored.first, stored.last)
        values["sections"] = [*traits_section(stored.traits[name]), listing(rows, models, days)]
    return page(request, "disagreements.html", "Disagreements", **values)


def _choices(stored: Disagreements, name: str) -> dict[str, tuple[str, dict[str, str]]]:
    """Give each list of the form: by its parameter, its label and the words for its values."""
    rows = stored.rows[name]
    choices = {"challenger": ("Challenger", {each: each for each in stored.rows})} if len(stored.rows) > 1 else {}
    choices["flagged_by"] = "Flagged only by", {"": "either", stored.champion: stored.champion, name: name}
    choices["label"] = "Label", {"": "any"} | STATE_NAMES
    for field in names(rows, SEGMENT):
        commonest = rows[segment(field)].drop_nulls().value_counts(sort=True).to_series().head(MOST_CHOICES)
        choices[segment(field)] = field, {"": "any"} | {value: value for value in sorted(commonest)}
    return choices


def _filters(form: Form, stored: Disagreements, name: str) -> list[pl.Expr]:
    equal = {
        "flagged_by": form.choice("flagged_by", [stored.champion, *stored.rows]),
        "state": form.choice("label", list(STATE_NAMES)),
    }
    equal |= {column: form.typed.get(column) for column in map(segment, names(stored.rows[name], SEGMENT))}
    filters = [pl.lit(True), *(pl.col(column) == pl.lit(value) for column, value in equal.items() if value)]
    if least := form.number("amount", lowest=0):
        filters.append(pl.col("amount").abs() >= least)
    return filters


ROUTES = (disagreements,)
