"""Opening files: compression, pipes, size limits, and writes that leave no half of a file."""

import atexit
import bz2
import errno
import gzip
import io
import lzma
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import IO, Any

from kgagent.errors import InputError
from kgagent.formats.layout import Layout

PathLike = str | os.PathLike[str]

MAX_ROW = 10_000_000
MAX_LINE = 100_000_000
MAX_LOADED = 1_000_000_000
MAX_STREAMED = 100_000_000_000

RDF_KINDS = ("nt", "nq", "ttl", "trig", "n3", "rdf", "jsonld")

_COMPRESSORS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_MAGIC = {".gz": rb"\x1f\x8b", ".bz2": rb"BZh\d(1AY|\x17rE)", ".xz": rb"\xfd7zXZ"}
_KINDS = {
    **{kind: kind for kind in ("csv", "tsv", "xlsx", "parquet", "json", "jsonl", "graphml", "cypher")},
    **{kind: kind for kind in RDF_KINDS},
    **{"tab": "tsv", "xlsm": "xlsx", "pq": "parquet", "ndjson": "jsonl", "owl": "rdf"},
}
_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_TERM = r"(?:<[^\s<>]*>|_:\S+)"
_OPENINGS = {
    "parquet": r"PAR1",
    "xlsx": r"PK\x03\x04",
    "graphml": r"(?s)\s*(?=<).*<graphml\b",
    "rdf": r"(?s)\s*(?=<).*<(\w+:)?RDF\b",
    "json": r'\s*(```.*\s*)?(\{\s*["}]|\[\s*[\[{"\]])',
    "ttl": r"(?i)(\s*#.*\n)*\s*@?(prefix\s+\S*:|base)\s*<",
    "nq": rf"(\s*#.*\n)*\s*{_TERM}\s+{_TERM}\s.*\.\s*(\n|$)",
}


def kind_of(path: PathLike) -> str | None:
    """Return the format that an extension stands for, such as `tsv` for `claims.TSV.gz`."""
    name = Path(os.fspath(path).lower())
    return _KINDS.get(Path(name.stem if name.suffix in _COMPRESSORS else name).suffix[1:])


@dataclass(frozen=True)
class File:
    """An input that can be read more than once. `name` is what messages call it."""

    name: str
    path: Path
    layout: Layout

    @classmethod
    def at(cls, source: PathLike, layout: Layout) -> "File":
        name, path = os.fspath(source), Path(source)
        if name == "-":
            return cls("<stdin>", _spooled(sys.stdin), layout)
        with _reading(name):
            if path.is_dir():
                raise InputError(f"{name} is a folder. Name a file in it.")
            return cls(name, _spooled(path) if path.is_fifo() else path, layout)

    @cached_property
    def kind(self) -> str:
        """The format, by extension or else by how the file opens. Delimited text is the default."""
        kind = kind_of(self.name)
        if kind == "cypher" or self.path.suffix.lower() in (".xls", ".ods", ".numbers", ".pdf", ".zip"):
            raise InputError(f"{self.name}: cannot read this format. Save the triples as .csv or .xlsx.")
        if kind not in (None, "rdf"):
            return str(kind)
        with self.binary() as stream:
            opening = stream.read(4096).decode(self.layout.encoding, "replace")
        return next((k for k, pattern in _OPENINGS.items() if re.match(pattern, opening)), kind or "csv")

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        with _reading(self.name), ExitStack() as stack:
            stream = stack.enter_context(self.path.open("rb"))
            for suffix, magic in _MAGIC.items():
                if re.match(magic, stream.peek(8)):
                    yield stack.enter_context(_COMPRESSORS[suffix](stream))
                    return
            yield stream

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        """Open it as text, with line ends as they are."""
        with self.binary() as stream, io.TextIOWrapper(stream, self.layout.encoding, newline="") as text:
            yield text

    def check(self, *, loaded: bool = False) -> None:
        """Read it through, so that a wrong encoding, damage or excess is found before any work.

        Args:
            loaded: The format is one that is held in memory whole, and may be one long line.
        """
        limit = MAX_LOADED if loaded else MAX_STREAMED
        size, line, run = 0, 1, 0
        with self.text() as stream:
            self.limit(self.path.stat().st_size, limit)
            try:
                # Small reads keep the count of lines close to a decoding error.
                while chunk := stream.read(2048):
                    size += len(chunk)
                    ends = chunk.count("\n") or chunk.count("\r")
                    line, run = line + ends, 0 if ends else run + len(chunk)
                    if size > limit or (run > MAX_LINE and not loaded):
                        self.limit(size, limit)
                        raise InputError(
                            f"{self.name}:{line}: a line is over {MAX_LINE:,} characters. Split it in rows."
                        )
            except UnicodeError as error:
                encoding = self.layout.encoding.removesuffix("-sig")
                raise InputError(
                    f"{self.name}: not {encoding} text, at or after line {line}. "
                    "Name its encoding, such as --encoding cp1252 or --encoding utf-16."
                ) from error

    def limit(self, size: int, limit: int) -> None:
        if size > limit:
            raise InputError(f"{self.name}: over the limit of {limit / 1e9:g} GB for its format. Split it.")

    def beside(self, name: str) -> "File | None":
        """Return another file of the same folder, if there is one."""
        path = self.path.with_name(name)
        return File(str(path), path, Layout()) if path.is_file() else None


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{name}: no such file. Check the path.") from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{name}: cannot be read: {cause}. Check that it is whole and readable.") from error


@cache
def _spooled(pipe: Any) -> Path:
    """Copy a pipe, which can be read only once, to a file that lasts until the program ends."""
    with ExitStack() as stack:
        copy = stack.enter_context(tempfile.NamedTemporaryFile(prefix="kgagent-", delete=False))
        atexit.register(Path(copy.name).unlink, missing_ok=True)
        shutil.copyfileobj(
            stack.enter_context(pipe.open("rb")) if isinstance(pipe, Path) else pipe.buffer, copy
        )
    return Path(copy.name)


def output_kind(path: PathLike, kinds: tuple[str, ...]) -> str:
    """Return the format to write, or refuse the path."""
    kind, target = kind_of(path), Path(path)
    if kind not in kinds or (kind in ("parquet", "xlsx") and target.suffix.lower() in _COMPRESSORS):
        raise InputError(f"{path}: cannot write this format. End the name in .{', .'.join(kinds)}.")
    if target.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if not target.parent.is_dir():
        raise InputError(f"{path}: there is no folder {target.parent}. Create it first.")
    return str(kind)


@contextmanager
def replacing(path: PathLike) -> Iterator[IO[bytes]]:
    """Yield a stream whose bytes become the file, compressed if its name says so, once the block ends well.

    Until then they have no name, so even a killed run leaves nothing behind. `-` is standard output.
    """
    target = Path(path).resolve()
    with writing(path), scratch(path) as draft:
        yield draft
        draft.seek(0)
        if path == "-":
            for lines in iter(lambda: draft.readlines(1 << 20), []):
                to_stdout(b"".join(lines))
            return
        temporary = target.with_name(f".kgagent-{os.urandom(6).hex()}.part")
        try:
            with temporary.open("xb") as stream:
                if target.exists():
                    shutil.copymode(target, temporary)
                with _packing(stream, Path(path).suffix.lower()) as packed:
                    shutil.copyfileobj(draft, packed)
                stream.flush()
                os.fsync(stream.fileno())
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)


def scratch(path: PathLike) -> IO[bytes]:
    """Return a nameless file on the disk that `path` is on."""
    try:
        return tempfile.TemporaryFile(dir=None if path == "-" else Path(path).resolve().parent)
    except OSError as error:
        raise _unwritable(path, error) from error


def _packing(stream: IO[bytes], suffix: str) -> Any:
    if suffix == ".gz":
        # With neither name nor time in its header, the same rows give the same bytes.
        return gzip.GzipFile("", "wb", 6, stream, mtime=0)
    return _COMPRESSORS[suffix](stream, "wb") if suffix in _COMPRESSORS else nullcontext(stream)


def to_stdout(data: bytes) -> None:
    """Write UTF-8 whatever the locale. In a notebook, standard output takes only text."""
    with writing("Standard output"):
        sys.stdout.flush()
        if hasattr(sys.stdout, "buffer"):
            sys.stdout.buffer.write(data)
        else:
            sys.stdout.write(data.decode())
        sys.stdout.flush()


@contextmanager
def writing(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # The caller's own work runs in this block too, and its failures are not ours to word.
        if error.errno not in _DISK_FAULTS and not str(error.filename).endswith(".part"):
            raise
        raise _unwritable(path, error) from error


def _unwritable(path: PathLike, error: OSError) -> InputError:
    return InputError(f"{path}: cannot be written: {error.strerror}. Check the disk and the folder.")
