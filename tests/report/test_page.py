"""report.html, in a real Chromium."""

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from e2e_harness.report.results import Step


@pytest.fixture(scope="module")
def browser(need_program):
    options = webdriver.ChromeOptions()
    options.binary_location = need_program("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    options.add_argument("--headless")
    options.add_argument("--window-size=1300,800")
    options.add_argument("--no-sandbox")  # Chromium will not start as root without it
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    with webdriver.Chrome(options, webdriver.ChromeService(need_program("chromedriver"))) as driver:
        yield driver


class Page:
    def __init__(self, browser):
        self.browser = browser

    def open(self, folder):
        self.browser.get((folder / "report.html").as_uri())

    def one(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return self.browser.execute_script(script, selector)

    def rows(self):
        return self.texts(".row .name span:first-child")

    def press(self, keys):
        ActionChains(self.browser).send_keys(keys).perform()


@pytest.fixture
def page(browser):
    """Any script error, or anything that the page's policy had to block, fails the test."""
    yield Page(browser)
    assert browser.get_log("browser") == []


@pytest.fixture
def lanes(cli, write_run, result, tmp_path):
    broken = {
        "steps": (Step("When I run `mycli`", "passed"), Step("Then it counts 8", "failed")),
        "reason": "expected 8 GPUs",
        "output": "found 6 GPUs",
        "calls": ("lspci -nn",),
        "rerun": "e2e-harness run features/gpus.feature:9",
    }
    installs = result("installs", line=1, tags=("nightly",), notes=("vram drifted",))
    write_run("in/a", [installs, result("counts", line=9)], hardware="halo", os="linux")
    write_run(
        "in/b", [installs, result("counts", "failed", line=9, **broken)], hardware="halo", os="win"
    )
    assert cli("report", "in", "--out", "merged", "--expect", "wsl").returncode == 1
    return tmp_path / "merged"


def test_the_grid_has_a_column_a_lane_and_opens_on_the_failure(page, lanes):
    page.open(lanes)
    assert page.one("h1").text.endswith("Failed")
    assert page.texts(".column") == ["halolinux", "halowin", "wslmissing"]
    assert page.rows() == ["counts", "installs"]
    assert page.texts(".row .cell .mark") == ["✓", "✕", "✓", "✓"]
    assert '"wsl" is missing' in page.one("#problems").text
    detail = page.one("#detail").text
    for told in ("Then it counts 8", "expected 8 GPUs", "found 6 GPUs", "lspci -nn", "feature:9"):
        assert told in detail
    page.one(".copyable button").click()
    assert page.one(".copyable button").text == "Copied"
    page.one(".row button.cell").click()
    assert page.one("#detail .status").text.endswith("passed")


def test_filters_narrow_the_grid_and_survive_a_reload(page, lanes):
    page.open(lanes)
    page.one(".chip[value=failed]").click()
    assert (page.rows(), page.one("#shown").text) == (["counts"], "1 of 4")
    page.one("#clear").click()
    Select(page.one("#tag")).select_by_value("nightly")
    assert page.rows() == ["installs"]
    page.one("#clear").click()
    page.press("/EXPECTED gpus")
    assert page.rows() == ["counts"]
    page.browser.refresh()
    assert page.rows() == ["counts"]
    page.press("/nothing")
    assert (page.rows(), page.one("#empty").text) == ([], "No result matches these filters.")


def test_a_note_is_told_once_with_its_scenarios(page, lanes):
    page.open(lanes)
    page.one("button[value=notes]").click()
    assert page.texts("#notes pre") == ["vram drifted"]
    assert len(page.texts("#notes .chip")) == 2


def test_an_outline_over_machines_is_one_line(page, write_run, result):
    statuses = {"h100-x8": "passed", "mi300x-x8": "timeout", "no-gpu": "passed"}
    rows = [result(f"GPUs of {m}", s, id="a", row=m, machine=m) for m, s in statuses.items()]
    page.open(write_run("out", rows))
    assert page.rows() == ["GPUs of …"]
    assert page.texts(".column") == ["mi300x-x8", "h100-x8", "no-gpu"]
    assert page.texts(".row .mark") == ["◔", "✓", "✓"]


def test_the_timeline_has_workers_and_gpus_and_zooms(page, write_run, result):
    results = [
        result("early", started=100, seconds=2, worker="1", gpus=("0",)),
        result("late", started=104, seconds=8, worker="2", gpus=("0", "10", "2")),
    ]
    page.open(write_run("out", results))
    page.one("button[value=timeline]").click()
    assert page.texts(".track > span")[1:] == ["worker 1", "worker 2", "GPU 0", "GPU 2", "GPU 10"]
    assert page.texts("#ticks span")[-1] == "12.0 s"
    gpu_0 = page.one(".track:nth-child(4) canvas")
    gpu_0.click()  # its middle: 6 s
    assert page.one("#detail h2").text == "late"
    ActionChains(page.browser).drag_and_drop_by_offset(gpu_0, 100, 0).perform()
    assert float(page.texts("#ticks span")[0].removesuffix(" s")) == pytest.approx(6, abs=0.2)


def test_ten_thousand_results_draw_only_what_is_in_sight(page, write_run, result):
    results = [result(f"s{n}", "error" if n == 7777 else "passed", line=n) for n in range(10_000)]
    page.open(write_run("out", results))
    assert page.rows()[:2] == ["s7777", "s0"]
    assert len(page.rows()) < 100
    page.browser.execute_script("arguments[0].scrollTop = 1e9", page.one("#grid"))
    WebDriverWait(page.browser, 20).until(lambda _: page.rows()[-1] == "s9999")
    Select(page.one("#order")).select_by_value("file")
    page.one("h1").click()
    page.press(Keys.ESCAPE + "nj")
    assert page.one("#detail h2").text == "s7778"
    WebDriverWait(page.browser, 20).until(lambda _: "s7778" in page.rows())


def test_a_run_with_no_results_says_so(page, write_run):
    page.open(write_run("out", []))
    assert page.one("h1").text.endswith("No scenario ran")


def test_hostile_text_stays_text_in_every_view(page, hostile_report):
    page.open(hostile_report)
    for view in ("lanes", "machines", "timeline", "notes"):
        page.one(f"button[value={view}]").click()
        assert "<script>window.hacked=1</script>" in "".join(page.texts(".view:not([hidden])"))
        assert (len(page.texts("script")), page.texts("img")) == (3, [])
    assert page.browser.execute_script("return window.hacked") is None
    output = next(text for text in page.texts("#detail pre") if text.startswith("printed"))
    for kept in ("a|b </script>", "]]> &amp;", "$results", r"\x00\x07\x1b[2J", r"\xff"):
        assert kept in output
