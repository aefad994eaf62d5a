"""Which fields to read from a transaction, and as what."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from shadow.config import Settings
from shadow.domain.formulas import TEXT, all_formulas
from shadow.ingest.payment_filter import PaymentFilter
from shadow.readers.chunk import Kind
from shadow.scoring.model import Description


@dataclass(frozen=True)
class Fields:
    mapped: Mapping[str, Kind]
    """The fields that the settings give a meaning. A transaction is set aside if one is unreadable."""
    wanted: Mapping[str, Kind]
    """Those, and the features and scores. An unreadable one fails only the models that use it."""
    again: Mapping[str, Kind]
    """Mapped fields that a model needs in their own form too, such as a time counted in seconds."""
    kept: Sequence[str]
    """The features to store."""
    payment_filter: PaymentFilter | None = None
    only_filtered: Sequence[str] = ()
    """The fields that only the filter reads. Every payment may lack these, as with `refund_of IS NULL`."""


def formula_fields(settings: Settings) -> dict[str, bool]:
    """Give the fields that any `when` or `sql` names, and whether any takes them as text."""
    uses = [use for formula in all_formulas(settings) for use in formula.fields.items()]
    return {name: (name, TEXT) in uses for name, _ in uses}


def input_kinds(settings: Settings, models: Sequence[Description]) -> dict[str, Kind]:
    """How to read each feature, and each score that comes with the message."""
    text = {*settings.transactions.categorical, *(name for model in models for name in model.categorical)}
    scores = {model.field for model in models}
    used, in_formulas = [name for model in models for name in model.inputs], formula_fields(settings)
    # A rule must not change what a model is given.
    text |= {name for name, is_text in in_formulas.items() if is_text and name not in used}
    names = (*used, *settings.transactions.features, *in_formulas)
    return {name: "text" if name in text else "score" if name in scores else "feature" for name in names}


def plan_fields(settings: Settings, models: Sequence[Description]) -> Fields:
    given, declines = settings.transactions, settings.declines
    texts = (*given.stored_segments, given.currency, declines.field if declines else None)
    texts += (settings.ramp.field,) if settings.ramp else ()
    meanings: list[tuple[str | None, Kind]] = [(name, "text") for name in texts]
    meanings += [
        (given.card, "id"),
        (given.amount, "number"),
        (declines.propensity if declines else None, "number"),
        (given.label, "label"),
        (given.time, "time"),
        (given.id, "id"),
    ]
    mapped = {name: kind for name, kind in meanings if name}
    used = [name for model in models for name in model.inputs]
    inputs = input_kinds(settings, models)
    latencies: dict[str, Kind] = {m.latency_field: "number" for m in settings.models.values() if m.latency_field}
    versions: dict[str, Kind] = {m.version_field: "text" for m in settings.models.values() if m.version_field}
    again = {
        name: kind
        for name, kind in inputs.items()
        if name in mapped
        and mapped[name] not in (kind, "number")
        and (name in used or mapped[name] in ("time", "label"))
        and (mapped[name], kind) != ("id", "text")
    }
    features = (*(name for model in models for name in model.features), *given.features)
    features += tuple(name for name in formula_fields(settings) if name not in given.stored_segments)
    # A card is stored only as its hash.
    kept = [name for name in dict.fromkeys(features) if name != given.card]
    wanted = latencies | versions | inputs | mapped
    payment_filter = None if given.where is None else PaymentFilter(given.where, given, settings.timezone)
    kinds = payment_filter.kinds if payment_filter else {}
    only_filtered = {name: kind for name, kind in kinds.items() if name not in wanted}
    return Fields(mapped, wanted | only_filtered, again, kept, payment_filter, list(only_filtered))
