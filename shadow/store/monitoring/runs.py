"""The record of job runs, and the services' signs of life."""

import socket
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection, case, func, select, update
from sqlalchemy.dialects.postgresql import insert

from shadow.store.db.locks import is_held
from shadow.store.tables.service import heartbeats, job_runs

HEARTBEAT_SECONDS = 10
ALIVE_FOR = timedelta(seconds=45)


@dataclass(frozen=True)
class Run:
    job: str
    started_at: datetime
    finished_at: datetime | None
    outcome: str
    """running, succeeded, failed or interrupted."""
    summary: str | None


def job_lock(job: str) -> str:
    return f"job {job}"


def start_run(connection: Connection, job: str, now: datetime) -> int:
    """Call with the job's lock held: any run still open then belongs to a process that died."""
    connection.execute(update(job_runs).filter_by(job=job, outcome="running").values(outcome="interrupted"))
    run = insert(job_runs).values(job=job, outcome="running", started_at=now).returning(job_runs.c.id)
    return int(connection.scalars(run).one())


def finish_run(connection: Connection, run: int, outcome: str, summary: str) -> None:
    connection.execute(
        update(job_runs).filter_by(id=run).values(outcome=outcome, summary=summary, finished_at=func.now())
    )


def latest_runs(connection: Connection, job: str, most: int, outcomes: Sequence[str] = ()) -> list[Run]:
    """List the newest first. With `outcomes`, only the runs that ended so."""
    # A process that is killed cannot record it, but its lock goes with it.
    runs, stored = job_runs.c, job_runs.c.outcome
    outcome = case((stored != "running", stored), (is_held(job_lock(job)), stored), else_="interrupted")
    query = select(runs.job, runs.started_at, runs.finished_at, outcome, runs.summary).filter_by(job=job)
    if outcomes:
        query = query.where(outcome.in_(outcomes))
    return [Run(*row) for row in connection.execute(query.order_by(runs.id.desc()).limit(most))]


def last_run(connection: Connection, job: str, *outcomes: str) -> Run | None:
    return next(iter(latest_runs(connection, job, 1, outcomes)), None)


def beat(connection: Connection, service: str) -> None:
    row = insert(heartbeats).values(service=service, host=socket.gethostname(), seen_at=func.now())
    connection.execute(row.on_conflict_do_update(heartbeats.primary_key, set_={"seen_at": func.now()}))


def silences(connection: Connection, *, this_host: bool = False) -> dict[str, timedelta]:
    """Say how long ago each service that has ever run last gave a sign of life."""
    silence = (func.now() - func.max(heartbeats.c.seen_at)).label("silence")
    query = select(heartbeats.c.service, silence).group_by("service")
    if this_host:
        query = query.filter_by(host=socket.gethostname())
    return {row.service: row.silence for row in connection.execute(query)}
