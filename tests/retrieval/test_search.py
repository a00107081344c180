import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kgagent_retrieval import Document, Library, RetrievalError, keywords

FILLER = "\n\n" + "The weather stayed mild for many weeks. " * 30 + "\n\n"


def put(library, **texts):
    library.put(Document(id, None, None, text) for id, text in texts.items())


def ids(passages):
    return [passage.document.id for passage in passages]


def test_passages_that_name_both_entities_come_first(library):
    put(
        library,
        words="Born, born and born again.",
        one="Marie Curie was born, and Marie Curie was born early.",
        apart=f"Marie Curie was a physicist.{FILLER}She was born in Warsaw.",
        both="😀 The long life of Maria Salomea Skłodowska began, as it happens, in Warszawa.",
    )
    entities = [["Marie Curie", "Maria Sklodowska"], ["Warsaw (city)", "Warszawa"]]
    found = library.search("Marie Curie was born in Warsaw", entities=entities)
    assert ids(found) == ["both", "apart", "apart", "one", "words"]
    assert [int(passage.score) for passage in found] == [3, 2, 2, 1, 0]
    assert all(passage.text == passage.document.text[passage.start : passage.end] for passage in found)


def test_a_title_heading_or_header_counts_for_the_text_below(library):
    rows = "".join(f"| Person{number} | Town{number} |\n" for number in range(200))
    text = f"## Youth{FILLER}She lived in Warsaw.\n\n## Staff\n| Name | Birthplace |\n|-|-|\n{rows}"
    library.put([Document("a", "Marie Curie", None, text)])
    for entities, quote in (
        ([["Curie"], ["Youth"], ["Warsaw"]], "Warsaw"),
        ([["Birthplace"], ["Town150"]], "150"),
    ):
        best = library.search("", entities=entities)[0]
        assert best.score > 3 and quote in best.text and best.title == "Marie Curie"


def test_a_search_stays_within_the_given_documents(library):
    put(library, a="Red apples.", b="Green apples.", c="Sour apples.")
    assert sorted(ids(library.search("apples", within=["c", "a"]))) == ["a", "c"]
    assert ids(library.search("apples", within=["b", "unknown"])) == ["b"]
    assert library.search("apples", within=[]) == library.search("apples", within=["unknown"]) == []


@pytest.mark.parametrize(
    ("text", "other", "name"),
    [
        ("居里夫人出生于华沙。", "沙漠中的华人。", "华沙"),
        ("キュリーはワルシャワで生まれた。", "シャワーを浴びた。", "ワルシャワ"),
        ("他在IBM工作。", "他在工作。", "ibm"),
        ("퀴리는 바르샤바에서 태어났다.", "바르게 살자.", "바르샤바"),
        ("เธอเกิดที่วอร์ซอ", "เธออยู่ที่ปารีส", "วอร์ซอ"),
        ("वह दिल्ली में रहती है।", "वह दाल लाई।", "दिल्ली"),
        ("Она жила в ВАРШАВЕ.", "Она жила.", "варшаве"),
        ("Jean-Paul's ﬁrst stay in Łódź.", "Paul stayed.", "Lodz"),
        ("She liked The Who.", "She liked them.", "The Who"),
    ],
)
def test_names_are_found_in_any_script(library, text, other, name):
    put(library, other=other, right=text)
    assert ids(found for found in library.search("", entities=[[name]]) if found.score >= 1) == ["right"]
    assert ids(library.search(name))[0] == "right"


def test_copies_count_once_and_crowd_nothing_out(library):
    page = "Curie was born in Warsaw in 1867. Her father taught physics at a school there."
    put(library, **{f"copy{number}": f"{page} Visitor {number}." for number in range(50)})
    put(
        library,
        noted=page.upper().replace(".", ".[1]"),
        own="Warsaw, and a great deal else, shaped Curie. " * 2,
    )
    found = library.search("born", entities=[["Curie"], ["Warsaw"]], limit=3)
    assert len(found) == 2 and "own" in ids(found)


def test_pages_that_differ_in_the_fact_are_no_copies(library):
    page = "This filing follows the usual form. Nothing in it is advice. Acme earned {} million."
    put(library, a=page.format(5), b=page.format(6))
    assert len(library.search("Acme earned 5 million")) == 2


def test_common_words_are_searched_last_but_still_found(library, monkeypatch):
    monkeypatch.setattr(keywords, "_COMMON", 2)
    put(library, a="Red apples.", b="Green apples.", c="A quince.")
    assert ids(library.search("apples quince")) == ["c", "a", "b"]


@settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.sampled_from(['"', "*", " OR ", "NEAR(", "body:", "\0", "\ud800"]) | st.text()).map("".join)
)
def test_no_character_is_an_operator(library, noise):
    put(library, a="Apples.")
    assert ids(library.search(f"apples {noise}", entities=[[noise], [noise, "apples"]])) == ["a"]


def test_dense_search_finds_a_paraphrase_and_ignores_its_cache(library):
    put(library, rain="It rained all week.", tax="Taxes fell.", wed="The physician wed her sweetheart.")
    assert library.search("doctor marries") == []
    library.similarities("warm part of the cache", ["Taxes fell.", "A much longer text than the rest. " * 9])
    partly_cached = library.search("doctor marries", dense=True)
    assert ids(partly_cached)[0] == "wed"

    library.close()
    (library.folder / "vectors.sqlite").unlink()
    assert library.search("doctor marries", dense=True) == partly_cached
    with Library(library.folder, encoder=library._vectors._name) as reopened:
        reopened._vectors._encode = None
        assert reopened.search("doctor marries", dense=True) == partly_cached


def test_a_folder_that_is_no_encoder_says_so(tmp_path):
    with Library(encoder=str(tmp_path)) as library, pytest.raises(RetrievalError, match="cannot be loaded"):
        library.similarities("a", ["b"])
