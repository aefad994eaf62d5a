"""Fixed limits, each only where the settings give it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl

from shadow.analysis.metrics.latency import latency
from shadow.analysis.metrics.scorecard import Scorecard
from shadow.analysis.monitoring.creep.counts import Counts
from shadow.reports.wording import number, shown
from shadow.store.monitoring.incidents import Incident

# A whole week, so that a limit which is passed every weekend is one incident.
CALM_DAYS = 7

# For each day that can be judged: None within the limit, or else the sentence that says how it was passed, and the
# multiple of the limit that was reached.
Judged = Mapping[date, tuple[str, float] | None]


def review_capacity(counts: Counts, model: str, capacity: int) -> Iterator[Incident]:
    flagged = counts.flagged(model)[:, 0]
    days = {
        counts.day(row): (f"it raised {flagged[row]:,.0f} flags", float(flagged[row]) / capacity)
        if flagged[row] > capacity
        else None
        for row in np.flatnonzero(counts.scored(model)[:, 0]).tolist()
    }
    title = f"{model} flags more than the {capacity:,} a day that can be reviewed"
    step = "review the highest scores first. `shadow thresholds` shows what a higher threshold would miss"
    return _passed("review_capacity", model, days, title, step)


def fpr_limit(scorecard: Scorecard, counts: Counts, limit: float) -> Iterator[Incident]:
    """A day passes the limit when the low end of its interval, or of its bounds, does."""
    model = scorecard.model.name
    scored, flagged = counts.scored(model)[:, 0], counts.flagged(model)[:, 0]
    days: dict[date, tuple[str, float] | None] = {}
    for row in np.flatnonzero(scored).tolist():
        day = counts.day(row)
        days[day] = None
        # Any model that is better than chance flags a larger share of all traffic than of the good part.
        if flagged[row] > limit * scored[row]:
            fpr = scorecard.figures([scorecard.period.only([day])], names=["fpr"])[0]["fpr"]
            days[day] = (f"its FPR was {shown('fpr', fpr)}", fpr.low / limit) if fpr.low and fpr.low > limit else None
    title = f"The FPR of {model} is above {number('fpr', limit)}"
    step = "`shadow report` shows the segments, and `shadow thresholds` what a higher threshold would miss"
    return _passed("fpr_limit", model, days, title, step)


def latency_budget(buckets: pl.DataFrame, model: str, budget: float) -> Iterator[Incident]:
    days = {}
    for (day,), own in buckets.filter(model=model).sort("day").group_by("day", maintain_order=True):
        logged = bool(own["logged"].any())
        found = latency(own.filter(logged=logged), logged, None)
        if found.p99_ms is not None:
            over = (
                f"its p99 was {found.p99_ms:,.1f} ms and its median {found.p50_ms:,.1f} ms, over {found.calls:,} calls"
            )
            days[day] = (over, found.p99_ms / budget) if found.p99_ms > budget else None
    title = f"{model} is over the latency budget of {budget:g} ms"
    return _passed(
        "latency_budget", model, days, title, "check the load on its host, and whether the model has changed"
    )


def _passed(rule: str, model: str, days: Judged, title: str, step: str) -> Iterator[Incident]:
    incident, calm, over = None, 0, 0
    for day, passing in days.items():
        calm = 0 if passing else calm + 1
        if passing:
            sentence, multiple = passing
            opened, over = (incident.opened_on, over + 1) if incident else (day, 1)
            before = f" That makes {over:,} such days since {opened}." if over > 1 else ""
            message = f"On {day} {sentence}.{before}\nNext: {step}."
            incident = Incident(rule, model, opened, title, message, figures={"days": over}, size=multiple)
        elif incident and calm >= CALM_DAYS:
            yield replace(incident, resolved_on=day)
            incident = None
    if incident:
        yield incident
