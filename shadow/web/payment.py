"""The page of one payment: what production did, what each model would do and why, and what its label rests on."""

from typing import Any

from litestar import get
from litestar.di import NamedDependency

from shadow.config import Settings
from shadow.domain.figure import counted
from shadow.domain.label import FRAUD, LEGITIMATE, UNOBSERVABLE
from shadow.domain.outcome import APPROVED, DECLINED, ELSEWHERE, HELD, UNKNOWN
from shadow.masking import mask
from shadow.store.labels.kinds import CHARGEBACK
from shadow.store.transactions.payment import LabelEvent, Payment, find_payment
from shadow.web.database import Database
from shadow.web.forms import Form
from shadow.web.guard import AnyRequest
from shadow.web.layout import Page, page

OUTCOMES = {
    APPROVED: "It went through",
    DECLINED: "Our own controls stopped it",
    HELD: "It is on hold",
    ELSEWHERE: "Someone else stopped it, such as the card's issuer",
    UNKNOWN: "It is not known what became of it",
}
CHANNELS = {"chargeback": "A chargeback", "warning": "An issuer's fraud warning", "review": "An analyst's review"}
EVENTS = {
    "fraud": "Reported as fraud",
    "legitimate": "Reported as legitimate",
    "history": "Came labelled as fraud",
    "warning": "Issuer's fraud warning",
    "won": "Dispute won",
    "withdrawn": "Dispute withdrawn",
    "review_fraud": "Analyst: fraud",
    "review_legitimate": "Analyst: legitimate",
    "review_unsure": "Analyst: unsure",
}


@get("/payment", sync_to_thread=True)
def payment(database: NamedDependency[Database], request: AnyRequest) -> Page:
    id, settings = Form(request.query_params).text("id"), database.settings
    with database.engine() as engine:
        lookup = find_payment(engine, settings, id)
    shown = [(each, *_label(each, settings)) for each in reversed(lookup.payments)]
    values: dict[str, Any] = {"lookup": lookup, "payments": shown, "outcomes": OUTCOMES, "event_name": _event_name}
    return page(request, "payment.html", "One payment", id=id if shown else mask(id), **values)


def _event_name(event: LabelEvent) -> str:
    return EVENTS.get(event.kind) or event.kind.replace(CHARGEBACK, "Chargeback: ", 1)


def _label(payment: Payment, settings: Settings) -> tuple[str, str]:
    """Give the label's heading, and why it is that."""
    grounds, events, days = payment.grounds, payment.grounds.events, settings.labels.maturity_days
    on = f" on {grounds.reported_at.astimezone(settings.zone):%Y-%m-%d}" if grounds.reported_at else ""
    if payment.label == FRAUD:
        reporter = CHANNELS.get(grounds.channel or "")
        return "Fraud", f"{reporter} reported it as fraud{on}." if reporter else "It came labelled as fraud."
    if grounds.disputed and any(event.ambiguous for event in events):
        return "Pending: a report may be about it", (
            f"A report{on} names its id, which another payment of that day has too. Both stay pending until the "
            "report is loaded again with its card."
        )
    if grounds.disputed:
        return "Disputed: not known to be fraud or not", (
            f"It was charged back{on}, for a reason that may or may not be fraud. It stays pending until that reason "
            "is listed in labels.fraud_reasons or labels.other_reasons."
        )
    if payment.label == UNOBSERVABLE:
        return "No label", "It is not known to have gone through, so the lack of a chargeback proves nothing."
    charged_back = any(event.kind.startswith(CHARGEBACK) and event.means is None for event in events)
    aside = " Its chargeback is for a reason other than fraud, and gives no label." * charged_back
    if payment.label != LEGITIMATE:
        if payment.outcome == HELD:
            return "Pending", f"It cannot count as good while it is on hold.{aside}"
        seen = "The chargebacks loaded so far do not cover its day"
        seen = seen if grounds.age is None else f"Chargebacks are in for {counted(grounds.age, 'day')} after it"
        return "Pending: it may still turn out to be fraud", f"{seen}. It counts as good after {days}.{aside}"
    if grounds.channel == "review":
        why = f"An analyst found it legitimate{on}."
    elif grounds.channel:
        why = f"A report{on} cleared it: the dispute was won or withdrawn, or it was called legitimate."
    elif grounds.came_labelled:
        why = "It came labelled as legitimate."
    else:
        why = f"It went through, and no fraud chargeback came in the {days} days that it takes to count as good."
    disputed = any(event.kind.startswith(CHARGEBACK) for event in events)
    return "Charged back, but not counted as fraud" if disputed else "Good", why + aside
