"""Says in which segment a rise lies, if in any."""

import numpy as np

from shadow.analysis.monitoring.creep.cusum import Rise
from shadow.analysis.monitoring.creep.reference import LEAST_BESIDE_REST, root
from shadow.domain.columns import Floats

LEAST_Z, DISPERSION = 2.5, 2.0
# Where all traffic raised the alarm, a segment is named only if it has grown this many times as much as the rest.
CONCENTRATION = 2.7


def strongest_chart(rise: Rise, scored: Floats, flagged: Floats) -> int:
    """Give the segment that stands out most from the rest of the traffic, or 0 for a rise all over."""
    seen, due = flagged[rise.days].sum(0), rise.reference.expected(rise.days, scored[rise.days]).sum(0)
    due_outside = np.maximum(due[0] - due, 1)
    outside = np.maximum(seen[0] - seen, 0) / due_outside
    z = (root(seen) - root(due * np.maximum(outside, LEAST_BESIDE_REST))) / np.sqrt(
        DISPERSION * (1 + due / due_outside)
    )
    concentrated = (seen - due > CONCENTRATION * (outside - 1) * due) | (np.arange(len(z)) == rise.opened_by)
    # A field with one value is all traffic under another name.
    partial = scored[rise.days].sum(0) < scored[rise.days, 0].sum()
    return int(np.argmax(np.where(concentrated & partial & (seen > due) & (z > LEAST_Z), z, 0)))
