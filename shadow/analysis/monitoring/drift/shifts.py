"""Tests one column of a day against its reference: the population stability index (PSI), and z-tests of shares."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import log, sqrt

import numpy as np
import polars as pl
from scipy.special import chdtri

from shadow.analysis.monitoring.drift import ColumnDrift, State, Symptom
from shadow.analysis.monitoring.drift.bins import NEW, Bins, bins, on_levels, shares
from shadow.analysis.monitoring.drift.samples import NAMED_FROM, Sample, comparable

FALSE_ALARM_RATE = 1e-5  # per column and day, so that hundreds of columns stay quiet for months
# Payments of one card resemble each other, so a sample varies more than independent rows would.
DESIGN_EFFECT = 1.5
SIGMAS = 5  # the z-tests' critical value
# What has passed SIGMAS against the whole reference needs less against the far smaller sample of its weekday.
WEEKDAY_SIGMAS = 3
# By custom a PSI this high is a large shift. A day too small to show one is not called stable.
LARGE_PSI = 0.25
FEWEST_VALUES = 50
MISSING_POINTS = 0.02  # the least change in the share of missing values that is reported
NEW_SHARE = 0.01  # the least share of a new category that is reported
TAIL_QUANTILE = 0.99
TAIL_FACTOR = 1.5  # how far the share beyond that quantile has to change


@dataclass(frozen=True)
class Pair:
    """A column on one day and in its reference."""

    current: pl.Series
    reference: pl.Series
    """Both without nulls. The reference is empty if it holds another type."""
    new: Callable[[], tuple[pl.Series, pl.Series]]
    """Says for each of those values whether no other day of the reference has it. Slow, and only categories need it."""
    missing: float
    reference_missing: float
    rows: tuple[int, int]
    transactions: tuple[int, int]

    @property
    def binned(self) -> Bins | None:
        enough = min(len(self.current), len(self.reference)) >= FEWEST_VALUES
        return bins(self.current, self.reference, self.new) if enough else None


def pair(column: str, day: Sample, reference: Sequence[Sample], same_weekday: bool = False) -> Pair:
    """With `same_weekday`, the reference's other days count only for which values are known."""
    today = day.values[column]
    alike = {each.day: each.values[column] for each in reference if each.values[column].dtype == today.dtype}
    sides = today.drop_nulls(), pl.concat([today.clear(), *alike.values()], rechunk=True).drop_nulls()
    current, pooled = comparable(sides) if today.dtype == pl.String else on_levels(*sides)
    reference = [each for each in reference if not same_weekday or each.day.weekday() == day.day.weekday()]
    sizes, days = [values.count() for values in alike.values()], {each.day for each in reference}
    compared = pl.Series(np.repeat(np.array([each in days for each in alike], np.bool_), sizes))

    def new() -> tuple[pl.Series, pl.Series]:
        history = pl.DataFrame({"value": pooled, "day": np.repeat(np.arange(len(sizes)), sizes)})
        on_one_day = history.select(pl.col("day").n_unique().over("value") == 1).to_series()
        return ~current.is_in(pooled.implode()), on_one_day.filter(compared)

    before = [each.values[column] for each in reference]
    rows = sum(map(len, before))
    return Pair(
        current,
        pooled.filter(compared),
        new,
        today.null_count() / len(today),
        sum(values.null_count() for values in before) / rows,
        (len(today), rows),
        (day.sizes[column], sum(each.sizes[column] for each in reference)),
    )


def judge(
    subject: ColumnDrift,
    column: str,
    day: Sample,
    reference: Sequence[Sample],
    threshold: float,
    psi: Callable[[Bins], float],
) -> ColumnDrift:
    """Fill in `subject`. What is usual for the reference's days of the same weekday is no drift."""
    pooled = pair(column, day, reference)
    result, symptoms = _measure(subject, pooled, threshold, psi, SIGMAS)
    limit = result.limit
    if symptoms and any(each.day.weekday() == day.day.weekday() for each in reference):
        weekday = pair(column, day, reference, same_weekday=True)
        again, confirmed = _measure(subject, weekday, threshold, psi, WEEKDAY_SIGMAS)
        # What is new to all of the reference is new to a part of it, though the part may be too small to say so.
        symptoms = {name: text for name, text in symptoms.items() if name in confirmed or name == "new_category"}
        limit = limit if "distribution" in symptoms else again.limit or limit
    return _conclude(result, symptoms, pooled, (limit or 0) > max(LARGE_PSI, threshold))


def _conclude(result: ColumnDrift, symptoms: dict[Symptom, str], both: Pair, underpowered: bool) -> ColumnDrift:
    state: State = "stable"
    if symptoms:
        state, summary = "drifted", " ".join(symptoms.values())
    elif not len(both.current):
        state, summary = "no_data", "Always missing."
    elif result.psi is None or underpowered:
        state, summary = "too_few", f"{len(both.current):,} values are too few to rule out a large shift."
    elif result.psi >= (result.limit or 0):
        summary = "Unlike the reference as a whole, but usual for this weekday."
    else:
        notes = {"Constant.": result.constant, f"Missing on {both.missing:.0%}, as usual.": both.missing >= 0.05}
        summary = " ".join(note for note, applies in notes.items() if applies)
    return replace(result, state=state, summary=summary, findings=list(symptoms))


def _measure(
    subject: ColumnDrift, both: Pair, threshold: float, psi: Callable[[Bins], float], sigmas: float
) -> tuple[ColumnDrift, dict[Symptom, str]]:
    symptoms: dict[Symptom, str] = {}
    count, before = len(both.current), len(both.reference)
    result = replace(subject, constant=count > 1 and both.current.n_unique() == 1)
    if subject.kind == "feature":
        result = replace(result, missing=both.missing, reference_missing=both.reference_missing)
    moved = abs(both.missing - both.reference_missing) >= MISSING_POINTS
    if moved and _differ(both.missing, both.reference_missing, *both.rows, sigmas):
        symptoms["missing"] = f"Missing on {both.missing:.1%}, from {both.reference_missing:.1%}."
    if count >= FEWEST_VALUES and not before and both.reference_missing < 1:
        symptoms["type"] = (
            "Text in place of numbers." if both.current.dtype == pl.String else "Numbers in place of text."
        )
    if (binned := both.binned) is None:
        return result, symptoms

    # Without drift, PSI is about chi-squared times (1/n + 1/m).
    critical_value = DESIGN_EFFECT * float(chdtri(max(binned.used - 1, 1), FALSE_ALARM_RATE)) * (1 / count + 1 / before)
    value, limit = psi(binned), max(threshold, critical_value)
    result = replace(result, psi=value, limit=limit)
    if result.constant and _differ(1, usual := _share(both.reference == both.current[0]), count, before, sigmas):
        symptoms["constant"] = f"Stuck at {_quoted(both.current.cast(pl.String)[0])}, which was {usual:.1%} of values."
    elif value >= limit:
        symptoms["distribution"] = _moved(both, binned)
    if subject.kind == "score":
        cut = both.reference.quantile(TAIL_QUANTILE, "lower")
        tail, usual = _share(both.current > cut), _share(both.reference > cut)
        result = replace(result, tail=tail)
        if not usual / TAIL_FACTOR < tail < usual * TAIL_FACTOR and _differ(tail, usual, *both.transactions, sigmas):
            symptoms["tail"] = f"{tail:.2%} score above {cut:.4g}, from {usual:.2%}."
    elif binned.categorical and (new := _new_categories(both)):
        result = replace(result, new_categories=new)
        symptoms["new_category"] = (
            f"New: {', '.join(f'{_quoted(name)} on {share:.1%}' for name, share in new.items())}."
        )
    elif not binned.categorical and (grown := _grown_tails(both, sigmas)):
        symptoms["tail"] = grown
    return result, symptoms


def _grown_tails(both: Pair, sigmas: float) -> str:
    """A shift in one segment hardly moves the deciles, but can multiply the extreme values that models flag."""
    sentences = []
    for word, beyond, rank in (("below", pl.Series.lt, 1 - TAIL_QUANTILE), ("above", pl.Series.gt, TAIL_QUANTILE)):
        cut = both.reference.quantile(rank)
        tail, usual = _share(beyond(both.current, cut)), _share(beyond(both.reference, cut))
        if tail >= usual * TAIL_FACTOR and _differ(tail, usual, len(both.current), len(both.reference), sigmas):
            sentences.append(f"{tail:.1%} are {word} {cut:.4g}, from {usual:.1%}.")
    return " ".join(sentences)


def _differ(one: float, other: float, count: int, other_count: int, sigmas: float) -> bool:
    """The two-proportion z-test, with the pooled variance widened by the design effect."""
    pooled = (one * count + other * other_count) / (count + other_count)
    return abs(one - other) > sigmas * sqrt(
        max(DESIGN_EFFECT * pooled * (1 - pooled), 0) * (1 / count + 1 / other_count)
    )


def _new_categories(both: Pair) -> dict[str, float]:
    """Give the five largest categories that the reference lacks, of those too frequent for that to be luck.

    Without drift, all k rows of a category fall on the day with probability (n / (n + m)) ** k.
    """
    count = len(both.current)
    needed = max(NAMED_FROM, DESIGN_EFFECT * log(FALSE_ALARM_RATE) / log(count / (count + len(both.reference))))
    unseen = shares(both.current).filter(~pl.col("value").is_in(both.reference.unique().implode()))
    new = unseen.filter(pl.col("share") >= max(NEW_SHARE, needed / count)).sort("share", "value", descending=True)
    return dict(new.head(5).cast({"value": pl.String}).iter_rows())


def _moved(both: Pair, binned: Bins) -> str:
    if binned.categorical:
        sides = binned.current, binned.reference
        now, usual = (np.bincount(side, minlength=len(binned.labels)) / len(side) for side in sides)
        place = int(np.abs(now - usual).argmax())
        if binned.labels[-1] == NEW and 2 * (now[-1] - usual[-1]) >= abs(now[place] - usual[place]):
            return f"{now[-1]:.1%} of values are rare ones that the reference lacks, from {usual[-1]:.1%}."
        return f"{_quoted(binned.labels[place])} is {now[place]:.1%} of values, from {usual[place]:.1%}."
    ranges = [" / ".join(f"{side.quantile(q):.4g}" for q in (0.1, 0.5, 0.9)) for side in (both.current, both.reference)]
    return f"p10 / p50 / p90 are {ranges[0]}, from {ranges[1]}."


def _share(chosen: pl.Series) -> float:
    return int(chosen.sum()) / len(chosen)


def _quoted(value: str) -> str:
    return f'"{value[:60]}"'
