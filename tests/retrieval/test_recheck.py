from kgagent_retrieval.fetching import Fetcher


def statuses(library, fetcher=None):
    return {check.document.rpartition("/")[2]: check.status for check in library.recheck(fetcher)}


def test_files_and_records(library, write, tmp_path):
    names = ["same.txt", "edited.txt", "grown.txt", "deleted.txt", "garbled.txt", "removed.txt"]
    for name in [*names, "uncited.txt"]:
        write(f"docs/{name}", "Born in Warsaw.")
    write("docs/r.jsonl", [{"id": id, "text": "Born in Warsaw."} for id in "abc"])
    library.add(tmp_path / "docs")
    library.cite((id, "Born in Warsaw.") for id in [*names, *"abc", "unknown"])

    write("docs/edited.txt", "Born in Paris.")
    write("docs/grown.txt", "Born in\nWarsaw. Died in Passy.")
    write("docs/garbled.txt", b"\xff")
    (tmp_path / "docs/deleted.txt").unlink()
    library.remove("removed.txt")
    write("docs/r.jsonl", [{"id": "b", "text": "Born in Paris."}, {"id": "a", "text": "Born in Warsaw."}])

    assert statuses(library) == {
        **dict.fromkeys(["same.txt", "a"], "intact"),
        **dict.fromkeys(["edited.txt", "grown.txt", "b"], "changed"),
        **dict.fromkeys(["deleted.txt", "removed.txt", "c"], "gone"),
        "garbled.txt": "unreachable",
    }
    details = {check.document: check.detail for check in library.recheck()}
    assert "every quote is still there" in details["grown.txt"] and "1 of 1" in details["edited.txt"]


def test_an_update_shows_until_the_new_text_is_cited(library, write):
    library.add(write("a.txt", "Old."))
    library.cite([("a.txt", "Old.")])
    library.add(write("a.txt", "New."))
    assert statuses(library) == {"a.txt": "changed"}
    library.cite([("a.txt", "New.")])
    assert statuses(library) == {"a.txt": "intact"}


def test_pages_are_fetched_only_when_allowed(library, site, write):
    fetcher = Fetcher(["127.0.0.1"])
    later = {"intact": "<b>Born</b> here.", "changed": "Born there.", "gone": (410, {}, "")}
    for name, reply in (later | {"unreachable": (500, {}, "")}).items():
        library.cite([(library.fetch(site.serve(f"/{name}", "Born here.", reply), fetcher).id, "Born here.")])
    pages = {"kept": "<h1>Site</h1> Born  here![1]", "rewritten": "Born there."}
    records = [
        {"id": id, "url": site.serve(f"/{id}", page), "text": "Born here."} for id, page in pages.items()
    ]
    library.add(write("r.jsonl", records))
    library.cite((id, "Born here.") for id in pages)

    snapshots = [*later, "unreachable"]
    assert statuses(library) == dict.fromkeys(snapshots, "unreachable") | dict.fromkeys(pages, "intact")
    assert len(site.requests) == 4
    assert statuses(library, fetcher) == {name: name for name in snapshots} | {
        "kept": "intact",
        "rewritten": "changed",
    }
