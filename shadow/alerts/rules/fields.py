"""Rules about what the transactions hold: fields that go missing, and outcomes that the settings do not know."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import takewhile

import polars as pl

from shadow.alerts.wording import plain
from shadow.config import Settings
from shadow.domain.outcome import OutcomeWords
from shadow.store.monitoring.arrivals import Arrival, total
from shadow.store.monitoring.incidents import Incident

# "Lately" is this long before the last batch, or as long as it takes to reach this many transactions.
LATELY, FEWEST_LATELY = timedelta(minutes=5), 200
# Over 200 transactions, chance moves a share by 3.5 points at most (one standard error).
RISE = 0.25
FEWEST_LOST, NEARLY_ALWAYS, NEVER_CAME_IN = 20, 0.9, 100
# A payment without a decision cannot be mended by the settings, so its incident has to end by itself.
BLANKS_COUNT_FOR = timedelta(1)
MOST_NAMED = 10


def missing_fields(arrivals: Sequence[Arrival], now: datetime, live: bool) -> Iterator[Incident]:
    """`arrivals` are newest first. Only the fields that the last batch was read for are watched."""
    if not (batches := [each for each in arrivals if each.present]):
        return
    count = _count_lately(batches)
    lately, earlier = total(batches[:count]), total(batches[count:])
    losses = {name: _gone(name, batches, count) or _scarcer(name, lately, earlier) for name in batches[0].present}
    if names := sorted(name for name, loss in losses.items() if loss):
        lines = [f"{plain(name)} {losses[name]}." for name in names[:MOST_NAMED]]
        lines.append(
            "Models score a missing feature without complaint, and a payment without a decision has no outcome.\n"
            "Next: `shadow check` tries the latest messages. If a field was renamed, mend the producer or the settings."
        )
        listed = _listed([plain(name) for name in names])
        title = f"Fields are missing from transactions: {listed}"
        yield Incident(
            "field_missing",
            None,
            now.date(),
            title,
            "\n".join(lines),
            listed,
            figures={"fields": names},
            live=live,
            size=len(names),
        )


def _count_lately(batches: Sequence[Arrival]) -> int:
    transactions, newest = 0, batches[0].arrived_at
    for count, batch in enumerate(batches):
        if transactions >= FEWEST_LATELY and newest and batch.arrived_at and newest - batch.arrived_at > LATELY:
            return count
        transactions += _size(batch, next(iter(batch.present)))
    return len(batches)


def _gone(name: str, batches: Sequence[Arrival], lately: int) -> str | None:
    """Word the loss if no transaction has had the field since some time."""
    run = list(takewhile(lambda batch: batch.present.get(name) == 0, batches))
    if (lacking := sum(batch.missing.get(name, 0) for batch in run)) < FEWEST_LOST:
        return None
    before = batches[len(run) :]
    if not (present := sum(batch.present.get(name, 0) for batch in before)):
        return f"is missing from all {lacking:,} transactions" if lacking >= NEVER_CAME_IN else None
    usual = present / sum(_size(batch, name) for batch in before)
    # An optional field may be absent from a burst, such as one merchant's.
    if usual * lacking >= FEWEST_LOST and (usual >= NEARLY_ALWAYS or len(run) >= lately):
        return f"is missing from the last {lacking:,} transactions, against {1 - usual:.0%} of those before"
    return None


def _scarcer(name: str, lately: Arrival, earlier: Arrival) -> str | None:
    """Word the loss if a part of the traffic has stopped sending the field."""
    if min(_size(lately, name), _size(earlier, name)) < FEWEST_LATELY:
        return None
    share, usual = (each.missing.get(name, 0) / _size(each, name) for each in (lately, earlier))
    if share - usual < RISE:
        return None
    return f"is missing from {share:.0%} of the last {_size(lately, name):,} transactions, against {usual:.0%} before"


def _size(batch: Arrival, name: str) -> int:
    return batch.present.get(name, 0) + batch.missing.get(name, 0)


def unknown_outcomes(settings: Settings, arrivals: Sequence[Arrival], now: datetime, live: bool) -> Iterator[Incident]:
    """The values are interpreted here, so the incident ends as soon as the settings list them."""
    declines = settings.declines
    if not declines or declines.by != "field" or not declines.field:
        return
    batches = [each for each in arrivals if declines.field in each.present]
    counts = dict(total(batches).decisions)
    recent = [each for each in batches if each.arrived_at and now - each.arrived_at < BLANKS_COUNT_FOR]
    counts[""] = sum(each.missing.get(declines.field, 0) for each in recent)
    words = OutcomeWords.of(declines).unknown(pl.Series(list(counts)))
    if unknown := {word: counts[word] for word in sorted(words, key=counts.__getitem__, reverse=True) if counts[word]}:
        names = {word: f'"{plain(word, 60)}"' if word else "no value" for word in list(unknown)[:MOST_NAMED]}
        message = (
            f"{plain(declines.field)} holds what [declines] does not list: "
            f"{', '.join(f'{name} in {unknown[word]:,}' for word, name in names.items())}. "
            "Such payments never count as approved or legitimate, which widens every figure.\n"
            "Next: add each value to values, approved, held or elsewhere under [declines]. That mends the past too."
        )
        listed = _listed(sorted(names.values()))
        title = f"Payments have an unknown outcome: {listed}"
        figures = {"transactions": sum(unknown.values())}
        yield Incident("unknown_outcome", None, now.date(), title, message, listed, figures=figures, live=live)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:MOST_NAMED]) + f" and {len(names) - MOST_NAMED:,} more" * (len(names) > MOST_NAMED)
