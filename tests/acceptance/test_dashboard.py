"""The dashboard in headless Chromium, on simulated payments of which v2 is the better judge."""

import os
import re
import shutil
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from threading import Event, Thread
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

from harness import eventually
from harness.broker import free_ports
from shadow import limits
from shadow.cli.main import main
from shadow.web.cache import QueryCache
from shadow.web.server import serve
from tests.support.dashboard import PAGES
from tests.support.project import Project

DAYS, PER_DAY, CREEP_DAYS = 28, 400, 6
TODAY = datetime.now(UTC).date()
PHONE = {"width": 360, "height": 740}

expect.set_options(timeout=30_000)


def ago(days):
    return str(TODAY - timedelta(days))


def simulated():
    """In the last days, a broken feature makes prod flag good wallet payments."""
    random, row = np.random.default_rng(1), np.arange(DAYS * PER_DAY)
    fraud, wallet = random.random(len(row)) < 0.05, row % 4 == 0
    broken = wallet & (row >= (DAYS - CREEP_DAYS) * PER_DAY) & (random.random(len(row)) < 0.4)
    paid = np.datetime64(ago(DAYS)) + (row * 86400 // PER_DAY).astype("timedelta64[s]")
    rows = {
        "transaction_id": row.astype(str),
        "timestamp": paid.astype(str),
        "amount": random.integers(5, 300, len(row)),
        "card_id": row.astype(str),
        "country": np.array(["DE", "FR", "NL"])[row % 3],
        "channel": np.where(wallet, "wallet", "card"),
        "device_age": np.where(broken, 0, random.integers(1, 900, len(row))),
        "prod": random.normal(0.25 + 0.2 * fraud + 0.35 * broken, 0.12).clip(0, 0.99999),
        "v2": random.normal(0.25 + 0.4 * fraud, 0.12).clip(0, 0.99999),
    }
    reported = (paid + np.timedelta64(1, "D") * (row % 4)).astype(str)
    labels = pl.DataFrame({"transaction_id": rows["transaction_id"], "reported_at": reported, "label": "fraud"})
    return pl.DataFrame(rows), labels.filter(fraud & (reported < ago(0)))


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        give_up = pytest.fail if os.environ.get("SHADOW_TEST_REQUIRE_BROWSER") == "1" else pytest.skip
        give_up("Chromium is not installed")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as launched:
        yield launched


@contextmanager
def served(project):
    """Give the address of a server in this process, which spares the imports of a new one."""
    (port,), stop = free_ports(1), Event()
    project.configure({"server": {"port": port}})
    server = Thread(target=serve, args=(project.settings, stop))
    # Working every page out again after each write would double the time of these tests.
    with patch.object(QueryCache, "keep_warm", lambda _, stop: stop.wait()):
        server.start()
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            stop.set()
            server.join()


@pytest.fixture(scope="module")
def site(browser, postgres, tmp_path_factory):
    with postgres.connect() as connection:
        connection.exec_driver_sql("CREATE DATABASE dashboard")
    project = Project(tmp_path_factory.mktemp("site"), postgres.url.set(database="dashboard").render_as_string(), None)
    project.configure(
        {
            "transactions": {"segments": ["country", "channel"], "features": ["device_age"]},
            "labels": {"maturity_days": 5},
            "costs": {"false_positive": 15, "missed_fraud_fee": 25},
        }
    )
    payments, labels = project.folder / "payments.csv", project.folder / "labels.csv"
    for rows, path in zip(simulated(), (payments, labels), strict=True):
        rows.write_csv(path)
    complete = "--complete-from", ago(DAYS), "--complete-through", ago(1)
    steps = ["migrate"], ["ingest", payments], ["labels", labels, *complete], ["drift"], ["alerts"]
    for arguments in (*steps, ["run", "weekly-report"]):
        assert main(["-c", str(project.config), *map(str, arguments)]) == 0
    with served(project) as project.address:
        yield project


def sign_in(page, site):
    page.locator("header").get_by_role("link", name="Sign in").click()
    page.get_by_label("Token").fill((site.folder / ".shadow/server-token").read_text().strip())
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def answers(page, address):
    try:
        return page.request.get(f"{address}/readyz").ok
    except Exception:  # It is not listening yet.
        return False


@pytest.fixture
def visit(browser, site):
    """Give `visit(path, **options)`. Afterwards there must have been no error and no request to anywhere else."""
    faults, pages = [], []

    def elsewhere(route):
        faults.append(route.request.url)
        route.abort()

    def logged(message):
        # Chromium logs the status of a page that refuses some input.
        if message.type == "error" and "status of 400" not in message.text:
            faults.append(message.text)

    def open_page(path, **options):
        pages.append(page := browser.new_page(base_url=site.address, **options))
        page.route(re.compile(r"^(?!http://127\.0\.0\.1:|file:)"), elsewhere)
        page.on("console", logged)
        page.on("pageerror", lambda error: faults.append(str(error)))
        eventually(lambda: answers(page, site.address))
        page.goto(path)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


def brightness(page, selector, style):
    colour = page.locator(selector).first.evaluate(f"element => getComputedStyle(element).{style}")
    return np.mean([int(part) for part in re.findall(r"\d+", colour)[:3]])


def fault(page, label):
    return page.locator("#" + page.get_by_label(label, exact=True).get_attribute("aria-describedby"))


def saved(page, control):
    with page.expect_download() as download:
        control.click()
    return download.value


def test_the_menu_leads_to_every_page_and_each_is_dark_and_fits_a_phone(visit, site):
    page = visit("/health", viewport=PHONE, color_scheme="dark")
    sign_in(page, site)
    assert page.url.endswith("/health")
    for path in (*PAGES[1:-1], "/payment?id=4", "/"):
        page.goto(path) if "?" in path else page.locator(f'header a[href="{path}"]').click()
        page.wait_for_url(path)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], path
        assert brightness(page, "body", "backgroundColor") < 40 < 200 < brightness(page, "h1", "color"), path


def test_a_saved_report_has_the_dates_typed_and_shows_its_values_with_no_network_or_script(visit, tmp_path):
    page = visit("/comparison", viewport=PHONE, color_scheme="dark", java_script_enabled=False)
    page.get_by_label("From", exact=True).fill(ago(16))
    page.get_by_label("To", exact=True).fill(ago(11))
    download = saved(page, page.get_by_role("button", name="html"))
    assert download.suggested_filename == f"review-{ago(16)}-to-{ago(11)}.html"
    download.save_as(path := tmp_path / download.suggested_filename)
    assert path.stat().st_size < 300_000
    page.context.set_offline(True)
    page.goto(path.as_uri())
    expect(page.locator("h1")).to_contain_text(f"{ago(16)} to {ago(11)}")
    assert brightness(page, "body", "backgroundColor") < 40
    assert page.locator("html").evaluate("root => root.scrollWidth") <= PHONE["width"]

    strips, shown = page.locator("#trend figure").first.locator(".reading"), page.locator(".reading text:visible")
    expect(shown).to_have_count(0)
    strips.last.locator("path").hover()
    expect(shown).to_have_text(re.compile(rf"{ago(11)}prod: [\d.]+% \(.+\)v2: [\d.]+% \("))
    strips.first.focus()
    page.keyboard.press("Tab")
    expect(shown).to_have_text(re.compile(rf"{ago(DAYS - 1)}prod: "))


def test_the_overviews_own_dates_keep_its_verdict_and_wrong_ones_keep_the_form(visit):
    page = visit("/comparison")
    verdict = page.locator("#verdict").inner_text()

    def show(first, last, as_of=""):
        for label, day in (("From", first), ("To", last), ("Labels as of", as_of)):
            page.get_by_label(label, exact=True).fill(day)
        with page.expect_navigation():
            page.get_by_role("button", name="Show").click()

    show(ago(7), ago(1))
    assert page.locator("#verdict").inner_text() == verdict
    page.get_by_label("out of the verdict").check()
    show(ago(7), ago(1))
    expect(page.get_by_text(f"The verdict starts afresh on {ago(7)}")).to_be_visible()
    assert page.locator("#verdict").inner_text() != verdict
    wrong = {
        (ago(1), ago(7)): "To is before From",
        ("", ago(-30)): f"{ago(-30)} is still to come",
        ("", ago(2), ago(-1)): f"{ago(-1)} is still to come",
        (ago(90), ago(80)): f"No data from {ago(90)} to {ago(80)}",
    }
    for days, message in wrong.items():
        show(*days)
        expect(page.locator("main")).to_contain_text(message)
        expect(page.locator("main")).to_contain_text(f"Traffic is stored from {ago(DAYS)} to {ago(1)}")
        expect(page.get_by_label("To", exact=True)).to_have_value(days[1])
        expect(page.locator("#verdict")).to_have_count(0)


def test_the_explorer_follows_a_drag_and_typing_and_names_wrong_input_at_its_box(visit):
    page = visit("/thresholds")
    results, threshold = page.locator("#results"), page.get_by_label("Flag scores from", exact=True)
    slider = page.get_by_label("Flag scores from, slider").bounding_box()
    page.mouse.move(slider["x"] + slider["width"] / 2, height := slider["y"] + slider["height"] / 2)
    page.mouse.down()
    page.mouse.move(slider["x"] + slider["width"] + 20, height, steps=3)
    page.mouse.up()
    expect(results.locator("h3").first).to_contain_text(f"prod at threshold = {float(threshold.input_value())},")
    threshold.fill("1")
    expect(results).to_contain_text("No score reaches this threshold.")

    cost = "Cost of stopping a good payment"
    for typed, used in (("12,50", "12.5"), ("", "15"), ("1,250.00", "1,250")):
        page.get_by_label(cost, exact=True).fill(typed)
        expect(results).to_contain_text(f"A false positive costs {used},")
    for typed, message in (("-5", "Type 0 or more"), ("abc", "not a number"), ("1,250", '"1250" or "1.250"')):
        page.get_by_label(cost, exact=True).fill(typed)
        expect(fault(page, cost)).to_contain_text(message)
        expect(results.locator(".tiles")).to_have_count(0)
    page.get_by_label(cost, exact=True).fill("7")
    expect(fault(page, cost)).to_be_empty()

    page.get_by_label("Most flags a day", exact=True).fill("20")
    expect(results.locator(".tiles dd").nth(1)).to_contain_text("20 on the busiest day")
    page.get_by_label("From", exact=True).fill(ago(10))
    with page.expect_navigation(url=re.compile("model=v2")):
        page.get_by_label("Model").select_option("v2")
    expect(results.locator(".tiles dl").first.locator("dt")).to_have_text(
        ["prod today", "v2 as it is set", "v2 as tried"]
    )
    expect(results).to_contain_text(f"{ago(10)} to {ago(1)}")
    expect(page.get_by_label(cost, exact=True)).to_have_value("7")
    expect(page.get_by_label("Most flags a day", exact=True)).to_have_value("20")


def test_the_explorer_works_without_a_script_and_says_how_often_a_mean_is_passed(visit):
    page = visit("/thresholds", java_script_enabled=False)
    page.get_by_label("Most flags a day", exact=True).fill("20")
    page.get_by_label("Keep to it").select_option("on average")
    page.get_by_label("Fit a capacity").check()
    page.get_by_role("button", name="Show").click()
    expect(page.locator(".tiles dd").nth(1)).to_contain_text("20.0")
    expect(page.locator("#results")).to_contain_text(re.compile(rf"passed on \d+ of {DAYS} days"))


def test_an_incident_is_muted_for_any_time_but_only_by_its_button(visit, site):
    page = visit("/")
    page.get_by_role("link", name="wallet").first.click()
    sign_in(page, site)
    incident = page.locator("article", has_text="wallet").first
    incident.get_by_label("Your name").fill("risk desk")
    incident.get_by_role("button", name="Acknowledge").click()
    expect(incident).to_contain_text(f"Acknowledged by risk desk on {ago(0)}")
    incident.get_by_label("Your name").press("Enter")
    incident.get_by_label("Mute for").fill("soon")
    incident.get_by_role("button", name="Mute").click()
    expect(incident).to_contain_text('"soon" is not a number')
    assert site.count("mutes") == 0
    incident.get_by_label("Mute for").fill("3")
    incident.get_by_role("button", name="Mute").click()
    expect(incident).to_contain_text(re.compile(rf"Muted by risk desk on {ago(0)} .+, until {ago(-3)}"))


def test_trends_opens_on_the_incident_and_its_drift_charts_agree_with_it_in_a_sandbox(visit):
    page = visit("/trends")
    expect(page.locator("figcaption").first).to_have_text("wallet (open incident)")
    expect(page.get_by_text(f"A: {ago(CREEP_DAYS)}.")).to_contain_text("wallet")
    page.locator('a[href^="/drift/"]').first.click()
    expect(page.locator("h1")).to_have_text(f"Drift on {ago(1)}")
    expect(page.frame_locator("iframe").get_by_text("Drifted (")).to_have_count(page.locator(".warning li").count())
    expect(page.frame_locator("iframe").get_by_text("Drifted (").first).to_be_visible()
    assert page.frames[1].evaluate("window.origin") == "null"
    page.get_by_role("link", name="Back to Trends").click()
    expect(page.locator("h1")).to_have_text("Trends by segment")


def test_an_issued_report_has_its_date_and_its_incident_on_top_and_can_be_saved_and_printed(visit):
    page = visit("/reports")
    page.locator('a[href^="/reports/weekly/"]').first.click()
    text = page.locator("main").inner_text()
    assert text.startswith(f"Issued on {ago(0)}")
    assert re.search(r"incidents? (is|are) open", page.locator("p.summary").last.inner_text())
    assert page.locator("h2").all_inner_texts()[:2] == ["Verdict", "Open incidents"]
    expect(page.locator("#incidents tr", has_text="wallet").first).to_contain_text(ago(CREEP_DAYS))
    download = saved(page, page.get_by_role("link", name="Save"))
    assert re.fullmatch(r"weekly-[\d-]+\.html", download.suggested_filename)
    assert ("Issued on" in (copy := download.path().read_text()), "<script" in copy) == (True, False)
    page.evaluate("window.print = () => { document.title = 'printed' }; 0")
    page.get_by_role("button", name="Print").click()
    expect(page).to_have_title("printed")


def test_two_dashboards_on_one_host_keep_their_own_sessions(visit, site, project):
    page = visit("/health")
    sign_in(page, site)
    with served(project) as other:
        eventually(lambda: answers(page, other))
        page.goto(f"{other}/health")
        sign_in(page, project)
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_text("no payment is stored yet")).to_be_visible()
    page.goto("/health")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def test_a_meeting_promotes_and_rolls_back_and_the_pages_follow(visit, site):
    page = visit("/")
    expect(page.locator("#verdict")).to_contain_text("Promote v2")
    page.locator("main").get_by_role("link", name="Decide").click()
    expect(page.locator("main form")).to_have_count(0)
    expect(page.locator("article h3")).to_contain_text("Promote v2: switching saves about")
    sign_in(page, site)
    page.locator("summary", has_text="Promote v2").click()
    page.get_by_label("Your name").fill("fraud lead")
    page.get_by_label("Why").press("Enter")
    assert site.count("promotions") == 0
    page.get_by_role("button", name="Make v2 the champion").click()
    expect(page.get_by_role("status")).to_contain_text("v2 is the champion now.")

    page.goto("/")
    expect(page.locator(".news")).to_contain_text(f"fraud lead promoted v2 in place of prod on {ago(0)}")
    expect(page.locator("#verdict")).to_contain_text("Keep v2")
    page.get_by_role("link", name="Its record").click()
    expect(page.locator("main")).to_contain_text("fraud lead")
    page.goto(f"/comparison?kind=daily&to={ago(DAYS)}")
    expect(page.locator(".news")).to_contain_text("These days are from before that, so prod is the champion here.")

    page.goto("/decide")
    page.locator("summary", has_text="Roll back to prod").click()
    page.get_by_label("Why").fill("the pipeline is not ready")
    page.get_by_role("button", name="Make prod the champion again").click()
    expect(page.locator("main")).to_contain_text("fraud lead rolled back to prod")
    expect(page.locator("main")).to_contain_text("the pipeline is not ready")
    page.goto("/")
    expect(page.locator("#verdict")).to_contain_text("Promote v2")


def test_a_sample_is_drawn_and_its_sheet_comes_back(visit, site, tmp_path):
    page = visit("/decide")
    sign_in(page, site)
    page.get_by_label("Payments to review").fill("0")
    page.get_by_role("button", name="Draw a sample").click()
    expect(fault(page, "Payments to review")).to_have_text("Type 1 or more.")
    page.get_by_label("Payments to review").fill("12")
    page.get_by_role("button", name="Draw a sample").click()
    expect(page.get_by_role("status")).to_contain_text("Drew 12 of")
    sheet = pl.read_excel(
        saved(page, page.get_by_role("link", name="sample-")).path().read_bytes(), infer_schema_length=0
    )

    def upload(content, name="answers.csv"):
        (path := tmp_path / name).write_bytes(content)
        page.get_by_label("A sheet").set_input_files(path)
        page.get_by_role("button", name="Upload").click()

    upload(bytes(limits.LABEL_BODY_BYTES + 1), "film.mp4")
    assert "over 16 MiB" in page.get_by_label("A sheet").evaluate("box => box.validationMessage")
    upload(sheet.with_columns(label=pl.lit("frod")).write_csv().encode())
    expect(page.locator("#fault-sheet")).to_contain_text('answers.csv, line 2: "frod" is neither')
    upload(sheet.with_columns(label=pl.lit("legitimate")).write_csv().encode())
    expect(page.get_by_role("status")).to_contain_text("answers.csv: 12 of 12 sampled transactions are reviewed")
