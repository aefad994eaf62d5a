"""All that is known about some traffic, and what the settings make of it.

The fields of `Evidence` are facts and settings. Its methods give the same rows with their interpretations, which are
worked out on every reading and never stored:

| Column | Holds |
|---|---|
| `outcome` | What production's word means. Payments that were stopped elsewhere are left out altogether. |
| `conclusive` | The payment came with a label that holds: a 0 on a decline usually does not. |
| `risk(model)`, `action(model)` | The score, turned so that higher is riskier; what the model's policy does. |
| `rule(model)` | The number of the rule that decided, from 1, or 0 for none. A threshold is rule 1. |
| `score(model)` | Null also where the model's rules lacked a field. |
| `amount`, `currency` | In `costs.currency`, where the settings have a rate. |
| `segment(HOUR)`, `segment(AMOUNT_BAND)` | The two segments that all traffic has. |
| `part`, `age` | Which chargeback sources cover the payment, and how many days of their reports it has had. |
| `ramp_columns` | Only with a ramp: what the payment's arm did, and the shares of the arms that would let it through. |
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

import numpy as np
import polars as pl

from shadow.analysis.digest import ALL, AMOUNT_BAND, HOUR, TOTALS_KEYS, Digest, decided_score, segment_value
from shadow.analysis.labels.delays import Delays
from shadow.analysis.labels.history import EstimateHistory, estimate_history
from shadow.analysis.metrics.latency import Latency
from shadow.analysis.ramp import holdout
from shadow.analysis.ramp.traffic import ArmTraffic
from shadow.config.review import Actions, CheckName, Costs
from shadow.domain.columns import (
    LABEL,
    PRODUCTION_RULE,
    REVIEW,
    ROW,
    SEGMENT,
    Floats,
    action,
    conform,
    day_number,
    names,
    risk,
    rule,
    score,
    segment,
    stacked,
    undecided,
    version,
)
from shadow.domain.effects import MIDDLE, pass_rates
from shadow.domain.label import Maturity
from shadow.domain.model import Model
from shadow.domain.outcome import APPROVED, DECLINED, ELSEWHERE, OutcomeWords
from shadow.domain.ramp import ACTED, ARM, ArmNames, arm_action


@dataclass(frozen=True)
class Evidence:
    models: Sequence[Model]
    """The champion first."""
    digests: Sequence[Digest]
    """In order of day. A day without traffic has none."""
    labelled: pl.DataFrame
    """One row per labelled transaction, with the columns of `LABEL`. Those of later days teach the delay curve."""
    maturity: Maturity
    timezone: str = "UTC"
    notes: Sequence[str] = ()
    """What a reader should know about how this was gathered, as whole sentences."""
    dated: bool = True
    """False for a file without times, whose one digest stands on an arbitrary day."""
    labelled_only: bool = False
    """True for a file, where no label is still to come: figures leave out the rows that are not `final`."""
    segments: Sequence[str] = ()
    """Those that the settings name. A day from before a field was one of them has it missing."""
    outcome_words: OutcomeWords = field(default_factory=OutcomeWords)
    production_changes: Sequence[date] = ()
    """The days from which production flagged by another policy."""
    reviews: pl.DataFrame = field(default_factory=pl.DataFrame)
    """From `sampling.review_probabilities`: the columns of `REVIEW` and more, by `id` and `day`."""
    earlier_frauds: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The `day` and `reported_on` of frauds whose payments are not stored. They teach the delay curve."""
    unmatched_reports: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.Date))
    """The day of each other report of fraud that matches no stored payment."""
    waived_checks: Collection[CheckName] = ()
    supplied_curve: Mapping[int, float] = field(default_factory=dict)
    exchange: Costs | None = None
    """Gives the rates between currencies."""
    latencies: Mapping[str, Latency] = field(default_factory=dict)
    actions: Actions = field(default_factory=Actions)
    """What production's own challenges and reviews stop. Empty if nobody is stopped."""
    arm_aliases: Mapping[str, str] = field(default_factory=dict)
    champions: Mapping[date, str] = field(default_factory=dict)
    """Who was champion when each day's last payments were stored."""

    @property
    def champion(self) -> Model:
        return self.models[0]

    def model(self, name: str) -> Model:
        return next(model for model in self.models if model.name == name)

    @cached_property
    def totals(self) -> pl.DataFrame:
        """All digests' totals, each with its `day`."""
        return self.totals_with_elsewhere.filter(pl.col("outcome") != ELSEWHERE)

    @cached_property
    def stopped_elsewhere(self) -> Mapping[date, int]:
        stopped = self.totals_with_elsewhere.filter(outcome=ELSEWHERE, segment=ALL)
        return dict(stopped.group_by("day").agg(pl.col("transactions").sum()).iter_rows())

    @cached_property
    def traffic(self) -> Mapping[date, int]:
        """The number of transactions on each day, but for those that were stopped elsewhere."""
        return {each.day: each.transactions - self.stopped_elsewhere.get(each.day, 0) for each in self.digests}

    @cached_property
    def arms(self) -> ArmTraffic | None:
        """The traffic of the days that had a ramp, with the payments that were stopped elsewhere."""
        if not self.ramp_columns:
            return None
        meanings = {name: each for name, each in self._interpretations_of_totals[0].items() if name != "part"}
        names = ArmNames([model.name for model in self.models], self.arm_aliases)
        return ArmTraffic.of({each.day: each.arms for each in self.digests if each.arms}, names, meanings)

    @cached_property
    def ramp_columns(self) -> Sequence[str]:
        return holdout.COLUMNS if any(digest.arms for digest in self.digests) else ()

    @cached_property
    def first_scored(self) -> Mapping[str, date]:
        return {model: digest.day for digest in reversed(self.digests) for model in digest.floors}

    @cached_property
    def top_rows(self) -> pl.DataFrame:
        """All digests' top rows, in order of day."""
        rows = self.top_rows_with_elsewhere
        return _not_stopped_elsewhere(rows) if self.stopped_elsewhere else rows

    @cached_property
    def top_rows_with_elsewhere(self) -> pl.DataFrame:
        return self._whole_rows(stacked([digest.top_rows for digest in self.digests]).rechunk())

    @cached_property
    def labels(self) -> pl.DataFrame:
        """The labelled rows of the digests' days, in order of day. `disputed`: by a dispute that is not understood."""
        days = pl.Series([digest.day for digest in self.digests], dtype=pl.Date)
        return self.all_labels.filter(pl.col("day").is_in(days.implode()))

    @cached_property
    def frauds(self) -> pl.DataFrame:
        return self.labels.filter("fraud")

    @cached_property
    def delays(self) -> Delays:
        # A review that was drawn at random has its own probability, and says nothing about delays.
        sampled = pl.col("drawn") & pl.col("channel").eq_missing("review")
        reported = self.all_labels.filter("fraud", ~pl.col("final"), ~sampled, pl.col("age") >= 0, outcome=APPROVED)
        earlier = conform(self.earlier_frauds, reported.schema).with_columns(part=0, production=0)
        earlier = earlier.with_columns(pl.col(name).fill_null(0) for name in self.ramp_columns)
        frauds = stacked([earlier.with_columns(age=self.maturity.age_of_row()), reported]).drop_nulls("reported_on")
        return Delays(frauds.filter(pl.col("age") >= 0), self.maturity, self.supplied_curve)

    @cached_property
    def history(self) -> EstimateHistory:
        return estimate_history(self.delays)

    def approval(self, place: float = MIDDLE) -> pl.Expr:
        """Correct the `approval` of the payments that production challenged or reviewed, and has settled.

        A fraud had the same chance of getting through, whichever way it went. So those that did stand for the others.
        In a ramp it also had the chance of another arm. The rows need the `ramp_columns`.
        """
        approval, acted = pl.col("approval"), pl.col(ACTED if self.ramp_columns else "production")
        settled = pl.col("outcome").is_in([APPROVED, DECLINED]) & approval.is_in([0.0, 1.0])
        if self.outcome_words.labels_known:
            settled &= ~pl.col("final")
        rates = pass_rates(self.actions, place)
        for sent_to, rate in rates.items():
            approval = pl.when(settled, acted == sent_to.value).then(rate).otherwise(approval)
        if self.ramp_columns:
            by_ramp = holdout.chance_of_passing(rates)
            has_label = pl.col("final") & self.outcome_words.labels_known
            approval = pl.when(by_ramp.is_null() | has_label).then(approval).otherwise(by_ramp)
        return approval.alias("approval")

    def top_rows_of(self, digest: Digest) -> pl.DataFrame:
        days = self.top_rows["day"]
        return self.top_rows[days.search_sorted(digest.day, "left") : days.search_sorted(digest.day, "right")]

    def rows(self, digest: Digest, columns: Iterable[str]) -> pl.DataFrame:
        """Read these columns of all of a day's rows. Only the top rows have an `id` and a `time`."""
        columns = list(dict.fromkeys(columns))
        needed = {*columns, *(["outcome"] if digest.day in self.stopped_elsewhere else [])}
        needed |= {"id", "day"} if "reviewed" in needed else set()
        steps: list[dict[str, pl.Expr]] = []
        for step in reversed(self._interpretations):
            steps.insert(0, {name: expression for name, expression in step.items() if name in needed})
            needed |= {source for expression in steps[0].values() for source in expression.meta.root_names()}
        facts = {name: kind for name, kind in self._facts.items() if name in needed}
        rows = conform(digest.rows(list(facts)), facts)
        if "day" in facts:
            rows = rows.with_columns(day=digest.day)
        rows = _interpreted(self._with_reviews(rows) if "reviewed" in needed else rows, steps)
        return _not_stopped_elsewhere(rows)[columns]

    def ranked(self, digest: Digest, model: str, final_only: bool = False) -> Floats:
        """Give all of the model's risks of that day, ascending."""
        if model not in digest.floors:
            return np.empty(0)
        rows = self.rows(digest, [risk(model), *["final"] * final_only])
        return ascending((rows.filter("final") if final_only else rows)[risk(model)])

    @cached_property
    def _facts(self) -> dict[str, pl.DataType]:
        fields = {name for digest in self.digests for name in names(digest.top_rows, SEGMENT)}
        fields |= {
            *self.segments,
            *names(self.labelled, SEGMENT),
            *([self.maturity.field] if self.maturity.field else []),
        }
        facts = dict(ROW) | {segment(name): pl.String() for name in sorted(fields)}
        for model in self.models:
            facts |= {score(model.name): pl.Float64(), version(model.name): pl.Int32()}
            facts |= {policy.fired: pl.Int16() for policy in model.rule_policies}
            if any(undecided(model.name) in digest.other_columns for digest in self.digests):
                facts[undecided(model.name)] = pl.Boolean()
        if self.ramp_columns:
            facts |= {ARM: pl.String(), **{arm_action(model.name): pl.Int8() for model in self.models}}
        return facts | {PRODUCTION_RULE: pl.Int16()}

    @cached_property
    def _interpretations(self) -> list[dict[str, pl.Expr]]:
        """List the steps, each of which may use the columns of those before it."""
        by_model = {"production": pl.col("production").fill_null(0)}
        for model in self.models:
            by_model[risk(model.name)] = model.policy.risk(pl.col(score(model.name)))
            by_model[action(model.name)] = model.action()
            by_model[rule(model.name)] = model.rule()
        with_gaps = [model.name for model in self.models if undecided(model.name) in self._facts]
        scores = {score(name): decided_score(name, self._facts) for name in with_gaps}
        first, second = self._interpretations_of_totals
        # The totals have their bands by the amount as it came, so the rows' bands are worked out before any exchange.
        first = first | by_model | {segment(name): segment_value(name) for name in (HOUR, AMOUNT_BAND)}
        return [scores, first, second, *(holdout.interpretations(self.arms, self.champions) if self.arms else ())]

    @cached_property
    def _interpretations_of_totals(self) -> list[dict[str, pl.Expr]]:
        first = {"outcome": self.outcome_words.outcome(), "part": self.maturity.part_of_row()}
        if self.exchange and self.exchange.rates:
            # A currency without a rate stays as it is, and so is never added to the others.
            rate = pl.col("currency").replace_strict(self.exchange.rates, default=None, return_dtype=pl.Float64)
            first["amount"] = pl.col("amount") * rate.fill_null(1)
            first["currency"] = pl.when(rate.is_null()).then("currency").otherwise(pl.lit(self.exchange.currency))
        second = {"age": self.maturity.age_of_row(), "conclusive": self.outcome_words.conclusive()}
        if self.outcome_words.labels_known:
            second["propensity"] = pl.when(~pl.col("final")).then("propensity")
        return [first, second]

    @cached_property
    def totals_with_elsewhere(self) -> pl.DataFrame:
        schema = {name: ROW[name] for name in ("day", "amount", "propensity", *TOTALS_KEYS)}
        schema |= {"segment": pl.String(), "value": pl.String(), "transactions": pl.Int64()}
        schema |= {score(model.name): pl.Boolean() for model in self.models}
        schema |= {segment(self.maturity.field): pl.String()} if self.maturity.field else {}
        totals = stacked([digest.totals for digest in self.digests]).rechunk()
        sizes = np.array([digest.totals.height for digest in self.digests], np.int64)
        days = np.array([day_number(digest.day) for digest in self.digests], np.int32).repeat(sizes)
        totals = conform(totals.hstack([pl.Series("day", days).cast(pl.Date)]), schema)
        for step in self._interpretations_of_totals:
            totals = totals.with_columns(**step)
        return totals

    @cached_property
    def all_labels(self) -> pl.DataFrame:
        """As `labels`, with those of later days."""
        rows = _not_stopped_elsewhere(self._whole_rows(self.labelled, LABEL)).sort("day", maintain_order=True)
        return rows.with_columns(pl.col("reported_on").fill_null(pl.col("day")), disputed=pl.col("fraud").is_null())

    def _whole_rows(self, rows: pl.DataFrame, more: Mapping[str, pl.DataType] = {}) -> pl.DataFrame:
        return _interpreted(self._with_reviews(conform(rows, {**self._facts, **more})), self._interpretations)

    def _with_reviews(self, rows: pl.DataFrame) -> pl.DataFrame:
        if self.reviews.is_empty():
            return rows.with_columns(reviewed=pl.lit(0, REVIEW["reviewed"]), drawn=False)
        rows = rows.join(self.reviews["id", "day", *REVIEW], on=["id", "day"], how="left", maintain_order="left")
        return rows.with_columns(pl.col("reviewed").fill_null(0), pl.col("drawn").fill_null(False))


def ascending(risks: pl.Series) -> Floats:
    values: Floats = np.concatenate([chunk.drop_nulls().to_numpy() for chunk in risks.get_chunks()] or [np.empty(0)])
    values.sort()
    return values


def _interpreted(rows: pl.DataFrame, steps: Sequence[Mapping[str, pl.Expr]]) -> pl.DataFrame:
    for step in filter(None, steps):
        rows = rows.with_columns(**step)
    return rows


def _not_stopped_elsewhere(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(pl.col("outcome") != ELSEWHERE) if "outcome" in rows.columns else rows
