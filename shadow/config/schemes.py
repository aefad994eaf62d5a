"""The `[schemes]` section: the card schemes' monitoring programmes and their limits."""

from pydantic import Field

from shadow.config.section import Section


class Limit(Section):
    """A month is over it when it reaches both."""

    ratio: float = Field(gt=0, lt=1)
    cases: int = Field(0, ge=0)


class Visa(Section):
    values: tuple[str, ...] = ("visa",)
    limits: tuple[Limit, ...] = Field(default_factory=lambda: (Limit(ratio=0.015, cases=1500),))


class Mastercard(Section):
    values: tuple[str, ...] = ("mastercard", "master card", "mc")
    limits: tuple[Limit, ...] = Field(
        default_factory=lambda: (Limit(ratio=0.015, cases=100), Limit(ratio=0.03, cases=300))
    )


class Schemes(Section):
    field: str | None = None
    """The segment that tells a payment's scheme, by each programme's `values`."""
    warn_at: float = Field(0.9, gt=0, le=1)
    """The share of a limit from which a forecast is close to it."""
    visa: Visa = Field(default_factory=Visa)
    mastercard: Mastercard = Field(default_factory=Mastercard)
