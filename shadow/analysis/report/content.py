"""The report as a value. Every format is made from this alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

from shadow.analysis.comparison.compare import Comparison
from shadow.analysis.comparison.disagreement import Disagreement
from shadow.analysis.comparison.verdict import Verdict
from shadow.analysis.labels.history import PastEstimate
from shadow.analysis.metrics.detection import Detection
from shadow.analysis.metrics.latency import Latency
from shadow.analysis.metrics.scorecard import Figures
from shadow.analysis.metrics.segments import Segment
from shadow.analysis.metrics.weeks import Week
from shadow.analysis.monitoring.drift import ColumnDrift
from shadow.analysis.monitoring.movement import Move
from shadow.analysis.ramp.result import RampResult
from shadow.analysis.report.actions import ActionMove, Handled, RuleWorth
from shadow.analysis.report.switch import Switch
from shadow.analysis.schemes.ratios import SchemeRatios
from shadow.analysis.shared_traits import Trait
from shadow.analysis.thresholds.study import Overview
from shadow.domain.figure import Figure
from shadow.domain.model import Model
from shadow.domain.window import Kind

ENOUGH_LABELS = 0.5


@dataclass(frozen=True)
class ModelReport:
    model: Model
    figures: Figures
    amount_recall_by_currency: Mapping[str, Figure]
    curves: Overview | None
    curves_from: date | None
    """The curves' first day, if the window is too young for them and they go back further."""
    latency: Latency | None
    actions: Mapping[str, int]
    by_action: Mapping[str, Handled]
    """Empty unless a model of the report has rules."""
    rules: Sequence[RuleWorth]

    def count(self, name: str) -> int:
        """Give `scored`, `flagged` or `failed`."""
        return int(self.figures[name].value or 0)

    @property
    def role(self) -> str:
        return "champion" if self.model.champion else "challenger"


@dataclass(frozen=True)
class Day:
    day: date
    transactions: int
    labels: Mapping[str, int]
    models: Mapping[str, Figures]
    """Empty on a day without traffic."""


@dataclass(frozen=True)
class Trust:
    """How far the labels of stored traffic have come."""

    maturity_days: int
    labels_through: date | None
    labels_in: float | None
    """The share of the window's approved frauds that have a label by now."""
    declined: int
    settles_on: date | None
    """With chargebacks up to this day, nothing in the window is pending. None if that is so already."""
    delay_curve: str | None
    """Where it comes from: "labels" or "supplied". None until it reaches maturity."""
    knows_more_on: date | None
    """While there is no delay curve: the earliest day whose chargebacks could complete it."""
    faster: int | None
    checks: Sequence[PastEstimate]
    widened: bool

    @property
    def too_young(self) -> bool:
        """Whether so few of the window's labels are in that its figures mostly repeat earlier weeks."""
        return self.settles_on is not None and (self.labels_in or 0) < ENOUGH_LABELS


@dataclass(frozen=True)
class Event:
    """An incident or a change of champion."""

    day: date
    title: str
    text: str = ""
    model: str | None = None
    ended_on: date | None = None
    number: int | None = None
    began: date | None = None
    """An incident's onset, which may be days before it was raised."""


@dataclass(frozen=True)
class Drifted:
    days: int
    """On how many of the window's days."""
    latest: ColumnDrift


@dataclass(frozen=True)
class Revision:
    """A week as the previous report had it, and as it is now. The figures are the champion's."""

    first: date
    last: date
    frauds_then: int
    frauds_now: int
    then: Mapping[str, Figure]
    now: Mapping[str, Figure]


@dataclass(frozen=True)
class Previous:
    kind: str
    last: date
    new_frauds: int
    """On its days, less the labels that were taken back."""
    verdicts: Mapping[str, str]
    revisions: Sequence[Revision]


@dataclass(frozen=True)
class History:
    """What only the database knows."""

    command: str
    previous: Previous | None
    incidents: Sequence[Event]
    """Those of the trend's days, as they stood at the window's end."""
    promotions: Sequence[Event]
    drift_days: int
    """How many of the window's days were tested for drift."""
    drifted: Sequence[Drifted]


@dataclass(frozen=True)
class Report:
    kind: Kind
    first: date | None
    last: date | None
    as_of: date | None
    timezone: str
    top_k: int
    labels: Mapping[str, int]
    models: Mapping[str, ModelReport]
    """The champion first."""
    comparisons: Mapping[str, Comparison]
    segments: Mapping[str, Sequence[Segment]]
    trend: Sequence[Day]
    notes: Sequence[str]
    weeks: Sequence[Week] = ()
    """The trend's days in weeks, or one by one if they are few."""
    disagreements: Mapping[str, Disagreement] = field(default_factory=dict)
    longer_disagreements: Mapping[str, Disagreement] = field(default_factory=dict)
    """Over the trend's days, if the window is too young to hold much labelled fraud."""
    traits: Mapping[str, Mapping[str, Sequence[Trait]]] = field(default_factory=dict)
    """What the disagreements share: by challenger, and by the model that alone flags them. Only where asked for."""
    action_moves: Mapping[str, Sequence[ActionMove]] = field(default_factory=dict)
    """By challenger. Empty unless a model has rules."""
    switches: Mapping[str, Switch] = field(default_factory=dict)
    """For each challenger that could be compared."""
    schemes: SchemeRatios | None = None
    """None for a file, without traffic, or if the settings have no limits."""
    ramp: RampResult | None = None
    """Only while one runs, and until its end has left the trend's days."""
    moves: Sequence[Move] | None = None
    """None without earlier days to go by."""
    detection: Detection | None = None
    margin: float = 0.0
    limits: Mapping[str, float] = field(default_factory=dict)
    """Those that the settings give, by figure: precision, recall, fpr and latency_ms."""
    currency: str | None = None
    """That of all the window's amounts, if they name one and the same."""
    trust: Trust | None = None
    history: History | None = None
    """With `trust`, None for a file."""

    @property
    def transactions(self) -> int:
        return sum(self.labels.values())

    @property
    def too_young(self) -> bool:
        return self.trust is not None and self.trust.too_young

    @property
    def verdict_has_other_days(self) -> bool:
        """Whether a verdict goes back before the window, as it does in a weekly review."""
        return any(each.first and self.first and each.first < self.first for each in self.comparisons.values())

    @property
    def champion(self) -> str:
        return next(iter(self.models))

    @property
    def winners(self) -> list[str]:
        """The challengers with a promote verdict, the best first."""
        return sorted(self._promotable, key=lambda name: -(self.lead(name).value or 0))

    @property
    def ranked_by(self) -> str:
        """Name the figure of the verdicts that ranks the winners: money, if any of them was judged by cost."""
        verdicts = self._promotable.values()
        if all(verdict.cost_saving for verdict in verdicts):
            return "cost_saving"
        in_money = all(verdict.monthly_saving.value is not None for verdict in verdicts)
        return "monthly_saving" if in_money and any(v.cost_saving for v in verdicts) else "recall_difference"

    def lead(self, winner: str) -> Figure:
        figure: Figure = getattr(self._promotable[winner], self.ranked_by)
        return figure

    @property
    def _promotable(self) -> dict[str, Verdict]:
        return {name: each.verdict for name, each in self.comparisons.items() if each.verdict.outcome == "promote"}
