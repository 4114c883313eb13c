import shutil
from pathlib import Path
from urllib.parse import unquote, urlparse

import pytest
from playwright.sync_api import sync_playwright

DEMO_BOOK = Path(__file__).parents[2] / "book" / "_build" / "demo" / "html"
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
pytestmark = [
    pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on the PATH"),
    pytest.mark.xdist_group("built"),
]


@pytest.fixture(params=["demo", "awkward names"])
def book(request):
    if request.param != "demo":
        return next(request.getfixturevalue("built_compendium").root.glob("book/_build/*/html"))
    if not DEMO_BOOK.exists():
        pytest.skip("needs the demo book: run `make` first")
    return DEMO_BOOK


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-quic"])
        yield browser.new_context(offline=True, viewport={"width": 390, "height": 800}).new_page()
        browser.close()


def test_every_page_loads_without_errors_broken_links_or_external_requests(book, page):
    errors, anchors, links = [], set(), set()
    page.on(
        "request", lambda r: r.url.startswith(("file:", "data:", "blob:")) or errors.append(r.url)
    )
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    for path in sorted([*book.glob("*.html"), *book.glob("manual/*.html")]):
        page.goto(path.as_uri())
        page.evaluate(
            "Promise.all([...document.images].map(i => (i.loading = 'eager', i.decode())))"
        )
        if page.locator("table[id^=itables]").count():
            page.wait_for_selector(".dt-search input")
        assert page.evaluate("[...document.querySelectorAll('article img')].every(i => i.alt)"), (
            path
        )
        assert page.get_by_text("Simulated data: nothing").is_visible() == (book == DEMO_BOOK), path
        assert page.evaluate("window.ran") is None, path
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, path
        anchors |= {
            (path, x)
            for x in ["", *page.evaluate("[...document.querySelectorAll('[id]')].map(e => e.id)")]
        }
        links |= set(page.evaluate("[...document.links].map(a => a.href)"))
    local_urls = [urlparse(link) for link in links if link.startswith("file:")]
    targets = {(Path(unquote(url.path)), unquote(url.fragment)) for url in local_urls}
    assert not [x for x in targets - anchors if x[1] or not x[0].is_file()]
    assert not errors


def test_the_gene_lookup_lists_topics_and_suggests_genes_by_prefix(book, page):
    page.goto((book / "look_up_genes.html").as_uri())
    page.fill("#gene", "apoe" if book == DEMO_BOOK else "GENE5")
    rows = page.locator("#gene-result table").first.locator("tbody tr")
    assert rows.count() == page.evaluate("topicModels[0].topics.length")
    if book == DEMO_BOOK:
        assert rows.first.locator("td").first.inner_text() == "DAM"
    page.fill("#gene", "nothing")
    assert page.inner_text("#gene-result") == "No model has the gene nothing."
    page.fill("#gene", prefix := "Cx3c" if book == DEMO_BOOK else "gene")
    assert page.inner_text("#gene-result").startswith(f"No model has the gene {prefix}. These")


def test_search_links_to_the_gene_lookup_and_back_restores_its_query(book, page):
    gene = "Cx3cr1" if book == DEMO_BOOK else "gene5"
    page.goto(f"{(book / 'search.html').as_uri()}?q={gene.upper()}")
    page.get_by_role("link", name=f"See how much of {gene}").click()
    page.wait_for_selector("#gene-result table")
    page.fill("#gene", second_gene := "Apoe" if book == DEMO_BOOK else "gene6")
    page.goto((book / "index.html").as_uri())
    page.go_back()
    assert page.locator("#gene-result h3").first.inner_text().startswith(second_gene)


MIN_CONTRAST_SCRIPT = """() => {
  const parseColor = color => color.match(/[\\d.]+/g).map(Number);
  const getLuminance = color => parseColor(color).slice(0, 3)
    .reduce((sum, x, i) => sum + [0.2126, 0.7152, 0.0722][i] * (x / 255) ** 2.2, 0.05);
  const getBackground = e => {
    const color = getComputedStyle(e).backgroundColor;
    return parseColor(color)[3] === 0 ? getBackground(e.parentElement) : color;
  };
  const ratios = [...document.querySelectorAll("table.results :is(th, td)")]
    .map(e => getLuminance(getComputedStyle(e).color) / getLuminance(getBackground(e)));
  return Math.min(...ratios.map(ratio => Math.max(ratio, 1 / ratio)));
}"""
TABLES_RENDERED_SCRIPT = "!document.querySelector('[id^=itables]:not(.dt-container *, div)')"
OVERFLOWING_TABLES_SCRIPT = """[...document.querySelectorAll("table.results, table.table")]
  .filter(t => t.offsetWidth > t.closest(".output, section").offsetWidth + 1)
  .map(t => t.rows[0].innerText)"""


def test_desktop_dark_mode_tables_have_sufficient_contrast_and_no_overflow(book, page):
    page.set_viewport_size({"width": 1280, "height": 800})
    page.add_init_script("localStorage.setItem('mode', 'dark')")
    for path in sorted(book.glob("*.html")):
        page.goto(path.as_uri())
        page.wait_for_function(TABLES_RENDERED_SCRIPT)
        assert page.evaluate("document.documentElement.dataset.theme") == "dark"
        assert page.evaluate(MIN_CONTRAST_SCRIPT) >= 4.5, path
        assert not page.evaluate(OVERFLOWING_TABLES_SCRIPT), path


def test_overflowing_figures_have_a_scroll_hint_on_mobile(book, page):
    page.goto(sorted(book.glob("analyse-*.html"))[0].as_uri())
    page.wait_for_selector("figure .too-wide")
    page.set_viewport_size({"width": 1600, "height": 800})
    page.wait_for_function("!document.querySelector('figure .too-wide')")


def test_no_table_overflows_on_mobile(book, page):
    for path in sorted([*book.glob("*.html"), *book.glob("manual/*.html")]):
        page.goto(path.as_uri())
        page.wait_for_function(TABLES_RENDERED_SCRIPT)
        page.wait_for_function(f"!({OVERFLOWING_TABLES_SCRIPT}).length")
    page.goto((book / "index.html").as_uri())
    page.wait_for_selector("table.stacked td[data-heading='leading genes']")


def test_cards_are_in_the_contents_and_a_figure_anchor_scrolls_into_view(book, page):
    cards_path = sorted(book.glob("describe_topics-*.html"))[0]
    page.goto(cards_path.as_uri())
    assert page.locator(".bd-toc .toc-h3").count() == page.locator("dl.facts").count() > 1
    last_figure = page.locator("figure").last
    page.goto(f"{cards_path.as_uri()}#{last_figure.get_attribute('id')}")
    page.wait_for_timeout(1500)  # the page scrolls smoothly
    assert 0 < last_figure.bounding_box()["y"] < 800
    image = last_figure.locator("img")
    assert image.bounding_box()["width"] >= 0.69 * int(image.get_attribute("width"))


def test_the_chapter_menu_opens_on_mobile(book, page):
    page.goto((book / "index.html").as_uri())
    page.locator(".primary-toggle:visible").click()
    page.get_by_role("link", name="Look up a gene").first.click()
    assert page.url.endswith("look_up_genes.html")
