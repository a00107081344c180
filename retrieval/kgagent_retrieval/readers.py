"""Files and fetched bytes, read into documents."""

import gzip
import hashlib
import io
import os
import re
import threading
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, cast

import orjson

from kgagent_retrieval.documents import Document, Kind
from kgagent_retrieval.errors import GoneError, SourceError
from kgagent_retrieval.outline import Outline, front_matter_end
from kgagent_retrieval.words import name_key

UTF8 = "utf-8-sig"
LARGEST_FILE = 200_000_000
LONGEST_TEXT = 20_000_000

_KINDS: dict[str, Kind] = {
    **dict.fromkeys((".txt", ".text", ".md", ".markdown", ".rst"), "text"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    **dict.fromkeys((".jsonl", ".ndjson"), "record"),
    ".pdf": "pdf",
}
_ASSETS = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".ico", ".css", ".js", ".woff", ".woff2")
_CHARSET = re.compile(rb"<meta[^<>]+charset=[\"']?([\w-]+)", re.I)
_PDFIUM = threading.Lock()  # It is not thread-safe, even across documents.


def files_under(folder: Path) -> Iterator[Path]:
    """Yield the files in a folder, in a fixed order, leaving out hidden ones and the assets of pages."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        shown = (name for name in sorted(names) if not name.startswith("."))
        yield from (Path(parent, name) for name in shown if not name.lower().endswith(_ASSETS))


def kind_of(path: Path) -> Kind:
    if kind := _KINDS.get(_unzipped(path).suffix.lower()):
        return kind
    raise SourceError(
        f"{path}: not a kind of document that can be read. Use .txt, .md, .html, .pdf or .jsonl."
    )


def holds_records(path: Path) -> bool:
    return _KINDS.get(_unzipped(path).suffix.lower()) == "record"


def stem(path: Path) -> str:
    return _unzipped(path).stem


def stamp(path: Path) -> bytes:
    """Return a hash of a file's bytes. Only JSON Lines, read a line at a time, may be of any size."""
    with _opened(path, unzip=False) as file:
        if not holds_records(path):
            _check_size(path.stat().st_size, path)
        return hashlib.file_digest(cast(io.BufferedReader, file), "sha256").digest()


def _check_size(size: int, path: Path) -> None:
    if size > LARGEST_FILE:
        raise SourceError(f"{path}: larger than {LARGEST_FILE // 10**6} MB. Split it.")


def read_file(path: Path, id: str, encoding: str) -> Document:
    """Read a file that is one document. Without a title of its own, it takes the file's name."""
    kind = kind_of(path)
    with _opened(path) as file:
        data = file.read(LARGEST_FILE + 1)
    _check_size(len(data), path)
    title, url, text = extract(data, kind, encoding, str(path))
    return Document(id, title or stem(path).replace("_", " "), url, text, kind, path)


def extract(data: bytes, kind: Kind, encoding: str, place: str) -> tuple[str | None, str | None, str]:
    """Return title, URL and text. `place` names the source in errors."""
    title = url = None
    if kind == "pdf":
        title, text = _pdf(data, place)
    elif kind == "html":
        title, url, text = _page(data, encoding, place)
    else:
        text = _decode(data, encoding, place)
        title = _markdown_title(text)
    check_text(text, place)
    return title, url, text


def charset(label: str) -> str:
    """On the web, Latin-1 and ASCII are names for Windows-1252: https://encoding.spec.whatwg.org."""
    return "cp1252" if label.lower() in ("iso-8859-1", "latin1", "us-ascii", "ascii") else label


def check_text(text: str, place: str) -> None:
    if not text.strip():
        raise SourceError(f"{place}: has no text.")
    if len(text) > LONGEST_TEXT:
        raise SourceError(f"{place}: longer than {LONGEST_TEXT:,} characters. Split it.")


def read_records(path: Path, name: str, encoding: str) -> Iterator[Document | SourceError]:
    """Yield each line of JSON Lines as a document, or as what is wrong with it.

    A record without an id is called `name:line`.
    """
    longest = 6 * LONGEST_TEXT  # JSON may spell a character as \uXXXX.
    # Undecodable bytes become lone surrogates, which spoil only their own line.
    with _opened(path) as file, io.TextIOWrapper(file, encoding, "surrogateescape") as lines:
        for number, line in enumerate(iter(lambda: lines.readline(longest), ""), 1):
            try:
                if len(line) == longest:
                    while line and not line.endswith("\n"):
                        line = lines.readline(longest)
                    raise SourceError(f"{path}:{number}: longer than {longest:,} characters. Split it.")
                if line.strip():
                    yield _record(line.lstrip("\ufeff"), path, name, number)
            except SourceError as error:
                yield error


def _record(line: str, path: Path, name: str, number: int) -> Document:
    place = f"{path}:{number}"
    try:
        record = orjson.loads(line.encode())
    except UnicodeError as error:
        raise SourceError(
            f"{place}: not in the expected encoding. Name the right one with --encoding."
        ) from error
    except orjson.JSONDecodeError as error:
        raise SourceError(f"{place}: not JSON ({error.msg}). Write one whole object a line.") from error
    fields = {key.strip().lower(): value for key, value in record.items()} if isinstance(record, dict) else {}
    if not isinstance(text := fields.get("text"), str):
        raise SourceError(f'{place}: needs a "text" that is a string, as in {{"id": "a", "text": "..."}}.')
    check_text(text, place)
    id, title, url = (_label(fields.get(key)) for key in ("id", "title", "url"))
    return Document(id or f"{name}:{number}", title, url, text, "record", path, number)


def _label(value: Any) -> str | None:
    return None if value is None else str(value).strip() or None


def _unzipped(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


@contextmanager
def _opened(path: Path, *, unzip: bool = True) -> Iterator[IO[bytes]]:
    try:
        with gzip.open(path) if unzip and _unzipped(path) != path else path.open("rb") as file:
            yield cast(IO[bytes], file)
    except FileNotFoundError as error:
        raise GoneError(f"{path}: no such file.") from error
    except UnicodeError as error:
        raise SourceError(f"{path}: {error}. Name the right encoding with --encoding.") from error
    except (OSError, EOFError, zlib.error) as error:
        raise SourceError(f"{path}: cannot be read ({getattr(error, 'strerror', None) or error}).") from error


def _decode(data: bytes, encoding: str, place: str) -> str:
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding).read()
    except (UnicodeError, LookupError) as error:
        shown = encoding.removesuffix("-sig")
        raise SourceError(f"{place}: not {shown} text. Name its encoding with --encoding.") from error
    if "\0" in text:
        raise SourceError(f"{place}: holds NUL characters. Remove them or, for UTF-16, use --encoding.")
    return text.removeprefix("\ufeff")


def _page(data: bytes, encoding: str, place: str) -> tuple[str | None, str | None, str]:
    from kgagent_retrieval.pages import read_page

    declared = _CHARSET.search(data, 0, 4096) if encoding == UTF8 else None
    source = _decode(data, charset(declared[1].decode()) if declared else encoding, place)
    try:
        return read_page(source)
    except ValueError as error:
        raise SourceError(f"{place}: {error}. Save it as text.") from error


def _markdown_title(text: str) -> str | None:
    body = front_matter_end(text)
    if named := re.search(r"^title:(.+)", text[:body], re.M):
        return named[1].strip(" \"'") or None
    return Outline(text[body : body + 1000].lstrip()).heading(0) or None


def _pdf(data: bytes, place: str) -> tuple[str | None, str]:
    import pypdfium2

    title, pages = "", []
    try:
        with _PDFIUM, closing(pypdfium2.PdfDocument(data)) as pdf:
            with suppress(UnicodeError):
                title = " ".join(pdf.get_metadata_value("Title").split())
            for page in pdf:
                with closing(page), closing(page.get_textpage()) as characters:
                    pages.append(characters.get_text_range().replace("\r\n", "\n").replace("\f", "\n"))
    except pypdfium2.PdfiumError as error:
        raise SourceError(f"{place}: a damaged or locked PDF. Save a copy without a password.") from error
    if not any(page.strip() for page in pages):
        raise SourceError(f"{place}: a PDF with no text, perhaps a scan. Run OCR on it first.")
    # PDFium marks a hyphen at the end of a line. Before a capital or digit it is part of a name.
    text = re.sub("[\x02\ufffe]", "", re.sub("[\x02\ufffe](?=[A-Z0-9])", "-", "\f".join(pages)))
    # Programs fill in titles such as "Microsoft Word - draft3", which the first page does not show.
    shown = title and name_key(title) in name_key(text.partition("\f")[0])
    return title if shown else None, text
