"""A live ramp: production lets each model decide a random share of the cards, which is that model's arm.

A payment that is stored under `[ramp]` keeps two more facts: its arm as it came, and what each model would have done
with it by the policy of that time. They are kept among its segments, under the names that their columns have.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256

import polars as pl

from shadow.config import Settings
from shadow.domain.policy import Action

RAMP = "ramp:"
ARM, ARM_ACTION = RAMP + "arm", RAMP + "action:"
# The action of the model that decided: the arm's, or else the champion's. Only rows of a store with a ramp have it.
ACTED = RAMP + "acted"
POSITIONS = 10_000
_WORDS = pl.Enum([action.word for action in Action])


def arm_action(model: str) -> str:
    return ARM_ACTION + model


def stored_names(settings: Settings) -> list[str]:
    return [ARM, *map(arm_action, settings.models)] if settings.ramp else []


def action_words(actions: pl.Series) -> pl.Series:
    """Spell the actions as they are stored."""
    return _WORDS.categories.gather(actions)


def from_stored(name: str, value: pl.Expr) -> pl.Expr:
    return value if name == ARM else value.cast(_WORDS).to_physical().cast(pl.Int8)


def acted(rows: pl.DataFrame) -> pl.Series:
    """Give what production did with each payment."""
    return rows[ACTED if ACTED in rows.columns else "production"]


def position(salt: str, card: str) -> int:
    """Place a card from 0 to 9,999: the first four bytes of the SHA-256 of "salt:card", big-endian, modulo 10,000."""
    return int.from_bytes(sha256(f"{salt}:{card}".encode()).digest()[:4]) % POSITIONS


def first_position(number: int, challengers: int) -> int:
    """Each challenger's positions grow upwards from a start of its own, so that no card leaves a growing arm."""
    return number * POSITIONS // challengers


def arm_at(place: int, shares: Mapping[str, float], champion: str) -> str:
    """Give the arm of a card with this `position`. `shares` has the challengers, always in the same order."""
    for number, (model, share) in enumerate(shares.items()):
        if (place - first_position(number, len(shares))) % POSITIONS < round(share * POSITIONS):
            return model
    return champion


@dataclass(frozen=True)
class ArmNames:
    """Which model each value of the arm's field means. It is applied when read, so mending it mends the past."""

    models: Sequence[str]
    aliases: Mapping[str, str] = field(default_factory=dict)

    def number(self, value: pl.Expr) -> pl.Expr:
        """Give the model's place in `models`, or null. Case matters only between names that differ in nothing else."""
        meanings = {name: name for name in self.models} | dict(self.aliases)
        exact = {word.strip(): self.models.index(model) for word, model in meanings.items()}
        any_case = {word.lower(): number for word, number in exact.items()}
        text = value.fill_null("")
        return pl.coalesce(
            spelled.replace_strict(numbers, default=None, return_dtype=pl.Int16)
            for spelled, numbers in ((text, exact), (text.str.to_lowercase(), any_case))
        )
