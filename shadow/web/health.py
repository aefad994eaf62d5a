"""The Health page. It looks for itself, as the jobs that raise incidents may be among what has stopped."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from math import ceil
from typing import Any

import polars as pl
from litestar import get
from litestar.di import NamedDependency
from sqlalchemy import Connection

from shadow.alerts.rules.service import FEWEST_REJECTS
from shadow.alerts.wording import lasting, plain
from shadow.config import Settings
from shadow.domain.columns import score
from shadow.domain.figure import counted
from shadow.reports.operations import status_lines
from shadow.scheduler.faults import job_faults
from shadow.store.models.roles import with_roles
from shadow.store.monitoring.health import last_failure, latest_payments
from shadow.store.monitoring.incidents import Incident, read_incidents
from shadow.store.monitoring.runs import ALIVE_FOR
from shadow.store.monitoring.status import Status, read_status
from shadow.store.transactions.rejects import count_causes
from shadow.web.database import FINE, Database, readiness
from shadow.web.guard import AnyRequest
from shadow.web.layout import Page, page

# A nightly file is up to two days behind just before the next one comes.
STALE_TRAFFIC = timedelta(2)
# A model has stopped if it scored under half of its latest 50 payments. For one with a sample, those take more rows.
EXPECTED_SCORES, MOST_ROWS = 50, 5000


@get("/health", sync_to_thread=True)
def health(database: NamedDependency[Database], request: AnyRequest) -> Page:
    services, lines, empty = readiness(database), [], False
    problems = [f"{name.capitalize()} is {state}." for name, state in services.items() if "out of reach" in state]
    incidents: list[Incident] = []
    if services["postgres"] == "ok":
        now = datetime.now(database.settings.zone)
        with database.engine() as engine, engine.begin() as connection:
            settings = with_roles(connection, database.settings)
            status = read_status(connection, settings)
            problems += [*_feeds(connection, status, now), *_models(connection, settings)]
            problems += _jobs(status, job_faults(engine, settings, now))
            incidents = [incident for incident in read_incidents(connection, only_open=True) if not incident.model]
        lines, empty = list(status_lines(status)), not status.transactions
    values: dict[str, Any] = {"lines": lines, "problems": problems, "incidents": incidents, "empty": empty}
    return page(request, "health.html", "Health", services=services, fine=FINE, **values)


def _feeds(connection: Connection, status: Status, now: datetime) -> Iterator[str]:
    if status.last_time and now - status.last_time > STALE_TRAFFIC:
        yield (
            f"The newest payment is {lasting(now - status.last_time)} old, so no figure is about today. "
            "Check the consumer, or whatever runs `shadow ingest`."
        )
    if status.rejects >= FEWEST_REJECTS or status.rejects > status.transactions:
        (commonest,) = count_causes(connection, 1)
        yield (
            f"{counted(status.rejects, 'message')} or row{'s' * (status.rejects > 1)} could not be read, and no figure "
            f"counts them. The most common cause: {plain(commonest.cause)} `shadow rejects` lists them."
        )
    if status.transactions and not (status.labels.matched or status.labels_not_yet_joined):
        yield "No payment has a chargeback or another label, so no fraud is known. Load them with `shadow labels`."


def _models(connection: Connection, settings: Settings) -> Iterator[str]:
    spans = {name: min(ceil(EXPECTED_SCORES / model.sample), MOST_ROWS) for name, model in settings.models.items()}
    payments = latest_payments(connection, max(spans.values()), settings.timezone)
    for name, model in settings.models.items():
        latest = payments.head(spans[name])
        scored = latest.get_column(score(name), default=pl.Series()).count()
        expected = model.sample * latest.height
        # Chance alone can leave a small sample short.
        if scored < expected / 2 and (model.sample == 1 or expected >= EXPECTED_SCORES / 2):
            failure = last_failure(connection, name)
            cause = (
                f"Its latest failure: {plain(failure).rstrip('.')}."
                if failure
                else "If it is new, restart the consumer."
            )
            yield (
                f"{name} has stopped scoring: it has a score for {scored:,} of the latest "
                f"{counted(latest.height, 'payment')}. {cause} `shadow check` tries it."
            )


def _jobs(status: Status, faults: dict[str, str]) -> Iterator[str]:
    silence = status.silences.get("scheduler")
    if silence is None or silence >= ALIVE_FOR:
        state = "has never run" if silence is None else f"stopped {lasting(silence)} ago"
        yield f"The scheduler {state}, so no report is issued and no alert is sent. `shadow up` runs it."
    killed = {run.job: "was stopped half way." for run in status.runs if run.outcome == "interrupted"}
    for job, fault in sorted((killed | faults).items()):
        yield f"The job {job} {plain(fault)} `shadow run {job}` tries it again."
