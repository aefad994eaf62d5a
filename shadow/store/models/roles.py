"""Who is champion, at which threshold, and which model production declines by.

The settings file names the champion until the first promotion. From then on the database does, until the file
is edited to name another model than it named at that promotion. In the same way the threshold that a promotion shipped
overrules the file's, until that model's policy is edited there.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, date, datetime
from typing import Any

from sqlalchemy import Connection, select, update
from sqlalchemy.dialects.postgresql import insert

from shadow.config import Settings
from shadow.domain.policy import Policy, policy_of
from shadow.store.tables.operations import deployments, promotion_records, promotions

BEGINNING = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Promotion:
    action: str
    """promote or rollback."""
    model: str
    version: str | None
    threshold: float | None
    previous: str
    champion_in_settings: str
    first_day: date
    """Reports that end before this day keep the earlier roles."""
    made_by: str
    made_at: datetime
    reason: str | None
    evidence: dict[str, Any] | None
    overruled: dict[str, Any] | None = None
    """The model's `policy_in_file` at the time, if `threshold` took its place."""
    number: int | None = None
    """Names its record. None until it is stored."""


@dataclass(frozen=True)
class Deployment:
    since: datetime
    model: str
    threshold: float | None
    """None stands for the one in the settings."""
    made_by: str

    def policy(self, settings: Settings) -> Policy:
        configured = policy_of(settings, self.model)
        return configured if self.threshold is None else configured.at(self.threshold)


def read_promotions(connection: Connection) -> list[Promotion]:
    columns = (column.label("number") if column.name == "id" else column for column in promotions.c)
    return [Promotion(**row) for row in connection.execute(select(*columns).order_by(promotions.c.id)).mappings()]


def count_promotions(connection: Connection) -> int:
    # Plain SQL, as the consumer asks before every batch.
    return int(connection.exec_driver_sql(f"SELECT count(*) FROM {promotions}").scalar_one())


def record_promotion(connection: Connection, promotion: Promotion) -> Promotion:
    """Store it, and give it back with its number."""
    values = {name: value for name, value in asdict(promotion).items() if name != "number"}
    return replace(promotion, number=connection.scalar(insert(promotions).values(values).returning(promotions.c.id)))


def keep_record(connection: Connection, promotion: Promotion, formats: Mapping[str, str]) -> None:
    rows = [{"promotion": promotion.number, "format": name, "body": body} for name, body in formats.items()]
    connection.execute(insert(promotion_records), rows)


def read_record(connection: Connection, number: int, format: str) -> str | None:
    body: str | None = connection.scalar(select(promotion_records.c.body).filter_by(promotion=number, format=format))
    return body


def standing(history: Sequence[Promotion]) -> list[Promotion]:
    """Give the promotions that have not been rolled back."""
    kept: list[Promotion] = []
    for each in history:
        kept = [*kept, each] if each.action == "promote" else kept[:-1]
    return kept


def policy_in_file(settings: Settings, model: str) -> dict[str, Any]:
    return settings.models_in_file[model].model_dump(include={"threshold", "higher_is_riskier"})


def record_edits(connection: Connection, settings: Settings) -> None:
    """End for good each shipped threshold whose model has been edited, so that undoing the edit cannot revive it."""
    for each in read_promotions(connection):
        if each.overruled and each.model in settings.models and not _overrules(each, settings):
            connection.execute(update(promotions).filter_by(made_at=each.made_at).values(overruled=None))


def _overrules(promotion: Promotion, settings: Settings) -> bool:
    """Settings that were read before the promotion, as by a running consumer, cannot be an edit of it."""
    if not promotion.overruled or promotion.model not in settings.models:
        return False
    return promotion.made_at > settings.read_at or promotion.overruled == policy_in_file(settings, promotion.model)


def with_roles(connection: Connection, settings: Settings, on: date | None = None) -> Settings:
    """Give the settings with the champion and the shipped thresholds of that day, or of now."""
    history = read_promotions(connection)
    later = [each for each in history if on and each.first_day > on]
    if later:
        champion = later[0].previous
    elif history and history[-1].champion_in_settings == settings.champion_in_file:
        champion = history[-1].model
    else:
        champion = settings.champion_in_file
    latest = {each.model: each for each in standing([each for each in history if each not in later])}
    shipped = {name: each.threshold for name, each in latest.items() if _overrules(each, settings)}
    return settings.with_promotions(champion if champion in settings.models else None, shipped)


def who_decides(settings: Settings) -> str:
    sentences = [f"{settings.champion} is the champion, as the settings file says."]
    if settings.champion != settings.champion_in_file:
        sentences = [
            f"{settings.champion} is the champion, by a promotion in the database. That overrules the settings file "
            f"for as long as the file names {settings.champion_in_file}."
        ]
    sentences += [
        f"{name} has the threshold at which it was judged and promoted, until you edit its policy in the file. "
        f"To make the file agree, set threshold = {model.threshold!r} under [models.{name}]."
        for name, model in settings.models.items()
        if model != settings.models_in_file[name]
    ]
    return " ".join(sentences)


def read_deployments(connection: Connection, settings: Settings) -> list[Deployment]:
    """List what production declined by, oldest first. With no record it is the champion in the settings file."""
    query = select(*deployments.c["since", "model", "threshold", "made_by"]).order_by("since")
    recorded = [Deployment(*row) for row in connection.execute(query)]
    return recorded or [Deployment(BEGINNING, settings.champion_in_file, None, "the settings")]


def record_deployments(connection: Connection, *given: Deployment) -> None:
    for each in given:
        row = insert(deployments).values(asdict(each))
        connection.execute(row.on_conflict_do_update(deployments.primary_key, set_=asdict(each)))
