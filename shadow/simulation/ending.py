"""The one screen on which the demo ends."""

import shlex
from pathlib import Path

from shadow.analysis.report.content import Report
from shadow.reports.chapters.changes import still_open
from shadow.reports.chapters.ramp import message_lines
from shadow.reports.chapters.schemes import forecasts, outlook
from shadow.reports.chapters.verdict import verdicts
from shadow.reports.terminal import wrapped
from shadow.simulation.production import Scenario


def last_screen(report: Report, scenario: Scenario, page: Path, settings_file: Path) -> str:
    """Give the verdict, the saving, the incidents and where to go next, beside the truth that was planted."""
    world, shadow = scenario.world, f"shadow -c {shlex.quote(str(settings_file))}"
    (verdict,) = verdicts(report).values()
    truth = (
        f"All of this data is simulated, so the truth is known: the challenger would save "
        f"{scenario.monthly_saving:,.0f} EUR a month, and for the last {min(world.creep_days, world.days)} days a "
        f"shifted feature made prod flag more good {world.creep_channel} payments."
    )
    blocks = [
        [verdict.title, *verdict.paragraphs],
        message_lines(report.ramp) if report.ramp else [],
        [f"Open incident: {event.title}" for event in still_open(report)] or ["No incident is open."],
        [f"{outlook(report.schemes)} {forecasts(report.schemes)}"] if report.schemes else [],
        [truth],
    ]
    next_steps = f"The review:    {page.absolute()}\nThe dashboard: {shadow} serve\nThe incidents: {shadow} alerts"
    next_steps += f"\nThe ramp:      {shadow} ramp" * bool(report.ramp)
    return "\n" + "\n\n".join([*("\n".join(wrapped(block)) for block in blocks if block), next_steps])
