"""Evaluates a scored frame whose labels are final. A blank label is unlabelled."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import polars as pl

from shadow.analysis.metrics.headline import HEADLINE, headline
from shadow.analysis.report.content import Report
from shadow.domain.columns import score
from shadow.errors import InputError
from shadow.notebook import arguments
from shadow.notebook.arguments import Columns, ColumnsAndAsked, Names, Scales, as_keyword, keywords, listed
from shadow.notebook.results import METRICS, ReportResult, ThresholdsResult
from shadow.notebook.source import Frame, as_table
from shadow.options import worded
from shadow.readers.files import Table
from shadow.services.scored_file import (
    DECISION_LISTS,
    ScoredColumns,
    declines_of,
    evaluate_table,
    models_of,
    read_columns,
)


def compare(
    frame: Frame,
    *,
    label: str,
    champion: str,
    challengers: Names = (),
    threshold: float | Mapping[str, float] | None = None,
    segments: Names = (),
    top_k: int = 100,
    missed_fraud_fee: float | None = None,
    false_positive_cost: float | None = None,
    waived_checks: Names = (),
    **columns: Unpack[Columns],
) -> ReportResult:
    """Give the report of `shadow compare`. The threshold is 0.5 for scores within 0..1, unless one is given."""
    with keywords(columns, Columns):
        models = [champion, *listed(challengers)]
        opened = _opened(frame, label, models, _live(threshold, models), listed(segments), columns)
        evaluation = evaluate_table(*opened, top_k, missed_fraud_fee, false_positive_cost, listed(waived_checks))
        return ReportResult(_in_keywords(evaluation.report()))


def thresholds(
    frame: Frame, *, label: str, champion: str, challengers: Names = (), **asked: Unpack[ColumnsAndAsked]
) -> ThresholdsResult:
    """Give what `shadow thresholds` does: each target's threshold, the curves, lift and calibration."""
    with keywords(asked, ColumnsAndAsked):
        models = [champion, *listed(challengers)]
        request = arguments.threshold_request(asked, models)
        evaluation = evaluate_table(*_opened(frame, label, models, None, request.segments, asked))
        answer = evaluation.thresholds(request)
        return ThresholdsResult(replace(answer, notes=[worded(note, as_keyword) for note in answer.notes]))


def evaluate(
    frame: Frame,
    *,
    label: str,
    models: Names,
    threshold: float | Mapping[str, float] | None = None,
    **spelling: Unpack[Scales],
) -> pl.DataFrame:
    """Give just each model's precision, recall, FPR, F1 and ROC AUC, one figure a row, and quickly."""
    with keywords(spelling, Scales):
        table, layout = _opened(frame, label, listed(models), _live(threshold, listed(models)), (), spelling)
        if layout.declines:
            # Only the whole analysis bounds a figure.
            metrics = ReportResult(evaluate_table(table, layout).report()).metrics
            return metrics.filter(pl.col("metric").is_in(["scored", "flagged", *HEADLINE, "roc_auc"]))
        rows, _ = read_columns(table, layout)
        figures = [
            {"model": model.name, "metric": metric, **vars(figure)}
            for model in models_of(table, layout, rows)
            for metric, figure in headline(rows[score(model.name)], rows["fraud"], model.policy).items()
        ]
        return pl.DataFrame(figures, METRICS)


def _live(given: float | Mapping[str, float] | None, models: Sequence[str]) -> dict[str, float]:
    pairs = arguments.thresholds_by_model(given, models)
    if len(dict(pairs)) < len(pairs):
        raise InputError("threshold: give one number, or a dict with one for each model.")
    return dict(pairs)


def _opened(
    frame: Frame,
    label: str,
    models: Sequence[str],
    live: Mapping[str, float] | None,
    segments: Sequence[str],
    given: Mapping[str, Any],
) -> tuple[Table, ScoredColumns]:
    roles = ("time", "amount", "currency", "card", "timezone")
    columns = {name: given[name] for name in roles if given.get(name) is not None}
    arguments.check_names(label, *models, *segments, *columns.values())
    if (decision := given.get("decision")) is not None:
        arguments.check_names(decision)
    columns["declines"] = declines_of(decision, {name: listed(given.get(name)) for name in DECISION_LISTS})
    layout = ScoredColumns(
        label, models, live, segments=segments, lower_is_riskier=listed(given.get("lower_is_riskier")), **columns
    )
    return as_table(frame, arguments.spelling(given), layout.timezone), layout


def _in_keywords(report: Report) -> Report:
    """Have the notes and the verdicts' next steps name options as keywords."""
    comparisons = dict(report.comparisons)
    for name, comparison in comparisons.items():
        if step := comparison.verdict.next_step:
            checks = [
                replace(check, next_step=check.next_step and worded(check.next_step, as_keyword))
                for check in comparison.verdict.checks
            ]
            verdict = replace(comparison.verdict, next_step=worded(step, as_keyword), checks=checks)
            comparisons[name] = replace(comparison, verdict=verdict)
    return replace(report, comparisons=comparisons, notes=[worded(note, as_keyword) for note in report.notes])
