import shutil

import pytest

from kgagent.claims import Claim
from kgagent.report import Section
from kgagent.verdicts import Conflict, Quote, RulePath, Verdict

TEXT = "# Curie\n\n😀 A physicist. She was born in Warsaw. She moved.\n\nAnother paragraph."
NAMES = {"Q1": "Marie Curie", "Q2": "Warsaw", "Q3": "Poland", "Q4": "Łódź", "P1": "born in", "P2": "contains"}


@pytest.fixture
def lookups():
    return {"names": lambda id: NAMES.get(id, id), "context": lambda quote: TEXT}


@pytest.fixture
def verdicts():
    start = TEXT.index("She was")
    quote = Quote(
        "curie.md", start, start + 23, "She was born in Warsaw.", "https://example.org/(a)", "supports"
    )
    path = RulePath("born in(X, Y) ← …", 0.8, 12, (("Q3", "P2", "Q2"), ("Q1", "P1", "Q2")))
    conflict = Conflict("single-valued", (("Q1", "P1", "Q2"),))
    return [
        Verdict(
            Claim("Q1", "P1", "Q2", source="curie.md", label=True),
            *("supported", 0.97, "quoted", "A page says so.", (quote,), {"graph": 1.0, "text": 2.476}),
            linked=("Q1", "P1", "Q2"),
        ),
        Verdict(
            Claim("Q1", "P1", "Q3", label=True),
            *("uncertain", 0.8, "weak evidence", "A rule hints at it.", (path,), {"graph": 1.386}),
            linked=("Q1", "P1", "Q3"),
        ),
        Verdict(
            Claim("Q1", "P1", "Q4", source="other.md", label=False),
            *("refuted", 0.02, "contradicted", "She has a birthplace.", (conflict,), {"graph": -3.892}),
            suggestion=("Q1", "P1", "Q2"),
            linked=("Q1", "P1", "Q4"),
            rivals=(("Curie", "born in", "Paris"),),
        ),
        Verdict(Claim("Émile", "wrote", ""), "error", None, "bad input", "Line 5 has no tail."),
    ]


@pytest.fixture
def hostile():
    """A report's arguments, with markup in every place where users' text goes."""
    text = "</script><!--<script>\"'><img src=x onerror=document.title=1>{{ 7 }} [a](javascript:a) | *b*\n# c"
    triple = (text,) * 3
    evidence = (
        Quote(text, 0, len(text), text, "javascript:document.title=1", "supports"),
        Quote(text, 0, len(text), text, f"https://example.org/{text}", "refutes"),
        RulePath(text, 0.5, 1, (triple,)),
        Conflict(text, (triple,)),
    )
    verdicts = [
        Verdict(
            Claim(text, text + end, text, text, text, text + end, text + end, text, text, statement=text),
            *("refuted", 0.01, "contradicted", text, evidence, {text: -4.6}, triple),
            rivals=(triple,),
        )
        for end in "12"
    ]
    section = Section(text, [text], [[text]], text)
    return {"verdicts": verdicts, "about": {text: text}, "sections": [section], "title": text}


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Needs chromium on the PATH.")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """An offline page. A script error, or a request for anything but the page itself, fails the test."""
    page = browser.new_page(offline=True)
    faults = []
    page.on("pageerror", faults.append)
    page.on("console", faults.append)
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request))
    yield page
    page.close()
    assert faults == []
