import math
from dataclasses import replace

import numpy as np
import pytest
from markdown_it import MarkdownIt

from kgagent.claims import Claim
from kgagent.errors import InputError
from kgagent.report import record, write_report, writing
from kgagent.report.estimate import Evidence
from kgagent.verdicts import Quote, Verdict


@pytest.fixture
def markdown(tmp_path):
    def markdown(verdicts, about=None, **options):
        write_report(tmp_path / "report.md", verdicts, about=about or {}, **options)
        return (tmp_path / "report.md").read_text("utf-8")

    return markdown


def test_markdown_says_what_the_page_does(markdown, verdicts, lookups):
    lines = markdown(iter(verdicts), {"Graph": "version 3"}, **lookups).splitlines()
    assert {
        "4 claims: 1 refuted, 1 uncertain, 1 supported, 1 not read.",
        "| born in | 1 | 1 | 1 | 3 |",
        "Of 3 labelled claims, 33% are false. Accuracy is 100%, and calibration error 0.083.",
        "### Row 3: Marie Curie · born in · Łódź",
        "- Quote (supports) from [curie.md](https://example.org/%28a%29): “She was born in Warsaw.”",
        "  - Poland · contains · Warsaw",
        "- Log-odds: graph +1.00, text +2.48",
        "- Graph: version 3",
    } <= set(lines)


def test_users_text_stays_text_in_markdown(markdown, hostile):
    blocks = MarkdownIt().enable("table").parse(markdown(**hostile))
    inline = [token for block in blocks for token in block.children or ()]
    kinds = {token.type for token in [*blocks, *inline]}
    assert not kinds & {"html_block", "html_inline", "image", "em_open"}
    assert [token.attrs["href"][:20] for token in inline if token.type == "link_open"] == [
        "https://example.org/"
    ] * 2
    assert blocks[1].children[0].content == " ".join(hostile["title"].split())
    assert sum(block.tag == "h1" for block in blocks) == 2


def test_a_long_report_lists_the_least_probable_and_counts_all(markdown, verdicts, monkeypatch):
    monkeypatch.setitem(writing.MOST_CLAIMS, ".md", 3)
    text = markdown(verdicts * 2)
    assert "8 claims: 2 refuted" in text and "Only 3 of 8 are listed." in text
    assert [line[8] for line in text.splitlines() if line.startswith("### ")] == list("483")


def test_a_failed_report_leaves_the_old_one(markdown, verdicts, tmp_path):
    assert "0 claims." in markdown([])
    with pytest.raises(ZeroDivisionError):
        markdown(verdicts, context=lambda quote: 1 / 0)
    assert "0 claims." in (tmp_path / "report.md").read_text("utf-8")
    for name, remedy in ("report.pdf", "Change the extension"), ("missing/report.html", "no folder"):
        with pytest.raises(InputError, match=remedy):
            write_report(tmp_path / name, verdicts, about={})


def test_context_comes_only_from_the_text_that_was_quoted(verdicts):
    (stale,) = record(verdicts[0], context=lambda quote: "A new text, long enough to slice. " * 9)["evidence"]
    assert (stale["before"], stale["after"]) == ("", "")
    text = "before " * 50 + "Quoted." + " after" * 50
    own = replace(verdicts[0], claim=Claim("a", "b", "c", text=text))
    (quote,) = record(replace(own, evidence=(Quote(None, 350, 357, "Quoted.", None, "supports"),)))[
        "evidence"
    ]
    assert set(quote["before"].split()) == {"…", "before"} and set(quote["after"].split()) == {"after", "…"}


def estimate(log_ratios, prior=0.0):
    evidence = Evidence()
    for ratio in log_ratios:
        probability = 1 / (1 + math.exp(-ratio - prior))
        evidence.add(
            Verdict(Claim("a", "b", "c"), "uncertain", probability, "weak evidence", "", (), {"prior": prior})
        )
    return evidence.wrong()


@pytest.mark.parametrize("prior", [0.0, 2.0])
@pytest.mark.parametrize("rate", [0.03, 0.3, 0.8])
def test_the_estimate_finds_the_batchs_own_rate_whatever_the_prior(rate, prior):
    # Scores drawn from N(±2, 2²) are their own log-likelihood ratios.
    ratios = np.random.default_rng(0).normal(np.where(np.arange(3000) < 3000 * rate, -2, 2), 2)
    share, low, high = estimate(ratios, prior)
    assert share == pytest.approx(rate, abs=0.02) and low < rate < high < low + 0.3


def test_no_evidence_gives_no_estimate_and_sure_evidence_an_exact_one():
    assert estimate([0] * 500) is None and estimate([]) is None
    assert estimate([-9, 9, 9, 9]) == (0.25, 0.25, 0.25)
