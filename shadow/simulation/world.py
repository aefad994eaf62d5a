"""The planted truth: everything that decides what a simulation gives."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

import numpy as np

# The last day of the simulated history on which the models are trained.
TRAINED_THROUGH = date(2020, 1, 28)
RAMP_STEPS = {0: 0.05, 7: 0.25, 14: 0.5}


@dataclass(frozen=True, kw_only=True)
class World:
    """Equal worlds give equal payments. Days are UTC days."""

    last_day: date
    days: int
    per_day: int
    seed: int
    fraud_rate: float = 0.008
    holdout: float = 0.1
    """The share of the champion's declines that is let through at random."""
    issuer_declines: float = 0.03
    """The share of payments that the issuer refuses, whatever their score."""
    other_dispute_rate: float = 0.002
    """The share of good payments that are disputed for another reason than fraud."""
    mean_delay_days: float = 30.0
    maturity_days: int = 90
    """Every chargeback arrives within this."""
    creep_days: int = 0
    """For this many days at the end, many good customers in `creep_channel` seem to have a new device."""
    creep_channel: str = "wallet"
    ramp_days: int = 0
    """For this many days at the end, the challenger decides a growing share of the cards."""

    @property
    def first_day(self) -> date:
        return self.last_day - timedelta(self.days - 1)

    @property
    def retrained_on(self) -> date:
        """The first day of the champion's second version."""
        return self.first_day + timedelta(self.days // 2)

    @property
    def ramp_shares(self) -> dict[date, float]:
        """The challenger's share from each day."""
        starts = {self.last_day - timedelta(self.ramp_days - 1 - day): share for day, share in RAMP_STEPS.items()}
        return {day: share for day, share in starts.items() if day <= self.last_day}

    @property
    def start(self) -> datetime:
        return datetime.combine(self.first_day, time(), UTC)

    @property
    def end(self) -> datetime:
        return self.start + timedelta(self.days)

    def random(self, purpose: str) -> np.random.Generator:
        """Each purpose has its own stream, so that a change to one leaves the others' draws alone."""
        return np.random.default_rng([self.seed, *purpose.encode()])
