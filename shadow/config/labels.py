"""The `[labels]` section."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from shadow.config.fields import Spelling
from shadow.config.secrets import Secret
from shadow.config.section import RelativePath

_Name = Annotated[str, Field(min_length=1)]


class Labels(Spelling):
    id: str = "transaction_id"
    reported_at: str = "reported_at"
    label: str | None = None
    reason: str | None = None
    network: str | None = None
    status: str | None = None
    type: str | None = None
    dispute_id: str | None = None
    paid_at: str | None = None
    card: str | None = None
    """By default, the name in `transactions.card`."""

    warnings: bool = True
    test_mode: bool = False
    won: Literal["fraud", "legitimate"] = "fraud"
    fraud_reasons: tuple[str, ...] = ()
    other_reasons: tuple[str, ...] = ()

    maturity_days: int = Field(120, ge=0, le=1000)
    delay_curve: dict[Annotated[int, Field(ge=0)], Annotated[float, Field(ge=0, le=1)]] = Field(default_factory=dict)
    """By days since the payment, the share of frauds that are reported."""
    ended_sources: tuple[str, ...] = ()
    split_by: str | None = None
    """The segment that tells which source a payment's chargebacks come from."""
    covers: dict[_Name, Annotated[tuple[_Name, ...], Field(min_length=1)]] = Field(default_factory=dict)
    """For each source that covers only a part of the traffic, its payments' values of `split_by`."""

    folder: RelativePath | None = None
    quiet_seconds: float = Field(60, ge=0)
    query: str | None = None
    query_url: Secret | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if (shares := [self.delay_curve[day] for day in sorted(self.delay_curve)]) != sorted(shares):
            raise ValueError("delay_curve gives the share reported within so many days, so it cannot fall")
        if both := set(self.fraud_reasons) & set(self.other_reasons):
            raise ValueError(f'"{min(both)}" is in both fraud_reasons and other_reasons')
        if self.covers and not self.split_by:
            raise ValueError("covers needs split_by, the segment whose values it lists")
        if self.query and not self.query_url:
            raise ValueError("query needs query_url, the database to run it on")
        return self
