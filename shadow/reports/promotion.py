"""The record of a promotion, as a model-risk validator would file it: the decision and all that it rested on."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from datetime import UTC
from importlib.metadata import version
from typing import Any

from shadow.analysis.report.content import Report
from shadow.config import Settings
from shadow.masking import mask
from shadow.reports.chapters import CHAPTERS, document
from shadow.reports.data import json_content, json_text
from shadow.reports.document import Chapter, Document, Row, Section
from shadow.reports.render import lay_out
from shadow.reports.wording import VERDICTS, span
from shadow.store.models.roles import Promotion

# These name single payments, or play no part in a verdict.
LEFT_OUT = ("disagreement", "curves")
SOURCES = ("field", "path", "python", "mlflow", "url", "sql")
ESTIMATES = (
    "Both models are judged on the same payments. A payment is fraud if a chargeback, a fraud warning or an analyst "
    "says so, and good once it has gone {days} days without one. Each known fraud is weighted to stand also for "
    "those whose labels are late, and for those that were declined and so can never be charged back."
)
DECISION_RULE = (
    "The interval is a 95% confidence sequence, which holds however often it is looked at. Frauds on one card count "
    "as one event. The verdict is promote if all of the interval is above {margin:.1%} and every gate is passed."
)
LIMITS = (
    "Fraud that is never reported is not counted, for either model.",
    "The checks test the settings below only where a fault leaves a trace. The tipping point says what could hide.",
    "Money rests on the costs in the settings, and on the share of fraud that they say a challenge or a review stops.",
    "A fraud campaign that suits one model makes it look better while it lasts.",
    "A challenger in shadow stops nobody, so fraudsters and customers have not yet reacted to it.",
    "Fairness, explainability and the training data are not assessed.",
)


def record_formats(promotion: Promotion, report: Report, settings: Settings, objection: str | None) -> dict[str, str]:
    """Write the record in each of its formats. `objection` is what the promotion overruled, if anything."""
    page = _document(promotion, report, settings, objection)
    content = {
        "decision": {key: value for key, value in asdict(promotion).items() if key != "evidence"},
        "objection": objection,
        "shadow_version": version("shadow-monitor"),
        "method": _method(promotion, report, settings),
        "limits": LIMITS,
        "settings": _settings(settings),
        "report": json_content(report),
    }
    return {name: lay_out(page, name) for name in ("text", "html", "markdown")} | {"json": json_text(content)}


def _document(promotion: Promotion, report: Report, settings: Settings, objection: str | None) -> Document:
    evidence = [
        # What a page folds away would not be printed.
        replace(chapter, sections=[replace(section, depth="main") for section in chapter.sections])
        for chapter in document(report, *(name for name in CHAPTERS if name not in LEFT_OUT)).chapters
    ]
    rows = [[name, str(value)] for name, value in _flattened(_settings(settings))]
    in_force = Section("The settings in force", table=[["Setting", "Value"], *rows], tone="prose")
    chapters = [
        Chapter("decision", "Decision", [_decision(promotion, report, objection)]),
        Chapter("models", "Models and versions", [_models(promotion, report, settings)]),
        Chapter("method", "Data and method", [Section("", _method(promotion, report, settings))]),
        *evidence,
        Chapter("limits", "Limits", [Section("", LIMITS), in_force]),
    ]
    kind = "Promotion" if promotion.action == "promote" else "Rollback"
    return Document(
        f"{kind} record {promotion.number}: {promotion.model} in place of {promotion.previous}",
        f"Written by shadow {version('shadow-monitor')} when the decision was made. Later labels do not change it.",
        chapters,
    )


def _decision(promotion: Promotion, report: Report, objection: str | None) -> Section:
    table: list[Row] = [
        ["", ""],
        ["Decided by", promotion.made_by],
        ["Decided at", f"{promotion.made_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC"],
        ["Champion from", str(promotion.first_day)],
        [f"Verdict on {promotion.model}", VERDICTS[report.comparisons[promotion.model].verdict.outcome]],
        ["Reason given", promotion.reason or "none"],
    ]
    if report.ramp and (arm := report.ramp.comparisons.get(promotion.model)):
        table.insert(-1, ["Advice of its live ramp", arm.advice.decision.replace("_", " ")])
    if objection:
        table.append(["Objection that was overruled", objection])
    note = "The name is the one that was given, and is not verified. A promotion does not itself deploy the model."
    return Section(table=table, footnotes=[note], tone="prose")


def _models(promotion: Promotion, report: Report, settings: Settings) -> Section:
    table: list[Row] = [["Model", "Version", "Scores from", "Trained through", "Acts by"]]
    for name in (promotion.model, promotion.previous):
        model, configured = report.models[name].model, settings.models[name]
        source = next(f"{key} {getattr(configured, key)}" for key in SOURCES if getattr(configured, key))
        threshold = promotion.threshold if name == promotion.model else model.threshold
        rules = "; ".join(f"{rule.action.word} if {rule.when}" for rule in model.policy.rules)
        policy = rules if threshold is None else f"a threshold of {threshold!r}"
        table.append(
            [name, model.version or "unknown", mask(source), str(model.trained_through or "not stated"), policy]
        )
    return Section(table=table, tone="prose")


def _method(promotion: Promotion, report: Report, settings: Settings) -> list[str]:
    comparison = report.comparisons[promotion.model]
    if comparison.first is None:
        return ["The two models have not scored the same stored payments, so this decision rests on no comparison."]
    through = report.trust and report.trust.labels_through
    labels = f"with chargebacks complete through {through}" if through else "with no chargebacks loaded"
    terms = "each acting by its own rules" if comparison.as_they_stand else "with equal numbers of flags"
    measure = "what fraud and stopped payments cost" if comparison.verdict.cost_saving else "the share of fraud caught"
    return [
        f"The data is the stored traffic of {span(comparison.first, comparison.last)} ({report.timezone}), {labels}.",
        ESTIMATES.format(days=settings.labels.maturity_days),
        f"The models are compared on {measure}, {terms}. {DECISION_RULE.format(margin=report.margin)}",
    ]


def _settings(settings: Settings) -> dict[str, Any]:
    """Give those that bear on a verdict. None of them is a secret."""
    labels = {"maturity_days", "warnings", "won", "fraud_reasons", "other_reasons", "delay_curve"}
    sections: dict[str, Any] = dict.fromkeys(("declines", "actions", "costs", "review", "schemes"), True) | {
        "labels": labels
    }
    return settings.model_dump(mode="json", include=sections, exclude_none=True)


def _flattened(section: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in section.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        elif value != []:
            yield prefix + key, ", ".join(map(str, value)) if isinstance(value, list) else value
