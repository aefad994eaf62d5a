"""The keywords of the Python API. Each stands for the command-line option of the same name."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from difflib import get_close_matches
from math import isfinite
from numbers import Real
from typing import Any, Literal, TypedDict

from pydantic import ValidationError

from shadow.analysis.thresholds.options import Goal
from shadow.analysis.thresholds.request import ThresholdRequest
from shadow.config.fields import Spelling
from shadow.errors import InputError
from shadow.options import Option, worded

Names = str | Sequence[str]
Numbers = float | Sequence[float]
_GOALS: Sequence[Goal] = ("min_precision", "min_recall", "max_fpr", "max_fnr", "capacity", "peak_capacity")


class Spelt(TypedDict, total=False):
    time_origin: datetime | date | str
    day_first: bool
    decimal: Literal[".", ","]
    fraud_values: Sequence[object]
    legitimate_values: Sequence[object]


class Scales(Spelt, total=False):
    lower_is_riskier: Names
    decision: str
    declined_values: Sequence[object]
    approved_values: Sequence[object]
    held_values: Sequence[object]
    elsewhere_values: Sequence[object]


class Columns(Scales, total=False):
    time: str
    amount: str
    currency: str
    card: str
    timezone: str


class Asked(TypedDict, total=False):
    min_precision: Numbers
    min_recall: Numbers
    max_fpr: Numbers
    max_fnr: Numbers
    capacity: Numbers
    peak_capacity: Numbers
    review_capacity: float
    threshold: Numbers | Mapping[str, Numbers]
    false_positive_cost: float
    missed_fraud_fee: float
    missed_fraud_cost: float
    segments: Names


class ColumnsAndAsked(Columns, Asked, total=False):
    pass


@contextmanager
def keywords(kwargs: Mapping[str, Any], kind: Any) -> Iterator[None]:
    """Refuse an unknown keyword, and have errors name options as keywords."""
    for name in kwargs.keys() - kind.__annotations__.keys():
        nearest = get_close_matches(name, kind.__annotations__, n=1)
        raise TypeError(f"unexpected keyword argument {name!r}." + "".join(f" Did you mean {n!r}?" for n in nearest))
    try:
        yield
    except InputError as error:
        raise InputError(worded(error.message, as_keyword)) from None


def as_keyword(option: Option) -> str:
    if option.name == "day_first":
        return "day_first=True or day_first=False"
    if option.model is None:
        return option.name
    return f'threshold={{"{option.model}": X}}' if option.name == "threshold" else f'{option.name}="{option.model}"'


def listed(value: Any) -> list[Any]:
    """Take one value as a list of one."""
    return [] if value is None else [value] if isinstance(value, str) or not hasattr(value, "__len__") else list(value)


def check_names(*names: object) -> None:
    for name in names:
        if not isinstance(name, str):
            raise InputError(f"A column is given by its name, as a string. One was given as {type(name).__name__}.")


def spelling(kwargs: Mapping[str, Any]) -> Spelling:
    spelt = {name: kwargs[name] for name in Spelt.__annotations__ if name in kwargs}
    words = {name: [str(word) for word in listed(spelt[name])] for name in spelt if name.endswith("_values")}
    try:
        return Spelling(**spelt | words)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{first['loc'][0]}: {first['msg']}.") from None


def thresholds_by_model(
    thresholds: Numbers | Mapping[str, Numbers] | None, models: Sequence[str]
) -> list[tuple[str, float]]:
    check_names(*models)
    by_model = thresholds if isinstance(thresholds, Mapping) else dict.fromkeys(models, thresholds)
    for name in by_model.keys() - set(models):
        raise InputError(f'threshold: "{name}" is no model. Name one of {", ".join(models)}.')
    return [(name, _number("threshold", value)) for name, values in by_model.items() for value in listed(values)]


def threshold_request(kwargs: Mapping[str, Any], models: Sequence[str], only: Names = ()) -> ThresholdRequest:
    names = ("false_positive_cost", "missed_fraud_fee", "missed_fraud_cost", "review_capacity")
    false_positive, fee, fixed, reviews = (None if kwargs.get(n) is None else _number(n, kwargs[n]) for n in names)
    return ThresholdRequest(
        {goal: [_number(goal, value) for value in listed(kwargs.get(goal))] for goal in _GOALS},
        thresholds_by_model(kwargs.get("threshold"), models),
        false_positive,
        fee,
        fixed,
        listed(only),
        listed(kwargs.get("segments")),
        reviews,
    )


def _number(name: str, value: object) -> float:
    if not isinstance(value, Real) or not isfinite(value):
        raise InputError(f"{name}: {value!r} is not a number. Write it like 0.5.")
    return float(value)
