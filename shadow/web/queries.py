"""The slow queries whose results the dashboard caches: a report, the trends by segment, and the threshold explorer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Literal, Protocol, TypeVar

from sqlalchemy import Engine

from shadow.analysis.metrics.weeks import Week
from shadow.analysis.ramp.result import RampResult
from shadow.analysis.report.content import Report
from shadow.analysis.thresholds.explorer import Explorer
from shadow.config import Settings
from shadow.domain.window import TREND_DAYS, Window
from shadow.services.ramp import stored_ramp
from shadow.services.stored import evaluate_stored, stored_report

T_co = TypeVar("T_co", covariant=True)


class Query(Protocol[T_co]):
    """A frozen dataclass, which is also its key in the cache."""

    @property
    def last(self) -> date | None:
        """The last day that it asks about. None is the last whole day."""

    def run(self, engine: Engine, settings: Settings) -> T_co: ...


@dataclass(frozen=True)
class ReportQuery:
    window: Window = field(default_factory=Window)

    @property
    def last(self) -> date | None:
        return self.window.fixed_last

    def run(self, engine: Engine, settings: Settings) -> Report:
        return stored_report(engine, settings, self.window)


@dataclass(frozen=True)
class TrendsQuery:
    last: None = None

    def run(self, engine: Engine, settings: Settings) -> Mapping[str, Mapping[str, Sequence[Week]]]:
        with evaluate_stored(engine, settings, Window(), TREND_DAYS) as evaluation:
            return evaluation.trends()


@dataclass(frozen=True)
class ExplorersQuery:
    first: date | None = None
    last: date | None = None

    def run(self, engine: Engine, settings: Settings) -> Mapping[str, Explorer]:
        with evaluate_stored(engine, settings, Window(None, self.first, self.last), TREND_DAYS) as evaluation:
            return evaluation.explorers()


@dataclass(frozen=True)
class RampQuery:
    """It goes by the day that is not over yet, so keeping it warm would digest that day again without end."""

    last: date = date.max

    def run(self, engine: Engine, settings: Settings) -> RampResult | None:
        return stored_ramp(engine, settings) if settings.ramp else None


def report_query(
    kind: Literal["daily", "weekly"] | None,
    first: date | None,
    last: date | None,
    as_of: date | None,
    whole_trial: bool = False,
) -> ReportQuery:
    """Spell the default weekly report one way, so that it has one entry in the cache."""
    kind = None if kind == "weekly" and not first else kind
    return ReportQuery(Window(kind, first, last, as_of, whole_trial=whole_trial and first is not None))


# What the pages show before a reader chooses anything.
DEFAULT_QUERIES: Sequence[Query[object]] = (
    ReportQuery(),
    ExplorersQuery(),
    TrendsQuery(),
    ReportQuery(Window("daily")),
)
