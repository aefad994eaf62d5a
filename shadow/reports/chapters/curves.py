"""What other thresholds would do: curves, confusion matrices and options."""

from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from shadow.analysis.report.content import Report
from shadow.analysis.thresholds.options import Option
from shadow.analysis.thresholds.points import OPERATING_RANGE, Point
from shadow.reports.charts import Axis, Chart, Series
from shadow.reports.document import Cell, Row, Section, cell
from shadow.reports.wording import span, threshold_text

FEWEST_FLAGS = 20


class Curve(NamedTuple):
    style: int
    points: Sequence[Point]
    threshold: float | None
    """Where its dot is."""


def sections(report: Report) -> Iterator[Section]:
    results = report.models
    overviews = {name: result.curves for name, result in results.items() if result.curves}
    if not (report.transactions and overviews):
        return
    curves = {name: Curve(i, overviews[name].points, results[name].model.threshold) for i, name in enumerate(results)}
    bases = {overview.basis for overview in overviews.values()}
    reasons = list(dict.fromkeys(overview.reason for overview in overviews.values() if overview.reason))
    since = min((result.curves_from for result in results.values() if result.curves_from), default=None)
    days = f", {span(since, report.last)}" if since else ""
    shares = (result.count("flagged") / (result.count("scored") or 1) for result in results.values())
    if drawn := charts(curves, max(shares)):
        key = f"A dot marks each live threshold. The first two charts reach to {OPERATING_RANGE} times its flags."
        if any(curve.threshold is None for curve in curves.values()):
            key = "The curves are of the scores alone. A dot marks a live threshold, and a model with rules has none."
        key += " The curves are estimates, as labels are still to come." if bases != {"measured"} else ""
        yield Section(f"As the threshold moves{days}", charts=drawn, footnotes=[key, *reasons], depth="more")
    else:
        why = " ".join(reasons) or "No transaction is labelled fraud."
        yield Section("", [f"The curves are unknown. {why}"], depth="more")
    window = f", {span(report.first, report.last)}" if since else ""
    for name, result in results.items():
        counts = {key: cell(key, figure) for key, figure in result.figures.items()}
        table: list[Row] = [["", "Fraud", "Good"], ["Flagged", counts["tp"], counts["fp"]]]
        table.append(["Not flagged", counts["fn"], counts["tn"]])
        yield Section(f"Confusion matrix of {name}{window}", table=table, tone="half", depth="more")
    options = [(name, option) for name, overview in overviews.items() for option in overview.options]
    yield option_table(f"Threshold options{days}", options)


def option_table(title: str, options: Sequence[tuple[str, Option]]) -> Section:
    """`options` come with their model's name."""
    by_rules = {model for model, option in options if option.target.goal == "rules"}
    shown = {"recall": "recall", "precision": "precision", "fpr": "per_10k", "cost": "count"}
    volumes = "Flags a day", "Busiest day"
    table: list[Row] = [["", "Threshold", *volumes, "Recall", "Precision", "Good flagged per 10,000", "Cost"]]
    reasons: dict[str, None] = {}
    for model, option in options:
        name = f"{model}: {option.target.name.lower().replace('fpr ', 'FPR ').replace('fnr ', 'FNR ')}"
        # The rules may well cost less than any one threshold does.
        name += " with one threshold" * (option.target.goal == "least_cost" and model in by_rules)
        if outcome := option.outcome:
            figures = (cell(metric, outcome.figures[key]) for key, metric in shown.items())
            threshold = threshold_text(outcome.threshold, option.target.goal == "rules")
            flags = f"{outcome.flagged_per_day:,.1f}", f"{outcome.peak_per_day:,.0f}"
            table.append([name, threshold, *flags, *figures])
        else:
            table.append([name, Cell(option.status, tone="unknown"), *[""] * (len(shown) + len(volumes))])
            reasons[option.reason or ""] = None
    note = "An option is chosen on the same days that it is measured on, so it will do a little worse on others."
    if by_rules:
        note += " A threshold stands in for all the rules, and declines all that it flags."
    return Section(title, table=table, footnotes=[*reasons, *([note] if len(options) > 1 else [])], depth="more")


def charts(curves: Mapping[str, Curve], flagged_share: float = 0) -> list[Chart]:
    """They reach well past the dots. Rules have none, so without any it is the `flagged_share` that counts."""
    live = [_marked(curve) for curve in curves.values()]
    reach = OPERATING_RANGE * max((point.flagged_share for point in live if point), default=flagged_share) or 0.01
    drawn = (
        _chart("Precision, against recall", curves, "recall", "precision", "Fraud caught (recall)", reach),
        _chart("Fraud caught, against flags (gain)", curves, "flagged_share", "recall", "Share flagged", reach),
        _chart("Fraud caught, against FPR (ROC)", curves, "fpr", "recall", "Good payments flagged (FPR)", 1),
    )
    return [chart for chart in drawn if any(len(series.line) > 1 for series in chart.series)]


def _marked(curve: Curve) -> Point | None:
    """The curve passes through the threshold, or the nearest one that it could count."""
    threshold = curve.threshold
    flagging = [point for point in curve.points if point.threshold is not None]
    nearest = min(flagging, key=lambda point: abs((point.threshold or 0) - (threshold or 0)), default=None)
    return nearest if nearest and nearest.flagged and threshold is not None else None


def _chart(title: str, curves: Mapping[str, Curve], x: str, y: str, x_name: str, reach: float) -> Chart:
    # The precision of the first few flags is noise.
    most_flags = max((curve.points[-1].flagged for curve in curves.values() if curve.points), default=0)
    fewest = min(FEWEST_FLAGS, most_flags // 100) if y == "precision" else 0

    def coordinates(points: Sequence[Point | None]) -> list[tuple[float, float]]:
        shown = [point for point in points if point and point.flagged_share <= reach and point.flagged >= fewest]
        return [pair for pair in map(attrgetter(x, y), shown) if None not in pair]

    lines = {name: coordinates(curve.points) for name, curve in curves.items()}
    series = [Series(name, curve.style, lines[name], coordinates([_marked(curve)])) for name, curve in curves.items()]
    right, top = (max((pair[side] for line in lines.values() for pair in line), default=1) for side in (0, 1))
    return Chart(title, Axis("percent", 0, right, x_name), Axis("percent", 0, top), series, height=260)
