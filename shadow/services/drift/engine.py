"""Evidently's test and its report. It is given bins, with the method and every column declared."""

from collections.abc import Mapping
from datetime import date, datetime, time
from typing import Any

import numpy as np
import pandas as pd
from evidently import ColumnType, DataDefinition, Dataset, Report, Run
from evidently.legacy.calculations.stattests import psi_stat_test
from evidently.metrics import ValueDrift

from shadow.analysis.monitoring.drift.bins import Bins

# Evidently writes names and values unescaped into a script, which hands them to Markdown and to Plotly's own markup.
# No escape is right for all three, here and in a workspace, so these become look-alikes.
INERT = str.maketrans("<>[]`*\\", "\u2039\u203a()'\u2217\u2216")
POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; font-src data:; img-src data: blob:; "
    "base-uri 'none'; form-action 'none'"
)


def psi(bins: Bins) -> float:
    """Run the test alone: a whole report spends most of its time on drawing."""
    result = psi_stat_test(pd.Series(bins.reference), pd.Series(bins.current), ColumnType.Categorical, None)
    return float(result.drift_score)


def snapshot(columns: Mapping[str, tuple[Bins, float, str]], day: date) -> Run:
    """Report on the columns, each given by its title with its bins, its limit and our verdict."""
    titles = [f"{n}. {title[:100].translate(INERT)}" for n, title in enumerate(columns, 1)]
    current, reference, metrics = {}, {}, []
    for title, (bins, limit, _) in zip(titles, columns.values(), strict=True):
        # The number keeps values apart that are alike once shortened, and stops Plotly reading them as numbers.
        numbered = (f"{n:02}: {label[:60].translate(INERT)}" for n, label in enumerate(bins.labels, 1))
        labels = np.array(list(numbered), object)
        current[title] = pd.Series(labels[np.sort(bins.current)], dtype=object)
        reference[title] = pd.Series(labels[np.sort(bins.reference)], dtype=object)
        metrics.append(ValueDrift(column=title, method="psi", threshold=limit))
    declared = DataDefinition(categorical_columns=titles)
    sides = (Dataset.from_pandas(pd.DataFrame(side), declared) for side in (current, reference))
    run = Report(metrics, tags=["shadow"]).run(*sides, timestamp=datetime.combine(day, time()), name=snapshot_name(day))
    for tab in (tab for widget in run._widgets for tab in widget.tabs):
        _open_on_shares(tab.widget.params)
    headings = [counter for widget in run._widgets for counter in (widget.params or {}).get("counters", ())]
    for heading, (*_, verdict) in zip(headings, columns.values(), strict=True):
        # Evidently's own verdict goes by PSI alone, and would contradict a finding of another kind.
        heading["label"] = f"{verdict} {heading['label'].partition('. ')[2]}"
    return run


def page(run: Run) -> str:
    head = f'<meta http-equiv="Content-Security-Policy" content="{POLICY}"><title>{run.get_name()}</title>'
    return str(run.get_html_str(as_iframe=False)).replace("<head>", f"<head>{head}", 1)


def snapshot_name(day: date) -> str:
    return f"Drift on {day}"


def _open_on_shares(chart: dict[str, Any]) -> None:
    """Evidently opens on counts, where a week's reference dwarfs the day, and orders the bins by their size."""
    layout = chart["layout"]
    [menu] = layout["updatemenus"]
    menu["active"] = 1
    # Sorted here, as with `categoryorder` the Plotly in Evidently's page draws nothing.
    labels = sorted({label for trace in chart["data"] for label in trace["x"]})
    for trace, visible in zip(chart["data"], menu["buttons"][1]["args"][0]["visible"], strict=True):
        heights = dict(zip(trace["x"], trace["y"], strict=True))
        trace.update(visible=visible, x=labels, y=[float(heights.get(label, 0)) for label in labels])
    layout["yaxis"]["title"] = {"text": "Percent"}
