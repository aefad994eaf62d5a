"""Each card scheme's ratio for last month, this month and the next, against its limits.

| Programme | A month's cases are | Over the sales of |
|---|---|---|
| Visa's VAMP | The fraud reports plus the disputes that come in it | The same month |
| Mastercard's ECM | The chargebacks that come in it | The month before |
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from math import hypot, sqrt
from typing import Literal

import numpy as np
import polars as pl

from shadow.analysis.digest import ALL
from shadow.analysis.evidence import Evidence
from shadow.analysis.schemes.forecast import Forecast, Span
from shadow.config.schemes import Limit, Schemes
from shadow.domain.columns import day_numbers
from shadow.domain.figure import Figure, Z, counted, unknown
from shadow.domain.outcome import APPROVED

DAY = timedelta(1)
# A forecast needs this many days of disputes, which end no longer ago than the second number.
FEWEST_FEED_DAYS, STALEST_FEED_DAYS = 14, 31
# A day whose sales are not stored is taken to be like the nearest four of its weekday, give or take this share.
LIKE_DAYS, SALES_ERROR = 4, 0.05

Standing = Literal["over", "close", "possible", "under", "unknown"]


@dataclass(frozen=True)
class Disputes:
    """Every dispute and fraud warning that is loaded, whatever its reason or its fate."""

    payments: pl.DataFrame
    """One row for each payment that has any: its `id`, `warned_on`, `disputed_on`, whether the dispute is for `fraud`,
    and its `reason`. Only a stored payment has a `day`, a `card` and a `value` in `schemes.field`."""
    since: date | None
    """The first day of reports that the sources cover."""
    settings: Schemes


@dataclass(frozen=True)
class Month:
    first: date
    last: date
    cases: Figure
    ratio: Figure
    standing: Standing = "unknown"
    """`close`: within `warn_at` of a limit. `possible`: not so, but the limit is inside the interval."""
    limit: Limit | None = None
    """The highest that it is over or close to, or else the lowest."""


@dataclass(frozen=True)
class Programme:
    name: str
    limits: Sequence[Limit]
    last_month: Month
    so_far: Month
    this_month: Month
    next_month: Month
    fraud_share: float
    """Of the cases that are loaded."""
    by_delay_curve: bool
    """Else the forecast only carries on the recent pace of reports."""
    with_challenger: Mapping[str, Month] = field(default_factory=dict)
    """Next month, had that model been deciding all along."""

    @property
    def months(self) -> list[tuple[str | None, Month]]:
        """Each with the challenger that it supposes, if any."""
        actual = self.last_month, self.so_far, self.this_month, self.next_month
        return [*((None, month) for month in actual), *self.with_challenger.items()]


@dataclass(frozen=True)
class SchemeRatios:
    programmes: Mapping[str, Programme]
    """By `visa` and `mastercard`. Empty if nothing can be said, and then the notes say why."""
    notes: Sequence[str]


def scheme_ratios(evidence: Evidence, disputes: Disputes, today: date) -> SchemeRatios | None:
    """Give the ratios as they stood at the end of that day. None if the settings have no limits."""
    settings, maturity = disputes.settings, evidence.maturity
    if not (wanted := [name for name in ("visa", "mastercard") if getattr(settings, name).limits]):
        return None
    ends = {number: part.through for number, part in enumerate([maturity, *maturity.parts.values()]) if part.through}
    payments = disputes.payments.filter(pl.min_horizontal("warned_on", "disputed_on") <= today)
    if not ends or disputes.since is None or payments.is_empty():
        return SchemeRatios({}, ["No dispute is loaded for these days. Load them with `shadow labels`."])
    feed = disputes.since, min(today, *ends.values())
    # Payments that no source of chargebacks covers would only water the ratio down.
    totals = evidence.totals.filter(pl.col("day") <= today, pl.col("part").is_in(ends), segment=settings.field or ALL)
    programmes, notes = {}, []
    for name in wanted:
        values = [value.strip().lower() for value in getattr(settings, name).values]
        is_ours = pl.col("value").str.strip_chars().str.to_lowercase().is_in(values) if settings.field else pl.lit(True)
        sales = pl.col("transactions").filter(is_ours & (pl.col("outcome") == APPROVED)).sum().cast(pl.Float64)
        stored = totals.group_by("day").agg(sales=sales).sort("day")
        if not stored["sales"].sum():
            which = f" with a {settings.field} that is in schemes.{name}.values" if settings.field else ""
            notes.append(f"No approved payment is stored{which}.")
            continue
        share = float(stored["sales"].sum()) / float(totals.filter(outcome=APPROVED)["transactions"].sum())
        cases = _cases(payments, name, is_ours, share if settings.field else None)
        ledger = _Ledger(name, cases, stored, feed, today, maturity.days)
        programmes[name] = ledger.programme(getattr(settings, name).limits, settings.warn_at)
    return SchemeRatios(programmes, list(dict.fromkeys([*notes, *_notes(payments, settings, today)])))


def with_challengers(ratios: SchemeRatios, changes: Mapping[str, tuple[Figure, float]], warn_at: float) -> SchemeRatios:
    """Add next month for each challenger, from the factors by which it would change the frauds and the sales."""

    def changed(programme: Programme, frauds: Figure, sales: float) -> Month:
        month = programme.next_month
        if frauds.value is None or month.cases.value is None or month.ratio.value is None:
            reason = unknown(frauds.reason or month.ratio.reason or "")
            return Month(month.first, month.last, reason, reason)
        factor = 1 + programme.fraud_share * (frauds.value - 1)
        error = programme.fraud_share * ((frauds.high or 0) - frauds.value)
        cases, ratio = _times(month.cases, factor, error), _times(month.ratio, factor / sales, error / sales)
        return _judged(replace(month, cases=cases, ratio=ratio), programme.limits, warn_at)

    programmes = {
        key: replace(programme, with_challenger={name: changed(programme, *each) for name, each in changes.items()})
        for key, programme in ratios.programmes.items()
    }
    return replace(ratios, programmes=programmes)


def _cases(payments: pl.DataFrame, scheme: str, is_ours: pl.Expr, share: float | None) -> pl.DataFrame:
    """List the scheme's cases. One whose scheme is not known counts as the scheme's `share` of a case."""
    weight = pl.lit(1.0)
    if share is not None:
        network = pl.col("reason").str.extract(r"^(visa|mastercard|amex|discover|diners|jcb) ")
        weight = pl.coalesce(is_ours.cast(pl.Float64), (network == scheme).cast(pl.Float64), share)
        payments = payments.with_columns(day=pl.when(pl.col("value").is_not_null()).then("day"))
    payments = payments.with_columns(weight=weight).filter(pl.col("weight") > 0)
    columns = "day", "card", "weight"
    cases = [payments.select(*columns, reported_on="disputed_on", fraud=pl.col("fraud").fill_null(False))]
    if scheme == "visa":
        # An issuer reports a fraud to Visa before it may charge it back, whether or not that report is loaded.
        reported_on = pl.min_horizontal("warned_on", pl.when("fraud").then("disputed_on"))
        cases.append(payments.select(*columns, reported_on=reported_on, fraud=True))
    return pl.concat(cases).drop_nulls("reported_on")


class _Ledger:
    """One scheme's cases and sales, by day."""

    def __init__(
        self, scheme: str, cases: pl.DataFrame, stored: pl.DataFrame, feed: Span, today: date, maturity_days: int
    ) -> None:
        self._is_visa, self._feed, self._today = scheme == "visa", feed, today
        self._cases = cases.filter(pl.col("reported_on").is_between(*feed))
        first = min(_month(today, -2)[0], stored["day"][0])
        self._sales = _daily_sales(stored, first, _month(today, 1)[1]).with_columns(past=pl.col("day") <= today)
        self._forecast, self._no_forecast = None, f"The chargebacks reach only {feed[1]}."
        if (feed[1] - feed[0]).days + 1 < FEWEST_FEED_DAYS:
            self._no_forecast = f"A forecast needs {FEWEST_FEED_DAYS} days of chargebacks."
        elif (today - feed[1]).days <= STALEST_FEED_DAYS:
            # The disputes of a day that is not stored match no payment, and are forecast by their own pace.
            matchable = self._sales.with_columns(pl.col("sales") * (pl.col("stored") | ~pl.col("past")))
            self._forecast = Forecast(self._cases, matchable, feed, maturity_days)

    def programme(self, limits: Sequence[Limit], warn_at: float) -> Programme:
        months = [_judged(self._month(*_month(self._today, ahead)), limits, warn_at) for ahead in (-1, 0, 1)]
        first, reach = months[1].first, self._feed[1]
        if reach >= first:
            so_far = self._month(first, reach)
        else:
            lacking = unknown(f"The chargebacks reach only {reach}.")
            so_far = Month(first, self._today, lacking, lacking)
        frauds, whole = self._cases.filter("fraud")["weight"].sum(), self._cases["weight"].sum()
        return Programme(
            "Visa VAMP" if self._is_visa else "Mastercard ECM",
            limits,
            months[0],
            so_far,
            months[1],
            months[2],
            float(frauds) / float(whole) if whole else 0.0,
            bool(self._forecast and self._forecast.by_delay_curve),
        )

    def _month(self, first: date, last: date) -> Month:
        cases = self._count(first, last)
        days = self._sales.filter(pl.col("day").is_between(*((first, last) if self._is_visa else _month(first, -1))))
        sales, missing = float(days["sales"].sum()), days.filter("past", ~pl.col("stored"), pl.col("sales") > 0).height
        if cases.value is None:
            return Month(first, last, cases, unknown(cases.reason or ""))
        if not sales or 2 * missing > days.height:
            return Month(first, last, cases, unknown(f"Too few of the sales of {days['day'][0]:%B} are stored."))
        guessed = float(days.filter(~pl.col("stored"))["sales"].sum()) / sales
        return Month(first, last, cases, _times(cases, 1 / sales, Z * SALES_ERROR * guessed / sales))

    def _count(self, first: date, last: date) -> Figure:
        weights = self._cases.filter(pl.col("reported_on").is_between(first, last))["weight"]
        # A case that is shared out between the schemes is this one's or not, as by the toss of a coin.
        counted, variance = float(weights.sum()), float((weights * (1 - weights)).sum())
        if self._feed[0] > first:
            return unknown(f"The chargebacks begin only on {self._feed[0]}.")
        if last <= self._feed[1]:
            half = Z * sqrt(variance)
            return Figure(counted, max(counted - half, 0.0), counted + half, "estimated") if half else Figure(counted)
        if self._forecast is None:
            return unknown(self._no_forecast)
        to_come = self._forecast.to_come(first, last)
        # On the scale of its root, a count's error is about the same either way.
        root = sqrt(to_come.mean)
        half = Z * sqrt(to_come.variance + variance) / (2 * max(root, 0.5))
        return Figure(counted + root**2, counted + max(root - half, 0) ** 2, counted + (root + half) ** 2, "estimated")


def _daily_sales(stored: pl.DataFrame, first: date, last: date) -> pl.DataFrame:
    """Give every `day` with its `sales`, and whether those are `stored` or taken from the days like it."""
    known, sales = day_numbers(stored["day"]), stored["sales"].to_numpy()

    def like(day: int) -> float:
        alike = np.flatnonzero((known - day) % 7 == 0)
        if not len(alike):
            # After two weeks, a weekday that has never had a sale is one without business.
            return 0.0 if known[-1] - known[0] >= 13 else float(sales.mean())
        return float(sales[alike[np.argsort(np.abs(known[alike] - day))[:LIKE_DAYS]]].mean())

    days = pl.date_range(first, last, eager=True).to_frame("day").join(stored, "day", "left", maintain_order="left")
    pairs = zip(day_numbers(days["day"]).tolist(), days["sales"], strict=True)
    filled = pl.Series([like(day) if count is None else count for day, count in pairs], dtype=pl.Float64)
    return days.with_columns(stored=pl.col("sales").is_not_null(), sales=filled)


def _month(day: date, ahead: int) -> Span:
    """Give the first and last day of the calendar month that is so many months from this day's."""
    number = 12 * day.year + day.month - 1 + ahead
    first, following = (date(each // 12, each % 12 + 1, 1) for each in (number, number + 1))
    return first, following - DAY


def _times(figure: Figure, factor: float, error: float) -> Figure:
    """Multiply by a factor that is known to within `error`. Independent errors add up as squares."""
    value = figure.value or 0
    if figure.low is None and not error:
        return Figure(value * factor)
    down, up = (
        hypot(factor * (value - end) if end is not None else 0, value * error) for end in (figure.low, figure.high)
    )
    return Figure(value * factor, max(value * factor - down, 0.0), value * factor + up, "estimated")


def _judged(month: Month, limits: Sequence[Limit], warn_at: float) -> Month:
    ratio, cases = month.ratio, month.cases
    limits = sorted(limits, key=lambda limit: (limit.ratio, limit.cases))
    if ratio.value is None or cases.value is None:
        return replace(month, limit=limits[0])
    tries: Mapping[Standing, tuple[float, float]] = {
        "over": (ratio.value, cases.value),
        "close": (ratio.value / warn_at, cases.value / warn_at),
        "possible": (ratio.high or 0, cases.high or cases.value),
    }
    for standing, (share, count) in tries.items():
        # Rounded, as a count that is exactly at a limit can come out a hair under it in floating point.
        if reached := [limit for limit in limits if round(share, 12) >= limit.ratio and count >= limit.cases]:
            return replace(month, standing=standing, limit=reached[-1])
    return replace(month, standing="under", limit=limits[0])


def _notes(payments: pl.DataFrame, settings: Schemes, today: date) -> list[str]:
    recent = payments.filter(pl.max_horizontal("warned_on", "disputed_on") >= _month(today, -1)[0])
    notes = []
    if settings.field is None:
        notes.append(
            "The settings do not say which payments are Visa's or Mastercard's (schemes.field), so each ratio is "
            "over all payments, and each count is too high."
        )
    if not payments.filter(pl.col("disputed_on").is_not_null(), pl.col("fraud").ne_missing(True)).height:
        notes.append("Every dispute loaded is for fraud. If the others are left out, the real ratios are higher.")
    if settings.visa.limits and not payments["warned_on"].count():
        notes.append(
            "No fraud reports (TC40) are loaded, so one is counted for each fraud chargeback. Visa will have more."
        )
    if unmatched := recent["day"].null_count():
        notes.append(
            f"Of {counted(recent.height, 'disputed payment')} since last month began, {unmatched:,} "
            f"{'is' if unmatched == 1 else 'are'} not stored. They are counted all the same."
        )
    return notes
