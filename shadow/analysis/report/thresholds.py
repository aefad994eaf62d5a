"""What `shadow thresholds` answers, as one value."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from shadow.analysis.metrics.segments import segment_fields
from shadow.analysis.period import Period
from shadow.analysis.report.notes import data_notes
from shadow.analysis.thresholds.best_bands import BestBands, best_bands
from shadow.analysis.thresholds.options import CAPACITIES, Target, implied
from shadow.analysis.thresholds.request import ThresholdRequest
from shadow.analysis.thresholds.study import Study, study
from shadow.config.fields import Transactions
from shadow.config.review import Costs, Review
from shadow.domain.figure import counted
from shadow.domain.model import Model
from shadow.domain.window import Window
from shadow.errors import InputError
from shadow.options import Option, Phrase

# Shown when nothing is asked.
USUAL = (
    *(Target("min_precision", share) for share in (0.5, 0.8)),
    *(Target("min_recall", share) for share in (0.5, 0.8)),
    *(Target("max_fpr", share) for share in (0.001, 0.01)),
)


@dataclass(frozen=True)
class Thresholds:
    first: date | None
    last: date | None
    as_of: date | None
    timezone: str
    costs: Costs | None
    whole: Study
    segments: Sequence[Study]
    notes: Sequence[str]
    best_bands: Mapping[str, BestBands]
    """By model. Empty unless the settings have costs, and describe a challenge or a review."""


def build_thresholds(
    period: Period, window: Window, request: ThresholdRequest, review: Review, costs: Costs | None, fields: Transactions
) -> Thresholds:
    """Answer the request. What it leaves out is taken from the settings."""
    evidence, costs = period.evidence, request.costs(costs)
    asked = request.targets() or (() if request.thresholds else USUAL)
    goals = {target.goal for target in request.targets()}
    shared = dict.fromkeys([*asked, *(target for target in implied(review, costs) if target.goal not in goals)])
    # A file has no live threshold.
    targets = {
        model.name: [*[Target.live(model)] * (window.kind != "file"), *request.tried(model.name), *shared]
        for model in _chosen(evidence.models, request.models)
    }
    segment_names = _fields(period, request.segments)
    bands, band_notes = {}, []
    if costs and (costs.actions.challenge or costs.actions.review):
        capacity = review.daily_capacity if request.review_capacity is None else request.review_capacity
        taken = {"score", "day", "amount", fields.amount, *(model.name for model in evidence.models)}
        usable = [name for name in segment_names if name not in taken]
        band_notes = [
            f'No bands by "{n}": in a rule that name means something else.' for n in segment_names if n in taken
        ]
        bands = {name: best_bands(period, evidence.model(name), costs, capacity, usable, fields) for name in targets}
    elif request.review_capacity is not None:
        raise InputError(
            Option("review_capacity"),
            " is for the best bands of stored traffic. They need [costs], and [actions.review] or [actions.challenge].",
        )
    whole, *segments = study(period, targets, costs, segment_names)
    days = period.days if evidence.dated else []
    first, last = window.first or min(days, default=None), window.last or max(days, default=None)
    notes = [*evidence.notes, *_notes(period, whole, targets, costs), *band_notes]
    return Thresholds(first, last, window.as_of, evidence.timezone, costs, whole, segments, notes, bands)


def _chosen(models: Sequence[Model], names: Sequence[str]) -> list[Model]:
    known = [model.name for model in models]
    for name in names:
        if name not in known:
            raise InputError(Option("models"), f': "{name}" is no model. Name one of {", ".join(known)}.')
    return [model for model in models if not names or model.name in names]


def _fields(window: Period, asked: Sequence[str]) -> list[str]:
    known = segment_fields(window)
    for field in asked:
        if field not in known and window.digests:
            listed = ", ".join(f'"{name}"' for name in known)
            raise InputError(
                Option("segments"), f': "{field}" is no segment of these days. They have {listed or "none"}.'
            )
    return list(dict.fromkeys(asked))


def _notes(window: Period, whole: Study, targets: Mapping[str, Sequence[Target]], costs: Costs | None) -> Iterator[str]:
    if blank := window.transactions - whole.transactions:
        yield f"The label is blank on {counted(blank, 'transaction')}, left out of every figure, the flags too."
    if not window.digests:
        yield "No data: the window holds no transactions."
    for name, part in whole.models.items():
        if unscored := whole.transactions - part.overview.scored:
            yield f"{name} has no score for {counted(unscored, 'transaction')}, left out of its figures."
    for model in window.evidence.models:
        if model.trained_through and window.span[0] <= model.trained_through and model.name in whole.models:
            yield f"{model.name} was trained on days up to {model.trained_through}, which flatter it. Start after them."
        if model.same_scale_since and window.span[0] < model.same_scale_since and model.name in whole.models:
            yield f"{model.name} scored on another scale before {model.same_scale_since}, so those days are left out."
        if model.sample < 1 and model.name in whole.models:
            yield f"{model.name} is given a sample. Its flags a day, and a capacity, are scaled to all the traffic."
    if not window.evidence.dated and any(each.goal in CAPACITIES for listed in targets.values() for each in listed):
        yield Phrase("Without ", Option("time"), ", the capacity takes all the transactions as one day's.")
    if costs and not (costs.false_positive or costs.lost_margin):
        yield "A false positive is taken to cost nothing, so the least cost catches every fraud at any price."
    yield from data_notes(window)
