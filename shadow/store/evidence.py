"""Gathers digests and labels into the evidence that the analysis reads."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from itertools import pairwise

from sqlalchemy import Connection

from shadow.analysis.digest import Digest
from shadow.analysis.evidence import Evidence
from shadow.analysis.metrics.latency import Latency
from shadow.config import Settings
from shadow.config.review import Actions
from shadow.domain.columns import undecided
from shadow.domain.events import conflict_sentence
from shadow.domain.figure import counted
from shadow.domain.model import Model
from shadow.domain.outcome import OutcomeWords
from shadow.store.labels.coverage import read_maturity, read_unmatched_frauds
from shadow.store.labels.join import count_labels, read_labelled
from shadow.store.labels.reviews import count_unsure, read_review_probabilities
from shadow.store.labels.shared_ids import ambiguity_sentence
from shadow.store.models.catalog import Version, read_versions
from shadow.store.models.changes import read_changes
from shadow.store.models.policies import read_models
from shadow.store.models.timings import read_latencies
from shadow.store.transactions.digests import read_daily_policies, read_digests
from shadow.store.transactions.positions import read_gaps
from shadow.store.transactions.rows import day_start
from shadow.store.transactions.rule_hits import labelled_with_rules
from shadow.store.transactions.traffic import count_conflicts, traffic_days

LATENCY_DAYS = timedelta(6)
MOST_POLICY_NOTES = 5


def read_evidence(connection: Connection, settings: Settings, last: date | None, as_of: date | None = None) -> Evidence:
    """Read the evidence of all days up to `last`. Keep the snapshot open for as long as the evidence is in use."""
    timezone = settings.timezone
    days = list(traffic_days(connection, timezone)) or [datetime.now(settings.zone).date()]
    first, last = days[0], last or days[-1]
    models = read_models(connection, settings, last)
    maturity, notes = read_maturity(connection, settings, as_of)
    policies = {day: entries for day, entries in read_daily_policies(connection, timezone).items() if day <= last}
    changes = _production_changes(policies)
    notes += _policy_notes(policies, changes, models[0])
    notes += [
        f"{model.name} has been at version {model.version} since {model.since}. Earlier days show earlier "
        "versions, each at its own threshold."
        for model in models
        if model.since and model.since > first
    ]
    digests = read_digests(connection, first, last, timezone)
    notes += _undecided_notes(settings, models, digests)
    notes += [gap.sentence for gap in read_gaps(connection) if gap.noticed_at.date() >= first]
    until = day_start(last + timedelta(1), timezone)
    if conflicts := sum(count for hour, count in count_conflicts(connection).items() if hour < until):
        notes.append(
            conflict_sentence(conflicts, f" up to {last}")
            + " If ids recur daily by design, set transactions.update_days = 0."
        )
    label_counts = count_labels(connection)
    if several := label_counts.on_several_days:
        notes.append(
            f"{several:,} labelled ids stand on more than one day. Each label went to the last payment made "
            "before it was reported, among those with its card if it names one."
        )
    if label_counts.ambiguous:
        notes.append(ambiguity_sentence(label_counts.ambiguous))
    unsure, answers = count_unsure(connection, first, last, as_of, timezone)
    if unsure:
        notes.append(
            f"Analysts were unsure of {unsure:,} of {counted(answers, 'sampled review')}. "
            "Those are taken to be like the others."
        )
    numbers = {(each.model, each.version): each.id for each in read_versions(connection).values()}
    timed = {model.name: numbers[model.name, model.version] for model in models if model.version is not None}
    earlier_frauds, unmatched_reports = read_unmatched_frauds(connection, timezone)
    evidence = Evidence(
        models,
        digests,
        # The labels of later days too, so that the delay curve is the same whichever window is asked for.
        labelled_with_rules(
            connection, settings, read_labelled(connection, first, max(last, days[-1]), as_of, timezone)
        ),
        maturity,
        timezone,
        notes,
        segments=settings.transactions.stored_segments,
        outcome_words=OutcomeWords.of(settings.declines),
        production_changes=changes,
        reviews=read_review_probabilities(connection, as_of, timezone),
        earlier_frauds=earlier_frauds,
        unmatched_reports=unmatched_reports,
        waived_checks=settings.review.waived_checks,
        supplied_curve=settings.labels.delay_curve,
        exchange=settings.costs,
        actions=settings.actions if settings.declines and settings.declines.by == "field" else Actions(),
        arm_aliases=settings.ramp.arms if settings.ramp else {},
        champions={day: entries[-1].model for day, entries in policies.items()},
        latencies=_latencies(connection, timed, first, last, timezone),
    )
    return replace(evidence, notes=[*notes, *_retraining_notes(connection, settings, evidence)])


def _retraining_notes(connection: Connection, settings: Settings, evidence: Evidence) -> Iterator[str]:
    retrained = [model.name for model in evidence.models if settings.models[model.name].continues]
    changes = read_changes(connection, settings, evidence) if retrained and evidence.digests else {}
    for name in retrained:
        if releases := changes and changes[name].releases:
            listed = ", ".join(f"to version {each.version} on {each.day}" for each in releases[-MOST_POLICY_NOTES:])
            earlier = len(releases) - MOST_POLICY_NOTES
            more = f", after {counted(earlier, 'earlier change')}" if earlier > 0 else ""
            yield f"{name} is retrained, and its figures run across its versions. It went {listed}{more}."


def _production_changes(daily: Mapping[date, Sequence[Version]]) -> list[date]:
    """List the days that end under another champion or policy than the day before. A new version alone is no change."""
    at_end = {day: (entries[-1].model, entries[-1].policy) for day, entries in daily.items()}
    return [day for before, day in pairwise(at_end) if at_end[before] != at_end[day]]


def _policy_notes(daily: Mapping[date, Sequence[Version]], changes: Sequence[date], champion: Model) -> Iterator[str]:
    """Tell each edit of a champion's policy: the latest few that traffic has followed, and one that none has yet."""
    at_end = {day: entries[-1] for day, entries in daily.items()}
    edits = [
        (f"on {day}", old, new.policy)
        for (_, old), (day, new) in pairwise(at_end.items())
        if day in changes and old.model == new.model
    ][-MOST_POLICY_NOTES:]
    if at_end and (latest := at_end[max(at_end)]).model == champion.name and latest.policy != champion.policy:
        edits.append(("after these days", latest, champion.policy))
    for when, old, new in edits:
        change = "had its rules edited" if old.policy.rules and new.rules else f"went from {old.policy} to {new}"
        yield (
            f"{old.model} {change} {when}, and earlier payments keep the flags that they had. "
            "If the edit was a correction, apply it to them with `shadow restate`."
        )


def _undecided_notes(settings: Settings, models: Sequence[Model], digests: Sequence[Digest]) -> Iterator[str]:
    for model in models:
        if days := [digest.day for digest in digests if undecided(model.name) in digest.other_columns]:
            fields = dict.fromkeys(name for formula in model.policy.conditions(settings) for name in formula.columns)
            yield (
                f"On {counted(len(days), 'day')}, the last of them {days[-1]}, payments count as not scored by "
                f"{model.name}. They were stored without a field of its rules, or with a value that those cannot take."
                + (f" The rules read {', '.join(fields)}." if fields else "")
            )


def _latencies(
    connection: Connection, versions: Mapping[str, int], first: date, last: date, timezone: str
) -> dict[str, Latency]:
    """Go by the last week, or by all days for a model with too few timed decisions in it."""
    lately = read_latencies(connection, versions, max(first, last - LATENCY_DAYS), last, timezone)
    lacking = {name: number for name, number in versions.items() if name not in lately or not lately[name].p99_ms}
    return lately | read_latencies(connection, lacking, first, last, timezone)
