"""What a reader sees of a report: each chart, read back through its own tick labels, and the disagreement table."""

import csv
import json
import re
import xml.etree.ElementTree as ET
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

import shadow
from shadow.reports.charts import Axis, Chart, Series
from shadow.reports.render import templates

COLOURS = {"old": "s0", "new": "s1"}
DAYS = [date(2026, 3, day) for day in range(1, 7)]
FRAUD = pl.col("fraud")


@pytest.fixture(scope="module")
def payments():
    random, count = np.random.default_rng(1), 6000
    fraud = random.random(count) < 0.1
    scores = {"old": random.normal(0.3 + 0.25 * fraud, 0.15), "new": random.normal(0.25 + 0.4 * fraud, 0.15)}
    times = [datetime(2026, 3, DAYS[row % len(DAYS)].day, 12) for row in range(count)]
    return pl.DataFrame({"fraud": fraud, "time": times} | {model: score.clip(0, 1) for model, score in scores.items()})


@pytest.fixture(scope="module")
def report(payments):
    return shadow.compare(payments, label="fraud", champion="old", challengers=["new"], time="time", threshold=0.5)


def rates(model, threshold=0.5):
    flagged = pl.col(model) >= threshold
    return {
        "recall": flagged.filter(FRAUD).mean(),
        "precision": FRAUD.filter(flagged).mean(),
        "fpr": flagged.filter(~FRAUD).mean(),
        "flagged": flagged.mean(),
    }


def tick_value(label):
    if re.fullmatch(r"\d+ [A-Z][a-z]+", label):
        return datetime.strptime(f"{label} 2026", "%d %b %Y").toordinal()
    return float(label.rstrip("%").replace(",", "")) / (100 if label.endswith("%") else 1)


class Drawn:
    """An SVG chart. Its shapes are given in pixels, and `at` says where its ticks put a value."""

    def __init__(self, svg):
        self.svg = ET.fromstring(svg)

    @classmethod
    def in_report(cls, report, title):
        pattern = rf"<figcaption>{re.escape(title)}[^<]*</figcaption>\s*(<svg.*?</svg>)"
        return cls(re.search(pattern, report.render("html"), re.DOTALL)[1])

    @classmethod
    def of(cls, chart):
        return cls(str(templates().get_template("chart.html").module.svg(chart)).strip())

    def ticks(self, axis):
        ticks = self.svg.findall(f"g[@class='tick {axis}']")
        return {tick.findtext("text"): numbers(tick.get("transform"))["xy".index(axis)] for tick in ticks}

    def pixels(self, axis, values):
        ticks = self.ticks(axis)
        first = tick_value(next(iter(ticks)))
        slope, start = np.polyfit([tick_value(label) - first for label in ticks], list(ticks.values()), 1)
        return start + slope * (np.array(values) - first)

    def at(self, xs, ys):
        return pytest.approx(np.column_stack([self.pixels("x", xs), self.pixels("y", ys)]), abs=0.3)

    def shapes(self, style):
        """Give the corners of each unbroken piece."""
        paths = "".join(path.get("d") for path in self.svg.findall(f"path[@class='{style}']"))
        return [np.reshape(numbers(piece), (-1, 2)) for piece in paths.split("M")[1:]]

    def dots(self, colour):
        circles = self.svg.findall(f"g[@class='dots {colour}']/circle")
        return np.array([[float(dot.get("cx")), float(dot.get("cy"))] for dot in circles if float(dot.get("r")) > 0])


def numbers(text):
    return [float(number) for number in re.findall(r"-?[\d.]+", text)]


@pytest.mark.parametrize("model", COLOURS)
@pytest.mark.parametrize(
    ("title", "metric", "scale"),
    [("Fraud caught (recall)", "recall", 1), ("Flags that are fraud", "precision", 1), ("Good ", "fpr", 10_000)],
)
def test_a_trend_has_each_days_rate_on_a_line_with_dots_inside_its_band(payments, report, model, title, metric, scale):
    chart, colour = Drawn.in_report(report, title), COLOURS[model]
    days = [day.toordinal() for day in DAYS]
    daily = payments.group_by("time").agg(**rates(model)).sort("time")[metric] * scale
    (line,), (band,) = chart.shapes(f"line {colour}"), chart.shapes(f"band {colour}")
    assert line == chart.at(days, daily)
    assert chart.dots(colour) == chart.at(days, daily)
    intervals = report.trend.filter(model=model, metric=metric)
    assert band == chart.at(days + days[::-1], [*intervals["high"] * scale, *intervals["low"].reverse() * scale])


@pytest.mark.parametrize("model", COLOURS)
@pytest.mark.parametrize(
    ("title", "x", "y"),
    [
        ("Precision, against recall", "recall", "precision"),
        ("Fraud caught, against flags", "flagged", "recall"),
        ("Fraud caught, against FPR", "fpr", "recall"),
    ],
)
def test_a_curve_follows_the_threshold_and_has_a_dot_at_the_live_one(payments, report, model, title, x, y):
    chart = Drawn.in_report(report, title)
    live = payments.select(**rates(model))
    assert chart.dots(COLOURS[model]) == chart.at(live[x], live[y])
    (line,) = chart.shapes(f"line {COLOURS[model]}")
    for threshold in (0.45, 0.55, 0.6):
        point = payments.select(**rates(model, threshold))
        assert np.hypot(*(line - chart.at(point[x], point[y]).expected).T).min() < 8


def test_the_verdicts_chart_has_the_difference_and_its_interval(report):
    chart = Drawn.in_report(report, "Extra fraud caught by new")
    difference = report.to_dict()["comparisons"]["new"]["recall_difference"]
    low, value, high = chart.pixels("x", [100 * difference[key] for key in ("low", "value", "high")])
    (band,) = chart.shapes("band s1")
    assert band[:, 0] == pytest.approx([low, high, high, low], abs=0.3)
    assert chart.dots("s1")[:, 0] == pytest.approx([value], abs=0.3)


def test_an_unknown_value_leaves_a_gap_and_a_band_stops_at_the_charts_edge():
    line = [(0, 1), (1, 2), (2, None), (3, 4), (4, 3)]
    band = [(0, 0, 2), (1, 1, 99), None, (3, 3, 5), None]
    chart = Drawn.of(Chart("", Axis("number", 0, 5), Axis("number", 0, 5), [Series("", 0, line, line, band)]))
    assert chart.shapes("line s0") == [chart.at([0, 1], [1, 2]), chart.at([3, 4], [4, 3])]
    assert chart.dots("s0") == chart.at([0, 1, 3, 4], [1, 2, 4, 3])
    assert chart.shapes("band s0") == [
        chart.at([0, 1, 1, 0], [2, 5, 1, 0]),
        chart.at([2.95, 3.05, 3.05, 2.95], [5, 5, 3, 3]),
    ]


def test_bars_hatching_the_limit_and_marks_are_in_their_places_and_words_stay_text():
    markup, axis = '"><script>&', Axis("number", 0, 5)
    chart = Drawn.of(Chart(markup, axis, axis, [Series("", -1, bars=[(1, 2, 3)])], [(3, 5)], 4, [(2, markup)]))
    assert chart.shapes("bar grey") == [chart.at([1, 1, 2, 2], [0, 3, 3, 0])]
    assert chart.shapes("hatched") == [chart.at([3, 3, 5, 5], [0, 5, 5, 0])]
    assert chart.shapes("limit") == [chart.at([0, 5], [4, 4])]
    assert chart.shapes("mark") == [chart.at([2, 2], [0, 5])]
    assert chart.svg.get("aria-label") == markup
    assert [label.text for label in chart.svg.findall("text")] == ["limit", markup]


@pytest.mark.parametrize(
    ("axis", "labels"),
    [
        (Axis("percent", 0, 0.6), "0% 20% 40% 60%"),
        (Axis("percent", 0, 0.00011), "0% 0.0025% 0.005% 0.0075% 0.01% 0.0125%"),
        (Axis("percent", 0, 0), "0% 20% 40% 60% 80% 100%"),
        (Axis("points", -0.07, 0.07), "-10 -5 0 +5 +10"),
        (Axis("number", 0, 2.7e9), "0 1,000,000,000 2,000,000,000 3,000,000,000"),
    ],
)
def test_ticks_are_round_and_span_the_axis(axis, labels):
    assert list(Drawn.of(Chart("", axis, axis, [])).ticks("y")) == labels.split()


def disagreement_table(text, format):
    """Give the payments and the frauds that both models flag, only the old, only the new, and neither."""
    cells, counts = ("both", "champion_only", "challenger_only", "neither"), ("transactions", "fraud")
    if format == "json":
        agreement = json.loads(text)["comparisons"]["new"]["agreement"]
        return [[agreement[cell][count] for count in counts] for cell in cells]
    if format == "csv":
        values = {tuple(row[:4]): row[4] for row in csv.reader(text.splitlines())}
        return [[int(values["agreement", "new", cell, count]) for count in counts] for cell in cells]
    rows = re.findall(r"^\W*(Both|Only old|Only new|Neither)\W+([\d,]+)\W+([\d,]+)", re.sub("<.*?>", " ", text), re.M)
    assert [row[0] for row in rows] == ["Both", "Only old", "Only new", "Neither"]
    return [[int(count.replace(",", "")) for count in row[1:]] for row in rows]


@pytest.mark.parametrize("format", ["text", "markdown", "html", "csv", "json"])
def test_every_format_counts_the_payments_on_which_the_models_disagree(payments, report, format):
    old, new = pl.col("old") >= 0.5, pl.col("new") >= 0.5
    groups = [payments.filter(flagged) for flagged in (old & new, old & ~new, ~old & new, ~old & ~new)]
    assert disagreement_table(report.render(format), format) == [[len(rows), rows["fraud"].sum()] for rows in groups]


def shown_on_hover(chart):
    return [[line.text for line in strip.iter("tspan")] for strip in chart.svg.findall("g[@class='reading']")]


def test_each_day_of_a_trend_and_a_curves_dot_show_their_values(payments, report):
    daily = payments.group_by("time").agg(**rates("new")).sort("time")["recall"]
    strips = shown_on_hover(Drawn.in_report(report, "Fraud caught (recall)"))
    assert [lines[0] for lines in strips] == [str(day) for day in DAYS]
    values = [re.fullmatch(r"new: (.+)% \((.+)% to (.+)%\)", lines[2]).groups() for lines in strips]
    assert [float(value) for value, _, _ in values] == pytest.approx(list(100 * daily), abs=0.05)
    assert all(float(low) < float(value) < float(high) for value, low, high in values)
    live = payments.select(**rates("old")).row(0, named=True)
    curve = shown_on_hover(Drawn.in_report(report, "Precision, against recall"))
    assert any(f"old: {live['precision']:.1%} at {live['recall']:.1%} (the dot)" in lines for lines in curve)


def test_an_unknown_value_is_not_shown_as_a_number_and_a_long_trend_keeps_its_latest_period():
    days = range(DAYS[0].toordinal() - 99, DAYS[0].toordinal() + 1)
    axis = Axis("day", days[0] - 0.5, days[-1] + 0.5, periods=[(day - 0.5, day + 0.5) for day in days])
    series = Series("<b>", 0, [(day, None) for day in days], band=[(day, 0, 1234.5) for day in days])
    strips = shown_on_hover(Drawn.of(Chart("", axis, Axis("number", 0, 2000), [series])))
    assert (len(strips), strips[-1]) == (25, ["2026-03-01", "<b>: unknown (0 to 1,234)"])


def test_an_interval_shows_its_values_though_they_are_numpys():
    low, value, high = np.array([-0.02, 0.01, 0.04])
    series = Series("", 0, dots=[(value, 0.5)], band=[(low, 0.3, 0.7), (high, 0.3, 0.7)])
    chart = Drawn.of(Chart("", Axis("points", -0.1, 0.1), Axis("none", 0, 1), [series]))
    assert shown_on_hover(chart) == [["+1 (-2 to +4)"]]


def test_the_saved_page_of_six_models_and_half_a_year_is_under_300_kb_and_names_no_address():
    random, count = np.random.default_rng(2), 3000
    fraud, models = random.random(count) < 0.2, [f"challenger_{number}" for number in range(6)]
    days = pl.Series(np.datetime64("2024-01-01") + np.arange(count) % 27 * 7)
    scores = {model: random.normal(0.3 + 0.3 * fraud, 0.15).clip(0, 1) for model in models}
    rows = pl.DataFrame({"fraud": fraud, "time": days, "amount": 10.0, "country": np.arange(count) % 12} | scores)
    columns = {"label": "fraud", "time": "time", "amount": "amount", "segments": ["country"]}
    page = shadow.compare(rows, champion=models[0], challengers=models[1:], **columns).render("html")
    assert len(page.encode()) < 300_000
    assert "default-src 'none'" in page
    assert not re.search(r"<script|https?:|@import|\bsrc=|url\((?!#)|href=\"(?!#|data:)", page)
