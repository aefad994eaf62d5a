"""Sentences that name an option, which the command line, the notebook and the dashboard each spell their own way."""

from collections.abc import Callable
from typing import NamedTuple, Self


class Option(NamedTuple):
    name: str
    """Its keyword in Python, such as `first` for --from."""
    model: str | None = None
    """The model for which the reader should set it."""


Naming = Callable[[Option], str]

_FLAGS = {
    "first": "--from",
    "last": "--to",
    "challengers": "--challenger",
    "models": "--model",
    "segments": "--segment",
    "waived_checks": "--waive-check",
    "fraud_values": "--fraud-value",
    "legitimate_values": "--legitimate-value",
    **{f"{outcome}_values": f"--{outcome}-value" for outcome in ("declined", "approved", "held", "elsewhere")},
    "day_first": "--day-first or --month-first",
}


def as_flag(option: Option) -> str:
    flag = _FLAGS.get(option.name, "--" + option.name.replace("_", "-"))
    if option.model is None:
        return flag
    return f"{flag} {option.model}=X" if option.name == "threshold" else f"{flag} {option.model}"


class Phrase(str):
    """Text that remembers its options: `Phrase("Leave ", Option("time"), " out.")` reads "Leave --time out."

    An f-string forgets them, so join phrases in another phrase.
    """

    parts: tuple[str | Option, ...]

    def __new__(cls, *parts: str | Option) -> Self:
        phrase = super().__new__(cls, "".join(worded(part, as_flag) for part in parts))
        phrase.parts = parts
        return phrase


def worded(text: str | Option, naming: Naming) -> str:
    if isinstance(text, Phrase):
        return "".join(worded(part, naming) for part in text.parts)
    return naming(text) if isinstance(text, Option) else text
