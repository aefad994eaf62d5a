"""The state of the service, read without touching the transactions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import BigInteger, Connection, func, select

from shadow.analysis.labels.coverage import CoveredPeriod
from shadow.config import Settings
from shadow.store.labels.coverage import read_periods
from shadow.store.labels.join import LabelCounts, count_labels
from shadow.store.models.catalog import versions_in_use
from shadow.store.models.roles import who_decides
from shadow.store.monitoring.arrivals import count_passed_over
from shadow.store.monitoring.runs import Run, last_run, silences
from shadow.store.tables.labels import label_queue
from shadow.store.tables.service import job_runs, rejects
from shadow.store.tables.traffic import failures, model_versions, traffic_hours
from shadow.store.transactions.positions import Gap, Position, read_gaps, read_positions
from shadow.store.transactions.traffic import count_conflicts


@dataclass(frozen=True)
class FailureCount:
    model: str
    reason: str
    transactions: int
    last_hour: datetime


@dataclass(frozen=True)
class ModelInUse:
    id: int
    model: str
    version: str
    threshold: float | None
    role: str
    rules: Sequence[Mapping[str, str]] | None


@dataclass(frozen=True)
class Status:
    transactions: int
    first_time: datetime | None
    last_time: datetime | None
    models: Sequence[ModelInUse]
    roles: str
    failures: Sequence[FailureCount]
    labels: LabelCounts
    labels_not_yet_joined: int
    label_periods: Mapping[str, CoveredPeriod]
    rejects: int
    passed_over: int
    positions: Sequence[Position]
    gaps: Sequence[Gap]
    silences: Mapping[str, timedelta]
    runs: Sequence[Run]
    conflicts: int
    """Payments that came with another payment's id."""


def read_status(connection: Connection, settings: Settings) -> Status:
    hours = traffic_hours.c
    count, first, last = connection.execute(
        select(func.sum(hours.transactions), func.min(hours.first_time), func.max(hours.last_time))
    ).one()
    failed = (
        select(
            model_versions.c.model,
            failures.c.reason,
            func.sum(failures.c.transactions).cast(BigInteger).label("total"),
            func.max(failures.c.hour),
        )
        .join(model_versions, model_versions.c.id == failures.c.version_id)
        .group_by("model", "reason")
        .order_by(func.max(failures.c.hour).desc(), "model", "reason")
        .limit(20)
    )
    jobs = connection.scalars(select(job_runs.c.job).distinct().order_by("job")).all()
    return Status(
        int(count or 0),
        first,
        last,
        [
            ModelInUse(each.id, each.model, each.version, each.threshold, each.role, each.policy.written_rules)
            for each in versions_in_use(connection, settings)
        ],
        who_decides(settings),
        [FailureCount(*row) for row in connection.execute(failed)],
        count_labels(connection),
        connection.scalars(select(func.count(label_queue.c.transaction_id.distinct()))).one(),
        read_periods(connection, settings),
        connection.scalars(select(func.count()).select_from(rejects)).one(),
        count_passed_over(connection),
        list(read_positions(connection, settings.kafka.group_id).values()),
        read_gaps(connection),
        silences(connection),
        [run for job in jobs if (run := last_run(connection, job))],
        sum(count_conflicts(connection).values()),
    )
