"""A ramp's result and its plan, each as a document of its own."""

import json
from collections.abc import Iterator
from datetime import date, timedelta

from shadow.analysis.ramp.plan import ASSUMED_GAIN, RampPlan
from shadow.analysis.ramp.result import RampResult
from shadow.domain.figure import counted
from shadow.domain.ramp import POSITIONS, position
from shadow.reports.chapters.ramp import differences_table, ramp_sections, unknown_differences
from shadow.reports.data import json_text, ramp_data
from shadow.reports.document import Chapter, Document, Row, Section
from shadow.reports.render import lay_out
from shadow.reports.wording import VERDICTS, dated, span

EXAMPLE_CARDS = ("card-1", "tok_8f3a", "12345")


def render_ramp(ramp: RampResult, format: str) -> str:
    return json_text(ramp_data(ramp)) if format == "json" else lay_out(ramp_document(ramp, format == "text"), format)


def ramp_document(ramp: RampResult, only_main: bool = False) -> Document:
    payments = counted(sum(arm.transactions for arm in ramp.arms.values()), "payment")
    summary = f"Production has split {payments} between the models." if ramp.comparisons else "No ramp has begun."
    sections = [each for each in ramp_sections(ramp, list(ramp.models)) if each.depth == "main" or not only_main]
    chapter = Chapter("ramp", "Advice", sections)
    return Document(dated("Live ramp", ramp.first, ramp.last), summary, [chapter])


def render_plan(plan: RampPlan, format: str, today: date) -> str:
    name = plan.challenger.name
    if format == "json":
        content = {key: part for key, part in vars(plan).items() if key not in ("champion", "challenger", "verdict")}
        vectors = {card: position(name, card) for card in EXAMPLE_CARDS}
        return json_text(
            {"model": name, "champion": plan.champion.name, "verdict": plan.verdict.outcome, **content}
            | {"hash": {"salt": name, "positions": POSITIONS, "test_vectors": vectors}}
        )
    chapters = [
        Chapter("steps", "Steps", list(_steps(plan))),
        Chapter("prediction", "What the shadow comparison predicts", list(_prediction(plan))),
        Chapter("split", "How production splits", list(_split(plan, today))),
    ]
    summary = f"Against {plan.champion.name}, at {plan.daily_transactions:,.0f} payments a day."
    return lay_out(Document(f"A ramp for {name}", summary, chapters), format)


def _steps(plan: RampPlan) -> Iterator[Section]:
    unit = f", {plan.currency}" * bool(plan.currency)

    def days(count: int | None) -> str:
        return str(count) if count else "over 365" if plan.fraud_rate else "unknown"

    def amount(value: float | None) -> str:
        return "unknown" if value is None else f"{value:,.0f}"

    table: list[Row] = [["Share", "Days", "Until", f"Predicted saving{unit}", f"At risk{unit}"]]
    table += [
        [f"{100 * step.share:g}%", days(step.days), step.until, amount(step.expected_saving), amount(step.at_risk)]
        for step in plan.steps
    ]
    table.append(["100%", "", "the promotion", "", ""])
    gain = "is as predicted" if plan.gain_is_predicted else f"is {ASSUMED_GAIN:.0%} of today's fraud losses"
    footnote = (
        f"The last wait holds if the gain {gain}, and half of such ramps take longer. At risk is what a step would "
        "lose if the arm let through twice today's fraud, and approved "
        f"{100 * plan.max_approval_loss:g} in 100 fewer payments."
    )
    yield Section(table=table, footnotes=[footnote, *plan.notes], tone="compact")
    if plan.fraud_rate:
        gains = plan.days_by_gain
        table = [["Less fraud let through", *(f"{gain:.0%}" for gain in gains)], ["Days", *map(days, gains.values())]]
        yield Section("From the start until a gain is confirmed", table=table, tone="compact")


def _prediction(plan: RampPlan) -> Iterator[Section]:
    name, prediction = plan.challenger.name, plan.prediction
    paragraphs = [f"The verdict on {name} is: {VERDICTS[plan.verdict.outcome]}. {plan.verdict.reason}"]
    if plan.equal_volume_threshold not in (None, plan.challenger.threshold):
        paragraphs.append(
            f"That is at a threshold of {plan.equal_volume_threshold!r}, where it flags as much as the champion. The "
            f"settings have {plan.challenger.threshold!r}. Before the ramp, set the one that production will use."
        )
    yield Section(paragraphs=paragraphs)
    if prediction:
        title = f"{name} as it is set, less {plan.champion.name}, {span(prediction.first, prediction.last)}"
        table = differences_table({"Predicted": prediction}, plan.currency)
        yield Section(title, table=table, footnotes=unknown_differences(prediction), tone="compact")


def _split(plan: RampPlan, today: date) -> Iterator[Section]:
    name, day, shares = plan.challenger.name, today + timedelta(1), []
    rule = (
        f'Take the SHA-256 of the UTF-8 text "{name}:" followed by the card. Read its first four bytes as a big-endian '
        f"number, and take that modulo {POSITIONS:,}. {name} decides if the result is under {POSITIONS:,} times its "
        "share, so a card stays in the arm as the share grows. For a payment without a card, use its id."
    )
    vectors: list[Row] = [["Card", "Result"], *([card, str(position(name, card))] for card in EXAMPLE_CARDS)]
    yield Section(paragraphs=[rule], table=vectors, tone="compact")
    for step in plan.steps:
        shares.append(f"{day} = {step.share:g}")
        day += timedelta(step.days or 7)
    advice = (
        f'Write the name of the model that decided in the field "{plan.field}" of each payment, and keep scoring every '
        "payment with both. If you start tomorrow, this goes under [ramp]:"
    )
    yield Section(paragraphs=[advice], command=f"shares = {{ {json.dumps(name)} = {{ {', '.join(shares)} }} }}")
