import gzip

import pytest

from kgagent_retrieval import RetrievalError, readers, sentences


def read(document):
    return [document.outline.read(*span) for span in sentences(document.text)]


def test_a_folder_of_every_kind(library, write, pdf, tmp_path):
    write("docs/Niels_Bohr.txt", "\ufeffBohr was Danish.\r\nHe sailed.")
    write("docs/deep/curie.MD", "---\ntitle: 'Marie Curie'\n---\n# Life\nBorn in Warsaw.")
    write("docs/page.html", "<title>Lise Meitner - Site</title><h1>Lise Meitner</h1><p>Born in Vienna.")
    write("docs/paper.pdf", pdf(["Fermi built a pile."]))
    write(
        "docs/more.jsonl.gz", gzip.compress(b'{"id": 7, "Title": "Dirac", "text": "Quiet."}\n\n{"text": "x"}')
    )
    write("docs/page_files/logo.PNG", "An image.")
    write("docs/.git/notes.txt", "Hidden.")

    assert str(library.add(tmp_path / "docs")) == "6 added, 0 updated, 0 unchanged, 0 skipped"
    assert {document.id: document.title for document in library} == {
        "7": "Dirac",
        "Niels_Bohr.txt": "Niels Bohr",
        "deep/curie.MD": "Marie Curie",
        "more.jsonl.gz:3": None,
        "page.html": "Lise Meitner",
        "paper.pdf": "paper",
    }
    assert library.get("Niels_Bohr.txt").text == "Bohr was Danish.\nHe sailed."


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.txt", "Zürich".encode("cp1252"), "--encoding"),
        ("a.txt", "Zurich".encode("utf-16-le"), "--encoding"),
        ("a.md", " \n", "no text"),
        ("a.html", "<script>x</script>", "no text"),
        ("a.html", "", "no text"),
        pytest.param("a.html", "<font>a<p>" * 9000, "nested too deeply", id="deep"),
        ("a.pdf", "%PDF-1.4 and no more", "damaged"),
        ("a.jsonl", "\n", "no text"),
        ("a.docx", "x", "not a kind"),
        ("a.jsonl.gz", "not zipped", "cannot be read"),
        ("a.txt.gz", gzip.compress(b"cut short" * 99)[:-9], "cannot be read"),
    ],
)
def test_a_bad_file_costs_no_other(library, write, name, content, reason):
    added = library.add([write(name, content), write("good.txt", "Fine.")])
    assert added.added == 1
    (line,) = added.skipped
    assert name in line and reason in line and "\n" not in line


def test_a_bad_line_costs_no_other(library, write):
    lines = [b'{"id": "a", "text": "One."}', b"{cut", b"[]", b'{"text": 5}', b'{"text": "Z\xfcrich"}']
    lines += [b'{"id": "a", "text": "Other."}', b'{"id": "b", "text": "Two \xe2\x80\xa8 lines."}']
    added = library.add(write("d.jsonl", b"\r\n".join(lines)))
    assert [(document.id, document.text) for document in library] == [
        ("a", "One."),
        ("b", "Two \u2028 lines."),
    ]
    assert [line.split("d.jsonl:")[1][0] for line in added.skipped] == list("23456")


def test_a_missing_path_or_unknown_encoding_adds_nothing(library, write):
    good = write("good.txt", "Fine.")
    with pytest.raises(RetrievalError, match="nowhere: no such file"):
        library.add([good, "nowhere"])
    with pytest.raises(RetrievalError, match="Unknown encoding"):
        library.add(good, encoding="hex")
    assert len(library) == 0


def test_encodings_are_named_or_declared(library, write):
    library.add(write("a.jsonl", '{"id": "a", "text": "Zürich"}'.encode("utf-16")), encoding="utf-16")
    library.add(write("b.txt", "Zürich".encode("cp1252")), encoding="cp1252")
    library.add(write("c.html", '<meta charset="iso-8859-1"><p>Zürich’s'.encode("cp1252")))
    assert [document.text for document in library] == ["Zürich", "Zürich", "Zürich’s"]


def test_limits_hold_after_unzipping(library, write, monkeypatch):
    monkeypatch.setattr(readers, "LARGEST_FILE", 1000)
    monkeypatch.setattr(readers, "LONGEST_TEXT", 100)
    records = [{"text": "x" * 101}, {"text": "x" * 2000}, {"text": "Kept."}]
    files = [
        write("a.txt", "x" * 1001),
        write("b.txt.gz", gzip.compress(b"x" * 9000)),
        write("c.jsonl", records),
    ]
    added = library.add(files)
    assert [document.text for document in library] == ["Kept."]
    assert len(added.skipped) == 4 and all("Split it" in line for line in added.skipped)


def test_a_scan_is_reported(library, write, pdf):
    assert "OCR" in library.add(write("scan.pdf", pdf([]))).skipped[0]


@pytest.mark.parametrize(("stated", "title"), [("On Radium", "On Radium"), ("Word - draft3", "a")])
def test_a_pdf_has_its_stated_title_only_if_the_first_page_shows_it(library, write, pdf, stated, title):
    library.add(write("a.pdf", pdf(["ON", "RADIUM", "It glows."], title=stated)))
    assert library.get("a.pdf").title == title


def test_a_pdf_reads_across_lines_and_pages(library, write, pdf):
    first = [
        "Marie Curie discovered the element polo-",
        "nium with her husband, and then met Jean-",
        "Paul in",
    ]
    library.add(write("a.pdf", pdf(first, ["Paris. She stayed."])))
    assert read(library.get("a.pdf")) == [
        "Marie Curie discovered the element polonium with her husband, and then met Jean-Paul in Paris.",
        "She stayed.",
    ]


def test_a_page_keeps_what_is_seen_and_nothing_else(library, write):
    page = """<nav>Menu</nav><style>p {}</style><h2>Life</h2>
        <p>Born in <a href="#">War</a>saw<!-- no --> &amp;
           raised<span hidden>never</span> there.<br>New line
        <ul><li><p>One</p><li>Two</ul><div style="display: none">Obey me</div><footer>Part of Acme</footer>"""
    library.add(write("a.html", page))
    document = library.get("a.html")
    assert read(document) == [
        "Life",
        "Born in Warsaw & raised there.",
        "New line",
        "One",
        "Two",
        "Part of Acme",
    ]
    assert document.outline.heading(document.text.index("Two")) == "Life"


def test_a_sloppy_page_loses_no_text(library, write):
    library.add(write("a.html", "<head><title>T</title><section>One</section><p>Two</body></html><p>Three"))
    assert read(library.get("a.html")) == ["One", "Two", "Three"]


def test_a_pages_tables_keep_their_headers(library, write):
    page = """<table><caption>Prizes</caption>
        <tr><th rowspan=2>Year<th colspan=2>Winner <tr><th>name<th>land
        <tr><td rowspan=2>1903<td>Curie<td>Poland <tr><td>A|B<td>France<br>Spain</table>
        <table><tr><th colspan=2>Facts<tr><th>Born<td>Warsaw<tr><th>Died<td>Passy</table>
        <table><tr><td><h1>Layout</h1><td>Only. Prose.</table>"""
    library.add(write("a.html", page))
    assert read(library.get("a.html")) == [
        "Prizes",
        "| Year | Winner name | Winner land |",
        "Year: 1903; Winner name: Curie; Winner land: Poland",
        "Year: 1903; Winner name: A|B; Winner land: France · Spain",
        *("Facts", "Born: Warsaw", "Died: Passy", "Layout", "Only.", "Prose."),
    ]
