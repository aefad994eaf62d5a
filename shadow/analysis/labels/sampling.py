"""A random sample for analysts, and the chance that it gives each transaction of being reviewed.

Only the transactions on which the models disagree decide between them, and of those the declined ones have no
other way to a label. So they get most of the budget.
"""

from math import ceil

import numpy as np
import polars as pl

from shadow.analysis.cells import is_flagged
from shadow.analysis.comparison.equal_volume import risk_of_rank
from shadow.analysis.comparison.pairing import Pairing
from shadow.analysis.digest import AMOUNT_BAND, HOUR
from shadow.analysis.period import Period
from shadow.domain.columns import Floats, risk, segment
from shadow.domain.outcome import APPROVED
from shadow.domain.policy import just_above, reaches

# How much likelier to be drawn a transaction of each stratum is: without a delay curve, and with one, when
# chargebacks speak for those that were approved.
STRATA = {"disputed, declined": (12, 12), "disputed": (14, 4), "agreed, declined": (1, 1.5), "agreed": (1, 0.5)}
# The threshold for equal volume moves as days are added, so a challenger's flags are taken this much wider.
WIDER = 1.1
CANDIDATE = pl.Schema(
    {"id": pl.String, "day": pl.Date, "stratum": pl.String, "labelled": pl.Boolean}
    | {"probability": pl.Float64, "place": pl.Int32}
)


def candidates(period: Period) -> pl.DataFrame:
    """Give what any model flags, at its own threshold or at equal volume, with `stratum` and whether `labelled`."""
    evidence = period.evidence
    champion, *challengers = evidence.models
    rows = period.within(evidence.top_rows).filter(~pl.col("conclusive"))
    champion_flag = is_flagged(champion).fill_null(False)
    flagged, disputed = champion_flag, pl.lit(False)
    for model in challengers:
        risks = pl.col(risk(model.name))
        flagged |= is_flagged(model)
        if flags := rows.filter(champion_flag, risks.is_not_null()).height:
            equal, wider = (risk_of_rank(period, Pairing(champion, model), ceil(flags * by)) for by in (1, WIDER))
            # The wider cut may fall on a great tie, such as all the zeros.
            wider = min(equal, just_above(wider))
            flagged |= reaches(risks, wider)
            disputed |= (
                pl.when(champion_flag).then(~reaches(risks, equal)).otherwise(reaches(risks, wider)).fill_null(False)
            )
    stratum = pl.when(disputed).then(pl.lit("disputed")).otherwise(pl.lit("agreed"))
    stopped = pl.col("outcome") != APPROVED
    rows = rows.filter(flagged, stopped | (pl.col("age") < evidence.maturity.days))
    labelled = evidence.labels.filter(~pl.col("disputed")).select("id", "day", labelled=True)
    rows = rows.join(labelled, on=["id", "day"], how="left").with_columns(pl.col("labelled").fill_null(False))
    declined = pl.when(stopped).then(pl.lit(", declined")).otherwise(pl.lit(""))
    return (
        rows.drop(segment(HOUR), segment(AMOUNT_BAND))
        .with_columns(stratum=stratum + declined, declined=stopped)
        .sort("time", "id")
    )


def draw(
    rows: pl.DataFrame, earlier: pl.DataFrame, budget: int, has_curve: bool, random: np.random.Generator
) -> pl.DataFrame:
    """Add each row's `probability` of being drawn now, and the `place` on the sheet of those that are.

    No row is drawn twice, so its probabilities in `earlier` samples and in this one add up. A row that has a label
    is drawn like the others, but needs no analyst: its place is 0.
    """
    before = earlier.group_by("id", "day").agg(before=pl.col("probability").sum(), taken=pl.col("place").count() > 0)
    rows = rows.join(before, on=["id", "day"], how="left", maintain_order="left")
    stratum = rows["stratum"].cast(pl.Enum(list(STRATA))).to_physical().to_numpy()
    free, labelled = ~rows["taken"].fill_null(False).to_numpy(), rows["labelled"].to_numpy()
    wanting = [np.flatnonzero(free & ~labelled & (stratum == number)) for number in range(len(STRATA))]
    sizes = np.array([len(rows) for rows in wanting], np.float64)
    counts = shared_out(budget, sizes, has_curve)
    chosen = [random.choice(pool, int(count), replace=False) for pool, count in zip(wanting, counts, strict=True)]
    chance = np.where(sizes > 0, counts / np.maximum(sizes, 1), 1)[stratum]
    place = np.where(free & labelled & (random.random(len(chance)) < chance), 0, -1)
    # The sheet is in random order, so that the first half of it is a random sample too.
    place[random.permutation(np.concatenate(chosen))] = np.arange(1, int(counts.sum()) + 1)
    return rows.with_columns(
        probability=(1 - pl.col("before").fill_null(0)) * pl.Series(chance),
        place=pl.Series(place, dtype=pl.Int32).replace(-1, None),
    )


def review_probabilities(drawn: pl.DataFrame) -> pl.DataFrame:
    """Give `reviewed` and `drawn` by `id` and `day`, from each `sample`'s candidates and which were `answered`.

    The other columns serve to check the analysts: the row had a label whenever it could be drawn, an analyst
    `recognised` it as fraud, and it was put before one and `charged_back` too.
    """
    stratum = ("sample", "stratum")
    asked = (pl.col("place") > 0).sum().over(stratum)
    filled = pl.when(asked > 0).then(pl.col("answered").sum().over(stratum) / asked).otherwise(1.0)
    # A sheet that has not come back changes nothing, not even for the rows that needed no analyst.
    filled = pl.when("labelled").then((filled > 0).cast(pl.Float64)).otherwise(filled)
    return (
        drawn.filter(pl.col("answered").any().over("sample"))
        .with_columns(reviewed=pl.col("probability") * filled)
        .group_by("id", "day")
        .agg(
            pl.col("reviewed").sum().clip(0, 1),
            drawn=(pl.col("answered") | (pl.col("place") == 0)).any(),
            labelled_before=pl.col("labelled").all(),
            recognised=pl.col("fraud").any(),
            charged_back=pl.col("charged_back").any(),
        )
    )


def shared_out(budget: int, sizes: Floats, has_curve: bool) -> Floats:
    """Give each stratum a whole number of reviews: one at least if the budget allows, and never more than its size."""
    likelihoods = np.array([pair[has_curve] for pair in STRATA.values()])
    counts = np.minimum(sizes, 1) * (budget >= np.count_nonzero(sizes))
    for _ in range(int(min(budget, sizes.sum()) - counts.sum())):
        counts[np.argmax(np.where(counts < sizes, likelihoods * sizes / (counts + 0.5), -1))] += 1
    return counts
