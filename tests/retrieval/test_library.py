import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from kgagent_retrieval import Document, Library, RetrievalError, SourceError, database, keywords, readers


def ids(passages):
    return [passage.document.id for passage in passages]


def test_only_changed_documents_are_indexed_again(library, write, tmp_path, monkeypatch):
    write("docs/a.txt", "Apples.")
    write("docs/b.jsonl", [{"id": "b", "text": "Bananas."}, {"id": "c", "text": "Cherries."}])
    library.add(tmp_path / "docs")
    write("docs/b.jsonl", [{"id": "c", "text": "Cherries."}, {"id": "b", "text": "Dates."}])
    indexed, insert = [], keywords.insert
    monkeypatch.setattr(keywords, "insert", lambda *given: indexed.append(given[2].id) or insert(*given))
    monkeypatch.delattr(readers, "read_file")

    added = library.add(tmp_path / "docs")

    assert (added.added, added.updated, added.unchanged, indexed) == (0, 1, 2, ["b"])
    assert ids(library.search("bananas dates")) == ["b"] and not library.search("bananas")
    assert library.get("c").line == 1


def test_the_revision_follows_the_documents(library, write):
    revisions = [library.revision()]
    for text in ("Apples.", "Pears.", "Apples."):
        library.add(write("a.txt", text))
        revisions.append(library.revision())
    assert len(set(revisions)) == 3 and revisions[1] == revisions[3]


def test_a_removed_document_is_gone_until_added_again(library, write):
    path = write("a.txt", "Apples.")
    library.add(path)
    assert library.remove("a.txt").text == "Apples."
    assert (len(library), library.search("apples"), library.about(["a"])) == (0, [], [])
    assert library.add(path).added == 1


def test_a_file_keeps_its_id_and_never_takes_anothers(library, write, tmp_path):
    first, second = write("2023/q/report.txt", "Profit."), write("2024/q/report.txt", "Loss.")
    library.add([first, second])
    assert library.add(tmp_path / "2023").unchanged == 1
    first.unlink()
    library.add(write("2025/report.txt", "Merger."))
    assert {document.id: document.text for document in library} == {
        "report.txt": "Profit.",
        "q/report.txt": "Loss.",
        "2025/report.txt": "Merger.",
    }


def test_a_source_is_found_however_it_is_named(library, write, tmp_path):
    path = write("docs/a/Café.txt", "One.")
    for name in ("docs/a/same.txt", "docs/b/same.txt"):
        write(name, name)
    write("docs/r.jsonl", [{"id": "r", "url": "https://www.example.org/é/", "text": "Two."}])
    library.add(tmp_path / "docs")

    names = [
        "a/Café.txt",
        "cafe\u0301.TXT",
        "./docs/a/Café.txt",
        r"C:\x\a\Café.txt",
        str(path),
        path.as_uri(),
    ]
    assert {library.find(name).id for name in names} == {"a/Café.txt"}
    assert library.find("http://Example.org/%C3%A9#top").id == "r"
    with pytest.raises(SourceError, match=r"matches 2 documents, such as '.*a.same.txt', '.*b.same.txt'"):
        library.find("same.txt")
    for name in ("b/Café.txt", "https://example.org/Café.txt", "/", ""):
        with pytest.raises(SourceError, match="matches no document"):
            library.find(name)
    with pytest.raises(SourceError, match=r"Did you mean 'a/Café\.txt'"):
        library.find("Cafe.txt")
    with pytest.raises(SourceError, match="not valid Unicode"):
        library.find("Caf\udce9.txt")


def test_a_name_that_two_added_folders_share_is_ambiguous_until_a_path_settles_it(library, write, tmp_path):
    for name in ("one/README.md", "one/old/README.md"):
        write(name, name)
    library.add(tmp_path / "one")
    assert library.find("README.md").text == "one/README.md", "it is that file's whole relative path"

    library.add(write("two/README.md", "two/README.md").parent)
    with pytest.raises(SourceError, match=r"matches 2 documents.*more of its path"):
        library.find("README.md")
    for name in ("one/README.md", "one/old/README.md", "two/README.md"):
        assert library.find(name).text == name
    assert library.remove("README.md").text == "one/README.md"


def test_records_leave_with_their_lines_unless_a_line_cannot_be_read(library, write):
    apples, pears, figs = ({"id": fruit, "text": fruit} for fruit in ("apples", "pears", "figs"))
    library.add([write("a.jsonl", [apples, pears, {"text": "plums"}]), write("b.jsonl", [figs])])
    for damaged in ([apples, {"id": "pears"}], ""):
        assert library.add(write("a.jsonl", damaged)).skipped and len(library) == 4

    added = library.add(write("a.jsonl", [apples]))
    assert str(added) == "0 added, 0 updated, 1 unchanged, 2 removed, 0 skipped"
    assert [document.id for document in library] == ["apples", "figs"] and not library.search("pears plums")


def test_a_document_is_about_its_id_title_or_file_name(library, write):
    records = [{"id": "Q7186", "text": "1"}, {"id": "x", "title": "MARIE  Curie", "text": "2"}]
    records.append({"id": "y", "title": "Marie Curie Avenue", "text": "3"})
    library.add([write("r.jsonl", records), write("marie_curie.md", "# Life\n4")])
    assert [found.id for found in library.about(["Q7186", "Marie Curie"])] == ["Q7186", "x", "marie_curie.md"]


def test_it_can_be_moved_with_its_files_or_alone(write, tmp_path):
    with Library(tmp_path / "project/library", encoder="") as library:
        library.add(write("project/a.txt", "Apples."))
    (tmp_path / "project").rename(tmp_path / "moved")
    with Library(tmp_path / "moved/library", encoder="") as library:
        assert library.get("a.txt").path == tmp_path / "moved/a.txt"
        assert library.add(write("moved/a.txt", "Pears.")).updated == 1
    shutil.copytree(tmp_path / "moved/library", tmp_path / "alone")
    with Library(tmp_path / "alone", encoder="") as library:
        assert library.search("pears")[0].document.path == tmp_path / "moved/a.txt"


def test_a_temporary_library_leaves_nothing(write):
    with Library(encoder="") as library:
        library.add(write("a.txt", "Apples."))
        assert library.folder.exists()
    assert not library.folder.exists()


def test_a_read_only_library_is_searched_but_not_changed(library, write, monkeypatch):
    library.add(write("a.txt", "Apples."))
    library.close()
    monkeypatch.setattr(database.os, "access", lambda *arguments: False)
    library.cite([("a.txt", "Apples.")])
    assert ids(library.search("apples")) == ["a.txt"] and library.recheck() == []
    with pytest.raises(RetrievalError, match="read-only"):
        library.remove("a.txt")
    assert [path.name for path in library.folder.iterdir()] == ["documents.sqlite"]


def test_a_newer_or_damaged_file_says_so(library):
    assert len(library) == 0
    library.close()
    with closing(sqlite3.connect(library.folder / "documents.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(RetrievalError, match=r"format 99.*Upgrade"):
        len(library)
    (library.folder / "documents.sqlite").write_text("rubbish" * 999)
    with pytest.raises(RetrievalError, match=r"documents.sqlite is damaged.*add the documents again"):
        len(library)


STALLED_WRITER = """
import sys
from kgagent_retrieval import Document, Library

def documents():
    yield from (Document(str(number), None, None, "Pears ripen. " * 50) for number in range(200))
    heavy = {"torch", "transformers", "faiss", "httpx2", "lxml", "kgagent"} & set(sys.modules)
    print(sorted(heavy), flush=True)
    input()

Library(sys.argv[1], encoder="").put(documents())
"""


def test_a_writer_blocks_no_reader_and_if_killed_changes_nothing(library, write, monkeypatch):
    monkeypatch.setattr(database, "PATIENCE", 0.05)
    library.add(write("a.txt", "Apples."))
    command = [sys.executable, "-c", STALLED_WRITER, library.folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as writer:
        assert writer.stdout.readline() == "[]\n"
        assert ids(library.search("apples pears")) == ["a.txt"]
        library.cite([("a.txt", "Apples.")])
        with pytest.raises(RetrievalError, match="another command"):
            library.remove("a.txt")
        writer.kill()
    assert library.add(write("b.txt", "Figs.")).added == 1
    assert [document.id for document in library] == ["a.txt", "b.txt"]


def test_threads_share_a_new_library(library):
    def work(number):
        library.put([Document(str(number), None, None, f"Fruit {number}.")])
        return ids(library.search(str(number)))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(40))) == [[str(number)] for number in range(40)]


def test_a_moved_library_keeps_the_records_of_a_file_that_a_namesake_stands_in_for(tmp_path):
    for name in "alice", "bob":
        (tmp_path / name).mkdir()
        (tmp_path / name / "docs.jsonl").write_text(f'{{"id": "{name}", "text": "Some words by {name}."}}\n')
    first = Library(tmp_path / "alice/library", encoder="unused")
    first.add(tmp_path / "alice/docs.jsonl")
    first.close()
    moved = Library((tmp_path / "alice/library").rename(tmp_path / "bob/library"), encoder="unused")
    assert moved.add(tmp_path / "bob/docs.jsonl").removed == 0
    assert sorted(document.id for document in moved) == ["alice", "bob"]
