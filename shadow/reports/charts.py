"""What a chart shows, in the units of its data. `drawing` lays it out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Point = tuple[float, float | None]
Unit = Literal["percent", "points", "number", "day", "none"]


@dataclass(frozen=True)
class Series:
    name: str
    style: int
    """Which colour and dash it has: a model's place among the models. Grey below 0."""
    line: Sequence[Point] = ()
    """None leaves a gap."""
    dots: Sequence[Point] = ()
    band: Sequence[tuple[float, float, float] | None] = ()
    """Each x with its low and high."""
    bars: Sequence[tuple[float, float, float]] = ()
    """Each from one x to another, with its height."""


@dataclass(frozen=True)
class Axis:
    unit: Unit
    low: float
    high: float
    name: str | None = None
    periods: Sequence[tuple[float, float]] = ()
    """On an axis of days: the edges of the periods that the points and bars stand for."""


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    hatched: Sequence[tuple[float, float]] = ()
    """Stretches of x."""
    limit: float | None = None
    marks: Sequence[tuple[float, str]] = ()
    """Upright lines, each with a short label."""
    height: int = 230
    empty: str = ""
    """What to say across a chart that has nothing to show."""
