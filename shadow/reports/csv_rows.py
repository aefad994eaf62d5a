"""The report as CSV, with one number a row."""

import csv
import io
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain

from shadow.analysis.comparison.disagreement import Disagreement
from shadow.analysis.report.content import History, Report
from shadow.analysis.report.switch import Switch
from shadow.analysis.schemes.ratios import SchemeRatios
from shadow.domain.figure import Figure, unknown
from shadow.reports.wording import span, spreadsheet_safe

COLUMNS = ("section", "model", "group", "metric", "value", "low", "high", "basis", "reason")
CURVE_METRICS = ("flagged", "precision", "recall", "fpr")
# A section, a model, a group and its figures, each of which becomes a row.
Groups = Iterator[tuple[str, str, str, Mapping[str, Figure]]]


def as_csv(report: Report) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(COLUMNS)
    window = f"{report.first} to {report.last}" if report.first else ""
    parts = _models(report, window), _comparisons(report, window), _breakdowns(report), _history(report.history)
    for section, model, group, figures in chain(*parts, _schemes(report.schemes)):
        for metric, figure in figures.items():
            writer.writerow(map(spreadsheet_safe, (section, model, group, metric, *vars(figure).values())))
    return text.getvalue()


def _models(report: Report, window: str) -> Groups:
    yield "labels", "", window, _numbers({"transactions": report.transactions, **report.labels})
    if trust := report.trust:
        yield "trust", "", window, {"declined": Figure(trust.declined), "labels_in": _labels_in(trust.labels_in)}
        for name, day in vars(trust).items():
            if day and name in ("labels_through", "settles_on", "knows_more_on"):
                yield "trust", "", str(day), _text_row(None, name)
        for check in trust.checks:
            expected = Figure(check.expected, check.low, check.high, "estimated")
            yield "check", "", span(check.first, check.last), {"expected": expected, "now": Figure(check.labelled_now)}
    yield "limit", "", "", _numbers(report.limits)
    for name, result in report.models.items():
        threshold = {} if result.model.threshold is None else {"threshold": Figure(result.model.threshold)}
        yield "model", name, window, {**threshold, **result.figures}
        for word, handled in result.by_action.items():
            yield "action", name, word, _figures(handled)
        for rule in result.rules:
            yield "rule", name, rule.when, _figures(rule)
        yield "latency", name, "", _numbers(vars(result.latency) if result.latency else {})
        for currency, figure in result.amount_recall_by_currency.items():
            yield "currency", name, currency, {"amount_recall": figure}
        if result.curves is None:
            continue
        for option in result.curves.options:
            option_figures = {"threshold": unknown(option.reason or "")}
            if option.outcome:
                option_figures = _numbers(vars(option.outcome)) | dict(option.outcome.figures)
            yield "option", name, option.target.name, option_figures
        for point in result.curves.points:
            figures = {key: replace(figure, basis="estimated") for key, figure in _numbers(vars(point)).items()}
            exact = vars(point) if result.curves.basis == "measured" else {"flagged": point.flagged}
            figures = {key: figure for key, figure in (figures | _numbers(exact)).items() if key in CURVE_METRICS}
            yield "curve", name, repr(point.threshold) if point.flagged else "", figures
    for name, detection in report.detection.models.items() if report.detection else ():
        yield "detection", name, "", _numbers(vars(detection)) | {"caught": detection.caught}


def _figures(value: object) -> Mapping[str, Figure]:
    return _numbers(vars(value)) | {name: part for name, part in vars(value).items() if isinstance(part, Figure)}


def _comparisons(report: Report, window: str) -> Groups:
    for name, comparison in report.comparisons.items():
        verdict = comparison.verdict
        figures = {"recall_difference": replace(verdict.recall_difference, reason=verdict.reason)}
        figures |= {"cost_saving": verdict.cost_saving} if verdict.cost_saving else {}
        figures |= {"monthly_saving": verdict.monthly_saving}
        figures |= {"approval_rate_difference": comparison.approval_rate_difference}
        figures |= _numbers(vars(verdict)) | (_text_row(verdict.next_step, "next_step") if verdict.next_step else {})
        yield "verdict", name, verdict.outcome, figures
        if switch := report.switches.get(name):
            yield from _switch(name, switch, span(comparison.first, comparison.last) if comparison.first else "")
        for check in verdict.checks:
            yield "check", name, "pass" if check.passed else "fail", _text_row(check.found, check.name)
        if tipping := verdict.tipping_point:
            yield "tipping_point", name, tipping.model, _numbers(vars(tipping))
        for gate in verdict.gates:
            yield "gate", name, gate.status, {gate.name: gate.figure, f"{gate.name}_limit": Figure(gate.limit)}
        if comparison.equal_volume:
            yield "equal_volume", name, "", _numbers(vars(comparison.equal_volume))
        if matched := comparison.at_equal_volume:
            yield "at_equal_volume", name, window, _numbers(vars(matched)) | dict(matched.window)
            for model, model_figures in matched.judged.items():
                yield f"at_equal_volume:{name}", model, span(comparison.first, comparison.last), model_figures
        for model, model_figures in comparison.as_they_stand.items():
            yield f"as_they_stand:{name}", model, span(comparison.first, comparison.last), model_figures
        for move in report.action_moves.get(name, ()):
            yield "action_move", name, f"{move.champion} to {move.challenger}", _figures(move)
        yield "differences", name, window, comparison.differences
        yield from _disagreement("", name, report.disagreements[name])
        if longer := report.longer_disagreements.get(name):
            yield from _disagreement(f":from {longer.first}", name, longer)
        for model, traits in report.traits.get(name, {}).items():
            yield from ((f"trait:{name}", model, trait.rule, _numbers(vars(trait))) for trait in traits)
        for field, values in comparison.segments.items():
            for value, figure in values.items():
                yield f"segment:{field}", name, value, {"recall_difference": figure}


def _switch(name: str, switch: Switch, days: str) -> Groups:
    yield "grounds", name, days, _numbers(vars(switch.grounds)) | {"labels_in": _labels_in(switch.grounds.labels_in)}
    if switch.saving_parts:
        parts = {part: Figure(saved, basis="estimated") for part, saved in vars(switch.saving_parts).items()}
        yield "monthly_saving", name, switch.currency or "", parts
    for model, workload in switch.workloads.items():
        yield f"workload:{name}", model, "", _numbers(vars(workload))
        for kind in ("flags", "reviews"):
            yield f"workload:{name}", model, f"{kind} a day", _numbers(vars(getattr(workload, kind)))
    for spot in switch.weak_spots.worse if switch.weak_spots else ():
        yield f"worse:{spot.field}", name, spot.value, _numbers(vars(spot))


def _schemes(ratios: SchemeRatios | None) -> Groups:
    if ratios is None:
        return
    for scheme, programme in ratios.programmes.items():
        for model, month in programme.months:
            figures = {"ratio": month.ratio, "cases": month.cases} | _text_row(month.standing, "standing")
            yield f"scheme:{scheme}", model or "", span(month.first, month.last), figures
    yield from (("note", "", "schemes", _text_row(note)) for note in ratios.notes)


def _disagreement(days: str, name: str, disagreement: Disagreement) -> Groups:
    for cell, counts in disagreement.agreement.items():
        yield f"agreement{days}", name, cell, _numbers(counts)
    for cell, sums in disagreement.money.items():
        for money in sums:
            yield f"money{days}", name, f"{cell} {money.currency or ''}".strip(), _numbers(vars(money))
    for example in disagreement.examples:
        why = f"{example.state}, flagged only by {example.flagged_by}"
        yield f"example{days}", name, example.id or "", {"amount": Figure(example.amount, reason=why)}


def _breakdowns(report: Report) -> Groups:
    for field, values in report.segments.items():
        for segment in values:
            for name, figures in segment.models.items():
                yield f"segment:{field}", name, segment.value, figures
    for move in report.moves or ():
        yield f"moved:{move.field}", move.model or "", move.value, _numbers({"before": move.before, "now": move.now})
    for week in report.weeks:
        days = span(week.first, week.last)
        yield "week", "", days, _numbers(week.labels) | {"labels_in": _labels_in(week.labels_in)}
        yield from (("week", name, days, figures) for name, figures in week.models.items())
    for day in report.trend:
        yield "trend", "", str(day.day), _numbers({"transactions": day.transactions, **day.labels})
        yield from (("trend", name, str(day.day), figures) for name, figures in day.models.items())
    for note in report.notes:
        yield "note", "", "", _text_row(note)


def _history(history: History | None) -> Groups:
    if history is None:
        return
    for drifted in history.drifted:
        yield "drift", "", drifted.latest.title, {"days": Figure(drifted.days, reason=drifted.latest.summary)}
    for revision in history.previous.revisions if history.previous else ():
        figures = _numbers(vars(revision))
        for when in ("then", "now"):
            figures |= {f"{name}_{when}": figure for name, figure in getattr(revision, when).items()}
        yield "revision", "", span(revision.first, revision.last), figures
    for section, events in (("incident", history.incidents), ("promotion", history.promotions)):
        for event in events:
            yield section, event.model or "", span(event.day, event.ended_on or event.day), _text_row(event.title)
    yield "command", "", "", _text_row(history.command)


def _labels_in(share: float | None) -> Figure:
    if share is None:
        return unknown("How long labels take is not known yet.")
    return Figure(share, basis="measured" if share == 1 else "estimated")


def _text_row(text: str | None, name: str = "") -> dict[str, Figure]:
    return {name: Figure(None, reason=text)}


def _numbers(values: Mapping[str, object]) -> dict[str, Figure]:
    """Give the values that are numbers as measured figures."""
    return {name: Figure(v) for name, v in values.items() if isinstance(v, int | float) and not isinstance(v, bool)}
