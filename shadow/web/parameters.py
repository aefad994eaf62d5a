"""Reads a page's query parameters. A form sends its empty fields too, and those count as absent."""

from collections.abc import Sequence
from datetime import date
from typing import TypeVar

from shadow.alerts.wording import plain
from shadow.errors import InputError
from shadow.web.forms import within_limits
from shadow.web.guard import AnyRequest

Word = TypeVar("Word", bound=str)


def text(request: AnyRequest, name: str) -> str:
    return str(request.query_params.get(name, "")).strip()


def number(request: AnyRequest, name: str) -> float | None:
    try:
        return float(typed) if (typed := text(request, name)) else None
    except ValueError:
        raise InputError(f'{name}: "{plain(typed, 40)}" is not a number such as 0.5.') from None


def day(request: AnyRequest, name: str) -> date | None:
    try:
        return within_limits(date.fromisoformat(typed)) if (typed := text(request, name)) else None
    except ValueError:
        raise InputError(f'{name}: "{plain(typed, 40)}" is not a date such as 2026-03-01.') from None


def choice(request: AnyRequest, name: str, choices: Sequence[Word]) -> Word | None:
    typed = text(request, name)
    if typed and typed not in choices:
        raise InputError(f'{name}: "{plain(typed, 40)}" is not one of {", ".join(choices) or "any"}.')
    return next((word for word in choices if word == typed), None)
