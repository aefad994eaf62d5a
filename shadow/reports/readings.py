"""The values that a chart shows under the pointer or the keyboard's focus.

A saved report runs no script, so each chart is cut into upright strips that carry their own text.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from math import ceil, floor

from shadow.reports.charts import Axis, Chart, Series
from shadow.reports.drawing import Plot

# Each strip is a stop for the Tab key, and a few hundred bytes of a page that has to stay small.
MOST_PERIODS, CURVE_STRIPS = 27, 10
LONGEST_NAME = 20
CHARACTER_WIDTH, PADDING = 6.9, 12


@dataclass(frozen=True)
class Reading:
    """A strip and the box for its text, in pixels."""

    left: float
    right: float
    box_left: int
    box_width: int
    lines: Sequence[str]


def readings(chart: Chart, plot: Plot) -> Iterator[Reading]:
    for start, end, lines in _strips(chart, plot):
        left, right = plot.x(start), plot.x(end)
        width = ceil(CHARACTER_WIDTH * max(map(len, lines))) + PADDING
        beside = left - width - 4 if left + right > plot.width else right + 4
        yield Reading(left, right, round(max(min(beside, plot.width - width), 0)), width, lines)


def _strips(chart: Chart, plot: Plot) -> Iterator[tuple[float, float, list[str]]]:
    if chart.y.unit == "none":
        if lines := [_interval(chart.x, series) for series in chart.series if series.dots or series.band]:
            yield plot.x.low, plot.x.high, lines
    elif periods := chart.x.periods:
        step = ceil(len(periods) / MOST_PERIODS)
        for place in range((len(periods) - 1) % step, len(periods), step):
            start, end = periods[place]
            if lines := [line for series in chart.series if (line := _in_period(chart.y, series, start, end))]:
                yield periods[max(place - step + 1, 0)][0], end, [_days(start, end), *lines]
    else:
        width = (plot.x.high - plot.x.low) / CURVE_STRIPS
        for start, end in pairwise(plot.x.low + width * strip for strip in range(CURVE_STRIPS + 1)):
            if lines := [line for series in chart.series if (line := _on_curve(chart, series, start, end))]:
                yield start, end, lines


def _interval(axis: Axis, series: Series) -> str:
    ends = [interval[0] for interval in series.band if interval]
    value = series.dots[0][0] if series.dots else None
    return _named(series, _with_range(axis, value, (min(ends), max(ends)) if ends else None))


def _in_period(axis: Axis, series: Series, start: float, end: float) -> str | None:
    value = next((y for x, y in _points(series) if start <= x < end), None)
    band = next((interval[1:] for interval in series.band if interval and start <= interval[0] < end), None)
    return None if value is None and band is None else _named(series, _with_range(axis, value, band))


def _on_curve(chart: Chart, series: Series, start: float, end: float) -> str | None:
    """Read the series at its dot, or else at its point nearest to the middle of the strip."""
    inside = [(x, y) for x, y in _points(series) if start <= x <= end]
    if not inside:
        return None
    x, y = min(inside, key=lambda point: (point not in series.dots, abs(2 * point[0] - start - end)))
    return _named(series, f"{_written(chart.y, y)} at {_written(chart.x, x)}" + " (the dot)" * ((x, y) in series.dots))


def _points(series: Series) -> list[tuple[float, float]]:
    tops = [((left + right) / 2, height) for left, right, height in series.bars]
    return [(x, y) for x, y in (*series.line, *series.dots, *tops) if y is not None]


def _named(series: Series, text: str) -> str:
    name = series.name if len(series.name) <= LONGEST_NAME else f"{series.name[:9]}\u2026{series.name[-10:]}"
    return f"{name}: {text}" if name else text


def _with_range(axis: Axis, value: float | None, ends: tuple[float, float] | None) -> str:
    text = "unknown" if value is None else _written(axis, value)
    return f"{text} ({_written(axis, ends[0])} to {_written(axis, ends[1])})" if ends else text


def _days(start: float, end: float) -> str:
    first, last = date.fromordinal(ceil(start)), date.fromordinal(floor(end))
    return str(first) if first == last else f"{first} to {last}"


def _written(axis: Axis, value: float) -> str:
    if axis.unit == "day":
        return str(date.fromordinal(round(value)))
    value *= 100 if axis.unit in ("percent", "points") else 1
    digits = f"{value:,.0f}" if abs(value) >= 99.95 else f"{float(f'{value:.3g}'):f}".rstrip("0").rstrip(".")
    return {"percent": f"{digits}%", "points": f"+{digits}" if value > 0 else digits}.get(axis.unit, digits)
