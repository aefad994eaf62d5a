"""Lays a report out in one of its formats."""

import re
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from shadow.analysis.report.content import Report
from shadow.errors import InputError
from shadow.reports.chapters import document
from shadow.reports.csv_rows import as_csv
from shadow.reports.data import as_json
from shadow.reports.document import Document
from shadow.reports.drawing import Plot
from shadow.reports.readings import readings
from shadow.reports.terminal import as_text
from shadow.reports.wording import printable

if TYPE_CHECKING:
    from jinja2 import Environment

_DATE, _TIME = re.compile(r"\b\d{4}-\d\d-\d\d\b"), r"<time>\g<0></time>"


def render(report: Report, format: str) -> str:
    if format not in _RENDERERS:
        raise InputError(f'There is no report format "{format}". Choose from {", ".join(_RENDERERS)}.')
    return _RENDERERS[format](report)


def lay_out(page: Document, format: str) -> str:
    """Give a document as "text", "html" or "markdown"."""
    if format == "text":
        return as_text(page)
    markdown = format == "markdown"
    return templates(markdown=markdown).get_template("report.md" if markdown else "report.html").render(page=page)


def _markdown_text(value: object) -> str:
    """Escape markup. Angle brackets become entities, which no renderer or chat tool takes for a tag."""
    escaped = re.sub(r"[\\`*_\[\]|~#$]|^[-+=]|:(?=//)", r"\\\g<0>", printable(str(value)))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _html_text(value: object) -> object:
    return value if isinstance(value, float) or hasattr(value, "__html__") else printable(str(value))


@cache
def templates(*packages: str, markdown: bool = False) -> "Environment":
    """Give the report's templates, and those of these packages, which may use its macros."""
    import jinja2
    from markupsafe import Markup, escape

    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(name) for name in (*packages, "shadow.reports")]),
        autoescape=not markdown,
        undefined=jinja2.StrictUndefined,
        finalize=_markdown_text if markdown else _html_text,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    if not markdown:
        # Dates are marked so that no line breaks inside one.
        environment.filters["dates"] = lambda text: Markup(_DATE.sub(_TIME, str(escape(printable(text)))))
        environment.globals |= {"Plot": Plot, "readings": readings}
    return environment


_RENDERERS: dict[str, Callable[[Report], str]] = {
    "text": lambda report: lay_out(document(report), "text"),
    "json": as_json,
    "html": lambda report: lay_out(document(report), "html"),
    "markdown": lambda report: lay_out(document(report), "markdown"),
    "csv": as_csv,
}
