"""What each batch brought: the events passed over, the blank fields and the decisions, all as counts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Self

from sqlalchemy import Connection, delete, func, select
from sqlalchemy.dialects.postgresql import insert

from shadow.store.monitoring.metrics import database_time
from shadow.store.tables.operations import arrivals, file_batches

# So many of the latest batches stay apart. The others are added up by minute, after `BY_MINUTE` by day, and after
# `BY_DAY` only their number of events passed over is kept.
KEPT_APART, BY_MINUTE, BY_DAY = 200, timedelta(minutes=15), timedelta(30)


@dataclass(frozen=True)
class Arrival:
    passed_over: int = 0
    present: Mapping[str, int] = field(default_factory=dict)
    """For each field that was asked for, the transactions that had a value in it."""
    missing: Mapping[str, int] = field(default_factory=dict)
    """Those that had none, if any."""
    decisions: Mapping[str, int] = field(default_factory=dict)
    """The transactions with each value of the decision field."""
    arrived_at: datetime | None = None

    def of_new(self, new: int) -> Self:
        """Count the fields of the new payments only. A later event may hold little, so blanks are put down to those."""
        present = {name: min(count, new) for name, count in self.present.items()}
        return replace(self, present=present, missing={name: new - n for name, n in present.items() if n < new})


_COLUMNS = arrivals.c["passed_over", "present", "missing", "decisions", "arrived_at"]


def record_arrival(connection: Connection, arrival: Arrival) -> None:
    """Adds a row, so that workers do not wait for each other."""
    values = {name: value for name, value in vars(arrival).items() if value is not None}
    number = connection.scalars(insert(arrivals).returning(arrivals.c.id), values).one()
    if number % KEPT_APART == 0:
        _add_up_older(connection, number - KEPT_APART)


def read_arrivals(connection: Connection) -> list[Arrival]:
    """Give those of the last 30 days, newest first."""
    recent = select(*_COLUMNS).where(arrivals.c.arrived_at > func.now() - BY_DAY)
    return [Arrival(*row) for row in connection.execute(recent.order_by(arrivals.c.arrived_at.desc(), -arrivals.c.id))]


def count_passed_over(connection: Connection) -> int:
    return sum(int(connection.scalar(select(func.sum(each.c.passed_over))) or 0) for each in (arrivals, file_batches))


def record_file_batch(connection: Connection, fingerprint: str, passed_over: int) -> None:
    """Safe to repeat."""
    row = insert(file_batches).values(fingerprint=fingerprint, passed_over=passed_over)
    most = func.greatest(file_batches.c.passed_over, passed_over)
    connection.execute(row.on_conflict_do_update(file_batches.primary_key, set_={"passed_over": most}))


def total(batches: Sequence[Arrival]) -> Arrival:
    """Add batches up, as of the first one's time."""
    return Arrival(
        sum(each.passed_over for each in batches),
        _sums(each.present for each in batches),
        _sums(each.missing for each in batches),
        _sums(each.decisions for each in batches),
        min((each.arrived_at for each in batches if each.arrived_at), default=None),
    )


def _sums(counts: Iterable[Mapping[str, int]]) -> Counter[str]:
    sums = Counter[str]()
    for each in counts:
        sums.update(each)
    return sums


def _add_up_older(connection: Connection, last_id: int) -> None:
    now, older = database_time(connection), delete(arrivals).where(arrivals.c.id <= last_id).returning(*_COLUMNS)
    spans: defaultdict[object, list[Arrival]] = defaultdict(list)
    for row in connection.execute(older):
        if now - (time := row.arrived_at) > BY_DAY:
            spans[None].append(Arrival(row.passed_over, arrived_at=time))
        else:
            spans[time.date() if now - time > BY_MINUTE else time.replace(second=0, microsecond=0)].append(
                Arrival(*row)
            )
    # The sums take ids of the deleted rows, and so are added up again next time.
    if sums := [vars(total(batches)) | {"id": last_id - place} for place, batches in enumerate(spans.values())]:
        connection.execute(insert(arrivals), sums)
