"""The page, in a real browser."""

import shutil
from contextlib import contextmanager

import openpyxl
import pytest
from decision_tables import make_decisions
from playwright.sync_api import sync_playwright
from support import get_estimate_row, invoke_cli, make_loans, make_square_tracts, simulate_export

import proxygap
from proxygap.tasks.report.sections import Interval, compute_axis_limits

OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
PRINTED_WIDTH, PRINTED_HEIGHT = 710, 935  # of a Letter page inside the margins, in CSS pixels


@pytest.fixture(scope="module")
def browser():
    executable = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if not executable:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=OFFLINE_FLAGS)


@contextmanager
def open_page(browser, directory, width=1200, **options):
    """Fails on any error, dialog or request beyond the page itself."""
    page, errors = browser.new_page(viewport={"width": width, "height": 900}, **options), []
    url = (directory / "report.html").as_uri()
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda error: errors.append(error))
    page.on(
        "request",
        lambda request: request.url == url or request.url.startswith("data:") or errors.append(request),
    )
    page.goto(url)
    yield page
    page.close()
    assert not errors


def list_section_ids(page):
    return [section.get_attribute("id") for section in page.locator("main section").all()]


def test_the_page_has_its_sections_in_order_each_chart_with_its_table(browser, tmp_path):
    loans = make_loans(6000)
    make_square_tracts(loans)[0].to_file(tmp_path / "tracts.gpkg")
    report = proxygap.run(loans, by="branch", boundaries=tmp_path / "tracts.gpkg", out=tmp_path / "report")
    with open_page(browser, report.directory) as page:
        section_ids = [
            "finding",
            "outcome-0",
            "segments",
            "watch-list",
            "estimators",
            "thresholds",
            "person-share",
        ]
        section_ids += ["unreported", "rates", "quality", "maps", "accounting", "method"]
        assert list_section_ids(page) == section_ids
        for key in set(section_ids) - {"finding", "watch-list", "accounting", "method"}:
            assert page.locator(f"#{key} svg").first.bounding_box()["width"] > 200
            assert page.locator(f"#{key} table").count()
        gap = get_estimate_row(report.disparities, "reported")["gap"]
        assert f"approved {100 * gap:.1f} percentage points less often" in page.inner_text("#finding article")
        assert page.locator("#outcome-0 h3 + div th").all_inner_texts()[:4] == [
            "Group",
            "Decided",
            "Approved",
            "Denied",
        ]
        assert "not a legal finding" in page.inner_text("#method")
        assert "credit decisions" in page.inner_text("#method")
        assert page.pdf().startswith(b"%PDF")


def test_the_fullest_page_fits_a_phone(browser, tmp_path):
    report = proxygap.run(
        simulate_export(tmp_path, rows=8000, states=["IL"]),
        out=tmp_path / "report",
        controls="credit_score",
        outcomes="rate_spread",
        model_score="model_score",
        defaulted="defaulted",
        model_inputs="branch",
    )
    with open_page(browser, report.directory, width=375) as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        assert {"audit", "proxy-variables"} < set(list_section_ids(page))
        assert "less often than comparable White" in page.inner_text("#finding article")
        assert "_adjusted" not in page.inner_text("#finding")
        assert "base rates" in page.inner_text("#audit")
        assert all(
            text in page.inner_text("#regression")
            for text in ("Credit score: under ", "Robust standard error")
        )
        page.set_viewport_size({"width": PRINTED_WIDTH, "height": 900})
        page.emulate_media(media="print")
        assert page.evaluate("document.querySelector('.part').getBoundingClientRect().top") < PRINTED_HEIGHT


def test_every_attribute_has_its_findings_and_the_statuses_look_different(browser, tmp_path):
    loans = make_decisions(
        white=(20_000, 4000),
        black=(400, 160),
        hispanic=(20_000, 4000),
        api=(2000, 200),
        aian=(40, 8),
        multiracial=(2, 1),
    )
    loans["sex"] = ["male", "female"] * (len(loans) // 2)
    proxygap.run(loans, attribute=["race", "sex"], out=tmp_path / "report")
    with open_page(browser, tmp_path / "report") as page:
        assert page.locator(".matrix thead th").all_inner_texts()[-1] == "Female"
        assert {"outcome-0-race", "outcome-0-sex"} < set(list_section_ids(page))
        assert len(list_section_ids(page)) == len(set(list_section_ids(page)))
        # Without their colors, as in gray-scale print.
        styles = page.locator(".badge").evaluate_all(
            """badges => badges.map(badge => {
                const style = getComputedStyle(badge);
                return [badge.textContent, [style.borderStyle, style.borderRadius, style.textTransform].join()];
            })"""
        )
        assert len(dict(styles)) == len(set(dict(styles).values())) == 5


def test_a_section_with_no_data_is_left_out(browser, loans, tmp_path):
    proxygap.run(loans.drop(columns="race"), out=tmp_path / "report")
    with open_page(browser, tmp_path / "report") as page:
        assert list_section_ids(page) == [
            "finding",
            "outcome-0",
            "estimators",
            "thresholds",
            "person-share",
            "rates",
            "maps",
            "accounting",
            "method",
        ]


def test_applicants_with_no_group_are_not_counted_as_compared(browser, tmp_path):
    loans = (
        make_loans(3000).query("action_taken != 4")[:2000].assign(sex=["male", "female", "", "male"] * 500)
    )
    proxygap.run(loans, attribute="sex", out=tmp_path / "report")
    with open_page(browser, tmp_path / "report") as page:
        assert "1,500" in page.locator("header dd").all_inner_texts()
        assert "25% of applications have no reported sex" in page.inner_text(".caution")


def test_segment_names_stay_text_and_inside_their_chart(browser, tmp_path):
    names = {"Main": "<script>alert(1)</script>", "North": "$x^$ <img src=a>", "Cañón": "=1+WWWWMMMM"}
    proxygap.run(make_loans(6000).replace({"branch": names}), by="branch", out=tmp_path / "report")
    with open_page(browser, tmp_path / "report") as page:
        assert all(name in page.inner_text("#segments table") for name in names.values())
        assert page.locator("img").count() == 0 and "alert" not in page.locator("script").text_content()
        chart = page.locator("#segments svg")
        assert (
            min(label.bounding_box()["x"] for label in chart.locator("text").all())
            >= chart.bounding_box()["x"]
        )


def test_a_long_table_sorts_and_filters_and_reads_without_scripts(browser, tmp_path):
    loans = make_loans(6000)
    loans["branch"] = [f"<i>Office {index % 12}" for index in range(len(loans))]
    proxygap.run(loans, by="branch", out=tmp_path / "report")

    def read_column(page, index):
        return page.locator(f"#segments tbody tr:visible td:nth-child({index})").all_inner_texts()

    with open_page(browser, tmp_path / "report", java_script_enabled=False) as page:
        labels = read_column(page, 1)
        assert len(labels) >= 36 and not page.locator("button, input").count()
    with open_page(browser, tmp_path / "report") as page:
        for is_descending in (False, True):
            page.click("#segments th:has-text('Gap') button")
            gaps = [float(cell.split()[0]) for cell in read_column(page, 3)]
            assert gaps == sorted(gaps, reverse=is_descending) and min(gaps) < 0 < max(gaps)
        page.click("#segments th:has-text('Segment') button")
        assert read_column(page, 1) == labels
        page.fill("#segments input", "<I>office black")
        assert read_column(page, 2) == ["Black"] * 12
        assert page.inner_text("#segments output") == f"12 of {len(labels)} rows"
        page.fill("#segments input", "")
        assert read_column(page, 1) == labels and not page.locator("i").count()


def test_axis_limits_cover_a_weakly_identified_point_and_not_its_range():
    precise = Interval(label="a", point=4, low=2, high=9)
    weak = Interval(label="b", point=-3, low=-100, high=100, is_weakly_identified=True)
    assert compute_axis_limits([precise, weak]) == (-4, 10)
    low, high = compute_axis_limits([weak, Interval(label="suppressed")])
    assert low < -100 < 100 < high


@pytest.mark.usefixtures("small_demo")
def test_the_demo_says_that_its_loans_are_simulated(browser, tmp_path):
    invoke_cli("demo", "--out", tmp_path / "demo")
    invoke_cli("render", tmp_path / "demo", "--excel")
    assert (
        "simulated"
        in openpyxl.load_workbook(tmp_path / "demo" / "report.xlsx", read_only=True).active["A1"].value
    )
    with open_page(browser, tmp_path / "demo") as page:
        assert "simulated" in page.inner_text("header").lower()
