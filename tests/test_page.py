"""What a reader does with report.html, in a real browser."""

import io
import re
import shutil
from xml.etree import ElementTree

import pandas as pd
import pytest
from conftest import AWKWARD
from playwright.sync_api import sync_playwright
from pypdf import PdfReader

import cellkin as ck
from cellkin.pl import cells
from cellkin.report import arrays
from cellkin.report import page as page_module

ALPHA, BETA = AWKWARD["alpha"], AWKWARD["beta"]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_page(browser):
    """Open a report alone, without the files beside it. Any error, dialog or request fails the test."""
    faults, context = [], browser.new_context(offline=True, viewport={"width": 1400, "height": 900})

    def opened(folder):
        (alone := folder / "alone").mkdir(exist_ok=True)
        address = (alone / "report.html").as_uri()
        shutil.copy(folder / "report.html", alone)
        page = context.new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda fault: faults.append(fault))
        page.on(
            "request", lambda r: r.url.startswith(("data:", "blob:", address)) or faults.append(r)
        )
        page.goto(address)
        page.wait_for_selector("body[data-ready]")
        return page

    yield opened
    context.close()
    assert faults == []


@pytest.fixture
def page(open_page, report_folder):
    return open_page(report_folder)


def drawing(page):
    return page.evaluate("document.querySelector('canvas').toDataURL()")


def column(page, table, name):
    return page.locator(f"#{table} td.{name}").all_inner_texts()


def search(page, text):
    page.fill("#search", text)
    page.press("#search", "Enter")


def test_it_opens_with_the_answer_the_account_and_the_methods(page, joint):
    assert re.search(
        r"Of the \d+ human types.* no counterpart \(acinar", page.inner_text("#answer")
    )
    assert "the 'human' atlas" in page.inner_text("#inputs")
    methods = page.inner_text("#methods")
    assert all(
        part in methods for part in (ck.__version__, "human (727 cells)", "for 3 rounds", "“odd”")
    )
    scores = ck.tl.type_scores(joint).query("type_a == type_b == 'endothelial'").iloc[0]
    row = page.locator("#matches tr", has=page.locator("td.type", has_text="endothelial")).first
    assert [
        row.locator(f".{name}").inner_text() for name in ("score_out", "score_back", "probability")
    ] == [f"{scores[name]:.2f}" for name in ("score_ab", "score_ba", "probability")]
    assert any(text.startswith("≤") for text in column(page, "type_scores", "q_value"))


def test_a_match_shows_in_every_view_and_survives_a_reload(page):
    before = drawing(page)
    page.locator("#gene_pairs .more").click()
    for label, genes in [(ALPHA, "GCG / Gcg"), (BETA, f"INS / {AWKWARD['Ins2']}")]:
        page.locator("#type_scores tbody a", has_text=label).first.click()
        assert genes in page.inner_text("#details")
        assert page.locator("#gene_pairs td.symbol_a").first.inner_text() == genes.split()[0]
    shown = drawing(page)
    page.reload()
    page.wait_for_selector("body[data-ready]")
    assert before != shown == drawing(page)
    assert page.locator("#matches tr.current").count() == 2
    assert page.locator("#heatmap .current circle").count() == 1
    assert all(BETA in text for text in column(page, "species_differences", "pair"))
    page.go_back()
    assert ALPHA in page.inner_text("#chosen")


def test_every_awkward_label_can_be_chosen_and_stays_text(page):
    for label in AWKWARD.values():
        search(page, label)
        assert label in page.inner_text("#details")
    assert page.locator("img").count() == 0


def test_a_gene_is_found_in_any_case_with_its_homologs(page, joint):
    search(page, "gcg")
    homolog = ck.tl.homologs(joint, "GCG").iloc[0]
    assert f"{homolog['bit_score']:.1f}".removesuffix(".0") in page.inner_text("#details table")
    assert f"{homolog['correlation']:.2f}" in page.inner_text("#details table")
    assert page.locator("#details svg a").first.text_content() == ALPHA
    assert "GCG (human) and Gcg (mouse)" in page.inner_text("#colored")
    assert set(column(page, "gene_pairs", "symbol_a")) == {"GCG"}
    page.fill("#search", "no such name")
    assert "No type or gene" in page.inner_text("#found")


def test_a_program_and_a_family_can_be_chosen(page):
    page.fill("#programs input", "PRSS1 acinar")
    page.locator("#programs td.program a").first.click()
    assert "human only" in page.inner_text("#details")
    assert page.input_value("#coloring") == "program"
    page.locator("#families tr", has_text="endothelial").first.locator("td.family a").click()
    assert all("endothelial" in text for text in column(page, "gene_pairs", "pair"))
    assert page.input_value("#coloring") == "type"


def test_cells_are_coloured_split_zoomed_hovered_and_clicked(page):
    drawings = {drawing(page)}
    for name in ("species", "confidence", "alignment"):
        page.select_option("#coloring", name)
        drawings.add(drawing(page))
    page.check("#split")
    drawings.add(whole := drawing(page))
    for key in ("+", "ArrowLeft"):
        page.press("canvas", key)
        drawings.add(drawing(page))
    page.click("#zoom-reset")
    assert (len(drawings), drawing(page)) == (7, whole)
    spot = page.evaluate("""() => {
        const canvas = document.querySelector("canvas"), { width, height } = canvas;
        const pixels = new Uint32Array(canvas.getContext("2d").getImageData(0, 0, width, height).data.buffer);
        const place = pixels.findIndex((p, n) => n > 30 * width && n % width > 9 && n % width < width / 2 - 9 && p !== 0xffffffff);
        return { x: place % width, y: Math.floor(place / width) };
    }""")
    page.click("canvas", position=spot)
    assert page.inner_text("#tip").split(" (human): ")[0] in page.inner_text("#chosen")


def test_tables_sort_filter_and_say_when_they_are_cut(page, report_folder):
    table = pd.read_csv(report_folder / "gene_pairs.csv")
    assert page.inner_text("#gene_pairs .count") == f"15 of {len(table):,} rows"
    for first in (table["correlation"].max(), table["correlation"].min()):
        page.click("#gene_pairs th >> text=Correlation")
        assert float(column(page, "gene_pairs", "correlation")[0]) == pytest.approx(
            first, abs=0.006
        )
    page.fill("#gene_pairs input", "plvap")
    assert set(column(page, "gene_pairs", "symbol_a")) == {"PLVAP"}


def test_tables_and_figures_download(page, report_folder):
    def saved(selector):
        with page.expect_download() as waiting:
            page.click(selector)
        return waiting.value.suggested_filename, waiting.value.path().read_bytes()

    for path in report_folder.glob("*.csv"):
        assert saved(f"#{path.stem} .download") == (path.name, path.read_bytes())
        page.wait_for_timeout(120)  # Chromium drops more than ten downloads a second
    assert saved("#map .save")[1].startswith(b"\x89PNG")
    assert BETA in set(ElementTree.fromstring(saved("#heatmap .save")[1]).itertext())


def test_it_works_by_keyboard(page):
    page.keyboard.press("Tab")
    page.keyboard.type("endo")
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    assert "endothelial (mouse)" in page.inner_text("#chosen")
    page.locator("#type_scores tbody a").first.press("Enter")
    assert page.evaluate("document.activeElement.closest('section').id") == "type_scores"


@pytest.mark.parametrize("width", [400, 1024, 1200])
def test_nothing_is_cut_off_or_broken_into_letters(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    search(page, "INS")
    page.click("text=Show everything")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate(
        "[...document.querySelectorAll('#sections td')].every((cell) => cell.getBoundingClientRect().right <= cell.closest('section').getBoundingClientRect().right + 1)"
    )
    assert (
        page.locator("#matches td.type", has_text="activated_stellate").first.bounding_box()[
            "width"
        ]
        > 90
    )


def test_every_verdict_and_match_reaches_the_printed_page(open_page, joint, tmp_path):
    many = joint.copy()
    many.obs["fine"] = many.obs["cell_type"].astype(str).str[:4] + [
        f"x{n % 7}x" for n in range(many.n_obs)
    ]
    tables = ck.report.write(many, tmp_path, "fine")
    text = re.sub(
        r"\s",
        "",
        "".join(
            one.extract_text() for one in PdfReader(io.BytesIO(open_page(tmp_path).pdf())).pages
        ),
    )
    assert len(tables["matches"]) > 100
    for row in tables["matches"].itertuples():
        assert f"{row.type}{row.species}{row.n_cells}{row.verdict.replace(' ', '')}" in text
    for row in tables["type_scores"].query("match").itertuples():
        assert f"{row.type_a}human{row.type_b}mouse" in text
    assert f"15of{len(tables['gene_pairs']):,}rows" in text


def test_a_large_result_is_sampled_and_says_so(open_page, joint, tmp_path, monkeypatch):
    monkeypatch.setattr(cells, "MAX_POINTS", 400)
    monkeypatch.setattr(arrays, "MAX_VALUES", 1)
    monkeypatch.setattr(page_module, "MAX_ROWS", 500)
    ck.report.write(joint, tmp_path)
    page = open_page(tmp_path)
    assert f"sample of 400 of the {joint.n_obs:,} cells" in page.inner_text("#map")
    assert f"holds 500 of all {joint.n_obs:,}" in page.inner_text("#cells .count")
    assert "beside this page" in page.inner_text("#cells .download")
    search(page, "GCG")
    assert "shown as the mean of each type" in page.inner_text("#colored")
    drawn = joint.obs.iloc[
        cells.drawn_cells(ck.tl.comparison.as_comparison(joint), range(joint.n_obs))
    ]
    assert (drawn["cell_type"] == "epsilon").sum() == 3
