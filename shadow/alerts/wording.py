"""How users' text and numbers stand in a message."""

from dataclasses import replace
from datetime import timedelta

from shadow.domain.figure import counted
from shadow.masking import mask
from shadow.store.monitoring.incidents import Incident

LONGEST = 300
# A rule does not know the number that its incident will get.
REVIEW_COMMAND = "`shadow review --incident N`"


def numbered(incident: Incident) -> Incident:
    command = REVIEW_COMMAND.replace("N", str(incident.id))
    return replace(incident, message=incident.message.replace(REVIEW_COMMAND, command))


def plain(text: str, longest: int = LONGEST) -> str:
    """Keep text from the data to one short line, so that it cannot pass for a part of the message."""
    line = "".join(character if character.isprintable() else " " for character in mask(text))
    return line if len(line) <= longest else line[: longest - 3] + "..."


def lasting(span: timedelta) -> str:
    for unit, name in ((timedelta(days=1), "day"), (timedelta(hours=1), "hour")):
        if span >= 2 * unit:
            return counted(span // unit, name)
    return counted(span // timedelta(minutes=1), "minute")
