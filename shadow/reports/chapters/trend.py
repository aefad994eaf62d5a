"""Precision, recall and false positives, week by week."""

from collections.abc import Iterator, Sequence
from datetime import date
from itertools import groupby

from shadow.analysis.metrics.weeks import Week
from shadow.analysis.report.content import Report
from shadow.domain.figure import Figure
from shadow.reports.charts import Axis, Chart, Series
from shadow.reports.document import Cell, Row, Section, cell
from shadow.reports.wording import FORMATS, span

CHARTS = (
    ("recall", "Fraud caught (recall)"),
    ("precision", "Flags that are fraud (precision)"),
    ("fpr", FORMATS["per_10k"].label),
)
KEY = (
    "Bands are 95% intervals. A band without a line is the range that missing labels leave open. "
    "Hatched: too young to have 90% of their labels."
)
TERMINAL_WEEKS = 14
LISTED_WEEKS = 26
# Bounds that leave nearly every rate open would only fill the chart.
WIDEST_BOUNDS = 0.9


def sections(report: Report) -> Iterator[Section]:
    weeks = report.weeks
    if len(weeks) < 2 or not any(week.transactions for week in weeks):
        return
    still_open = any(week.labels["pending"] or week.labels["unobservable"] for week in weeks)
    key = KEY if still_open else KEY.partition(" A band")[0]
    drawn = [trend for name, title in CHARTS if not (trend := chart(report, weeks, name, title)).empty]
    if len(drawn) < len(CHARTS):
        drawn.insert(0, chart(report, weeks, "flagged", "Share flagged"))
        key += " A rate that is not charted is unknown on all of these days."
    yield Section(charts=drawn, footnotes=[key, *events(report)], depth="more")
    cut = [f"The last {LISTED_WEEKS}. JSON and CSV have all {len(weeks)}."] if len(weeks) > LISTED_WEEKS else []
    for name in report.models:
        depth = "charted" if name == report.champion and len(weeks) <= TERMINAL_WEEKS else "folded"
        unit = "day" if weeks[-1].first == weeks[-1].last else "week"
        yield Section(f"{name} by {unit}", table=table(weeks[-LISTED_WEEKS:], name), footnotes=cut, depth=depth)  # type: ignore[arg-type]


def table(weeks: Sequence[Week], model: str) -> list[Row]:
    rows: list[Row] = [["Up to", "Labels in", "Flagged", "Recall", "Precision", "Good flagged per 10,000"]]
    for scored, run in groupby(weeks, lambda week: model in week.models):
        run_weeks = list(run)
        if not scored:
            rows.append([span(run_weeks[0].first, run_weeks[-1].last), Cell("no data", tone="unknown"), "", "", "", ""])
        for week in run_weeks if scored else ():
            figures, share = week.models[model], week.labels_in
            labels = Cell("unknown", tone="unknown") if share is None else f"{'~' * (share < 1)}{share:.0%}"
            rates = [cell(name, figures[name]) for name in ("flagged", "recall", "precision")]
            rows.append([str(week.last), labels, *rates, cell("per_10k", figures["fpr"])])
    return rows


def chart(report: Report, weeks: Sequence[Week], name: str, title: str) -> Chart:
    """Chart one of the `CHARTS`, or the share that is `flagged`."""
    scale = FORMATS["per_10k"].scale if name == "fpr" else 1
    series = [_series(weeks, model, place, name, scale) for place, model in enumerate(report.models)]
    limit = report.limits[name] * scale if name in report.limits else None
    highest = max((interval[2] for model_series in series for interval in model_series.band if interval), default=0)
    values = [y for model_series in series for _, y in model_series.line if y is not None]
    if not values and name != "fpr":
        # Bounds alone say something about false positives, but next to nothing about the other rates.
        series, highest = [Series(model_series.name, model_series.style) for model_series in series], 0
    # One wide band must not flatten every line.
    top = max(min(highest, 2 * max(values, default=highest)) or highest, *values, 1.1 * (limit or 0))
    y = Axis("number", 0, top) if name == "fpr" else Axis("percent", 0, min(top, 1))
    marks = [(float(day), label) for day, label, _ in _events(report)]
    hatched, empty = [] if name == "flagged" else young(weeks), "" if highest or values else "Not known yet"
    return Chart(title, day_axis(weeks), y, series, hatched, limit, marks, empty=empty)


def events(report: Report) -> list[str]:
    return [f"{label}: {text}" for _, label, text in _events(report)]


def edges(week: Week) -> tuple[float, float]:
    return week.first.toordinal() - 0.5, week.last.toordinal() + 0.5


def day_axis(weeks: Sequence[Week]) -> Axis:
    return Axis("day", edges(weeks[0])[0], edges(weeks[-1])[1], periods=[edges(week) for week in weeks])


def young(weeks: Sequence[Week]) -> list[tuple[float, float]]:
    runs = [list(run) for is_young, run in groupby(weeks, lambda week: week.young) if is_young]
    return [(edges(run[0])[0], edges(run[-1])[1]) for run in runs]


def _series(weeks: Sequence[Week], model: str, place: int, name: str, scale: float) -> Series:
    line: list[tuple[float, float | None]] = []
    band: list[tuple[float, float, float] | None] = []
    for week in weeks:
        x, figure = sum(edges(week)) / 2, week.models.get(model, {}).get(name, Figure(None))
        if figure.value is not None and name == "flagged":
            figure = Figure(figure.value / (week.models[model]["scored"].value or 1))
        value, low, high = figure.value, figure.low, figure.high
        line.append((x, None if value is None else value * scale))
        if low is None or high is None or (value is None and high - low > WIDEST_BOUNDS):
            band.append(None)
        else:
            band.append((x, low * scale, high * scale))
    return Series(model, place, line, line if len(line) <= 30 else [], band)


def _events(report: Report) -> list[tuple[int, str, str]]:
    """Letter the days on which a model's incident began or the champion changed, the latest few."""
    if report.history is None:
        return []
    events = [*(event for event in report.history.incidents if event.model), *report.history.promotions]
    titles: dict[date, list[str]] = {}
    for event in events:
        day = event.began or event.day
        raised = f" (noticed on {event.day})" if day < event.day else ""
        titles.setdefault(day, []).append(event.title.rstrip(".") + raised)
    days = zip("ABCDEFGH", sorted(day for day in titles if day >= report.weeks[0].first)[-8:], strict=False)
    return [(day.toordinal(), label, f"{day}. {'; '.join(titles[day])}.") for label, day in days]
