"""Rules that look at single hours, the unfinished day's included."""

from collections.abc import Iterator

from shadow.alerts.rules.releases import with_release
from shadow.alerts.wording import plain
from shadow.analysis.monitoring.hours import Break, Hour, flag_breaks, outages
from shadow.store.models.changes import Changes
from shadow.store.monitoring.incidents import Incident

SOME_SCORED = 0.25


def flag_break(model: str, counts: list[Hour], changes: Changes) -> Iterator[Incident]:
    for found in flag_breaks(counts, changes.restarts):
        up = found.seen > found.usual
        step = (
            "look for a broken feature or a release at that hour. A sudden attack looks the same, so review a few of "
            "the flags before loosening anything"
            if up
            else "look for a broken feature or a release at that hour. Until then fraud may be going through"
        )
        message = (
            f"It raised {found.seen:,.0f} flags from {_time(found.began)} to the hour of {_time(found.last)}, where "
            f"about {found.usual:,.0f} are usual. That is far beyond chance.\nNext: {step}."
        )
        title = f"The flags of {model} have {'jumped' if up else 'collapsed'}"
        incident = _incident("flag_break", model, found, title, message, found.lately if up else None)
        yield with_release(incident, changes, found.began.day)


def model_failing(model: str, counts: list[Hour], sample: float, reason: str | None) -> Iterator[Incident]:
    for found in outages(counts, sample):
        message = (
            f"From {_time(found.began)} to the hour of {_time(found.last)} it scored {found.seen:,.0f} transactions, "
            f"of about {found.usual:,.0f} that it usually would: {found.usual - found.seen:,.0f} went unscored.\n"
            + (f"Its latest failure: {plain(reason)}\n" if reason and not found.resolved else "")
            + "Next: `shadow check` tries it on real messages, and `shadow backtest` scores what it missed."
        )
        # Going from half of the traffic to none is one step worse.
        size = 1 / (found.lately + SOME_SCORED)
        yield _incident("model_failing", model, found, f"{model} has stopped scoring", message, size)


def _incident(rule: str, model: str, found: Break, title: str, message: str, size: float | None) -> Incident:
    figures = {"since": _time(found.began), "seen": found.seen, "usual": round(found.usual, 1)}
    resolved = found.resolved.day if found.resolved else None
    return Incident(rule, model, found.opened.day, title, message, resolved_on=resolved, figures=figures, size=size)


def _time(hour: Hour) -> str:
    return f"{hour.day} {hour.hour:02}:00"
