"""The days that a report covers."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Literal, Self

from shadow.errors import InputError
from shadow.options import Option

Kind = Literal["daily", "weekly", "period", "file"]

DAYS = {"daily": 1, "weekly": 7}
LONGEST_WINDOW = timedelta(3660)
# Trends go back 13 weeks. So do thresholds by default, as the last week alone has too few labels to choose by.
TREND_DAYS = 91


@dataclass(frozen=True)
class Window:
    """Whatever is None is filled in from the traffic."""

    kind: Kind | None = None
    first: date | None = None
    last: date | None = None
    """Both are included."""
    as_of: date | None = None
    """Only the labels that were reported by the end of this day count."""
    verdict_from: date | None = None
    """None: from the start of the comparison."""
    whole_trial: bool = False
    """The verdict goes back to the start of the comparison even if `first` is given."""

    @property
    def fixed_last(self) -> date | None:
        """The last day, where it does not depend on the traffic."""
        if self.last is None and self.first and self.kind in DAYS:
            return self.first + timedelta(DAYS[self.kind] - 1)
        return self.last

    def filled(self, first_day: date, last_whole_day: date, days_back: int | None = None) -> Self:
        """End on the last whole day of traffic, and cover a week unless something says otherwise.

        With `days_back`, a window that has no start covers so many days, or all since the first traffic.
        """
        last = self.fixed_last or max(min(last_whole_day, self.as_of or date.max), self.first or date.min)
        if days_back:
            first = self.first or max(min(first_day, last), last - timedelta(days_back - 1))
        else:
            first = self.first or last - timedelta(DAYS[self.kind or "weekly"] - 1)
        if first > last:
            raise InputError(Option("first"), f" {first} is after ", Option("last"), f" {last}.")
        if last - first > LONGEST_WINDOW:
            raise InputError(f"A report covers at most {LONGEST_WINDOW.days} days; {first} to {last} is more.")
        kind = self.kind or ("period" if self.first else "weekly")
        return replace(self, kind=kind, first=first, last=last, verdict_from=None if self.whole_trial else self.first)
