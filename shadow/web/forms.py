"""Reads what was typed into a page's form. A wrong box gets a message, and the page is shown again with the input."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from math import inf, isfinite
from typing import Any, TypeVar

import polars as pl

from shadow import limits
from shadow.config.fields import Spelling
from shadow.errors import InputError, ShadowError, UnavailableError
from shadow.masking import mask
from shadow.options import worded
from shadow.readers.values.numbers import either_mark, read_numbers
from shadow.readers.values.rules import Rules, quoted

Word = TypeVar("Word", bound=str)

LABELS = {"first": "From", "last": "To", "as_of": "Labels as of", "reason": "the box for the reason"}


@dataclass
class Form:
    """A form sends its empty boxes too. They read as None, and so does a box with a fault."""

    typed: Mapping[str, Any]
    faults: dict[str, str] = field(default_factory=dict)
    """By the box's name."""

    def text(self, name: str) -> str:
        return str(self.typed.get(name) or "").strip()

    def refuse(self, name: str, message: str) -> None:
        self.faults.setdefault(name, message)

    @contextmanager
    def blaming(self, name: str) -> Iterator[None]:
        """Show a service's refusal at this box."""
        try:
            yield
        except UnavailableError:
            raise
        except ShadowError as error:
            self.refuse(name, mask(worded(error.message, lambda option: LABELS.get(option.name, option.name))))

    def number(self, name: str, lowest: float = -inf, highest: float = inf) -> float | None:
        """Read it as a file's cell is read, so 12,50 and 1,250.00 are understood."""
        if not (typed := self.text(name)):
            return None
        cell, rules = pl.Series([typed]), Rules(Spelling())
        values, reasons = read_numbers(cell, rules)
        value: float | None = values.item()
        if reasons is not None and reasons.item() == either_mark(rules):
            ways = typed.replace(",", ""), typed.replace(",", ".")
            self.refuse(name, f"{quoted(typed)} can be read two ways. Type {' or '.join(map(quoted, ways))}.")
        elif value is None or not isfinite(value):
            self.refuse(name, f"{quoted(typed)} is not a number. Type one such as 12.5.")
        elif value < lowest:
            self.refuse(name, f"Type {lowest:,.10g} or more.")
        elif value > highest:
            self.refuse(name, f"Type {highest:,.0f} or less.")
        return None if name in self.faults else value

    def day(self, name: str, latest: date = date.max) -> date | None:
        if not (typed := self.text(name)):
            return None
        try:
            day = date.fromisoformat(typed)
        except ValueError:
            self.refuse(name, f"{quoted(typed)} is not a date such as 2026-03-01.")
            return None
        with self.blaming(name):
            within_limits(day)
        if day > latest:
            self.refuse(name, f"{day} is still to come.")
        return None if name in self.faults else day

    def days(self, latest: date) -> tuple[date | None, date | None]:
        """Read the boxes `from` and `to`."""
        first, last = self.day("from", latest), self.day("to", latest)
        if first and last and first > last:
            self.refuse("to", f"To is before From, {first}. Swap them.")
            return None, None
        return first, last

    def choice(self, name: str, choices: Sequence[Word]) -> Word | None:
        typed = str(self.typed.get(name) or "")
        if typed and typed not in choices:
            self.refuse(name, f"{quoted(typed)} is not one of {', '.join(choices) or 'any'}.")
        return next((word for word in choices if word == typed), None)


def within_limits(value: date | None) -> date | None:
    if value and not limits.FIRST_YEAR <= value.year <= limits.LAST_YEAR:
        raise InputError(f"{value} is outside the years {limits.FIRST_YEAR} to {limits.LAST_YEAR}.")
    return value
