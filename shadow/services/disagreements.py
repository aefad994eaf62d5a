"""Lists the stored payments that only one of two models flags, and finds what they have in common."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

import polars as pl
from sqlalchemy import Engine

from shadow.analysis.cells import is_flagged
from shadow.analysis.comparison.disagreement import disagreeing_rows
from shadow.analysis.comparison.pairing import paired
from shadow.analysis.period import Period
from shadow.analysis.report.content import Report
from shadow.analysis.shared_traits import Trait, shared_traits
from shadow.config import Settings
from shadow.domain.model import Model
from shadow.domain.window import Window
from shadow.services.stored import evaluate_stored
from shadow.store.database import snapshot
from shadow.store.transactions.feature_samples import sample_features

USUAL_DAYS = 28


@dataclass(frozen=True)
class Disagreements:
    first: date | None
    last: date | None
    champion: str
    rows: Mapping[str, pl.DataFrame]
    """By challenger, as `disagreeing_rows` gives them."""
    traits: Mapping[str, Mapping[str, Sequence[Trait]]]
    """By challenger, and then by the model that alone flags the payments."""


def stored_disagreements(engine: Engine, settings: Settings, window: Window) -> Disagreements:
    with evaluate_stored(engine, settings, window, USUAL_DAYS) as evaluation:
        period, (champion, *challengers) = evaluation.period, evaluation.evidence.models
        rows = {model.name: disagreeing_rows(period, model) for model in challengers}
        traits = {model.name: _traits(engine, settings, period, model) for model in challengers}
    return Disagreements(evaluation.window.first, evaluation.window.last, champion.name, rows, traits)


def report_with_traits(engine: Engine, settings: Settings, window: Window, curves: bool = True) -> Report:
    """As `stored_report`, with what the disagreements share. That reads stored features, and takes seconds longer."""
    with evaluate_stored(engine, settings, window) as evaluation:
        challengers = evaluation.evidence.models[1:]
        traits = {model.name: _traits(engine, settings, evaluation.period, model) for model in challengers}
        return replace(evaluation.report(curves), traits=traits)


def _traits(engine: Engine, settings: Settings, period: Period, challenger: Model) -> dict[str, list[Trait]]:
    """Hold each model's own flags against all the other flags. Against ordinary traffic, any flag looks risky."""
    champion = period.evidence.champion
    if not period.digests:
        return {}
    ours, theirs = is_flagged(champion), is_flagged(challenger)
    flagged = paired(period.within(period.evidence.top_rows), champion, challenger).filter(ours | theirs)
    groups = [flagged.filter(rows) for alone in (~theirs, ~ours) for rows in (alone, ~alone)]
    with snapshot(engine) as connection:
        only_ours, not_ours, only_theirs, not_theirs = sample_features(connection, settings, *groups)
    return {champion.name: shared_traits(only_ours, not_ours), challenger.name: shared_traits(only_theirs, not_theirs)}
