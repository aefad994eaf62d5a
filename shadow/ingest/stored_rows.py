"""Maps a scored chunk's fields to the columns that are stored."""

from collections.abc import Iterator, Sequence

import polars as pl

from shadow.config import Settings
from shadow.domain import columns
from shadow.domain.columns import FEATURE, UNREADABLE
from shadow.domain.policy import Action, policy_of
from shadow.domain.ramp import ARM, action_words, arm_action
from shadow.errors import InputError
from shadow.ingest.scored_chunk import Scored
from shadow.readers.cards import hash_cards, without_cards
from shadow.readers.values.words import one_spelling
from shadow.store.models.roles import Deployment
from shadow.store.models.timings import LATENCY


def stored_rows(
    settings: Settings, scored: Scored, features: Sequence[str], card_key: bytes, deployments: Sequence[Deployment]
) -> pl.DataFrame:
    given, declines, mapped = settings.transactions, settings.declines, scored.mapped
    if given.card:
        mapped = mapped.with_columns(hash_cards(mapped[given.card], card_key).alias(given.card))

    def optional(name: str | None, kind: type[pl.DataType]) -> pl.Series:
        return mapped[name] if name else mapped[given.id].clear(mapped.height).cast(kind)

    label = optional(given.label, pl.Boolean)
    return pl.DataFrame(
        {
            "id": mapped[given.id],
            "time": mapped[given.time],
            "utc_day": mapped[given.time].dt.date(),
            "amount": optional(given.amount, pl.Float64),
            "currency": without_cards(optional(given.currency, pl.String)).str.to_uppercase(),
            "card": optional(given.card, pl.Int64),
            "propensity": optional(declines.propensity if declines else None, pl.Float64),
            "declined": mapped.with_columns(declined=_declined(settings, scored, deployments))["declined"],
            "decision": without_cards(optional(declines.field if declines else None, pl.String))
            .cast(pl.String)
            .str.strip_chars(),
            "final": label.is_not_null(),
            "fraud": label,
            **{
                columns.segment(name): one_spelling(without_cards(mapped[name]).cast(pl.String))
                for name in given.stored_segments
            },
            **{columns.score(name): each.values for name, each in scored.scores.items()},
            **dict(_ramp(settings, scored)),
            **dict(_features(scored, features)),
            **dict(_latencies(settings, scored)),
        }
    )


def _ramp(settings: Settings, scored: Scored) -> Iterator[tuple[str, pl.Series]]:
    if settings.ramp:
        yield columns.segment(ARM), one_spelling(without_cards(scored.mapped[settings.ramp.field].cast(pl.String)))
        for name in settings.models:
            scores = scored.scores[name].values
            actions = policy_of(settings, name).decide(settings, scored.for_rules, scores)
            yield columns.segment(arm_action(name)), action_words(actions)


def _features(scored: Scored, names: Sequence[str]) -> Iterator[tuple[str, pl.Series]]:
    """Yield each feature and, if some of its stored values are not what came, which those are."""
    for name in names:
        values = scored.inputs[name]
        yield FEATURE + name, (stored := without_cards(values))
        if name in scored.unreadable or stored is not values:
            lost = stored.ne_missing(values).scatter(scored.unreadable.get(name, []), True)
            if lost.any():
                yield UNREADABLE + name, lost


def _declined(settings: Settings, scored: Scored, deployments: Sequence[Deployment]) -> pl.Expr:
    declines = settings.declines
    if declines and declines.by == "field":
        return pl.lit(None, pl.Boolean)
    if not declines or declines.by == "nobody":
        return pl.lit(False)
    if (model := deployments[-1].model) not in scored.scores:
        raise InputError(
            f"Production declines by {model}, which is no longer in the settings. Put it back, or record what "
            "replaced it with `shadow deployed MODEL`."
        )
    flagged = pl.lit(None, pl.Boolean)
    for each in deployments:
        declined = pl.lit(None, pl.Boolean)
        if each.model in scored.scores:
            actions = each.policy(settings).decide(settings, scored.for_rules, scored.scores[each.model].values)
            declined = pl.lit(actions) == Action.DECLINE
        flagged = pl.when(pl.col(settings.transactions.time) >= each.since).then(declined).otherwise(flagged)
    # Without a score the decision is not known, and such a payment must not turn legitimate with age.
    return flagged.fill_null(True)


def _latencies(settings: Settings, scored: Scored) -> Iterator[tuple[str, pl.Series]]:
    for name, model in settings.models.items():
        if model.latency_field:
            yield LATENCY + name, scored.inputs[model.latency_field]
        elif times := scored.milliseconds.get(name):
            empty = pl.Series(dtype=pl.Float64).clear(scored.inputs.height)
            yield LATENCY + name, empty.scatter(list(times), list(times.values()))
