"""The columns of a frame of transactions, wherever it comes from.

Besides those in `ROW`, a frame has one Float64 column per model, named by `score()` and null where the
model gave no score, and one String column per configured segment, named by `segment()`. All of these are facts.
`analysis.evidence` adds the interpretations: `outcome`, and each model's `risk()`, `action()` and `rule()`.
"""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

ROW = pl.Schema(
    {
        "id": pl.String(),
        "time": pl.Datetime("us", "UTC"),
        # Both in the reporting time zone.
        "day": pl.Date(),
        "hour": pl.Int8(),
        "amount": pl.Float64(),
        "currency": pl.String(),
        "card": pl.Int64(),
        # Production's own word for what became of the payment.
        "decision": pl.String(),
        # Null if that word has to tell. Else what the settings said about declines when the payment was stored.
        "declined": pl.Boolean(),
        # The champion when the payment was stored: the number of its policy and of its version, and its action.
        "policy": pl.Int32(),
        "decided_by": pl.Int32(),
        "production": pl.Int8(),
        # The chance that the payment was let through. Null where none was given.
        "propensity": pl.Float64(),
        # It came with a label, so no report is awaited. `OutcomeWords.conclusive` says whether "legitimate" holds.
        "final": pl.Boolean(),
    }
)

# What a labelled transaction has besides.
LABEL = pl.Schema(
    {
        # Null for a dispute that is not understood.
        "fraud": pl.Boolean(),
        # Where the deciding label came from: "history", "chargeback", "warning" or "review".
        "channel": pl.String(),
        # The day on which the label was first reported, in the reporting time zone.
        "reported_on": pl.Date(),
    }
)

# What a transaction has besides on a day that `shadow review` drew from. Null counts as 0 and false.
REVIEW = pl.Schema(
    {
        # The chance that it was drawn and then reviewed.
        "reviewed": pl.Float64(),
        "drawn": pl.Boolean(),
    }
)

SCORE, VERSION, SEGMENT, FEATURE = "score:", "version:", "segment:", "feature:"
# Marks the rows in which a feature came, but could not be read or kept. They are not missing values.
UNREADABLE = "unreadable:"
# Starts the name of a column with the number of the rule that fired: see `Policy.fired`.
FIRED = "fired:"
# Only where production decided by rules.
PRODUCTION_RULE = FIRED + "production"


def score(model: str) -> str:
    return SCORE + model


def version(model: str) -> str:
    """Name the column with the number of the version that gave the score."""
    return VERSION + model


def risk(model: str) -> str:
    return "risk:" + model


def action(model: str) -> str:
    return "action:" + model


def rule(model: str) -> str:
    """Name the column with the number of the rule that fired, from 1, or 0 for none. A threshold is rule 1."""
    return "rule:" + model


def undecided(model: str) -> str:
    """Name the column that marks scored rows which lack a field of the model's rules. Most days do not have it."""
    return "undecided:" + model


def segment(name: str) -> str:
    return SEGMENT + name


def names(frame: pl.DataFrame, prefix: str) -> list[str]:
    """List the frame's models (for `SCORE`) or segments (for `SEGMENT`)."""
    return [column.removeprefix(prefix) for column in frame.columns if column.startswith(prefix)]


def with_day(frame: pl.DataFrame, timezone: str) -> pl.DataFrame:
    local = pl.col("time").dt.convert_time_zone(timezone)
    return frame.with_columns(day=local.dt.date(), hour=local.dt.hour())


def day_numbers(days: pl.Series) -> Ints:
    return days.to_numpy().astype(np.int64)


def day_number(day: date) -> int:
    return (day - date(1970, 1, 1)).days


def amount_sizes(rows: pl.DataFrame) -> Floats:
    sizes: Floats = np.nan_to_num(np.abs(rows["amount"].to_numpy()))
    return sizes


def sums_by(groups: Ints, values: NDArray[Any], size: int) -> Floats:
    """Add the values up by their groups, which are numbered from 0 to below `size`."""
    return np.bincount(groups, values, size).astype(np.float64, copy=False)


def ratio(part: ArrayLike, whole: ArrayLike) -> Floats:
    """Divide, with 0 where there is no whole. For sums on the way to a figure, never for a figure itself."""
    parts, wholes = np.broadcast_arrays(part, whole)
    quotients = np.zeros(parts.shape)
    np.divide(parts, wholes, out=quotients, where=wholes > 0)
    return quotients


def conform(frame: pl.DataFrame, schema: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """Give exactly these columns, as nulls where the frame lacks one."""
    if not frame.width:
        return pl.DataFrame(schema=schema)
    present = set(frame.columns)
    lacking = [pl.lit(None, dtype).alias(name) for name, dtype in schema.items() if name not in present]
    return (frame.with_columns(lacking) if lacking else frame)[list(schema)]


def stacked(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Put frames below each other, with nulls where one lacks a column."""
    return pl.concat(frames, how="diagonal_relaxed") if frames else pl.DataFrame()


def as_numbers(column: pl.Series) -> pl.Series:
    """Read text as Float64, with true as 1 and false as 0. Anything else that is no number becomes null."""
    words = column.str.strip_chars().str.to_lowercase()
    return words.replace({"true": "1", "false": "0"}).cast(pl.Float64, strict=False)


def as_text(column: pl.Series) -> pl.Series:
    return column if column.dtype == pl.String else column.cast(pl.String).str.strip_suffix(".0")
