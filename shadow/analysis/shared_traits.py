"""Finds short rules that set some payments apart from others, such as "channel = wallet and device_age_days < 12".

A shallow decision tree proposes rules on half of the rows. A rule is given only if the other half bears it out, so
rows that differ from the others by chance alone give none.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from math import asin, sqrt
from operator import and_
from typing import Literal, Self

import numpy as np
import polars as pl

from shadow.domain.columns import FEATURE, SEGMENT, Bools, as_numbers, as_text
from shadow.masking import mask

MOST_RULES, MOST_CONDITIONS = 3, 3
FEWEST_CARDS, MOST_CARDS = 20, 4000
# A value gets a test of its own if this share of the rows of interest has it.
COMMON_VALUE = 0.04
CUTS_PER_FEATURE = 100
# On the held-out rows a rule has to cover this share of those of interest, with this effect size (Cohen's h, for which
# 0.2 is small and 0.5 medium) and this p-value in Fisher's exact test.
LEAST_SHARE, LEAST_EFFECT, P_VALUE = 0.1, 0.25, 0.001
# A condition has to add this much to the effect size, or this many of its standard errors, to stay in a rule.
LEAST_GAIN, GAIN_IN_ERRORS = 0.06, 1.5
CLOCK_CORRELATION = 0.9
LONGEST_TEXT = 60
# Not traits: `card` says which rows belong together, and `time` which columns only tell the time.
BOOKKEEPING = ("id", "card", "time")


@dataclass(frozen=True)
class Condition:
    column: str
    operator: Literal["=", "!=", "<", ">="]
    value: str | float | None
    """None stands for a missing value, which is unequal to any other and neither below nor above any."""

    def holds(self, rows: pl.DataFrame) -> Bools:
        column = _comparable(rows[self.column])
        if self.operator in ("=", "!="):
            return (column.eq_missing(self.value) == (self.operator == "=")).to_numpy()
        numbers = _numbers(column)
        return (numbers < self.value if self.operator == "<" else numbers >= self.value).fill_null(False).to_numpy()

    def __str__(self) -> str:
        prefix = FEATURE if self.column.startswith(FEATURE) else SEGMENT
        name = _as_word(self.column.removeprefix(prefix))
        if self.value is None:
            return f"{name} is {'missing' if self.operator == '=' else 'present'}"
        value = _as_word(self.value) if isinstance(self.value, str) else mask(f"{self.value + 0:.15g}")
        return f"{name} {self.operator} {value}"


@dataclass(frozen=True)
class Trait:
    conditions: tuple[Condition, ...]
    share: float
    """Of all the rows of interest that were passed, whether or not another trait covers them too."""
    share_of_others: float

    @property
    def rule(self) -> str:
        """One line with no card number in it. It holds users' text, so escape it for a page."""
        return " and ".join(map(str, self.conditions))

    def holds(self, rows: pl.DataFrame) -> Bools:
        return _all_hold(self.conditions, rows)


def shared_traits(rows: pl.DataFrame, others: pl.DataFrame, most: int = MOST_RULES) -> list[Trait]:
    """Give up to `most` rules that hold for far more of the `rows` than of the `others`, the strongest first.

    Every column of numbers, text or Booleans that both frames have is tried. A card counts once in the search, so
    that one card's many payments are no pattern. The same frames always give the same rules.
    """
    columns = [name for name in rows.columns if name in others.columns and name not in BOOKKEEPING]
    columns = [name for name in columns if _is_usable(rows[name]) and _is_usable(others[name])]
    samples = _one_per_card(rows), _one_per_card(others)
    if not columns or min(map(len, samples)) < FEWEST_CARDS:
        return []
    both = pl.concat([rows.select(columns), others.select(columns)], how="vertical_relaxed")
    table = pl.concat([sample.select(columns).cast(both.schema) for sample in samples])
    table = pl.DataFrame([_comparable(column) for column in table]).drop(_clocks(others, columns))
    wanted = np.arange(len(table)) < len(samples[0])
    held_out, unexplained = np.arange(len(table)) % 2 == 1, np.ones(len(table), np.bool_)
    traits: list[Trait] = []
    while len(traits) < most and table.width:
        training, testing = unexplained & ~held_out, unexplained & held_out
        rule = _best_rule(table.filter(training), wanted[training])
        holds = _all_hold(rule, table)
        enough = (holds & testing & wanted).sum() >= LEAST_SHARE * (held_out & wanted).sum()
        if not rule or not enough or not _is_confirmed(holds[testing], wanted[testing]):
            break
        covered = _all_hold(rule, both)
        share, share_of_others = float(covered[: len(rows)].mean()), float(covered[len(rows) :].mean())
        # A later rule is found among the rows that are left, and need not stand out among them all.
        if share <= share_of_others:
            break
        traits.append(Trait(rule, share, share_of_others))
        unexplained &= ~holds
    return traits


@dataclass(frozen=True)
class _Input:
    """One column as the tree sees it, with what a split of it means."""

    codes: np.ndarray
    sides: Sequence[tuple[Condition, Condition]]
    """Entry n has the conditions below and above a split just over code n. Entry 0 splits the missing ones off."""

    @classmethod
    def equal_to(cls, column: pl.Series, value: str | float | None, values: Sequence[str | float | None]) -> Self:
        equal = Condition(column.name, "=", value)
        rest = [each for each in values if each != value]
        is_pair = len(rest) == 1 and value is not None
        unequal = replace(equal, value=rest[0]) if is_pair else replace(equal, operator="!=")
        return cls(column.eq_missing(value).to_numpy(), [(unequal, equal)])

    @classmethod
    def ordered(cls, numbers: pl.Series) -> Self:
        """Code the numbers by round cuts near their percentiles, from 1. A missing one lies far below."""
        name, cuts = numbers.name, _round_cuts(numbers)
        codes = cuts.searchsorted(numbers.to_numpy(), "right") + 1
        codes[numbers.is_null().to_numpy()] = -2 * CUTS_PER_FEATURE
        sides = [(Condition(name, "<", cut), Condition(name, ">=", cut)) for cut in cuts.tolist()]
        return cls(codes, [(Condition(name, "=", None), Condition(name, "!=", None)), *sides])


def _inputs(table: pl.DataFrame, wanted: Bools) -> Iterator[_Input]:
    for column in table:
        values = column.unique(maintain_order=True).head(3).to_list()
        if len(values) < 2:
            continue
        counts = column.filter(wanted).alias("value").value_counts().sort("count", "value", descending=True)
        for value in counts.filter(pl.col("count") >= max(COMMON_VALUE * wanted.sum(), 3))["value"]:
            yield _Input.equal_to(column, value, values)
        numbers = _numbers(column)
        if len(values) > 2 and numbers.count() == column.count():
            yield _Input.ordered(numbers)


def _round_cuts(numbers: pl.Series) -> np.ndarray:
    """Use two significant digits, or as many more as keep most of the percentiles apart."""
    ascending = numbers.filter(numbers.is_finite()).sort()
    exact = ascending.gather_every(len(ascending) // CUTS_PER_FEATURE + 1).unique()
    rounded = (exact.round_sig_figs(digits).unique() for digits in range(2, 16))
    return next((cuts for cuts in rounded if len(cuts) >= len(exact) / 3), exact).sort().to_numpy()


def _best_rule(table: pl.DataFrame, wanted: Bools) -> tuple[Condition, ...]:
    """Take the path to each node of a tree as a rule, drop its idle conditions, and give the best."""
    # It takes a second to import, and most commands never get here.
    from sklearn.tree import DecisionTreeClassifier

    sizes = int(wanted.sum()), int((~wanted).sum())
    if min(sizes) < FEWEST_CARDS / 2 or not (inputs := list(_inputs(table, wanted))):
        return ()
    classifier = DecisionTreeClassifier(
        max_depth=MOST_CONDITIONS, min_samples_leaf=5, class_weight="balanced", random_state=0
    )
    tree = classifier.fit(np.stack([each.codes for each in inputs], axis=1, dtype=np.float32), wanted).tree_
    price = max(LEAST_GAIN, GAIN_IN_ERRORS * sqrt(1 / sizes[0] + 1 / sizes[1]))

    def paths(node: int, rule: tuple[Condition, ...]) -> Iterator[tuple[Condition, ...]]:
        if tree.children_left[node] >= 0:
            sides = inputs[tree.feature[node]].sides[max(int(tree.threshold[node]), 0)]
            for child, condition in zip((tree.children_left[node], tree.children_right[node]), sides, strict=True):
                yield (*rule, condition)
                yield from paths(child, (*rule, condition))

    def worth(rule: tuple[Condition, ...]) -> float:
        holds = _all_hold(rule, table)
        return _effect(holds, wanted) - price * len(rule) if holds[wanted].mean() >= LEAST_SHARE else -np.inf

    def shortened(rule: tuple[Condition, ...]) -> tuple[Condition, ...]:
        shorter = [shortened(rule[:n] + rule[n + 1 :]) for n in range(len(rule)) if len(rule) > 1]
        return max([*shorter, rule], key=worth)

    return max(map(shortened, paths(0, ())), key=worth, default=())


def _is_confirmed(holds: Bools, wanted: Bools) -> bool:
    from scipy.stats import fisher_exact

    counts = [[int((side & holds).sum()), int((side & ~holds).sum())] for side in (wanted, ~wanted)]
    return bool(fisher_exact(counts, alternative="greater").pvalue < P_VALUE) and _effect(holds, wanted) >= LEAST_EFFECT


def _effect(holds: Bools, wanted: Bools) -> float:
    """Cohen's h, which counts 30% against 2% as more than 60% against 32%."""
    return 2 * (asin(sqrt(holds[wanted].mean())) - asin(sqrt(holds[~wanted].mean())))


def _all_hold(conditions: Sequence[Condition], rows: pl.DataFrame) -> Bools:
    return reduce(and_, (condition.holds(rows) for condition in conditions), np.ones(len(rows), np.bool_))


def _one_per_card(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows[np.random.default_rng(0).permutation(len(rows))]
    if "card" in rows.columns:
        rows = rows.filter(pl.col("card").is_null() | pl.col("card").is_first_distinct())
    return rows.head(MOST_CARDS)


def _clocks(rows: pl.DataFrame, columns: Sequence[str]) -> Iterator[str]:
    """List the counters, dates and the like. They would set any days apart from any others, and explain nothing."""
    if "time" not in rows.columns:
        return
    rows = rows.sort("time")
    days = rows["time"].dt.date().n_unique()
    for name in columns:
        ranks = _comparable(rows[name]).drop_nulls().rank("dense")
        if ranks.n_unique() > 2:
            rises = abs(np.corrcoef(ranks.to_numpy(), np.arange(len(ranks)))[0, 1]) > CLOCK_CORRELATION
            # A day in the user's time zone can begin within one of UTC.
            changes_daily = len(ranks.rle()) <= 2 * days and ranks.unique_counts().to_numpy().max() < len(ranks) / 2
            if rises or changes_daily:
                yield name


def _is_usable(column: pl.Series) -> bool:
    return column.dtype.is_numeric() or column.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Boolean, pl.Null)


def _comparable(column: pl.Series) -> pl.Series:
    return column.cast(pl.Float64).fill_nan(None) if column.dtype.is_numeric() else as_text(column)


def _numbers(column: pl.Series) -> pl.Series:
    return as_numbers(column).fill_nan(None) if column.dtype == pl.String else column


def _as_word(text: str) -> str:
    """Quote all but a plain word, so that text from the data cannot pass for a part of the rule or of a message."""
    text = mask(text)
    text = text if len(text) <= LONGEST_TEXT else text[: LONGEST_TEXT - 3] + "..."
    return text if re.fullmatch(r"[\w.-]+", text) else repr(text)
