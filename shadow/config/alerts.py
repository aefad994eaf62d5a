"""The `[alerts]` section."""

from datetime import date
from typing import Literal

from pydantic import Field

from shadow.config.secrets import Secret
from shadow.config.section import Section

Rule = Literal[
    "excess_flags",
    "flag_break",
    "precision_fall",
    "recall_fall",
    "fpr_limit",
    "review_capacity",
    "latency_budget",
    "visa_ratio",
    "mastercard_ratio",
    "ramp_approvals",
    "ramp_plan",
    "ramp_split",
    "ramp_cards",
    "ramp_policy",
    "ramp_arm",
    "no_traffic",
    "empty_days",
    "labels_quiet",
    "unmatched_labels",
    "rejects",
    "field_missing",
    "unknown_outcome",
    "model_failing",
    "kafka_gap",
    "database_restored",
    "job_failing",
]


class Alerts(Section):
    channels: dict[str, Secret] = Field(default_factory=dict)
    """Apprise URLs by name. Only the names are ever shown or stored."""
    dashboard_url: str | None = None
    off: tuple[Rule, ...] = ()
    new_reference_from: tuple[date, ...] = ()
    max_fpr: float | None = Field(None, gt=0, lt=1)
    latency_budget_ms: float | None = Field(None, gt=0)
    no_traffic_minutes: int = Field(15, ge=1)
    labels_quiet_days: int = Field(4, ge=1)
