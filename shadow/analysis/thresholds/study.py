"""A model's curves and threshold options: for a report, for the explorer, and in full for `shadow thresholds`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cache, partial
from math import inf

import numpy as np
import polars as pl

from shadow.analysis.cells import Split, segment_text
from shadow.analysis.digest import MISSING, OTHER, Digest
from shadow.analysis.evidence import ascending
from shadow.analysis.metrics.knowledge import knowledge
from shadow.analysis.metrics.scorecard import ALL_TRAFFIC, Groups
from shadow.analysis.metrics.segments import largest
from shadow.analysis.period import Period
from shadow.analysis.thresholds.bands import Calibration, Lift, calibration, lift
from shadow.analysis.thresholds.correlation import MOST_ROWS, Correlation, correlations
from shadow.analysis.thresholds.digits import shortest
from shadow.analysis.thresholds.options import CAPACITIES, Option, Target, choose, implied, options, with_threshold
from shadow.analysis.thresholds.points import Point, curve
from shadow.analysis.thresholds.sweep import Sweep, Sweeper
from shadow.analysis.thresholds.what_if import daily_scored, day_share, days_scored
from shadow.config.review import Costs, Review
from shadow.domain.columns import Floats, amount_sizes, risk, segment
from shadow.domain.figure import Basis
from shadow.domain.model import Model

# Up to this many transactions, reading every score costs a report next to nothing.
READ_IN_FULL = 2_000_000
# A curve is exact at any threshold that flags up to this many transactions.
CURVE_DEPTH = 20_000


@dataclass(frozen=True)
class Overview:
    scored: int
    days: float
    basis: Basis
    reason: str | None
    """Why the basis is unknown. The points may still have `recall` and `amount_recall`."""
    options: Sequence[Option]
    """The live threshold first."""
    points: Sequence[Point]
    """From no flags upwards. In a large report they end where the digests' top rows do."""


@dataclass(frozen=True)
class ModelStudy:
    overview: Overview
    lift: Lift
    calibration: Calibration


@dataclass(frozen=True)
class Study:
    field: str
    """With `value`, the segment. Both are `ALL` for the whole of the traffic."""
    value: str
    transactions: int
    models: Mapping[str, ModelStudy]
    correlations: Sequence[Correlation]


def overview(window: Period, model: Model, review: Review, costs: Costs | None) -> Overview:
    """Give the curves, and the options that the settings imply, from as few scores as will give them exactly."""
    window, targets = window.between(model.same_scale_since), [Target.live(model), *implied(review, costs)]
    swept = _sweep_top_rows(window, model, targets) if window.transactions > READ_IN_FULL else None
    choices = [choose(swept, model.policy, target, costs) for target in targets] if swept else []
    if swept is None or any(choice.cut == -inf or choice.status == "unmet" for choice in choices):
        swept = sweep(window, model, targets, CURVE_DEPTH)
    return _overviews(window, model, [swept], [targets], costs, ALL_TRAFFIC, short=True)[0]


def sweep(period: Period, model: Model, targets: Sequence[Target], depth: int) -> Sweep:
    """Read all of the model's scores once, holding one day's at a time."""
    (sweeper,) = _sweepers(period, model, targets, depth)
    for digest in _largest_first(period):
        sweeper.add(period.evidence.ranked(digest, model.name, period.evidence.labelled_only))
    return _sweeps(period, model, [sweeper])[0]


def study(
    period: Period, targets: Mapping[str, Sequence[Target]], costs: Costs | None, fields: Sequence[str] = ()
) -> list[Study]:
    """Study each model named in `targets`, on all traffic and then on each field's values, reading each day once.

    A segment gets the share of a capacity that it has of the traffic, so that the segments together keep to it.
    """
    evidence, groupings = period.evidence, [ALL_TRAFFIC, *(_shown(period, field) for field in fields)]
    models = [evidence.model(name) for name in targets]
    periods = {model.name: period.between(model.same_scale_since) for model in models}
    sweepers = [
        {m.name: _sweepers(periods[m.name], m, targets[m.name], CURVE_DEPTH, groups) for m in models}
        for groups in groupings
    ]
    risks, random = {risk(name): pl.Float64() for name in targets}, np.random.default_rng(0)
    share = MOST_ROWS / max(period.transactions, MOST_ROWS)
    sizes: Counter[tuple[int, int]] = Counter()
    samples: defaultdict[tuple[int, int], list[pl.DataFrame]] = defaultdict(lambda: [pl.DataFrame(schema=risks)])
    for digest in _largest_first(period):
        day = evidence.rows(digest, [*risks, *map(segment, fields), *["final"] * evidence.labelled_only])
        day = day.filter("final") if evidence.labelled_only else day
        for place, groups in enumerate(groupings):
            for number, rows in _parts(day, list(risks), groups):
                sizes[place, number] += rows.height
                samples[place, number].append(rows.filter(random.random(rows.height) < share) if share < 1 else rows)
                for model in models:
                    if digest.day >= (model.same_scale_since or date.min):
                        sweepers[place][model.name][number].add(ascending(rows[risk(model.name)]))

    studies = []
    for place, groups in enumerate(groupings):
        by_model = {
            m.name: _of_model(periods[m.name], m, sweepers[place][m.name], targets[m.name], costs, groups)
            for m in models
        }
        studies += [
            Study(
                groups.field,
                value,
                sizes[place, number],
                {name: by_group[number] for name, by_group in by_model.items()},
                correlations(pl.concat(samples[place, number]), list(targets)),
            )
            for number, value in enumerate(groups.values)
            if sizes[place, number] or groups is ALL_TRAFFIC
        ]
    return studies


def _of_model(
    period: Period,
    model: Model,
    sweepers: Sequence[Sweeper],
    targets: Sequence[Target],
    costs: Costs | None,
    groups: Groups,
) -> list[ModelStudy]:
    sweeps = _sweeps(period, model, sweepers, groups)
    scored = sum(each.scored for each in sweeps)
    shared_out = [
        [replace(t, value=t.value * each.scored / scored) if t.goal in CAPACITIES and scored else t for t in targets]
        for each in sweeps
    ]
    overviews = _overviews(period, model, sweeps, shared_out, costs, groups)
    return [ModelStudy(summary, lift(each), calibration(each)) for summary, each in zip(overviews, sweeps, strict=True)]


def _overviews(
    period: Period,
    model: Model,
    sweeps: Sequence[Sweep],
    targets: Sequence[Sequence[Target]],
    costs: Costs | None,
    groups: Groups,
    short: bool = False,
) -> list[Overview]:
    """Give one for each group. Its curve passes through every option, and is densest around the first.

    With `short`, a chosen threshold has no more digits than it needs, ready to be pasted into the settings.
    """
    overviews, policy = [], model.policy
    for swept, tried in zip(sweeps, options(period, model, sweeps, targets, costs, groups), strict=True):
        chosen = [each.outcome.threshold for each in tried if each.outcome and each.outcome.threshold is not None]
        points = curve(swept, policy, chosen, costs)
        if short:
            tried = [with_threshold(option, partial(shortest, period, model)) for option in tried]
        overviews.append(
            Overview(swept.scored, swept.days, swept.knowledge.basis, swept.knowledge.no_counts, tried, points)
        )
    return overviews


def _sweepers(
    period: Period,
    model: Model,
    targets: Sequence[Target],
    depth: int,
    groups: Groups = ALL_TRAFFIC,
    lowest_cut: float = -inf,
) -> list[Sweeper]:
    """Make a sweeper for each group, which counts what the targets will ask for."""
    risks = pl.col(risk(model.name))
    frauds = period.weighted_frauds(model).with_columns(segment_text(groups.field))
    frauds = frauds.select(
        "weight",
        "stopped_anyway",
        "amount",
        risk=pl.when(risks >= lowest_cut).then(risks).otherwise(-inf),
        group=groups.number,
    )
    flags = [int(target.value * len(period.digests)) + 2 for target in targets if target.goal in CAPACITIES]
    cells = period.cells([Split(model, [inf])], groups.field)
    return [
        Sweeper(
            frauds.clear() if known.no_shares else frauds.filter(group=n),
            known,
            max([depth, *flags]),
            _cuts(model, targets),
        )
        for n, known in enumerate(knowledge(period, model, cells, groups))
    ]


def _sweep_top_rows(period: Period, model: Model, targets: Sequence[Target]) -> Sweep:
    """Sweep the digests' top rows alone, down to the lowest cut that all of them serve.

    One stand-in at minus infinity holds all the fraud below that, for a single flag. No real threshold down there
    could do better, so a target that does not choose the stand-in has its true answer. The rows do not come a day at a
    time, so this cannot serve a peak capacity.
    """
    floors = [digest.floors[model.name] for digest in period.scored_by(model).digests]
    cut = min([max(floors, default=-inf), *_cuts(model, targets)])
    (sweeper,) = _sweepers(period, model, targets, CURVE_DEPTH, lowest_cut=cut)
    for rows in period.flagged_rows([Split(model, [cut])], [risk(model.name), "final"]):
        sweeper.add(ascending((rows.filter("final") if period.evidence.labelled_only else rows)[risk(model.name)]))
    scored = sum(daily_scored(period, model).values())
    if sweeper.scored < scored:
        sweeper.add(np.array([-inf]))
    return replace(_sweeps(period, model, [sweeper], lowest_cut=cut)[0], scored=scored, bands=None)


def _sweeps(
    period: Period, model: Model, sweepers: Sequence[Sweeper], groups: Groups = ALL_TRAFFIC, lowest_cut: float = -inf
) -> list[Sweep]:
    """Finish each group's sweep. If one is asked for its amounts, a single reading adds up those of all."""

    @cache
    def in_steps() -> list[Floats]:
        sums, risks = [np.zeros(len(each.cuts) + 1) for each in sweeps], risk(model.name)
        columns = [risks, "amount", "final", *([segment(groups.field)] if groups.field else [])]
        for piece in period.flagged_rows([Split(model, [lowest_cut])], columns):
            piece = piece.filter("final") if period.evidence.labelled_only else piece
            for n, rows in _parts(piece, [risks, "amount"], groups):
                steps = sweeps[n].cuts.searchsorted(rows[risks].to_numpy(), "right")
                sums[n] += np.bincount(steps, amount_sizes(rows), len(sums[n]))
        return sums

    def flagged_amounts(number: int) -> Floats:
        return in_steps()[number][:0:-1].cumsum()[::-1]

    days, share = days_scored(period, model), day_share(period, model)
    sweeps = [sweeper.sweep(days, share, partial(flagged_amounts, n)) for n, sweeper in enumerate(sweepers)]
    return sweeps


def _cuts(model: Model, targets: Sequence[Target]) -> list[float]:
    return [model.policy.risk(target.value) for target in targets if target.goal in ("live", "given")]


def _largest_first(period: Period) -> list[Digest]:
    return sorted(period.digests, key=lambda digest: -digest.transactions)


def _shown(period: Period, field: str) -> Groups:
    """A day from before the field was a segment has no totals for it, so `MISSING` is always listed."""
    groups = largest(period.within(period.evidence.totals).filter(segment=field), field)
    return replace(groups, values=list(dict.fromkeys([*groups.values, MISSING])))


def _parts(day: pl.DataFrame, columns: list[str], groups: Groups) -> Iterator[tuple[int, pl.DataFrame]]:
    if groups is ALL_TRAFFIC:
        yield 0, day[columns]
        return
    # An Enum splits much faster than text does.
    number = segment_text(groups.field).cast(pl.Enum(groups.values), strict=False).fill_null(OTHER).to_physical()
    for (group,), rows in day.select(*columns, number).partition_by("value", as_dict=True, include_key=False).items():
        yield group, rows
