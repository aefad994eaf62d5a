"""Words `excess_flags`: the numbers, the place, the cause and how sure that is, and the next step."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from shadow.alerts.rules.releases import with_release
from shadow.alerts.wording import REVIEW_COMMAND, plain
from shadow.analysis.monitoring.creep.cause import FEWEST_LABELS, Labelled, Reviewed
from shadow.analysis.monitoring.creep.excess import Excess, FlagCount
from shadow.analysis.monitoring.creep.reviews import REVIEWS
from shadow.masking import mask
from shadow.reports.wording import span
from shadow.store.models.changes import Changes
from shadow.store.monitoring.incidents import Incident

WORTH_COUNTING = 5
CAUSES = {
    "pending": "cause not known yet",
    "creep": "false-positive creep",
    "attack": "fraud attack",
    "both": "fraud attack and false-positive creep",
}
# Until labels or reviews have settled the cause, no step may touch the threshold: an attack can look like creep.
UNSETTLED = (
    "leave the threshold alone until the cause is settled. {command} draws about {reviews} {more}of the extra flags "
    "for analysts, and their answers, loaded with `shadow labels`, {will} it."
)
STEPS = {
    "creep": "look for a feature, release or kind of customer that changed{where} around {began} (`shadow drift` ranks "
    "the features), and mend that. If it cannot be mended, `shadow thresholds` shows what flagging less would miss.",
    "attack": "do not loosen the threshold. Look for more of this fraud{where} among the unflagged payments.",
    "both": "do not loosen the threshold. Deal with the fraud{where} first, then look for a feature that changed "
    "around {began}.",
}
ENDS = {
    "restarted": "It was closed by a new reference, not by a return to the old one.",
    "worsened": "It then got much worse, and a new incident took over.",
}


def excess_flags(model: str, excess: Excess, shared: Sequence[Mapping[str, Any]], changes: Changes) -> Incident:
    """`shared` has rules, each with its share `of_extra` and `of_usual` flags."""
    segment = {excess.segment[0]: mask(excess.segment[1])} if excess.segment else None
    where = "".join(f' in {field} "{plain(value, 80)}"' for field, value in (segment or {}).items())
    is_guess = excess.cause != "pending" and not excess.settled_by
    growth = excess.inside.seen / max(excess.inside.usual, 1)
    size = f"{growth:,.1f} times the usual" if growth >= 2 else f"up {growth - 1:.0%}"
    lines = [
        f"{span(excess.began, excess.last)}: {_flags(excess.inside)}{where}. Weekdays, the amount of traffic and the "
        f"ups and downs of {len(excess.reference_days)} earlier days do not explain that."
        + (f" In all traffic: {_flags(excess.overall)}." if segment else ""),
        *["It is much worse than the rise that was already open, and takes over from that incident."] * excess.worsens,
        *_traits(shared),
        *_evidence(excess),
        ENDS.get(excess.end or "") or f"Next: {_step(excess)}",
    ]
    figures = {
        "began": excess.began.isoformat(),
        **{name: round(value) for name, value in asdict(excess.inside).items()},
        "deviations": round(excess.deviations, 1),
        "settled_by": excess.settled_by,
        "shared": list(shared),
        "worsens": excess.worsens,
        "end": excess.end,
    }
    title = f"The flags of {model} are {size}{where}: {'likely ' * is_guess}{CAUSES[excess.cause]}"
    incident = Incident(
        "excess_flags", model, excess.opened, title, "\n".join(lines), excess.cause, segment, excess.resolved, figures
    )
    return with_release(incident, changes, excess.began)


def _flags(flags: FlagCount) -> str:
    return f"{flags.seen:,.0f} flags on {flags.scored:,.0f} transactions, against a usual {flags.usual:,.0f}"


def _traits(shared: Sequence[Mapping[str, Any]]) -> list[str]:
    return [
        f"About {each['of_extra']:.0%} of the extra flags have {each['rule']}, as {each['of_usual']:.0%} of the "
        "usual ones do."
        for each in shared
    ] or ["No short rule over the stored features was found to set the extra flags apart."]


def _step(excess: Excess) -> str:
    if excess.settled_by:
        return STEPS[excess.cause].format(where=" there" if excess.segment else "", began=excess.began)
    more, will = ("more ", "may settle") if excess.reviewed else ("", "usually settle")
    return UNSETTLED.format(command=REVIEW_COMMAND, reviews=REVIEWS, more=more, will=will)


def _evidence(excess: Excess) -> Iterator[str]:
    agreement, labelled, reviewed = excess.agreement, excess.labelled, excess.reviewed
    if agreement and not excess.settled_by:
        other = agreement.witness
        hints = {
            "creep": f"That points to good customers, but fraud that {other} misses would look the same.",
            "attack": "That points to fraud, but a broken feature that both models use would look the same.",
        }
        yield (
            f"The flags that {other} raises too are at {agreement.agreed:,.1f} times the usual, and the others at "
            f"{agreement.alone:,.1f}. {hints.get(agreement.cause, 'That points neither way.')}"
        )
    if reviewed:
        chance = min(max(reviewed.chance_of_creep, 0.01), 0.99)
        ending = f"So the chance that most of the extra flags are good customers is about {chance:.0%}."
        if reviewed.reviews < FEWEST_LABELS:
            ending = f"It takes {FEWEST_LABELS} answers or more to name a cause."
        yield (
            f"Analysts found fraud in {reviewed.frauds:,} of the {reviewed.reviews:,} flags that they reviewed. "
            f"{_due(reviewed)} {ending}"
        )
    if labelled and max(labelled.seen, labelled.if_attack) >= WORTH_COUNTING:
        ending = " That does not settle it yet." * (labelled.cause == "pending" and not excess.settled_by)
        yield f"So far about {labelled.seen:,.0f} of these flags are labelled fraud. {_due(labelled)}{ending}"
    elif not excess.settled_by:
        yield "The labels cannot tell the cause" + (" yet." if agreement else " yet, and no second model can.")


def _due(count: Labelled | Reviewed) -> str:
    return f"Creep would give about {count.if_creep:,.0f}, and an attack {count.if_attack:,.0f}."
