"""The settings as a whole."""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import Field, PrivateAttr, StringConstraints, ValidationInfo, field_validator, model_validator

from shadow.config.alerts import Alerts
from shadow.config.drift import Drift
from shadow.config.fields import Declines, Transactions
from shadow.config.kafka import Kafka
from shadow.config.labels import Labels
from shadow.config.models import ModelSettings
from shadow.config.ramp import Ramp
from shadow.config.retention import Retention
from shadow.config.review import Actions, Costs, Review
from shadow.config.schemes import Schemes
from shadow.config.secrets import Secret
from shadow.config.section import RelativePath, Section
from shadow.config.server import Server
from shadow.errors import InputError

ModelName = Annotated[str, StringConstraints(min_length=1, max_length=64)]


class Database(Section):
    url: Secret | None = None
    card_key: Secret | None = None
    card_key_file: RelativePath | None = None
    """Without `card_key`: where a key that shadow makes is kept."""


class Settings(Section):
    folder: RelativePath = Path()
    """Where the settings file is. Relative paths and `python = ...` modules are looked up here."""
    data_dir: RelativePath = Path(".shadow")
    timezone: str = "UTC"
    log_format: Literal["text", "json"] = "text"
    database: Database = Field(default_factory=Database)
    kafka: Kafka = Field(default_factory=Kafka)
    transactions: Transactions = Field(default_factory=Transactions)
    declines: Declines | None = None
    labels: Labels = Field(default_factory=Labels)
    models: dict[ModelName, ModelSettings]
    actions: Actions = Field(default_factory=Actions)
    costs: Costs | None = None
    review: Review = Field(default_factory=Review)
    ramp: Ramp | None = None
    schemes: Schemes = Field(default_factory=Schemes)
    alerts: Alerts = Field(default_factory=Alerts)
    drift: Drift = Field(default_factory=Drift)
    server: Server = Field(default_factory=Server)
    retention: Retention = Field(default_factory=Retention)
    schedule: dict[str, str] = Field(default_factory=dict)

    _promoted: str | None = PrivateAttr(None)
    _models_in_file: dict[str, ModelSettings] | None = PrivateAttr(None)
    _read_at: datetime = PrivateAttr(default_factory=lambda: datetime.now(UTC))

    @property
    def champion(self) -> str:
        """The champion in force, once `store.models.roles.with_roles` has looked for promotions."""
        return self._promoted or self.champion_in_file

    @property
    def champion_in_file(self) -> str:
        return next(name for name, model in self.models.items() if model.role == "champion")

    @property
    def models_in_file(self) -> Mapping[str, ModelSettings]:
        """As `models`, but without the thresholds that promotions shipped."""
        return self._models_in_file or self.models

    @property
    def read_at(self) -> datetime:
        return self._read_at

    def model(self, name: str) -> ModelSettings:
        if name not in self.models:
            raise InputError(f'There is no model "{name}" in the settings. They have: {", ".join(self.models)}.')
        return self.models[name]

    def with_promotions(self, champion: str | None, thresholds: Mapping[str, float | None]) -> Self:
        """Give what the file says, but with this champion and these thresholds."""
        models = dict(self.models_in_file)
        models |= {
            name: models[name].model_copy(update={"threshold": each, "rules": ()}) for name, each in thresholds.items()
        }
        changed = self.model_copy(update={"models": models})
        changed._promoted, changed._models_in_file = champion, dict(self.models_in_file)
        return changed

    def check_declines_follow(self, name: str) -> None:
        """Raises ValueError if the model's actions would have to tell what was declined, and cannot."""
        partial = {rule.action for rule in self.models[name].rules} & {"challenge", "review"}
        if partial and self.declines and self.declines.by == "champion":
            raise ValueError(
                f'{name} sends payments to a {min(partial)}, so by = "champion" cannot tell which went through. '
                'Name the field that does under [declines], with by = "field"'
            )

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f'"{name}" is not a time zone; use a name such as "Europe/Berlin"') from None
        return name

    @field_validator("costs")
    @classmethod
    def _knows_the_actions(cls, costs: Costs | None, info: ValidationInfo) -> Costs | None:
        return costs and costs.with_actions(info.data.get("actions", Actions()))

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        champions = [name for name, model in self.models.items() if model.role == "champion"]
        if len(champions) != 1:
            raise ValueError(f'exactly one model needs role = "champion"; {len(champions)} have it')
        if self.models[champions[0]].sample < 1:
            raise ValueError("the champion has to score everything, so it cannot have a sample")
        if self.review.metric == "cost" and self.transactions.amount is None:
            raise ValueError('review.metric = "cost" needs the amounts: name their field in transactions.amount')
        for key, field in {"labels.split_by": self.labels.split_by, "schemes.field": self.schemes.field}.items():
            if field not in (None, *self.transactions.segments):
                raise ValueError(f'{key} is no segment: add "{field}" to transactions.segments')
        self.check_declines_follow(champions[0])
        if self.ramp:
            self.ramp.check_models(self.models)
            if not self.declines or self.declines.by != "field":
                raise ValueError(
                    "a ramp is judged by what became of each payment. Name the field that tells under [declines], "
                    'with by = "field"'
                )
        if self.declines is None and self.transactions.label is None:
            raise ValueError(
                "[declines] is missing. A declined payment can never be charged back, so say who declines: "
                'by = "field", "champion" or "nobody"'
            )
        return self
