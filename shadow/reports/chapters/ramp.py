"""A live ramp: the advice, the arms' figures, the prediction beside the result, the steps and the guards."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from shadow.analysis.ramp.guards import Guard, GuardName
from shadow.analysis.ramp.prediction import Prediction, scaled
from shadow.analysis.ramp.result import Arm, ArmComparison, ArmDay, RampResult
from shadow.analysis.ramp.traffic import Step
from shadow.analysis.report.content import Report
from shadow.domain.figure import Figure
from shadow.reports.chapters.saving import monthly
from shadow.reports.charts import Axis, Chart, Series, Unit
from shadow.reports.document import Cell, Row, Section, cell, signed, why_unknown
from shadow.reports.wording import dated, listed, number, span

HEADLINES = {
    "advance": "Advance {name}: the ramp confirms the gain.",
    "hold": "Hold {name}: the ramp has not decided yet.",
    "roll_back": "Roll back {name}: its arm does worse.",
    "invalid": "Invalid: the split cannot be trusted to judge {name}.",
}
TONES = {"advance": "promote", "hold": "not_yet", "roll_back": "keep", "invalid": "unknowable"}
STATES = {
    "running": "{name} decides {share:.0%} of the cards.",
    "stopped": "{name} no longer decides any payment.",
    "full": "{name} decides all payments, so nothing is compared any more.",
    "promoted": "The ramp ended with the promotion of {name}.",
}
QUESTIONS: Mapping[GuardName, str] = {
    "ramp_approvals": "Do approvals hold?",
    "ramp_split": "Is the split random?",
    "ramp_cards": "Does a card stay in its arm?",
    "ramp_policy": "Does each arm act as it is set?",
    "ramp_plan": "Is the share as planned?",
    "ramp_arm": "Does each arm name a model?",
}
ACTIONS = {"decline": "Declined by its model", "challenge": "Challenged", "review": "Sent to review"}
# A day is drawn for an arm that has this many payments on it.
FEWEST_DRAWN = 30


def sections(report: Report) -> Iterator[Section]:
    if report.ramp:
        yield from ramp_sections(report.ramp, list(report.models))


def ramp_sections(ramp: RampResult, models: list[str]) -> Iterator[Section]:
    """`models` gives each its colour."""
    if not ramp.comparisons:
        step = "The ramp begins when production writes a challenger's name in the field of ramp.field."
        yield Section("No challenger has an arm yet.", [f"{step} `shadow ramp plan MODEL` says how."], tone="not_yet")
    for name, comparison in ramp.comparisons.items():
        yield _advice(ramp, name, comparison, models.index(name))
    guards = [*ramp.guards, *(guard for each in ramp.comparisons.values() for guard in each.guards)]
    told = {each.advice.reason for each in ramp.comparisons.values()}
    for guard in guards:
        if not guard.passed and guard.found not in told:
            yield Section(guard.found, [f"Next: {guard.next_step}"], tone="warning")
    if ramp.comparisons:
        yield _arms(ramp)
        for name, comparison in ramp.comparisons.items():
            yield _differences(ramp, name, comparison)
        yield Section("Day by day", charts=_daily_charts(ramp, models), depth="more")
        steps = [["From about", "Payments", *ramp.arms], *(_step(step, ramp) for step in ramp.steps)]
        yield Section("The steps, as the traffic shows them", table=steps, tone="compact")
        table = [["Guard", "Result", "What it found"], *(_guard(guard, len(ramp.comparisons) > 1) for guard in guards)]
        yield Section("Each guard", table=table, tone="prose", depth="folded")
    if ramp.notes:
        yield Section("Notes on the ramp", ramp.notes, tone="note")


def headline(name: str, comparison: ArmComparison, currency: str | None = None) -> str:
    decision, saving = comparison.advice.decision, comparison.monthly_saving
    if decision == "advance" and saving.value is not None:
        return f"Advance {name}: the ramp confirms a saving of {monthly(saving, currency)}."
    if decision == "roll_back" and saving.value is not None and (saving.high or 0) < 0:
        return f"Roll back {name}: it would cost {monthly(saving, currency)}."
    return HEADLINES[decision].format(name=name)


def message_lines(ramp: RampResult) -> list[str]:
    return [f"{headline(name, arm, ramp.currency)} {arm.advice.next_step}" for name, arm in ramp.comparisons.items()]


def step_sentence(step: Step) -> str:
    shares = listed([f"{name} decides {share:.1%}" for name, share in step.shares.items()])
    return f"From about {step.first} {step.hour:02}:00, {shares} of the cards."


def differences_table(columns: Mapping[str, ArmComparison | Prediction], currency: str | None) -> list[Row]:
    return [["", *columns]] + [
        [title, *(signed(style, scaled(getattr(each, name), scale)) for each in columns.values())]
        for title, name, style, scale in _difference_rows(currency)
    ]


def unknown_differences(each: ArmComparison | Prediction, prefix: str = "") -> list[str]:
    return why_unknown((prefix + title.lower(), getattr(each, name)) for title, name, _, _ in _difference_rows(None))


def _difference_rows(currency: str | None) -> list[tuple[str, str, str, float]]:
    return [
        ("Frauds let through, per 10,000", "fraud_rate_difference", "tenths", 10_000),
        ("Approval rate, in points", "approval_rate_difference", "small_points", 1),
        ("Saved in 30 days" + f", in {currency}" * bool(currency), "monthly_saving", "count", 1),
    ]


def _advice(ramp: RampResult, name: str, comparison: ArmComparison, place: int) -> Section:
    advice, at = comparison.advice, comparison.position
    state = STATES[at.state].format(name=name, share=at.share)
    paragraphs = [f"{state} {advice.reason}", f"Next: {advice.next_step}"]
    charts = _interval(ramp, name, comparison, place) if advice.decision != "invalid" else []
    return Section(headline(name, comparison, ramp.currency), paragraphs, charts=charts, tone=TONES[advice.decision])


def _interval(ramp: RampResult, name: str, comparison: ArmComparison, place: int) -> list[Chart]:
    """Draw the result's interval, and under it the prediction's."""
    in_money = comparison.monthly_saving.low is not None
    title = f"Saved by {name} a month" + f", in {ramp.currency}" * bool(ramp.currency)
    series, ends = [], [0.0]
    for label, style, each, y in (
        ("The ramp", place, comparison, 0.68),
        ("Predicted", -1, comparison.prediction, 0.28),
    ):
        if each is None:
            continue
        figure = each.monthly_saving if in_money else scaled(each.fraud_rate_difference, -10_000)
        # The bounds of an unknown prediction can be so wide that they would flatten the result.
        if figure.low is not None and figure.high is not None and (each is comparison or figure.value is not None):
            band = [(end, y - 0.14, y + 0.14) for end in (figure.low, figure.high)]
            series.append(Series(label, style, dots=[] if figure.value is None else [(figure.value, y)], band=band))
            ends += figure.low, figure.high
        elif each is comparison:
            return []
    reach = max(map(abs, ends))
    x = Axis("number", min(-reach / 4, 1.1 * min(ends)), max(reach / 4, 1.1 * max(ends)), "more is better")
    title = title if in_money else f"Fewer frauds let through by {name}, per 10,000"
    return [Chart(title, x, Axis("none", 0, 1), series, marks=[(0, "no difference")], height=150)]


def _arms(ramp: RampResult) -> Section:
    def row(title: str, value: Callable[[Arm], str | Cell]) -> Row:
        return [title, *map(value, ramp.arms.values())]

    def per_10k(figure: Figure) -> Cell:
        return cell("per_10k", figure)

    def action(word: str) -> Callable[[Arm], Cell]:
        return lambda arm: Cell(number("small_share", arm.actions[word] / max(arm.transactions, 1)))

    cost = "Cost of 30 days of all traffic" + f", in {ramp.currency}" * bool(ramp.currency)
    used = [word for word in ACTIONS if any(arm.actions[word] for arm in ramp.arms.values())]
    table = [
        ["", *ramp.arms],
        row("Payments", lambda arm: f"{arm.transactions:,}"),
        row("Approval rate", lambda arm: cell("approval_rate", arm.approval_rate)),
        *(row(ACTIONS[word], action(word)) for word in used),
        row("Frauds reported so far", lambda arm: f"{arm.frauds:,}"),
        row("Frauds let through, per 10,000", lambda arm: per_10k(arm.fraud_rate)),
        row("Disputes so far, per 10,000", lambda arm: per_10k(arm.dispute_rate)),
    ]
    footnotes = [
        "Rates are per payment offered, with those that the issuer refused. Where they have an interval, both arms' "
        "days are weighed alike."
    ]
    if any(arm.cost.low is not None for arm in ramp.arms.values()):
        table.append(row(cost, lambda arm: cell("count", arm.cost)))
        footnotes.append("The cost leaves out the good payments that both arms lose, which no label can count.")
    return Section(dated("The arms", ramp.first, ramp.last), table=table, footnotes=[" ".join(footnotes)], tone="half")


def _differences(ramp: RampResult, name: str, comparison: ArmComparison) -> Section:
    prediction = comparison.prediction
    columns: dict[str, ArmComparison | Prediction] = {"The ramp": comparison}
    footnotes = ["The intervals hold however often you look."]
    if 0 < comparison.labels_in < 1 and comparison.fraud_rate_difference.basis == "estimated":
        footnotes.append(
            f"About {min(comparison.labels_in, 0.99):.0%} of the fraud is reported, and the rest estimated."
        )
    if prediction:
        columns["Predicted in shadow"] = prediction
        footnotes.append(f"The prediction is from {span(prediction.first, prediction.last)}, for {name} as it is set.")
    else:
        footnotes.append(f"There is no prediction, as {name} did not run in shadow before its arm began.")
    table = differences_table(columns, ramp.currency)
    good = signed("tenths", scaled(comparison.good_lost_difference, 10_000))
    table.insert(3, ["Good payments lost, per 10,000", good, *[""] * bool(prediction)])
    unknown = unknown_differences(comparison) + (unknown_differences(prediction, "predicted ") if prediction else [])
    title = f"{name} less {ramp.champion}"
    return Section(title, table=table, footnotes=[" ".join(footnotes), *unknown], tone="half")


def _daily_charts(ramp: RampResult, models: list[str]) -> list[Chart]:
    days = [float(each.day.toordinal()) for each in ramp.days]
    x = Axis("day", days[0] - 0.5, days[-1] + 0.5, periods=[(day - 0.5, day + 0.5) for day in days])

    def chart(title: str, unit: Unit, value: Callable[[ArmDay, str], float | None]) -> Chart:
        lines = {
            name: [(at, value(each, name)) for at, each in zip(days, ramp.days, strict=True)] for name in ramp.arms
        }
        series = [
            Series(name, models.index(name), line, line if len(line) <= 30 else []) for name, line in lines.items()
        ]
        top = max((y for line in lines.values() for _, y in line if y), default=0.01)
        return Chart(title, x, Axis(unit, 0, min(1.1 * top, 1)), series)

    def not_approved(day: ArmDay, name: str) -> float | None:
        offered = day.transactions.get(name, 0)
        return 1 - day.approved[name] / offered if offered >= FEWEST_DRAWN else None

    shares = chart("Share of the payments", "percent", lambda day, name: day.share(name))
    return [replace(shares, y=Axis("percent", 0, 1)), chart("Payments not approved", "percent", not_approved)]


def _step(step: Step, ramp: RampResult) -> Row:
    shares = (number("share", step.shares.get(name, 0)) for name in ramp.arms)
    return [f"{step.first} {step.hour:02}:00", f"{step.transactions:,}", *shares]


def _guard(guard: Guard, named: bool) -> Row:
    result = Cell("passes", tone="pass") if guard.passed else Cell("fails", tone="fail")
    whose = f", {guard.model}" if named and guard.model else ""
    return [f"{QUESTIONS[guard.name]} ({guard.name}{whose})", result, guard.found]
