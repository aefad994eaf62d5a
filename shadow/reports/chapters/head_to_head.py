"""The models side by side over the window: at their own thresholds, and at equal volume."""

from collections.abc import Iterator, Mapping, Sequence

from shadow.analysis.comparison.compare import AtEqualVolume
from shadow.analysis.metrics.definitions import CONFUSION_CELLS
from shadow.analysis.metrics.latency import Latency
from shadow.analysis.report.content import Report
from shadow.domain.figure import Figure
from shadow.domain.model import Model
from shadow.domain.policy import PARTIAL
from shadow.reports.document import Cell, Row, Section, Tile, cell, money, why_unknown
from shadow.reports.wording import FORMATS, dated, span

# The title, the figure and how it is written.
ROWS = (
    ("Flagged", "flagged", "flagged"),
    ("Fraud caught, by count (recall)", "recall", "recall"),
    ("Fraud caught, by money", "amount_recall", "amount_recall"),
    ("Flags that are fraud (precision)", "precision", "precision"),
    (FORMATS["per_10k"].label, "fpr", "per_10k"),
    ("Cost", "cost", "count"),
)
RANKING = ("roc_auc", "average_precision")
Column = Mapping[str, Figure]


def sections(report: Report) -> Iterator[Section]:
    if not report.transactions:
        return
    results = report.models.values()
    columns = [result.figures for result in results]
    table: list[Row] = [["", *report.models], ["Role", *(result.role for result in results)]]
    if any(result.model.version for result in results):
        table.append(["Latest version", *(result.model.version or "" for result in results)])
    acts_by = "Acts by" if any(result.model.policy.rules for result in results) else "Threshold"
    table += [[acts_by, *(_threshold(result.model) for result in results)], *_rows(report, columns)]
    currencies = {currency for result in results for currency in result.amount_recall_by_currency}
    # On young days a single currency's rate would be all interval.
    for currency in () if report.too_young else sorted(currencies):
        figures = (result.amount_recall_by_currency.get(currency) for result in results)
        table.append([f"Fraud caught, {currency}", *(cell("amount_recall", figure) for figure in figures)])
    table += [[FORMATS[name].label, *(cell(name, column[name]) for column in columns)] for name in RANKING]
    if any(result.latency for result in results):
        limit = report.limits.get("latency_ms")
        title = "Latency, p99" + (f" (limit {limit:g} ms)" if limit else "")
        table.append([title, *(_latency(result.latency, limit) for result in results)])
    shown = [*(name for _, name, _ in ROWS), *RANKING]
    footnotes = [*what_flags_are(report), *_why_unknown(report, shown, columns)]
    has_neighbour = len(report.models) <= 2 and not report.verdict_has_other_days
    yield Section(live_title(report), table=table, footnotes=footnotes, tone="half" if has_neighbour else "compact")
    if not report.verdict_has_other_days:
        yield from (section for name in report.comparisons for section in judged_table(report, name))
    for name, comparison in report.comparisons.items():
        if (matched := comparison.at_equal_volume) and matched.judged:
            table = [*_thresholds(report, name, matched), *_rows(report, [columns[0], matched.window])]
            yield Section(f"{name} at the threshold of its verdict, on these days alone", table=table, depth="folded")
    table = [["", *report.models]]
    others = [name for name in columns[0] if name not in (*shown, *CONFUSION_CELLS) or name == "fpr"]
    table += [[_label(report, name), *(cell(name, column[name]) for column in columns)] for name in others]
    yield Section("More figures", table=table, footnotes=_why_unknown(report, others, columns), depth="folded")
    yield from _detection(report)


def live_title(report: Report) -> str:
    by_rules = any(result.model.policy.rules for result in report.models.values())
    return dated("As each model is set" if by_rules else "At the live thresholds", report.first, report.last)


def what_flags_are(report: Report) -> list[str]:
    """Warn that "caught" is not "stopped", where some flags are no declines."""
    rules = (rule for result in report.models.values() for rule in result.model.policy.rules)
    note = "A challenge or a review is a flag, so its fraud counts as caught. The cost allows for what gets through."
    return [note] if any(rule.action in PARTIAL for rule in rules) else []


def tiles(report: Report, columns: Mapping[str, Column]) -> list[Tile]:
    """Give the rates that a meeting asks for, the most wanted first. Flags stand in for one that nobody can know."""
    optional = ("amount_recall", "precision", "flagged")
    known = [name for name in optional if any(column[name].value is not None for column in columns.values())]
    rows = {name: (title, style) for title, name, style in ROWS}
    return [
        tile(report, rows[name][0], {model: cell(rows[name][1], column[name]) for model, column in columns.items()})
        for name in ("recall", "fpr", *known[:2])
    ]


def tile(report: Report, title: str, values: Mapping[str, Cell]) -> Tile:
    return Tile(title, [(list(report.models).index(model), model, value) for model, value in values.items()])


def as_judged(report: Report, name: str) -> Mapping[str, Column]:
    """Give both models' figures on the transactions of the verdict, if there are any."""
    matched = report.comparisons[name].at_equal_volume
    if matched is None:
        return report.comparisons[name].as_they_stand
    on_window = {report.champion: report.models[report.champion].figures, name: matched.window}
    return matched.with_ties_shared or matched.judged or on_window


def _title(report: Report, title: str) -> str:
    return f"Cost, {report.currency}" if title == "Cost" and report.currency else title


def _label(report: Report, metric: str) -> str:
    return FORMATS[metric].label.format(k=report.top_k)


def _rows(report: Report, columns: Sequence[Column]) -> list[Row]:
    return [[_title(report, title), *(cell(style, column[name]) for column in columns)] for title, name, style in ROWS]


def _why_unknown(report: Report, names: Sequence[str], columns: Sequence[Column]) -> list[str]:
    return why_unknown((_label(report, name), column[name]) for name in names for column in columns)


def _latency(latency: Latency | None, limit: float | None) -> Cell:
    if latency is None or latency.p99_ms is None:
        return Cell("unknown", f"only {latency.calls:,} timed" if latency and latency.calls else "not timed", "unknown")
    over = limit is not None and latency.p99_ms > limit
    how = "over the limit" if over else "logged" if latency.logged else "timed here"
    return Cell(f"{latency.p99_ms:,.2f} ms", how, "fail" if over else "")


def judged_table(report: Report, name: str) -> Iterator[Section]:
    """Give both models' figures on the transactions of the verdict, unless those are the window's own."""
    comparison, rows = report.comparisons[name], _rows(report, list(as_judged(report, name).values()))
    days = comparison.first, comparison.last
    if matched := comparison.at_equal_volume:
        table, note = [*_thresholds(report, name, matched), *rows], "A score tied at the threshold is a part of a flag."
        notes = [note] if matched.with_ties_shared else []
        yield Section(dated("At equal volume", *days), table=table, footnotes=notes, tone="half")
    elif comparison.as_they_stand and (days, comparison.paired) != ((report.first, report.last), report.transactions):
        table = [["", *comparison.as_they_stand], *rows]
        yield Section(dated("On the days of the verdict", *days), table=table, tone="half")


def _thresholds(report: Report, name: str, matched: AtEqualVolume) -> list[Row]:
    champion = report.models[report.champion].model
    return [["", champion.name, name], ["Threshold", _threshold(champion), repr(matched.threshold)]]


def _threshold(model: Model) -> str:
    return str(model.policy) if model.threshold is None else repr(model.threshold)


def _detection(report: Report) -> Iterator[Section]:
    detection = report.detection
    if detection is None or not detection.episodes:
        return
    groups = list(detection.models.items())
    groups += [(f"{name}, with declines", speed) for name, speed in detection.with_declines.items()]
    table: list[Row] = [
        ["", "At once", "Later", "Never", "Caught", "Median wait", "Lost before a flag", "Lost uncaught"]
    ]
    for name, speed in groups:
        counts = (f"{count:,}" for count in (speed.caught_at_once, speed.caught_later, speed.never_caught))
        wait = "" if speed.median_seconds is None else f"{speed.median_seconds / 60:,.0f} min"
        before = ", ".join(money(loss.before_flag, loss.currency) for loss in speed.money[:3])
        never = ", ".join(money(loss.never_caught, loss.currency) for loss in speed.money[:3])
        table.append([name, *counts, cell("share", speed.caught), wait, before, never])
    title = f"How soon a run of fraud on a card is flagged, {span(report.trend[0].day, report.last)}"
    yield Section(title, table=table, footnotes=detection.notes, depth="folded")
