"""The sampled days, and what each is compared with."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import TypeVar

from sqlalchemy import Connection

from shadow.analysis.monitoring.drift import ColumnDrift, DayDrift, State
from shadow.analysis.monitoring.drift.bins import Bins
from shadow.analysis.monitoring.drift.samples import FEWEST, Sample, reference_days
from shadow.analysis.monitoring.drift.shifts import judge, pair
from shadow.config import Settings
from shadow.domain.columns import FEATURE, VERSION, score
from shadow.domain.figure import counted
from shadow.store.models.catalog import read_versions
from shadow.store.monitoring.drift import digested_days, read_importance, read_sample

Value = TypeVar("Value")

# Raise it with a change to how drift is judged, so that stored days are measured again.
METHOD = 2
# A day is in the first of these states that any of its columns is in.
STATES: Mapping[State, str] = {
    "drifted": "drifted",
    "stable": "stable",
    "reference": "still gathering a reference",
    "too_few": "with too few values to tell",
    "no_data": "without data",
}


@dataclass(frozen=True)
class MonitoredColumn:
    key: str
    subject: ColumnDrift
    reference: list[date]


class SampledDays:
    def __init__(self, connection: Connection, settings: Settings) -> None:
        self._connection, self._settings = connection, settings
        self._days = digested_days(connection, settings.timezone)
        self._versions, self._importance = read_versions(connection), read_importance(connection)
        retrained = {name for name, model in settings.models.items() if model.continues}
        # A retrained model's versions are one column, so that a shift at a release is held against the old reference.
        self._joined = {
            f"{VERSION}{each.id}": score(each.model) for each in self._versions.values() if each.model in retrained
        }
        self._stored_sizes = {day: known.sizes for day, known in self._days.items() if known.sizes is not None}
        self._sizes = {day: self._by_column(sizes) for day, sizes in self._stored_sizes.items()}
        self._references: dict[date, Sample] = {}

    def inputs(self, day: date) -> str:
        """Give a hash of all that the day's drift depends on."""
        columns = [(each, self._reference_is_ready(each, day)) for each in self._columns(day)]
        used = sorted({day, *(other for each, ready in columns if ready for other in each.reference)})
        revisions = [self._days[each].sampled_revision for each in used]
        described = repr((METHOD, columns, revisions, self._settings.drift.threshold, self._settings.timezone))
        return hashlib.sha256(described.encode()).hexdigest()

    def measure(self, day: date, psi: Callable[[Bins], float]) -> DayDrift:
        sample = self._sample(day)
        columns = sorted((self._judge(each, sample, psi) for each in self._columns(day)), key=_rank)
        counts = Counter(column.state for column in columns)
        state: State = next((state for state in STATES if counts[state]), "no_data")
        parts = ", ".join(f"{counts[each]:,} {words}" for each, words in STATES.items() if counts[each])
        summary = f"Of {counted(len(columns), 'column')}: {parts or 'none'}."
        return DayDrift(day, state, summary, self._days[day].transactions, columns)

    def charts(self, drift: DayDrift, most: int) -> dict[str, tuple[Bins, float, str]]:
        """Give the bins, limits and verdicts of the day's first columns, by title."""
        sample = self._sample(drift.day)
        columns = {(each.subject.kind, each.subject.name): each for each in self._columns(drift.day)}
        charts = {}
        for shown in [each for each in drift.columns if each.limit][:most]:
            column = columns[shown.kind, shown.name]
            if shown.limit and (bins := pair(column.key, sample, self._reference(column)).binned):
                charts[shown.title] = bins, shown.limit, _verdict(shown)
        return charts

    def _judge(self, column: MonitoredColumn, sample: Sample, psi: Callable[[Bins], float]) -> ColumnDrift:
        if (count := len(sample.values[column.key])) < FEWEST:
            summary = f"{counted(count, 'value')}; a comparison needs {FEWEST}."
            return replace(column.subject, state="too_few" if count else "no_data", summary=summary)
        if not self._reference_is_ready(column, sample.day):
            return column.subject
        subject = replace(column.subject, reference_from=column.reference[0], reference_to=column.reference[-1])
        return judge(subject, column.key, sample, self._reference(column), self._settings.drift.threshold, psi)

    def _reference_is_ready(self, column: MonitoredColumn, day: date) -> bool:
        return len(column.reference) == self._settings.drift.reference_days and day not in column.reference

    def _columns(self, day: date) -> Iterator[MonitoredColumn]:
        settings, keys = self._settings, sorted(self._stored_sizes[day])
        versions = {key: self._versions[int(key.removeprefix(VERSION))] for key in keys if key.startswith(VERSION)}
        importance: dict[str, float] = {}
        # The champion's comes last, so a challenger's counts only for features that the champion does not rank.
        for version in sorted(versions.values(), key=lambda each: each.model == settings.champion):
            importance |= self._importance[version.id]
        for key in keys:
            if key in versions:
                subject = ColumnDrift(versions[key].model, "score", "reference")
            elif (name := key.removeprefix(FEATURE)) not in settings.drift.ignore:
                subject = ColumnDrift(name, "feature", "reference", importance=importance.get(name))
            else:
                continue
            key = self._joined.get(key, key)
            days = reference_days(self._sizes, key, settings.drift.reference_from, settings.drift.reference_days)
            yield MonitoredColumn(key, subject, days)

    def _reference(self, column: MonitoredColumn) -> list[Sample]:
        self._references |= {day: self._sample(day) for day in column.reference if day not in self._references}
        return [self._references[day] for day in column.reference]

    def _sample(self, day: date) -> Sample:
        sample = read_sample(self._connection, day, self._sizes[day])
        return replace(sample, values=self._by_column(sample.values))

    def _by_column(self, by_stored_key: Mapping[str, Value]) -> dict[str, Value]:
        return {self._joined.get(key, key): value for key, value in by_stored_key.items()}


def _verdict(column: ColumnDrift) -> str:
    if column.state == "drifted":
        return f"Drifted ({', '.join(column.findings).replace('_', ' ')})."
    return "Stable: the shift is usual for the weekday." if (column.psi or 0) >= (column.limit or 0) else "Stable."


def _rank(column: ColumnDrift) -> tuple[bool, bool, float, float]:
    return column.state != "drifted", column.kind != "score", -(column.importance or 0), -(column.psi or 0)
