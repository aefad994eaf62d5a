"""Looks into a rise in a model's flags with the stored features: what do the extra flags share?"""

from dataclasses import dataclass, replace

from sqlalchemy import Engine

from shadow.analysis.monitoring.creep.pools import MOST_USUAL_DAYS, Flags, Split
from shadow.analysis.shared_traits import Trait, shared_traits
from shadow.config import Settings
from shadow.store.database import snapshot
from shadow.store.transactions.feature_samples import sample_features

LEAST_SHARE_OF_EXTRA = 0.2


@dataclass(frozen=True)
class SharedByExtra:
    trait: Trait
    split: Split
    """The flags with the trait, and those without."""
    share: float
    """Of the extra flags: the growth of those with the trait, over the growth of all."""


def shared_by_extra(engine: Engine, settings: Settings, flags: Flags) -> list[SharedByExtra]:
    if not flags.pool.extra:
        return []
    with snapshot(engine) as connection:
        # A day of the reporting time zone can lie in two of UTC.
        rows, usual_rows = sample_features(
            connection, settings, flags.rows, flags.on_like_days, most_days=2 * MOST_USUAL_DAYS
        )
    sample, shared = replace(flags, rows=rows, usual_rows=usual_rows), []
    for trait in shared_traits(rows, usual_rows):
        split = sample.split_by(trait)
        share = min(split[0].pool.extra / flags.pool.extra, 1)
        if share >= LEAST_SHARE_OF_EXTRA:
            shared.append(SharedByExtra(trait, split, share))
    return shared
