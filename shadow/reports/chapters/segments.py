"""The segments and features that moved, and the largest segments."""

from collections.abc import Iterator

from shadow.analysis.digest import AMOUNT_BAND, HOUR
from shadow.analysis.report.content import History, Report
from shadow.domain.figure import Figure, counted
from shadow.reports.document import Cell, Row, Section, cell, in_points
from shadow.reports.wording import number, span

MOST_MODELS_UNFOLDED = 2
MOST_MODELS_IN_FULL = 4
WIDEST_GAIN = 1.5
# Each figure's heading, and how it is written.
COLUMNS = {
    "flagged": ("flagged", "flagged"),
    "recall": ("recall", "recall"),
    "precision": ("precision", "precision"),
    "fpr": ("per 10,000", "per_10k"),
}


def sections(report: Report) -> Iterator[Section]:
    if not report.transactions:
        return
    configured = [field for field in report.segments if field not in (HOUR, AMOUNT_BAND)]
    if report.moves:
        table: list[Row] = [["Segment", "What moved", "Weeks before", "Now"]]
        for move in report.moves:
            what = f"share flagged by {move.model}" if move.model else "share of the traffic"
            shares = (number("small_share", share) for share in (move.before, move.now))
            table.append([f"{move.field} {move.value}", what, *shares])
        yield Section("Segments that moved", table=table, tone="compact")
    elif report.trust and configured:
        too_few = "There are too few earlier days to tell which segments moved."
        calm = "No segment's share of the traffic or of flags clearly differs from the weeks before."
        yield Section("", [too_few if report.moves is None else calm])
    if report.history:
        yield drift(report.history)
    for field in report.segments:
        yield _largest(report, field, field in configured and len(report.models) <= MOST_MODELS_UNFOLDED)


def drift(history: History) -> Section:
    days = counted(history.drift_days, "day")
    if not history.drift_days:
        return Section("", ["Drift is unknown: none of these days has been tested. `shadow drift` says why."])
    if not history.drifted:
        return Section("", [f"No feature or score drifted on the {days} tested."])
    table: list[Row] = [["Feature", "Drifted on", "Latest finding"]]
    table += [[column.latest.title, f"{column.days} of {days}", column.latest.summary] for column in history.drifted]
    return Section("Features and scores that moved", table=table, tone="prose")


def _gain(figure: Figure | None) -> Cell:
    """A point in an interval that spans nearly everything would only mislead."""
    if figure and figure.value is not None and (figure.high or 0) - (figure.low or 0) > WIDEST_GAIN:
        return Cell("too few labels", tone="unknown")
    return in_points(figure)


def _largest(report: Report, field: str, shown: bool) -> Section:
    by_challenger = {name: comparison.segments for name, comparison in report.comparisons.items()}
    gains = {name: fields[field] for name, fields in by_challenger.items() if field in fields}
    # On young days a segment's rates would be all interval. The trends by segment have them for older weeks.
    metrics = {"flagged": COLUMNS["flagged"]} if report.too_young else COLUMNS
    if len(report.models) > MOST_MODELS_IN_FULL:
        metrics = {name: column for name, column in metrics.items() if name in ("flagged", "recall")}
    header = [f"{model}: {title}" for title, _ in metrics.values() for model in report.models]
    table: list[Row] = [[field, "Payments", "Known fraud", *header, *(f"{name}: extra fraud caught" for name in gains)]]
    for segment in report.segments[field]:
        models = [segment.models[model] for model in report.models]
        figures = (cell(style, model[name]) for name, (_, style) in metrics.items() for model in models)
        differences = (_gain(values.get(segment.value)) for values in gains.values())
        counts = f"{segment.transactions:,}", f"{segment.labels['fraud']:,}"
        table.append([segment.value, *counts, *figures, *differences])
    notes = ["Too few labels are in for rates by segment."] if report.too_young else []
    notes += ["Per 10,000: good customers flagged."] if "fpr" in metrics else []
    for name in gains:
        first, last = report.comparisons[name].first, report.comparisons[name].last
        days = f", over {span(first, last)}" if first else ""
        terms = "with each model as it is set" if report.comparisons[name].as_they_stand else "at equal volume"
        notes.append(f"Extra fraud caught: the points of recall that {name} adds {terms}{days}.")
    return Section(
        f"By {field}", table=table, footnotes=[" ".join(notes)] if notes else [], depth="more" if shown else "folded"
    )
