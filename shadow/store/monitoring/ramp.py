"""Keeps the latest figures and advice of a ramp."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, delete, insert, select

from shadow.analysis.ramp.result import RampResult
from shadow.domain.figure import Figure
from shadow.store.tables.ramp import ramp_status


@dataclass(frozen=True)
class ArmStatus:
    model: str
    judged_at: datetime
    share: float
    advice: str | None
    next_step_safe: bool | None
    figures: Mapping[str, Figure]


def replace_arm_status(connection: Connection, ramp: RampResult | None) -> None:
    connection.execute(delete(ramp_status))
    for name, arm in ramp.arms.items() if ramp else ():
        comparison = ramp.comparisons.get(name) if ramp else None
        parts = vars(arm) | (vars(comparison) if comparison else {})
        row = insert(ramp_status).values(
            model=name,
            share=arm.share,
            advice=comparison and comparison.advice.decision,
            next_step_safe=comparison and comparison.advice.next_step_safe,
            figures={key: vars(part) for key, part in parts.items() if isinstance(part, Figure)},
        )
        connection.execute(row)


def read_arm_status(connection: Connection) -> list[ArmStatus]:
    return [
        ArmStatus(**{**row, "figures": {name: Figure(**parts) for name, parts in row["figures"].items()}})
        for row in connection.execute(select(ramp_status).order_by("model")).mappings()
    ]
