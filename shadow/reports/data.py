"""The report as JSON."""

import json
from datetime import date
from typing import Any, get_args

from shadow.analysis.metrics.definitions import CONFUSION_CELLS
from shadow.analysis.metrics.scorecard import Figures
from shadow.analysis.ramp.result import ArmComparison, RampResult
from shadow.analysis.report.content import Report
from shadow.domain.figure import Basis, Figure


def as_json(report: Report) -> str:
    return json_text(json_content(report))


def json_text(content: object) -> str:
    return json.dumps(content, default=_jsonable, allow_nan=False, indent=2) + "\n"


def json_content(report: Report) -> dict[str, Any]:
    models = {
        name: {
            "role": result.role,
            "version": result.model.version,
            "threshold": result.model.threshold,
            "rules": result.model.policy.written_rules,
            **_performance(result.figures),
            **attributes(result, "actions", "by_action"),
            "by_rule": result.rules,
            "amount_recall_by_currency": result.amount_recall_by_currency,
            "latency": result.latency,
            "curves": result.curves and vars(result.curves) | {"from": result.curves_from},
        }
        for name, result in report.models.items()
    }
    return {
        "kind": report.kind,
        "window": {"from": report.first, "to": report.last, "as_of": report.as_of, "timezone": report.timezone},
        **attributes(report, "transactions", "labels", "top_k"),
        "models": models,
        "comparisons": {name: _comparison(report, name) for name in report.comparisons},
        **attributes(report, "notes", "segments"),
        "trend": [
            vars(day) | {"models": {name: _performance(figures) for name, figures in day.models.items()}}
            for day in report.trend
        ],
        **attributes(report, "weeks", "moves", "detection", "limits", "currency", "trust", "schemes", "history"),
        **({"ramp": ramp_data(report.ramp)} if report.ramp else {}),
    }


def ramp_data(ramp: RampResult) -> dict[str, Any]:
    return {
        "champion": ramp.champion,
        "window": {"from": ramp.first, "to": ramp.last},
        "arms": ramp.arms,
        "comparisons": {name: arm_comparison_data(each) for name, each in ramp.comparisons.items()},
        **attributes(ramp, "steps", "days", "guards", "notes", "currency"),
    }


def arm_comparison_data(comparison: ArmComparison) -> dict[str, Any]:
    return {
        "advice": comparison.advice.decision,
        **attributes(comparison.advice, "reason", "next_step", "next_step_safe"),
        **attributes(comparison.position, "state", "share", "next_share"),
        **{name: part for name, part in vars(comparison).items() if name not in ("advice", "position")},
    }


def _comparison(report: Report, name: str) -> dict[str, Any]:
    comparison, disagreement = report.comparisons[name], report.disagreements[name]
    verdict = comparison.verdict
    return {
        "verdict": verdict.outcome,
        "rank": report.winners.index(name) + 1 if name in report.winners else None,
        **attributes(
            verdict, "reason", "recall_difference", "cost_saving", "next_step", "days_left", "break_even", "gates"
        ),
        **attributes(verdict, "monthly_saving", "checks", "tipping_point"),
        "switch": report.switches.get(name),
        **attributes(comparison, "approval_rate_difference", "as_they_stand"),
        "period": {"from": comparison.first, "to": comparison.last},
        **attributes(comparison, "equal_volume", "paired", "agreement", "differences", "segments", "at_equal_volume"),
        **attributes(disagreement, "money", "examples"),
        "action_moves": report.action_moves.get(name, []),
        "traits": {
            model: [attributes(trait, "rule", "share", "share_of_others") for trait in traits]
            for model, traits in report.traits.get(name, {}).items()
        },
        "longer": report.longer_disagreements.get(name),
    }


def attributes(value: object, *names: str) -> dict[str, Any]:
    return {name: getattr(value, name) for name in names}


def _performance(figures: Figures) -> dict[str, Any]:
    """The counts are plain numbers, and the confusion matrix is one object with the basis of its least known cell."""
    counts = {name: int(figures[name].value or 0) for name in ("scored", "flagged", "failed")}
    cells = {name: figures[name] for name in CONFUSION_CELLS}
    least_known = max(cells.values(), key=lambda figure: get_args(Basis).index(figure.basis))

    def rounded(part: str) -> dict[str, int | None]:
        numbers = {name: getattr(figure, part) for name, figure in cells.items()}
        numbers = {name: cells[name].value if number is None else number for name, number in numbers.items()}
        return {name: None if number is None else round(number) for name, number in numbers.items()}

    confusion: dict[str, Any] = rounded("value") | {"basis": least_known.basis}
    confusion |= {"reason": least_known.reason} if least_known.reason else {}
    confusion |= {end: rounded(end) for end in ("low", "high") if least_known.low is not None}
    others = {name: figure for name, figure in figures.items() if name not in counts | cells}
    return counts | {"confusion": confusion} | others


def _jsonable(value: object) -> Any:
    match value:
        case date():
            return value.isoformat()
        case Figure():
            return {key: part for key, part in vars(value).items() if part is not None or key != "reason"}
    return vars(value)
