"""Finds the traffic that the chargebacks do not reach, though the settings say that they do.

Silence there would age into "legitimate". So the figures of days that lack more than a small share of their labels are
unknown, on every surface, and the check `labels_reach` holds the verdict back.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import sqrt

import numpy as np
import polars as pl

from shadow.analysis.digest import ALL, MISSING, OTHER
from shadow.analysis.evidence import Evidence
from shadow.domain.columns import (
    SEGMENT,
    Bools,
    Floats,
    Ints,
    action,
    day_number,
    day_numbers,
    names,
    ratio,
    segment,
    sums_by,
)
from shadow.domain.outcome import APPROVED

TOLERATED_SHARE = 0.05
NOT_REACHED = "Chargebacks seem to be missing for some of these payments. The notes say where."
# Some traffic is silent if the frauds of so many stolen cards were due, and it has under this share of them.
FEWEST_CARDS_DUE, SILENT_BELOW = 25, 0.1
FEWEST_SILENT_DAYS = 3
# Only days that have this share of their reports can be silent. Younger ones may just be slow.
OLD_ENOUGH = 0.15
# Reports may come in batches, so a pause counts if it lasts a week, and is this many times as long as any other.
WEEK, UNUSUAL_PAUSE = 7, 2
# A few labels never match. They count from this share, in the weeks that have half of it, and from so many errors.
UNMATCHED_FROM, UNMATCHED_AT = 0.15, 2.0


@dataclass(frozen=True)
class LabelGap:
    seen: str
    cause: str
    next_step: str
    shares: Floats
    """For each of the evidence's days, the share of its labels that is missing."""


def label_gaps(evidence: Evidence, days: Ints) -> list[LabelGap]:
    """`days` are the numbers of the evidence's days."""
    delays, fields = evidence.delays, names(evidence.frauds, SEGMENT)
    frauds = evidence.frauds["day", "drawn", "age", "final", "outcome", *map(segment, fields)]
    frauds = frauds.filter(~pl.col("drawn"), (pl.col("age") >= 0) | pl.col("final"), outcome=APPROVED)
    fewest_due = FEWEST_CARDS_DUE * delays.most_clustering
    if frauds.height < fewest_due:
        return []
    totals = evidence.totals.filter(pl.col("segment").is_in([ALL, *fields]), outcome=APPROVED)
    share_in, _ = delays.at(totals["age"].to_numpy(), np.zeros(totals.height, np.bool_))
    totals = totals.with_columns(
        exposure=pl.col("transactions") * np.where(totals["final"], 1, share_in),
        place=days.searchsorted(day_numbers(totals["day"])),
    )
    gaps = [gap for field in fields for gap in _silent_values(evidence, field, totals, frauds, fewest_due)]
    gaps += _silent_days(totals.filter(segment=ALL), frauds, days, fewest_due)
    if delays.complete and not evidence.labelled_only and (reports := Reports.of(evidence, days)):
        gaps += filter(None, [reports.pause(fewest_due), reports.unmatched_share(fewest_due)])
    return gaps


def _silent_values(
    evidence: Evidence, field: str, totals: pl.DataFrame, frauds: pl.DataFrame, fewest_due: float
) -> Iterator[LabelGap]:
    """A safe segment has little fraud, and few flags too. So it is held to the smaller of its two shares."""
    totals, value = totals.filter(segment=field), pl.col(segment(field)).cast(pl.String).fill_null(MISSING)
    found, share = pl.col("found").fill_null(0), pl.col("share")
    due = (frauds.height - found) * share / (1 - share)
    is_silent = (share < 1) & (due >= fewest_due) & (found < SILENT_BELOW * due)
    values = (
        totals.group_by("value")
        .agg(share=pl.col("exposure").sum() / totals["exposure"].sum())
        .join(frauds.group_by(value=value).len("found"), on="value", how="left")
        .filter(is_silent, pl.col("value") != OTHER)
    )
    if values.is_empty():
        return
    flags = evidence.top_rows.filter(
        pl.col(action(evidence.champion.name) if evidence.labelled_only else "production") > 0
    )
    of_flags = flags.group_by(value=value).agg(of_flags=pl.len() / flags.height)
    values = values.join(of_flags, on="value").with_columns(
        of_traffic=share, share=pl.min_horizontal(share, "of_flags")
    )
    silent = (
        values.filter(is_silent).sort("value").select("value", found, due.alias("due"), share / pl.col("of_traffic"))
    )
    for name, count, expected, riskiness in silent.iter_rows():
        by_day = (_by_day(rows, "exposure", len(evidence.digests)) for rows in (totals.filter(value=name), totals))
        yield LabelGap(
            f'Where {field} is "{name}", {count:,} frauds are reported, and about {expected:,.0f} were due.',
            "Most likely the chargebacks of that traffic come from a source that is not loaded.",
            "Load them, or say under [labels] which source covers which traffic.",
            ratio(*by_day) * riskiness,
        )


def _silent_days(totals: pl.DataFrame, frauds: pl.DataFrame, days: Ints, fewest_due: float) -> Iterator[LabelGap]:
    exposure, traffic = (_by_day(totals, column, len(days)) for column in ("exposure", "transactions"))
    found = np.bincount(days.searchsorted(day_numbers(frauds["day"])), minlength=len(days))
    old_enough = exposure > OLD_ENOUGH * traffic
    if not (heard := old_enough & (found > 0)).any():
        return
    # The median, so that an attack does not make the quiet days look silent. Where fraud is scarce that is too high.
    due = exposure * min(float(np.median(found[heard] / exposure[heard])), 2 * found.sum() / exposure.sum())
    for run in _runs(old_enough & (found <= SILENT_BELOW * due)):
        if len(run) >= FEWEST_SILENT_DAYS and due[run].sum() >= fewest_due:
            yield LabelGap(
                f"For the payments of {_span(days[run])}, {found[run].sum():,} frauds are reported, and about "
                f"{due[run].sum():,.0f} were due.",
                "Most likely their chargebacks were not loaded, or name ids of another form.",
                "Load the chargebacks for those payments.",
                np.isin(np.arange(len(days)), run).astype(np.float64),
            )


@dataclass(frozen=True)
class Reports:
    """The reports of fraud by the day on which they came, from the first day of traffic to the last with labels."""

    days: Ints
    """Those of the evidence."""
    shares_in: Floats
    """The delay curve."""
    matched: Ints
    unmatched: Ints
    about_stored: Floats
    """By the delay curve, the share of each day's reports that is about a stored day."""

    @classmethod
    def of(cls, evidence: Evidence, days: Ints) -> "Reports | None":
        reports = evidence.all_labels.filter("fraud", ~pl.col("final"), pl.col("channel").ne_missing("review"))
        latest, shares_in = evidence.maturity.latest, evidence.delays.shares[0]
        if latest is None or (size := day_number(latest) - days[0] + 1) < WEEK or reports.is_empty():
            return None
        matched, unmatched = (
            np.bincount(offsets[(offsets >= 0) & (offsets < size)], minlength=size)
            for dates in (reports["reported_on"], evidence.unmatched_reports)
            for offsets in [day_numbers(dates) - days[0]]
        )
        # The labels tell of stored days beyond the evidence's.
        stored = np.isin(days[0] + np.arange(size), np.union1d(days, day_numbers(reports["day"])))
        return cls(days, shares_in, matched, unmatched, np.convolve(stored, np.diff(shares_in, prepend=0))[:size])

    def pause(self, fewest_due: float) -> LabelGap | None:
        """Notice days on which reports were due and none came, unless the week after them made up for it."""
        due = self.about_stored * self.matched.sum() / self.about_stored.sum()
        silences = (run[due[run] >= 1] for run in _runs(self.matched + self.unmatched == 0))
        *others, pause = sorted(silences, key=len) or [np.arange(0)]
        if len(pause) < max(WEEK, UNUSUAL_PAUSE * max(map(len, others), default=0)) or due[pause].sum() < fewest_due:
            return None
        if (self.matched - due)[pause[-1] + 1 :][:WEEK].sum() > due[pause].sum() / 2:
            return None
        return LabelGap(
            f"No fraud was reported from {_span(self.days[0] + pause)}, when about {due[pause].sum():,.0f} were due.",
            "Most likely the chargebacks of those days were not loaded.",
            "Load them.",
            self._by_payment_day(np.isin(np.arange(len(due)), pause).astype(np.float64)),
        )

    def unmatched_share(self, fewest_due: float) -> LabelGap | None:
        """Notice more reports without a payment than the days that are not stored account for."""
        week = np.arange(len(self.matched))[::-1] // WEEK
        due = (self.matched + self.unmatched) * self.about_stored
        short, due = (sums_by(week, each, week[0] + 1) for each in (due - self.matched, due))
        is_short = short > UNMATCHED_FROM / 2 * due
        lost, of = short[is_short].sum(), due[is_short].sum()
        if lost <= max(UNMATCHED_FROM * of, UNMATCHED_AT * sqrt(of * fewest_due / FEWEST_CARDS_DUE), fewest_due):
            return None
        return LabelGap(
            f"About {lost:,.0f} reports of fraud match no stored payment, which is {lost / of:.0%} in those weeks.",
            "Most likely they name ids of another form, or are about traffic that shadow does not get.",
            'Mend the ids. If it is other traffic, add "labels_reach" to review.waived_checks.',
            self._by_payment_day((ratio(short, due) * is_short)[week]),
        )

    def _by_payment_day(self, lost: Floats) -> Floats:
        """From the share of each day's reports that is lost, give that of the labels that each payment day is due."""
        offsets, lags = self.days - self.days[0], np.diff(self.shares_in, prepend=0)
        later = np.correlate(np.pad(lost, (0, len(lags) + offsets[-1])), lags, "valid")[offsets]
        return np.minimum(ratio(later, self.shares_in[np.clip(len(lost) - 1 - offsets, 0, len(lags) - 1)]), 1)


def _by_day(totals: pl.DataFrame, column: str, days: int) -> Floats:
    return sums_by(totals["place"].to_numpy(), totals[column].to_numpy(), days)


def _runs(chosen: Bools) -> list[Ints]:
    """Give the places of each run of chosen neighbours."""
    places = np.flatnonzero(chosen)
    return np.split(places, np.flatnonzero(np.diff(places) > 1) + 1) if len(places) else []


def _span(days: Ints) -> str:
    return " to ".join(days[[0, -1]].astype("datetime64[D]").astype(str))
