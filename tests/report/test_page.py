import pytest

from kgagent.report import Section, verdict_html, write_report
from kgagent_retrieval import Library, link, sentences


@pytest.fixture
def show(page, tmp_path):
    def show(verdicts, about=None, **options):
        write_report(tmp_path / "report.html", verdicts, about=about or {}, **options)
        page.goto((tmp_path / "report.html").as_uri())

    return show


def rows(page):
    return [int(row) for row in page.locator("#rows .row").all_inner_texts()]


def open_all(page):
    for summary in page.locator("summary").all():
        summary.click()
    page.locator("details:last-child .kg-verdict").wait_for(state="attached")


def test_claims_are_searched_sorted_and_filtered(page, show, verdicts, lookups):
    show(verdicts, **lookups)
    assert rows(page) == [4, 3, 2, 1]
    page.click("[data-sort=probability]")
    assert rows(page) == [1, 2, 3, 4]
    page.click("[data-sort=claim]")
    assert rows(page) == [4, 3, 2, 1]
    for words, expected in [("EMILE", [4]), ("curie was born", [1]), ("q4", [3]), ("nobody", [])]:
        page.fill("#search", words)
        assert rows(page) == expected
    page.click("#clear")
    page.select_option("[name=verdict]", "uncertain")
    assert rows(page) == [2]
    page.click("[data-field=source][data-value='other.md']")
    assert rows(page) == [3]


def test_a_claim_opens_to_its_evidence(page, show, verdicts, lookups):
    show(verdicts, {"Graph": "version 3"}, **lookups)
    open_all(page)
    _, refuted, uncertain, supported = page.locator("details").all()
    assert (
        supported.locator("blockquote").inner_text() == "😀 A physicist. She was born in Warsaw. She moved."
    )
    assert supported.locator("mark").inner_text() == "She was born in Warsaw."
    assert supported.locator("a").get_attribute("href") == "https://example.org/(a)"
    assert supported.locator(".kg-figure").all_inner_texts() == ["50% → 73%", "73% → 97%"]
    assert uncertain.locator(".kg-node").all_inner_texts() == ["Marie Curie", "Warsaw", "Poland"]
    assert uncertain.locator(".kg-backward, .kg-claimed").all_inner_texts() == ["contains", "claim: born in"]
    assert refuted.locator("figure .kg-triple").all_inner_texts() == [
        "Marie Curie born in Warsaw",
        "Curie born in Paris",
    ]
    assert page.locator(".plot circle").count() == 3 and "version 3" in page.inner_text(".about")


def test_users_text_stays_text(page, show, hostile):
    show(**hostile)
    open_all(page)
    assert page.text_content("h1") == page.text_content("mark") == page.text_content("td") == hostile["title"]
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    assert page.evaluate("[...document.links].map((link) => link.protocol)") == ["https:", "https:"]


def test_long_names_fit_a_phone(page, show, verdicts):
    page.set_viewport_size({"width": 360, "height": 700})
    show(
        verdicts,
        {"x" * 99: "y" * 99},
        names=lambda id: id * 200,
        sections=[Section("a", "bcdefg", ["hijklm"])],
    )
    open_all(page)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_rows_come_a_page_at_a_time_but_all_print(page, show, verdicts):
    show(verdicts * 40)
    assert len(rows(page)) == 50
    page.click("#more")
    assert len(rows(page)) == 100
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert len(rows(page)) == 160


def test_a_diff_has_tables_and_no_claims(page, show):
    show([], title="Version 1 to 2", sections=[Section("Added", ["Head", "Until"], [["Lyon", None]])])
    assert page.locator("td").all_inner_texts() == ["Lyon", ""] and "claim" not in page.inner_text("main")


@pytest.mark.parametrize("scripts", [True, False])
def test_a_notebook_card_works_with_or_without_scripts(browser, verdicts, hostile, lookups, scripts):
    page = browser.new_page(java_script_enabled=scripts, offline=True)
    page.set_content(verdict_html(verdicts[0], **lookups) + verdict_html(hostile["verdicts"][0]))
    assert "Marie Curie" in page.inner_text("body") and "A page says so." in page.inner_text("body")
    assert (page.locator("mark").count(), page.locator("img").count()) == (3 * scripts, 0)
    page.close()


def test_a_browser_scrolls_to_each_quote_of_a_page(page, tmp_path):
    blocks = [
        "<p>Jean-Paul, of R&amp;D, was <b>born</b> in\n Łódź.<sup>[1]</sup>",
        "<p>The same five words open this sentence, which is long enough to be quoted by its two ends.",
        "<p>The same five words open that sentence, which is long enough to be quoted by its two ends.",
        "<table><tr><th>Born<td>1867<br>Warsaw</table>",
        "<ul><li>居里夫人出生于华沙。</ul>",
    ]
    spaced = (
        f"<div style='height: 3000px'></div><div id=q{at}>{block}</div>" for at, block in enumerate(blocks)
    )
    (tmp_path / "a.html").write_text("<meta charset=utf-8>" + "".join(spaced), "utf-8")
    with Library(encoder="") as library:
        library.add(tmp_path / "a.html")
        (document,) = library
    spans = sentences(document.text)
    assert len(spans) == len(blocks)
    for at, span in enumerate(spans):
        page.goto("about:blank")
        page.goto(link(document, *span))
        page.wait_for_function(f"Math.abs(q{at}.getBoundingClientRect().top) < innerHeight", timeout=10_000)
