"""The sentences on what a switch is worth, and on where the challenger is worse."""

from math import floor, log10

from shadow.analysis.comparison.verdict import Verdict
from shadow.analysis.digest import AMOUNT_BAND
from shadow.analysis.report.switch import Switch
from shadow.analysis.report.weak_spots import REASON, WeakSpot, WeakSpots
from shadow.domain.figure import Figure, counted
from shadow.reports.wording import listed

MOST_SPOTS = 3


def money_headline(verdict: Verdict, switch: Switch | None, name: str, champion: str) -> str | None:
    """Give the verdict in money, if all of the saving's interval bears it out."""
    saving = verdict.monthly_saving
    if switch is None or saving.value is None or saving.low is None or saving.high is None:
        return None
    if verdict.outcome == "promote" and saving.low > 0:
        return f"Promote {name}: switching saves {monthly(saving, switch.currency)}."
    if verdict.outcome == "keep" and saving.high < 0:
        return f"Keep {champion} as champion: switching to {name} would cost {monthly(saving, switch.currency)}."
    return None


def saving_sentence(verdict: Verdict, switch: Switch) -> str:
    """Say what is known of the money where the headline does not. Empty if nothing is."""
    saving, currency = verdict.monthly_saving, switch.currency
    if saving.low is None or saving.high is None:
        return ""
    if verdict.outcome == "unknowable":
        return "No saving is established."
    ends = (f"a {'loss' if end < 0 else 'saving'} of {_amount(end, currency)}" for end in (saving.low, saving.high))
    anything = "anything from {} to {} a month".format(*ends)
    if verdict.outcome == "not_yet":
        return f"No saving is established yet. The figures so far allow {anything}."
    if saving.value is None or saving.low <= 0 <= saving.high:
        return f"In money, a switch could mean {anything}."
    return f"In money, a switch would {'save' if saving.value > 0 else 'cost'} {monthly(saving, currency)}."


def split_sentence(verdict: Verdict, switch: Switch) -> str:
    """Split a saving, or a loss, that is beyond doubt. The parts add up to it as it is written."""
    saving, parts = verdict.monthly_saving, switch.saving_parts
    if parts is None or saving.value is None or (saving.low or 0) <= 0 <= (saving.high or 0):
        return ""
    digits = _digits(saving.value)
    # These two are known better than the whole, and are often too small to show in its digits.
    good, handling = (round(part, min(digits + 1, 0)) for part in (parts.good_customers, parts.handling))
    changes = {"fraud losses": round(saving.value, digits) - good - handling, "the cost of good customers lost": good}
    changes |= {"the cost of reviews and challenges": handling} if parts.handling else {}

    def change(what: str, saved: float) -> str:
        s = "" if what.endswith("losses") else "s"
        if not saved:
            return f"{what} barely change{s}"
        return f"{what} {'fall' if saved > 0 else 'rise'}{s} by {abs(saved):,.0f} {switch.currency or ''}".strip()

    *first, last = (change(*each) for each in changes.items())
    return f"Each month, {', '.join(first)}, and {last}."


def weak_spots_sentence(spots: WeakSpots, name: str, champion: str) -> str:
    if not spots.groups:
        return f"Too few frauds are known to tell whether {name} is worse in any segment."
    if not spots.worse:
        fields = listed(["amount" if field == AMOUNT_BAND else field for field in spots.fields], "or")
        return f"No {fields} was found in which {name} catches less fraud than {champion}."
    named = [_spot(spot) for spot in spots.worse[:MOST_SPOTS]]
    named += [f"in {counted(len(spots.worse) - MOST_SPOTS, 'more group')}"] * (len(spots.worse) > MOST_SPOTS)
    return f"{name} catches less of the fraud than {champion} {listed(named)}."


def _spot(spot: WeakSpot) -> str:
    where = {AMOUNT_BAND: f"in amounts of {spot.value}", REASON: f'with the dispute reason "{spot.value}"'}
    recalls = f"{spot.challenger_recall:.0%} against {spot.champion_recall:.0%}"
    return where.get(spot.field, f'where {spot.field} is "{spot.value}"') + f" ({recalls})"


def monthly(saving: Figure, currency: str | None) -> str:
    low, high = sorted(abs(end or 0) for end in (saving.low, saving.high))
    return f"about {_amount(saving.value or 0, currency)} a month ({_amount(low)} to {_amount(high)})"


def _amount(value: float, currency: str | None = None) -> str:
    return f"{abs(round(value, _digits(value))):,.0f} {currency or ''}".strip()


def _digits(value: float) -> int:
    """Say how to round to two significant digits, as an estimate has no more, but never to less than a whole unit."""
    return min(1 - floor(log10(abs(value) or 1)), 0)
