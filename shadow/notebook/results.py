"""Results that show themselves in a notebook, and give their parts as Polars frames."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import Any, Literal

import polars as pl

from shadow.analysis.report.content import Report
from shadow.analysis.report.thresholds import Thresholds
from shadow.reports.render import render
from shadow.reports.thresholds.data import COLUMNS, as_json, rows
from shadow.reports.thresholds.text import as_text

METRICS = pl.Schema(
    {"model": pl.String, "metric": pl.String}
    | {"value": pl.Float64, "low": pl.Float64, "high": pl.Float64, "basis": pl.String, "reason": pl.String}
)
SAVINGS = pl.Schema(
    {"model": pl.String, "verdict": pl.String, "value": pl.Float64, "low": pl.Float64, "high": pl.Float64}
    | {"basis": pl.String, "fraud_losses": pl.Float64, "good_customers": pl.Float64, "handling": pl.Float64}
)
CHECKS = pl.Schema(
    {"model": pl.String, "name": pl.String, "passed": pl.Boolean}
    | {"found": pl.String, "cause": pl.String, "next_step": pl.String}
)
_TEXT = ("field", "value", "model", "other", "basis", "goal", "status", "reason")
_WHOLE_NUMBERS = ("flagged", "decile", "transactions")


@dataclass(frozen=True, repr=False)
class ReportResult:
    _report: Report

    @property
    def verdicts(self) -> dict[str, str]:
        """For each challenger: promote, keep, not_yet or unknowable."""
        return {name: own["verdict"] for name, own in self._content["comparisons"].items()}

    @property
    def checks(self) -> pl.DataFrame:
        """One row per challenger and check on its evidence."""
        comparisons = self._content["comparisons"].items()
        return pl.DataFrame(
            [{"model": name, **check} for name, each in comparisons for check in each["checks"]], CHECKS
        )

    @property
    def savings(self) -> pl.DataFrame:
        """One row per challenger: its verdict, its saving in 30 days and, once that is established, the parts."""
        rows = [
            {"model": name, "verdict": comparison["verdict"], **comparison["monthly_saving"]}
            | ((comparison["switch"] or {}).get("saving_parts") or {})
            for name, comparison in self._content["comparisons"].items()
        ]
        return pl.DataFrame(rows, SAVINGS)

    @property
    def metrics(self) -> pl.DataFrame:
        """One row per model and figure."""
        return pl.DataFrame(list(_figures(self._content["models"])), METRICS)

    @property
    def trend(self) -> pl.DataFrame:
        """The same for each `day`."""
        found = [{"day": day["day"], **row} for day in self._content["trend"] for row in _figures(day["models"])]
        return pl.DataFrame(found, {"day": pl.String(), **METRICS}).with_columns(pl.col("day").str.to_date("%Y-%m-%d"))

    @property
    def segments(self) -> pl.DataFrame:
        """The same for each `field` and `segment`."""
        found = [
            {"field": field, "segment": own["value"], **row}
            for field, values in self._content["segments"].items()
            for own in values
            for row in _figures(own["models"])
        ]
        return pl.DataFrame(found, {"field": pl.String(), "segment": pl.String(), **METRICS})

    def to_dict(self) -> dict[str, Any]:
        """Give the JSON report."""
        return dict(json.loads(self.render("json")))

    def render(self, format: Literal["text", "json", "html", "markdown", "csv"]) -> str:
        return render(self._report, format)

    def __repr__(self) -> str:
        return self.render("text")

    def _repr_html_(self) -> str:
        """In a sandboxed frame, the page's styles cannot reach the notebook, and no script can run."""
        style = "width: 100%; height: 80vh; border: 0; background: white"
        return (
            f'<iframe sandbox="" title="shadow report" style="{style}" srcdoc="{escape(self.render("html"))}"></iframe>'
        )

    @cached_property
    def _content(self) -> dict[str, Any]:
        return self.to_dict()


@dataclass(frozen=True, repr=False)
class ThresholdsResult:
    """In each frame, `field` and `value` name a segment, and are null for all the traffic."""

    _found: Thresholds

    @property
    def options(self) -> pl.DataFrame:
        """One row per model and target."""
        return self._table("options")

    @property
    def curve(self) -> pl.DataFrame:
        """The points of the precision-recall, ROC, gain and cost curves."""
        return self._table("curve")

    @property
    def deciles(self) -> pl.DataFrame:
        return self._table("deciles")

    @property
    def calibration(self) -> pl.DataFrame:
        return self._table("calibration")

    @property
    def correlations(self) -> pl.DataFrame:
        return self._table("correlations")

    def to_dict(self) -> dict[str, Any]:
        """Give the JSON of `shadow thresholds`."""
        return dict(json.loads(as_json(self._found)))

    def __repr__(self) -> str:
        return as_text(self._found)

    def _repr_html_(self) -> str:
        return f'<pre style="white-space: pre; overflow-x: auto">{escape(repr(self))}</pre>'

    def _table(self, name: str) -> pl.DataFrame:
        own = [row for table, row in rows(self._found) if table == name]
        kinds = dict.fromkeys(_TEXT, pl.String()) | dict.fromkeys(_WHOLE_NUMBERS, pl.Int64())
        return pl.DataFrame(own, {column: kinds.get(column, pl.Float64()) for column in COLUMNS[name]})


def _figures(models: Mapping[str, Mapping[str, Any]]) -> Iterator[dict[str, Any]]:
    for model, own in models.items():
        confusion = own.get("confusion", {})
        for metric in ("threshold", "scored", "flagged", "failed"):
            if isinstance(own.get(metric), int | float):
                yield {"model": model, "metric": metric, "value": own[metric], "basis": "measured"}
        for cell in ("tp", "fp", "fn", "tn") if confusion else ():
            bounds = {end: confusion.get(end, {}).get(cell) for end in ("low", "high")}
            yield {**confusion, "model": model, "metric": cell, "value": confusion[cell], **bounds}
        for metric, figure in own.items():
            if isinstance(figure, dict) and {"value", "basis"} <= figure.keys():
                yield {"model": model, "metric": metric, **figure}
