"""A report before it has a format: chapters of text, tables and charts, which text, HTML and Markdown lay out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from shadow.domain.figure import Figure
from shadow.reports.charts import Chart
from shadow.reports.wording import number

KEY = (
    "A plain number is measured, and one with ~ is estimated. The range with it is a 95% interval. "
    "The range with 'unknown' is what the missing labels leave open."
)


@dataclass(frozen=True)
class Cell:
    text: str
    range: str = ""
    tone: str = ""
    """A figure's basis, a gate's status, or "payment" for an id."""

    def __str__(self) -> str:
        return f"{self.text} ({self.range})" if self.range else self.text


Row = Sequence[str | Cell]


@dataclass(frozen=True)
class Tile:
    """A figure to be taken in at a glance."""

    title: str
    values: Sequence[tuple[int, str, Cell]]
    """Each with its model's place and name."""


@dataclass(frozen=True)
class Section:
    title: str = ""
    paragraphs: Sequence[str] = ()
    table: Sequence[Row] = ()
    """The first row is the header, and the first column names the rows."""
    footnotes: Sequence[str] = ()
    charts: Sequence[Chart] = ()
    tiles: Sequence[Tile] = ()
    tone: str = ""
    """A verdict's outcome, "warning" or "note"; or a layout: "half", "beside", "compact" or "prose"."""
    command: str = ""
    depth: Literal["main", "more", "folded", "charted"] = "main"
    """A terminal leaves out "more" and "folded". A page folds "folded" away, and "charted" too."""

    @property
    def rows(self) -> Sequence[Row]:
        """The table or, for a format that cannot draw tiles, those as one."""
        if not self.tiles:
            return self.table
        values = [{name: value for _, name, value in tile.values} for tile in self.tiles]
        models = list(dict.fromkeys(name for by_model in values for name in by_model))
        rows = (
            [tile.title, *(row.get(name, "") for name in models)] for tile, row in zip(self.tiles, values, strict=True)
        )
        return [["", *models], *rows]


@dataclass(frozen=True)
class Chapter:
    name: str
    title: str
    sections: Sequence[Section]


@dataclass(frozen=True)
class Document:
    title: str
    summary: str
    chapters: Sequence[Chapter]


def cell(metric: str, figure: Figure | None) -> Cell:
    if figure is None:
        return Cell("")
    text = "unknown" if figure.value is None else "~" * (figure.basis == "estimated") + number(metric, figure.value)
    if figure.low is None or figure.high is None:
        return Cell(text, tone=figure.basis)
    return Cell(text, f"{number(metric, figure.low).rstrip('%')}-{number(metric, figure.high)}", figure.basis)


def in_points(figure: Figure | None) -> Cell:
    """Write a difference between two shares."""
    return signed("points", figure) if figure else Cell("")


def signed(metric: str, figure: Figure) -> Cell:
    """Write a difference, whose range may reach below zero."""

    def written(value: float) -> str:
        return "+" * (value >= 0) + number(metric, value)

    text = "unknown" if figure.value is None else "~ " * (figure.basis == "estimated") + written(figure.value)
    if figure.low is None or figure.high is None:
        return Cell(text, tone=figure.basis)
    return Cell(text, f"{written(figure.low)} to {written(figure.high)}", figure.basis)


def money(amount: float | None, currency: str | None) -> str:
    return "" if amount is None else f"{amount:,.2f} {currency or ''}".strip()


def why_unknown(figures: Iterable[tuple[str, Figure | None]]) -> list[str]:
    """Give each reason once, with the names of the figures that it holds for."""
    reasons: dict[str, dict[str, None]] = {}
    for name, figure in figures:
        if figure and figure.reason:
            reasons.setdefault(figure.reason, {})[name] = None
    return [f"{reason} Unknown: {'; '.join(names)}." for reason, names in reasons.items()]
