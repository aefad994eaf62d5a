"""Records which version of each model scored a transaction, and who was champion then."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date

import polars as pl
from sqlalchemy import Connection, Engine

from shadow.config import Settings
from shadow.domain.ramp import stored_names
from shadow.ingest.scored_chunk import Scored
from shadow.readers.cards import without_cards
from shadow.scoring.model import Description
from shadow.store.models.catalog import (
    Layout,
    Version,
    latest_versions,
    read_versions,
    register_layout,
    register_version,
)
from shadow.store.models.policies import publish
from shadow.store.models.roles import count_promotions, record_edits, with_roles

log = logging.getLogger(__name__)

# A field with a new value in every message would otherwise give each transaction a layout of its own.
MOST_VERSIONS_A_DAY = 12
LONGEST_VERSION = 100


class Layouts:
    """Making one records its models' versions as the ones in use."""

    roles: Settings
    """The settings with the promotions up to the last batch."""

    def __init__(self, settings: Settings, engine: Engine, models: Sequence[Description]) -> None:
        self._settings, self._engine, self._models = settings, engine, {model.name: model for model in models}
        self._fields = {name: field for name in self._models if (field := settings.models[name].version_field)}
        self._versions_by_day: defaultdict[tuple[str, date], set[str]] = defaultdict(set)
        self._overflowing: set[str] = set()
        self._take_roles()

    def assign(self, connection: Connection, scored: Scored) -> tuple[list[Layout], pl.Expr]:
        """Give the batch's layouts and each row's number among them. New ones are committed apart from `connection`."""
        if count_promotions(connection) != self._promotions:
            self._take_roles()
        if not self._fields or scored.mapped.is_empty():
            return [self._first], pl.lit(self._first.id)
        rows = pl.DataFrame(
            [scored.mapped[self._settings.transactions.time].dt.date().alias("day")]
            + [_as_version(scored.inputs[field]).alias(f"of {name}") for name, field in self._fields.items()]
        )
        distinct = rows.unique(maintain_order=True)
        keys = [
            tuple(self._admitted(name, day, version) for name, version in zip(self._fields, versions, strict=True))
            for day, *versions in distinct.iter_rows()
        ]
        if new_keys := [key for key in dict.fromkeys(keys) if key not in self._layouts]:
            with self._engine.begin() as writing:
                added = {
                    key: self._register(writing, dict(zip(self._fields, key, strict=True)), self._first.versions)
                    for key in new_keys
                }
                publish(writing, self.roles)
            self._layouts |= added
        distinct = distinct.with_columns(layout=pl.Series([self._layouts[key].id for key in keys], dtype=pl.Int32))
        numbers = rows.join(distinct, on=rows.columns, how="left", maintain_order="left")["layout"]
        return [self._layouts[key] for key in dict.fromkeys(keys)], pl.lit(numbers)

    def _take_roles(self) -> None:
        with self._engine.begin() as connection:
            record_edits(connection, self._settings)
            promotions, self.roles = count_promotions(connection), with_roles(connection, self._settings)
            latest = latest_versions(read_versions(connection))
            newest = {name: latest[name].version for name in self._fields if name in latest}
            in_use = {name: newest.get(name, model.version) for name, model in self._models.items()}
            first = self._register(connection, in_use, ())
            publish(connection, self.roles)
        self._promotions, self._first = promotions, first
        self._layouts: dict[tuple[str, ...], Layout] = {}

    def _register(self, connection: Connection, names: Mapping[str, str], others: Sequence[Version]) -> Layout:
        """Give the layout with the named version of each of these models, and the others' as they are."""
        versions = {version.model: version for version in others} | {
            model: register_version(connection, self.roles, model, name, self._models[model].importance)
            for model, name in names.items()
        }
        segments = [*self._settings.transactions.stored_segments, *stored_names(self._settings)]
        return register_layout(connection, list(versions.values()), segments, versions[self.roles.champion])

    def _admitted(self, model: str, day: date, version: str) -> str:
        """Give the version to store. A blank one, or one too many, is stored as if the model had no `version_field`."""
        seen = self._versions_by_day[model, day]
        if version and (version in seen or len(seen) < MOST_VERSIONS_A_DAY):
            seen.add(version)
            return version
        if version and model not in self._overflowing:
            self._overflowing.add(model)
            log.warning(
                "%s has over %d values on %s, so the others are stored as %s. Check models.%s.version_field.",
                *(self._fields[model], MOST_VERSIONS_A_DAY, day, self._models[model].version, model),
            )
        return self._models[model].version


def _as_version(values: pl.Series) -> pl.Series:
    return without_cards(values).cast(pl.String).str.strip_chars().str.head(LONGEST_VERSION).fill_null("")
