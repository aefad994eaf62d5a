import re
import shutil
import subprocess
from datetime import date

import polars as pl
import pytest

from shadow.analysis.monitoring.drift.bins import bins
from shadow.services.drift.engine import page, snapshot


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_a_browser_without_a_network_draws_the_bins_in_order_and_markup_as_text(tmp_path):
    current, reference = pl.Series(["</script><b>x"] * 50 + ["H&M"] * 100), pl.Series(["shop"] * 500)
    binned = bins(current, reference, lambda: (current != "shop", reference != "shop"))
    path = tmp_path / "drift.html"
    path.write_text(page(snapshot({"<i>merchant": (binned, 0.1, "Stable.")}, date(2026, 1, 1))), encoding="utf-8")
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    options = ["--headless", "--no-sandbox", f"--user-data-dir={tmp_path}/profile", "--virtual-time-budget=5000"]
    command = ["chromium", *offline, *options, "--dump-dom", path.as_uri()]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    ticks = re.findall(r'class="xtick"><text[^>]*>([^<]*)<', shown)
    assert ticks == ["01: shop", "02: H&amp;M", "03: \u2039/script\u203a\u2039b\u203ax"]
    assert ">Drift in column '1. \u2039i\u203amerchant'<" in shown
