import pytest

from tests.report.conftest import browser  # noqa: F401

api = pytest.importorskip("playwright.sync_api")
expect = api.expect
expect.set_options(timeout=60_000)

MARKUP = "<img src=x onerror=alert(1)>"
CLAIMS = f"head,relation,tail\nLyon,continent,Europe\nAlbert Einstein,born in,Vienna\n{MARKUP},born in,Rome\n"
TOKEN = "0123456789abcdef"


@pytest.fixture
def visit(browser, serve):  # noqa: F811
    """Open the page. A script error, a broken policy or a request to another site fails the test."""
    page, faults = browser.new_page(), []
    page.set_default_timeout(60_000)
    page.on("pageerror", faults.append)
    page.on("console", lambda line: line.type != "error" or "status of 4" in line.text or faults.append(line))
    page.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
    page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else faults.append(dialog))

    def open(path, **terms):
        page.goto(str(serve(**terms).base_url.join(path)))
        return page

    yield open
    page.close()
    assert faults == []


def upload(page):
    page.set_input_files("#file", {"name": "claims.csv", "mimeType": "text/csv", "buffer": CLAIMS.encode()})
    expect(page.locator(".row")).to_have_count(3)


def test_chat_completes_checks_and_asks_before_writing(visit, agent):
    page = visit("/")
    page.fill("#line", "Was Albert Ein")
    expect(page.locator("#hints .name")).to_have_text(["Albert Einstein"])
    page.keyboard.press("Tab")
    page.keyboard.insert_text(" born in Vienna?")
    page.keyboard.press("Enter")
    expect(page.locator("#transcript .kg-badge")).to_have_text("refuted")
    page.fill("#line", f"Metz{MARKUP} | located in | France")
    page.keyboard.press("Enter")
    expect(page.locator("#transcript .kg-triple").last).to_contain_text(MARKUP)
    page.get_by_role("button", name="Accept it").click()
    expect(page.locator(".question")).to_be_visible()
    page.reload()
    assert agent.version == 1
    page.get_by_role("button", name="Yes").click()
    expect(page.locator("#status")).to_contain_text("version 2")


def test_each_tab_has_its_own_conversation(visit):
    page = visit("/")
    page.fill("#line", "Lyon | continent | Europe")
    page.keyboard.press("Enter")
    expect(page.locator("#transcript .kg-badge")).to_have_count(1)
    with page.context.browser.new_page() as other:
        other.goto(page.url)
        other.fill("#line", "why?")
        other.keyboard.press("Enter")
        expect(other.locator("#transcript")).to_have_text("why?Check a claim first.")


def test_a_file_is_checked_downloaded_accepted_and_taken_back(visit, agent):
    page = visit("/#files")
    upload(page)
    expect(page.locator(".row").last).to_contain_text(MARKUP)
    page.get_by_role("button", name="1 refuted").click()
    expect(page.locator(".row")).to_have_count(1)
    page.click(".row summary")
    expect(page.locator(".row .kg-explanation")).to_contain_text("Ulm")
    with page.expect_download() as download:
        page.get_by_role("button", name="Supported rows").click()
    assert download.value.path().read_text() == "head,relation,tail\nLyon,continent,Europe\n"
    page.get_by_role("button", name="Accept supported").click()
    expect(page.locator("#notice")).to_contain_text("1 fact added")
    page.get_by_role("link", name="History").click()
    page.get_by_role("button", name="Restore").click()
    expect(page.locator(".entry").first).to_contain_text("to version 1")
    assert agent.diff(1, 3).added == []


def test_review_by_keyboard(visit, agent):
    page = visit("/#files")
    upload(page)
    page.get_by_role("button", name="Review").click()

    def press(key, left):
        page.keyboard.press(key)
        expect(page.locator("#left")).to_have_text(left)

    expect(page.locator("#left")).to_have_text("3 left")
    expect(page.locator("#next")).to_contain_text(MARKUP)
    press("a", "2 left")
    press("u", "3 left")
    assert agent.check(MARKUP, "born in", "Rome").verdict == "uncertain"
    page.keyboard.press("e")
    page.keyboard.type("Madras")
    press("Enter", "2 left")
    press("s", "1 left")
    press("r", "")
    expect(page.locator("#next")).to_contain_text("Nothing is left")
    assert [agent.check(MARKUP, "born in", city).reason for city in ("Rome", "Madras")] == [
        "rejected",
        "in graph",
    ]
    assert [version.kind for version in agent.log()] == ["init", "accept", "rollback", "accept", "accept"]


def test_the_reference_asks_for_the_token_and_can_try_a_route(visit):
    page = visit("/docs", token=TOKEN)
    for token in "wrong", TOKEN:
        page.fill("#token", token)
        page.keyboard.press("Enter")
        expect(page.locator("#notice")).to_contain_text("not the server’s token")
    expect(page.locator("#status")).to_contain_text("version 1")
    route = page.locator(".route").first
    route.locator("summary").click()
    route.get_by_role("button", name="Send").click()
    expect(route.locator("pre")).to_contain_text('"head": "Marie Curie"')
