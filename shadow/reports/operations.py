"""What `shadow status`, `shadow rejects` and `shadow drift` print, as text or JSON."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from shadow.analysis.monitoring.drift import ColumnDrift, DayDrift
from shadow.domain.figure import counted
from shadow.reports.wording import printable
from shadow.store.monitoring.runs import ALIVE_FOR
from shadow.store.monitoring.status import Status
from shadow.store.transactions.rejects import Cause, Reject

SHOWN_PAYLOAD_CHARACTERS = 160
MOST_STABLE_COLUMNS = 10
_REJECT_FIELDS = ("stream", "source", "partition", "position", "cause", "path")


def render_status(status: Status, format: str) -> str:
    if format == "json":
        return _as_json(status)
    return "".join(f"{subject:<13} {text}\n" for subject, text in status_lines(status))


def status_lines(status: Status) -> Iterator[tuple[str, str]]:
    stored = f"{status.transactions:,}, from {_time(status.first_time)} to {_time(status.last_time)}"
    yield "Transactions", stored if status.transactions else "none yet"
    yield "Set aside", f"{status.rejects:,}"
    if status.passed_over:
        yield "Passed over", f"{status.passed_over:,} other events, by transactions.where"
    if status.conflicts:
        yield "Conflicts", f"{status.conflicts:,} came with another payment's id, and are kept beside it"
    for model in status.models:
        policy = counted(len(model.rules), "rule") if model.rules else f"threshold {model.threshold!r}"
        yield "Model", f"{model.model}, {model.role}, version {model.version}, {policy}"
    yield "Roles", status.roles
    for failure in status.failures:
        last_time = _time(failure.last_hour)
        yield "Failures", f"{failure.model}: {failure.transactions:,}, last at {last_time}: {failure.reason}"
    labels, unjoined = status.labels, status.labels_not_yet_joined
    ambiguous = f" ({labels.ambiguous:,} ambiguous)" if labels.ambiguous else ""
    yield "Labels", f"{labels.matched:,} matched{ambiguous}, {labels.waiting:,} waiting, {unjoined:,} not yet joined"
    for source, period in status.label_periods.items():
        start, end = period.start or "the start", period.end or "no day yet"
        yield "Label source", f"{source}: complete from {start} through {end}"
    for topic in dict.fromkeys(position.topic for position in status.positions):
        lag = sum(position.lag or 0 for position in status.positions if position.topic == topic)
        yield "Topic", f"{topic}: {lag:,} behind when a consumer last looked"
    for gap in status.gaps:
        yield "Gap", gap.sentence
    for service in ("consumer", "scheduler"):
        silence = status.silences.get(service)
        state = "has never run" if silence is None else "running" if silence < ALIVE_FOR else "not running"
        seen = f", last seen {_time(datetime.now(UTC) - silence)}" if silence else ""
        yield service.capitalize(), state + seen
    for run in status.runs:
        yield ("Job", f"{run.job} {run.outcome} at {_time(run.finished_at or run.started_at)}. {run.summary or ''}")


def render_rejects(causes: Sequence[Cause], latest: Sequence[Reject], format: str) -> str:
    if format == "json":
        listed = [
            {key: vars(reject)[key] for key in _REJECT_FIELDS} | {"payload": reject.payload.decode()}
            for reject in latest
        ]
        return json.dumps({"causes": list(map(asdict, causes)), "latest": listed}, indent=2, default=str) + "\n"
    if not causes:
        return "Nothing is set aside.\n"
    lines = ["By cause", *(f"{cause.count:>10,}  {cause.source}: {cause.cause}" for cause in causes), "", "The latest"]
    for reject in latest:
        place = "line" if reject.partition is None else f"partition {reject.partition}, offset"
        lines.append(f"  {reject.source}, {place} {reject.position}: {reject.cause}")
        if reject.payload:
            lines.append(f"    {reject.payload.decode()[:SHOWN_PAYLOAD_CHARACTERS]}")
    return "\n".join(lines) + "\n"


def render_drift(drift: DayDrift, page: Path | None, format: str) -> str:
    if format == "json":
        return _as_json(msgspec.to_builtins(drift) | {"page": page and str(page)})
    lines = [f"Drift on {drift.day}: {drift.state.replace('_', ' ')}. {drift.summary}"]
    compared = [column for column in drift.columns if column.state != "reference"]
    shown = [column for place, column in enumerate(compared) if column.summary or place < MOST_STABLE_COLUMNS]
    if references := {(column.reference_from, column.reference_to) for column in compared if column.reference_from}:
        lines.append(f"Reference: {'; '.join(f'{first} to {last}' for first, last in sorted(references))}.")
    if shown:
        rows = [("Column", "State", "PSI", "Limit", "Importance", ""), *map(_drift_row, shown)]
        widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
        lines += ["", *("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)]
    if len(shown) < len(compared):
        lines.append(f"And {len(compared) - len(shown):,} more, all stable. --format json lists them.")
    if page:
        lines += ["", f"Charts: {page}"]
    return "".join(f"{printable(line)}\n" for line in lines)


def _drift_row(column: ColumnDrift) -> tuple[str, ...]:
    figures = ((column.psi, ".3f"), (column.limit, ".2f"), (column.importance, ".1%"))
    cells = ("-" if value is None else format(value, style) for value, style in figures)
    return column.title, column.state.replace("_", " "), *cells, column.summary


def _as_json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value)).decode() + "\n"


def _time(time: datetime | None) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC" if time else ""
