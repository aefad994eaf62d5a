"""From a source and a window to results. The command line, the dashboard, the notebook and the jobs all come here."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from shadow.analysis.digest import HOUR
from shadow.analysis.evidence import Evidence
from shadow.analysis.metrics.segments import segment_fields
from shadow.analysis.metrics.weeks import Week, week_bounds, weeks_by_value
from shadow.analysis.period import Period
from shadow.analysis.report.build import build_report, daily_metrics
from shadow.analysis.report.content import Report
from shadow.analysis.report.taint import without_tainted_figures
from shadow.analysis.report.thresholds import Thresholds, build_thresholds
from shadow.analysis.schemes.ratios import Disputes
from shadow.analysis.thresholds.explorer import Explorer
from shadow.analysis.thresholds.request import ThresholdRequest
from shadow.config.fields import Transactions
from shadow.config.review import Costs, Review
from shadow.domain.window import Window


@dataclass(frozen=True)
class Evaluation:
    """Get one from `stored.evaluate_stored`, or from `scored_file.evaluate_table`."""

    evidence: Evidence
    window: Window
    review: Review = field(default_factory=Review)
    costs: Costs | None = None
    finish: Callable[[Report, Period], Report] = lambda report, _: report
    """Adds what only the source knows."""
    fields: Transactions = field(default_factory=Transactions)
    """The names by which a rule knows the fields."""
    disputes: Callable[[], Disputes | None] = lambda: None
    """Reads them, for a source that has any. Only a report needs them."""

    @cached_property
    def known(self) -> Period:
        """All days up to the window's end."""
        return Period.of(self.evidence).between(None, self.window.last)

    @property
    def period(self) -> Period:
        return self.known.between(self.window.first)

    def report(self, curves: bool = True) -> Report:
        """The curves take a pass over all scores, which a terminal's report can do without."""
        report = build_report(self.known, self.window, self.review, self.costs, curves, self.disputes())
        return self.finish(without_tainted_figures(report), self.known)

    def thresholds(self, request: ThresholdRequest) -> Thresholds:
        return build_thresholds(self.period, self.window, request, self.review, self.costs, self.fields)

    def daily_metrics(self) -> pl.DataFrame:
        return daily_metrics(self.period, self.review.top_k, self.costs)

    def trends(self) -> dict[str, dict[str, list[Week]]]:
        """Give the window's weeks by field and value."""
        period = self.period
        bounds = week_bounds(period.span[0], self.window.last or period.span[1])
        return {name: weeks_by_value(period, bounds, name) for name in segment_fields(period) if name != HOUR}

    def explorers(self) -> dict[str, Explorer]:
        """Unless the window's start was asked for, each model is explored from its first fair day."""
        return {
            model.name: Explorer(self.period.between(self.window.verdict_from or model.first_fair_day), model)
            for model in self.evidence.models
        }
