"""Finds the jobs and runs one, under its lock and on the record."""

import importlib.util
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from sqlalchemy import Engine

from shadow.bundled import bundled
from shadow.config import Settings
from shadow.errors import InputError, ShadowError
from shadow.masking import mask
from shadow.scheduler.context import Context
from shadow.scheduler.cron import Crontab
from shadow.store.database import database_errors
from shadow.store.db.locks import locked
from shadow.store.models.roles import with_roles
from shadow.store.monitoring.runs import finish_run, job_lock, start_run

OFF = "off"


@dataclass(frozen=True)
class Job:
    name: str
    schedule: str
    """A crontab line, or `OFF`."""
    run: Callable[[Context], str]


def find_jobs(schedule: Mapping[str, str]) -> dict[str, Job]:
    """`schedule` is that section of the settings, which overrides each job's default."""
    jobs = {}
    schedules = {name.replace("_", "-"): line for name, line in schedule.items()}
    for path in sorted(bundled("jobs").glob("[a-z]*.py")):
        spec = importlib.util.spec_from_file_location(f"shadow_job_{path.stem}", path)
        assert spec and spec.loader
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        name = path.stem.replace("_", "-")
        jobs[name] = Job(name, schedules.pop(name, module.SCHEDULE), module.run)
    for name in schedules:
        raise InputError(f'[schedule] names "{name}", which is not a job. The jobs are: {", ".join(jobs)}.')
    return jobs


def find_job(schedule: Mapping[str, str], name: str) -> Job:
    jobs = find_jobs(schedule)
    if job := jobs.get(name.replace("_", "-")):
        return job
    raise InputError(f'There is no job "{name}". The jobs are: {", ".join(jobs)}.')


def scheduled_jobs(schedule: Mapping[str, str], zone: ZoneInfo) -> dict[Job, Crontab]:
    """The jobs that are not off. Raises InputError for a wrong line."""
    return {job: Crontab(job.schedule, zone) for job in find_jobs(schedule).values() if job.schedule != OFF}


def run_job(
    engine: Engine,
    settings: Settings,
    job: Job,
    due: Callable[[datetime], Sequence[datetime]] = lambda now: [now],
    now: datetime | None = None,
) -> str | None:
    """Run the job and return its summary, or None if it is running elsewhere or nothing is due.

    `due` is asked with the lock held, so of two schedulers only one finds a time due.
    """
    now = now or datetime.now(settings.zone)
    with locked(engine, job_lock(job.name), wait=False) as acquired:
        if not acquired or not (times := due(now)):
            return None
        with engine.begin() as connection:
            run = start_run(connection, job.name, now)
            settings = with_roles(connection, settings)
        outcome, summary = "interrupted", ""
        try:
            with database_errors():
                summary = job.run(Context(settings, engine, now, times))
            outcome = "succeeded"
            return summary
        except Exception as error:
            outcome, summary = "failed", str(error) if isinstance(error, ShadowError) else mask(repr(error))[:500]
            raise
        finally:
            with engine.begin() as connection:
                finish_run(connection, run, outcome, mask(summary))
