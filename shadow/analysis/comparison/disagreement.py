"""The money in the payments that two models treat differently, and some of those payments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import polars as pl

from shadow.analysis.cells import Split, is_flagged
from shadow.analysis.comparison.pairing import agreement, by_who_flags, paired
from shadow.analysis.digest import MISSING
from shadow.analysis.period import Period
from shadow.domain.columns import risk, score, segment, stacked
from shadow.domain.label import FRAUD, label_state
from shadow.domain.model import Model

FRAUDS_SHOWN, OTHERS_SHOWN = 3, 2
MOST_CURRENCIES = 4


@dataclass(frozen=True)
class Money:
    currency: str | None
    amount: float
    labelled_fraud: float


@dataclass(frozen=True)
class Example:
    flagged_by: str
    id: str | None
    day: date | None
    amount: float | None
    currency: str | None
    state: str
    scores: Mapping[str, float]


@dataclass(frozen=True)
class Disagreement:
    first: date | None
    agreement: Mapping[str, Mapping[str, int]]
    money: Mapping[str, Sequence[Money]]
    """By who flags, in the commonest currencies. Empty where amounts are not known."""
    examples: Sequence[Example]
    """On each side, the largest frauds and then the largest of the other payments."""


def disagreement(window: Period, cells: pl.DataFrame, challenger: Model) -> Disagreement:
    """`cells` are by the models' own actions, of these days at least."""
    champion = window.evidence.champion
    cells = paired(window.within(cells), champion, challenger)
    if cells.is_empty():
        return Disagreement(None, {}, {}, [])
    money = {who: _money(part) for who, part in by_who_flags(cells, champion, challenger).items()}
    counts, examples = agreement(cells, champion, challenger), _examples(window, champion, challenger)
    first = window.span[0] if window.evidence.dated else None
    return Disagreement(first, counts, money if cells["amount"].sum() else {}, examples)


def disagreeing_rows(period: Period, challenger: Model) -> pl.DataFrame:
    """Give the payments that only one model flags, the largest first, with their `state` and who they are `flagged_by`.

    A payment has no `id` and no label here if a threshold has been lowered far since its day was digested.
    """
    evidence, champion = period.evidence, period.evidence.champion
    ours, theirs = is_flagged(champion), is_flagged(challenger)
    columns = ["id", "time", "day", "amount", "currency", "conclusive", "outcome", "age"]
    columns += [score(champion.name), score(challenger.name), *map(segment, evidence.segments)]
    pieces = period.flagged_rows([Split(champion), Split(challenger)], columns)
    rows = stacked([piece.filter(ours != theirs) for piece in pieces])
    rows = rows.join(evidence.labels["id", "time", "fraud", "disputed"], on=["id", "time"], how="left")
    flagged_by = pl.when(ours).then(pl.lit(champion.name)).otherwise(pl.lit(challenger.name))
    rows = rows.with_columns(state=label_state(evidence.maturity.days), flagged_by=flagged_by)
    return rows.sort(pl.col("amount").abs(), "day", "id", descending=True, nulls_last=True)


def _money(cells: pl.DataFrame) -> list[Money]:
    fraud = pl.col("amount").filter(state=FRAUD).sum().alias("fraud")
    sums = cells.group_by("currency").agg(pl.col("transactions", "amount").sum(), fraud)
    rows = sums.sort("transactions", "currency", descending=[True, False]).head(MOST_CURRENCIES)
    return [
        Money(None if currency == MISSING else currency, round(amount, 2), round(fraud, 2))
        for currency, amount, fraud in rows["currency", "amount", "fraud"].iter_rows()
    ]


def _examples(window: Period, champion: Model, challenger: Model) -> list[Example]:
    evidence, scores = window.evidence, {model.name: score(model.name) for model in (champion, challenger)}
    ours, theirs = is_flagged(champion), is_flagged(challenger)
    labelled, top_rows = (window.within(rows.filter(ours != theirs)) for rows in (evidence.labels, evidence.top_rows))
    silent = top_rows.join(labelled, on=["id", "day", *scores.values()], how="anti", nulls_equal=True)
    rows = stacked([labelled, silent]).with_columns(state=label_state(evidence.maturity.days))
    return [
        Example(
            model.name,
            row["id"],
            row["day"] if evidence.dated else None,
            row["amount"],
            row["currency"],
            row["state"],
            {name: row[column] for name, column in scores.items()},
        )
        for model, flags in ((challenger, theirs), (champion, ours))
        for is_fraud, count in ((True, FRAUDS_SHOWN), (False, OTHERS_SHOWN))
        for row in rows.filter(flags, (pl.col("state") == FRAUD) == is_fraud)
        .sort(pl.col("amount").abs(), risk(model.name), "id", descending=True, nulls_last=True)
        .head(count)
        .to_dicts()
    ]
