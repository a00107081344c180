"""Claims against documents, read by the real model."""

import pytest

from kgagent import Claim

BIOGRAPHY = """# Marie Curie

The family was poor. She was born in Warsaw in 1867.
She worked as a physicist. Her brother never lived in Paris.
"""
FILING = """Annual report

Halden Robotics, Inc. (the "Company") designs warehouse robots. We compete with Norvik Systems.

In 2021 we acquired Brill Optics. We do not own any factories. Revenue for the year was $42.5 million.
"""


def test_a_page_about_the_head_is_quoted_with_a_link(with_documents):
    verdict = with_documents(Marie_Curie=BIOGRAPHY).check("Marie Curie", "birthPlace", "Warsaw")
    (quote,) = verdict.evidence
    assert (verdict.verdict, quote.text) == ("supported", "She was born in Warsaw in 1867.")
    assert BIOGRAPHY[quote.start : quote.end] == quote.text
    assert quote.link.endswith("Marie%20Curie.md#L3")
    assert verdict.explanation == "“Marie Curie” says: “She was born in Warsaw in 1867”."


def test_only_a_rival_for_a_single_valued_relation_refutes(with_documents):
    agent = with_documents(Marie_Curie=BIOGRAPHY)
    verdict = agent.check("Marie Curie", "birthPlace", "Vienna")
    assert (verdict.verdict, verdict.suggestion) == ("refuted", ("Marie Curie", "birthPlace", "Warsaw"))
    for relation, tail in [("occupation", "chemist"), ("birthPlace", "Europe"), ("birthDate", "1867-11-07")]:
        assert agent.check("Marie Curie", relation, tail).verdict != "refuted"


def test_absence_never_refutes_however_many_pages_are_silent(with_documents):
    agent = with_documents(**{f"page{n}": f"Ann Lee is a poet. She wrote {n + 2} books." for n in range(9)})
    silent, unknown = agent.verify([("Ann Lee", "occupation", "pilot"), ("Bo Chen", "occupation", "pilot")])
    assert (silent.verdict, silent.reason) == ("uncertain", "no evidence")
    assert (unknown.probability, unknown.explanation) == (0.5, "No document was found that names Bo Chen.")


@pytest.mark.parametrize(
    ("triple", "outcome", "reason"),
    [
        (("Halden Robotics", "ACQUIRED", "Brill Optics"), "supported", "quoted"),
        (("Halden Robotics", "revenue", "42500000"), "supported", "quoted"),
        (("Brill Optics", "ACQUIRED", "Halden Robotics"), "refuted", "reversed"),
        (("Halden Robotics", "OWNS", "factories"), "refuted", "contradicted"),
        (("Halden Robotics", "revenue", "$24.5 million"), "refuted", "contradicted"),
        (("Norvik Systems", "ACQUIRED", "Brill Optics"), "uncertain", "no evidence"),
    ],
)
def test_we_is_the_company_that_files(with_documents, triple, outcome, reason):
    verdict = with_documents(filing=FILING).check(*triple)
    assert (verdict.verdict, verdict.reason) == (outcome, reason)


def test_we_is_not_the_town_in_a_dateline(with_documents):
    agent = with_documents(release="LIVONIA, Mich. — Stardock grew fast. We acquired Ironclad last year.")
    assert agent.check("Livonia", "acquired", "Ironclad").verdict == "uncertain"


def test_a_table_row_is_read_with_its_headers(with_documents):
    agent = with_documents(
        people="| Name | Born | City |\n|---|---|---|\n| Bohr | 1885 | Copenhagen |\n| Hahn | 1879 | Ulm |\n"
    )
    right, wrong = agent.verify([("Bohr", "born in", "1885"), ("Bohr", "born in", "1879")])
    assert (right.verdict, wrong.verdict) == ("supported", "refuted")
    assert right.evidence[0].text == "| Bohr | 1885 | Copenhagen |"
    assert "Name: Bohr; Born: 1885" in right.explanation


def test_a_claim_with_a_source_is_read_against_that_alone(with_documents):
    agent = with_documents(Marie_Curie=BIOGRAPHY, filing=FILING)
    claim = "Marie Curie", "born in", "Warsaw"
    assert agent.check(*claim, source="Marie Curie.md").verdict == "supported"
    verdict = agent.check(*claim, source="filing.md")
    assert (verdict.verdict, verdict.reason) == ("refuted", "not in source")


def test_copies_of_a_page_count_once(with_documents):
    text = "Ann Lee visited Oslo. She liked the fjord."
    once, thrice = with_documents(a=text), with_documents(a=text, b=text, c=text)
    claim = "Ann Lee", "lived in", "Oslo"
    assert once.check(*claim).probability == thrice.check(*claim).probability


def test_meaning_finds_a_passage_that_shares_no_word(with_documents):
    agent = with_documents(fumes="Bread needs yeast. Automobiles pollute the atmosphere.", tea="Tea is hot.")
    verdict = agent.check("cars", "contaminate", "air")
    assert [quote.text for quote in verdict.evidence] == ["Automobiles pollute the atmosphere."]
    assert verdict.probability > 0.5


PAPER = """# Aspirin and bleeding in older adults

Aspirin is a common painkiller. Here aspirin lowered fever. We found no link between aspirin and gout.

## Safety

The drug is contraindicated in haemophilia. Warfarin inhibits VKORC1.
"""
REPORT = """# Acme Tools

Acme Tools makes anvils.

## Leadership

Ann Lee has served as chief executive since 2019, when she succeeded Bob Roe. Bolt Ltd is based in Leeds.
"""


def test_a_source_need_not_repeat_its_subject(with_documents):
    agent = with_documents(paper=PAPER, report=REPORT)
    drug = agent.check("Aspirin", "CONTRAINDICATED_IN", "haemophilia", source="paper.md")
    assert drug.verdict == "supported"
    assert [quote.text for quote in drug.evidence] == ["The drug is contraindicated in haemophilia."]
    assert agent.check("Ann Lee", "CEO_OF", "Acme Tools", source="report.md").verdict == "supported"


def test_what_a_source_says_of_others_is_not_put_on_its_subject(with_documents):
    agent = with_documents(paper=PAPER, report=REPORT)
    claims = [
        Claim("Aspirin", "INHIBITS", "VKORC1", source="paper.md"),
        Claim("Acme Tools", "SUCCEEDED", "Bob Roe", source="report.md"),
        Claim("Acme Tools", "BASED_IN", "Leeds", source="report.md"),
    ]
    assert "supported" not in [one.verdict for one in agent.verify(claims)]
