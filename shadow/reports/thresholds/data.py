"""Thresholds for programs: nested as JSON, and flat as tables and CSV."""

import csv
import io
import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from itertools import chain
from typing import Any

from shadow.analysis.metrics.definitions import METRICS
from shadow.analysis.report.thresholds import Thresholds
from shadow.analysis.thresholds.bands import Band, Decile
from shadow.analysis.thresholds.best_bands import BestBands
from shadow.analysis.thresholds.correlation import Correlation
from shadow.analysis.thresholds.options import Option
from shadow.analysis.thresholds.points import Point
from shadow.analysis.thresholds.study import ModelStudy, Study
from shadow.config.review import Costs
from shadow.domain.figure import Figure
from shadow.domain.policy import Action
from shadow.reports.data import attributes
from shadow.reports.thresholds.best_bands import FIGURES, as_toml
from shadow.reports.wording import spreadsheet_safe

Row = dict[str, Any]

_BOUNDED = [name for name, metric in METRICS.items() if not metric.is_count]
_WHERE = ("field", "value", "model", "basis")
_OUTCOME = ("threshold", "flagged", "flagged_per_day", "peak_per_day")
_BOUNDS = [f"{name}_{end}" for name in _BOUNDED for end in ("low", "high")]
COLUMNS = {
    "options": [*_WHERE, "goal", "target", "status", *_OUTCOME, *METRICS, *_BOUNDS, "reason"],
    "curve": [*_WHERE, *Point.__annotations__],
    "deciles": [*_WHERE, *Decile.__annotations__],
    "calibration": [*_WHERE, *Band.__annotations__],
    "correlations": ["field", "value", *Correlation.__annotations__],
    "best_bands": [
        *("field", "model", "review_capacity", "kept_decline", "chosen_from", "chosen_to", "measured_from"),
        *("measured_to", *(f"{each.word}_per_day" for each in Action), "peak_reviews"),
        *(name + end for name in FIGURES for end in ("", "_low", "_high")),
        "reason",
    ],
    "best_rules": ["field", "model", "rule", "when", "action"],
}


def as_json(result: Thresholds) -> str:
    segments: dict[str, list[Row]] = {}
    for study in result.segments:
        segments.setdefault(study.field, []).append({"value": study.value, **_study(study)})
    whole = {
        "window": {"from": result.first, "to": result.last, "as_of": result.as_of, "timezone": result.timezone},
        "costs": result.costs and _costs(result.costs),
        **_study(result.whole),
        "best_bands": {model: _best_bands(bands) for model, bands in result.best_bands.items()},
        "notes": result.notes,
        "segments": segments,
    }
    return json.dumps(whole, default=str, allow_nan=False, indent=2) + "\n"


def as_csv(result: Thresholds) -> str:
    """Stack the tables, each row naming its own in `section`."""
    text = io.StringIO()
    writer = csv.DictWriter(text, ["section", *dict.fromkeys(chain(*COLUMNS.values()))], lineterminator="\n")
    writer.writeheader()
    for table, row in rows(result):
        writer.writerow({"section": table} | {name: spreadsheet_safe(cell) for name, cell in row.items()})
    return text.getvalue()


def rows(result: Thresholds) -> Iterator[tuple[str, Row]]:
    """Give each row with its table: one of `COLUMNS`, or notes."""
    for study in (result.whole, *result.segments):
        segment = {"field": study.field or None, "value": study.value or None}
        for name, model in study.models.items():
            where = {**segment, "model": name, "basis": model.overview.basis}
            yield from (("options", where | _flat_option(option)) for option in model.overview.options)
            parts = {"curve": model.overview.points, "deciles": model.lift.deciles}
            for table, items in (parts | {"calibration": model.calibration.bands}).items():
                yield from ((table, where | vars(item)) for item in items)
        yield from (("correlations", segment | vars(pair)) for pair in study.correlations)
    for name, bands in result.best_bands.items():
        yield from _band_rows(name, bands)
    yield from (("notes", {"reason": note}) for note in result.notes)


def _costs(costs: Costs) -> Row:
    by_amount = costs.missed_fraud_cost is None
    missed = costs.missed_fraud_fee if by_amount else costs.missed_fraud_cost
    return {**attributes(costs, "false_positive", "lost_margin"), "missed_fraud": missed, "plus_amount": by_amount}


def _terms(bands: BestBands) -> Row:
    days = (*(bands.chosen_on or (None, None)), *(bands.measured_on or (None, None)))
    spans = dict(zip(("chosen_from", "chosen_to", "measured_from", "measured_to"), days, strict=True))
    return attributes(bands, "reason", "review_capacity", "kept_decline") | spans


def _best_bands(bands: BestBands) -> Row:
    plans = [
        {
            "field": plan.field or None,
            **attributes(plan, "values", "actions", "actions_per_day", "peak_reviews"),
            **{name: vars(figure) for name, figure in plan.figures.items()},
            "rules": [rule.written() for rule in plan.rules],
            "toml": as_toml(plan.rules),
        }
        for plan in bands.plans
    ]
    return _terms(bands) | {"plans": plans}


def _band_rows(model: str, bands: BestBands) -> Iterator[tuple[str, Row]]:
    if not bands.plans:
        yield "best_bands", {"model": model, **_terms(bands)}
    for plan in bands.plans:
        where = {"field": plan.field or None, "model": model}
        row = where | _terms(bands) | {f"{word}_per_day": count for word, count in plan.actions_per_day.items()}
        for name, figure in plan.figures.items():
            row |= {name: figure.value, f"{name}_low": figure.low, f"{name}_high": figure.high}
        yield "best_bands", row | {"peak_reviews": plan.peak_reviews, "reason": _reasons(plan.figures)}
        yield from (("best_rules", where | {"rule": n} | rule.written()) for n, rule in enumerate(plan.rules, 1))


def _study(study: Study) -> Row:
    return {
        "transactions": study.transactions,
        "models": {name: _model(model) for name, model in study.models.items()},
        "correlations": [vars(pair) for pair in study.correlations],
    }


def _model(study: ModelStudy) -> Row:
    overview = study.overview
    return {
        **attributes(overview, "scored", "days", "basis", "reason"),
        "options": [
            _summary(option) | {name: vars(figure) for name, figure in _figures(option).items()}
            for option in overview.options
        ],
        "curve": [vars(point) for point in overview.points],
        "lift": asdict(study.lift),
        "calibration": asdict(study.calibration),
    }


def _summary(option: Option) -> Row:
    target, outcome = option.target, option.outcome
    return {
        "goal": target.goal,
        "target": None if target.goal == "least_cost" else target.value,
        "status": option.status,
        "reason": option.reason,
        **{name: getattr(outcome, name, None) for name in _OUTCOME},
    }


def _figures(option: Option) -> Row:
    return dict(option.outcome.figures) if option.outcome else {}


def _flat_option(option: Option) -> Row:
    figures = _figures(option)
    row = _summary(option)
    for name, figure in figures.items():
        row[name] = figure.value
        if name in _BOUNDED:
            row |= {f"{name}_low": figure.low, f"{name}_high": figure.high}
    return row | {"reason": option.reason or _reasons(figures)}


def _reasons(figures: Mapping[str, Figure]) -> str | None:
    return " ".join(dict.fromkeys(figure.reason for figure in figures.values() if figure.reason)) or None
