"""Rules on precision and recall, which have to wait for labels."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta

from shadow.alerts.rules.releases import with_release
from shadow.analysis.metrics.scorecard import Scorecard
from shadow.analysis.monitoring.rate_drift import falls, rate_drift, weekly_rates
from shadow.reports.wording import FORMATS, number, shown, span
from shadow.store.models.changes import Changes
from shadow.store.monitoring.incidents import Incident

WEEK = timedelta(7)
STEPS = {
    "precision": "see in `shadow report` whether there is less fraud or more false positives, and in which segment",
    "recall": "see in `shadow report` in which segment the missed frauds are, and whether another model catches them",
}


def rate_falls(scorecard: Scorecard, changes: Changes, excess: Sequence[Incident]) -> Iterator[Incident]:
    """Extra flags lower precision too, so a fall that begins during `excess` is left to that incident."""
    model, restarts = scorecard.model.name, changes.restarts
    for era in weekly_rates(scorecard, restarts):
        for rate, series in era.items():
            for fall in falls(series, rate):
                opened, week = fall.opened.last, fall.latest
                if rate == "precision" and any(
                    each.opened_on <= opened + WEEK and fall.began <= (each.resolved_on or date.max) for each in excess
                ):
                    continue
                message = (
                    f"For {span(week.first, week.last)} it is {shown(rate, week.figure)}, {week.figure.basis}, against "
                    f"a usual {number(rate, fall.usual)}. It has been low since {fall.began}, by more than chance and "
                    f"late labels explain.\nNext: {STEPS[rate]}."
                )
                resolved = fall.resolved or min((day for day in restarts if day > opened), default=None)
                figures = {"value": week.figure.value, "usual": fall.usual}
                title = f"The {rate} of {model} has fallen"
                # A young week's estimate swings widely, so only the part of its fall that is sure makes it worse.
                size = fall.usual - min(fall.opened.figure.value or 0, week.figure.high or 0)
                incident = Incident(
                    f"{rate}_fall", model, opened, title, message, resolved_on=resolved, figures=figures, size=size
                )
                yield with_release(incident, changes, fall.began)


def drift_note(scorecard: Scorecard, last: date) -> str:
    parts = []
    for rate, drift in rate_drift(scorecard, last - timedelta(6), last).items():
        change = drift.change
        way = ", higher" if (change.low or 0) > 0 else ", lower" if (change.high or 0) < 0 else ""
        parts.append(f"{FORMATS[rate].label} {shown(rate, drift.now)} against {shown(rate, drift.reference)}{way}")
    return f"{scorecard.model.name}, the last 7 days against the 8 weeks before: {'; '.join(parts)}."
