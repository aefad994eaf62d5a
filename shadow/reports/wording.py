"""What each figure is called, how numbers and days are written, and how users' text is made safe to show."""

from collections.abc import Sequence
from datetime import date

from shadow.analysis.metrics.definitions import METRICS, Format
from shadow.domain.figure import Figure

FORMATS = {name: metric.format for name, metric in METRICS.items()} | {
    "scored": Format("Scored"),
    "failed": Format("Failed to score"),
    "flagged": Format("Flagged"),
    "roc_auc": Format("ROC AUC", 3),
    "average_precision": Format("Average precision", 3),
    "card_precision_at_k": Format("Card precision@{k}", 3),
    "per_10k": Format("Good customers flagged per 10,000", 1, scale=10_000),
    "share": Format("Share", 1, percent=True),
    "small_share": Format("Share", 2, percent=True),
    "points": Format("Points", 1, scale=100),
    "small_points": Format("Points", 2, scale=100),
    "count": Format("Count"),
    "tenths": Format("Count", 1),
    "milliseconds": Format("Milliseconds", 2),
}
VERDICTS = {"promote": "promote", "keep": "keep the champion", "not_yet": "not yet", "unknowable": "unknowable"}


def number(metric: str, value: float) -> str:
    wording = FORMATS[metric]
    return f"{value * wording.scale:,.{wording.decimals}{'%' if wording.percent else 'f'}}"


def shown(metric: str, figure: Figure | None) -> str:
    if figure is None:
        return ""
    text = "unknown" if figure.value is None else number(metric, figure.value)
    if figure.low is None or figure.high is None:
        return text
    return f"{text} ({number(metric, figure.low).rstrip('%')}-{number(metric, figure.high)})"


def threshold_text(threshold: float | None, by_rules: bool = False) -> str:
    """Every digit is given, as a rounded threshold flags other transactions."""
    return "rules" if by_rules else "flag nothing" if threshold is None else repr(threshold)


def span(first: date | None, last: date | None) -> str:
    return str(first) if first == last else f"{first} to {last}"


def listed(items: Sequence[str], word: str = "and") -> str:
    """Write "a, b and c"."""
    return f" {word} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def dated(title: str, first: date | None, last: date | None) -> str:
    """Add the days to a title, as in "At equal volume, 2026-03-01 to 2026-03-07". A file may have no dates."""
    return f"{title}, {span(first, last)}" if first else title


def spreadsheet_safe(cell: object) -> object:
    """Keep a spreadsheet from running text as a formula, and a terminal from obeying it."""
    if not isinstance(cell, str):
        return cell
    cell = printable(cell)
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def printable(text: str) -> str:
    """Write control characters out as their escapes."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
