"""Withdraws the figures that a failed check on the evidence shows to be wrong."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

from shadow.analysis.report.content import Report
from shadow.domain.figure import Figure, unknown

# These are counted, and need no labels.
EXACT = {"scored", "flagged", "failed"}


def without_tainted_figures(report: Report) -> Report:
    """Such a check doubts the labels themselves, so it taints every model's figures and not just one comparison's."""
    checks = (check for each in report.comparisons.values() for check in each.verdict.checks)
    if not (check := next((check for check in checks if check.taints_figures), None)):
        return report
    in_doubt = unknown(f'The evidence fails the check "{check.name}".')
    parts = ("models", "segments", "trend", "weeks", "action_moves")
    comparisons = {
        name: replace(
            _replaced(each, in_doubt), verdict=each.verdict, approval_rate_difference=each.approval_rate_difference
        )
        for name, each in report.comparisons.items()
    }
    models = {name: replace(each, curves=None, curves_from=None) for name, each in report.models.items()}
    report = replace(report, models=models, comparisons=comparisons)
    return replace(report, **{part: _replaced(getattr(report, part), in_doubt) for part in parts})


def _replaced(value: Any, in_doubt: Figure) -> Any:
    """Put this figure in the place of every known one, however deep it lies."""
    if isinstance(value, Figure):
        return value if value.basis == "unknown" else in_doubt
    if isinstance(value, Mapping):
        return {
            key: each if key in EXACT and isinstance(each, Figure) else _replaced(each, in_doubt)
            for key, each in value.items()
        }
    if isinstance(value, list):
        return [_replaced(each, in_doubt) for each in value]
    if is_dataclass(value) and not isinstance(value, type):
        return replace(
            value, **{field.name: _replaced(getattr(value, field.name), in_doubt) for field in fields(value)}
        )
    return value
