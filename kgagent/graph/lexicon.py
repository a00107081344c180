"""Strings packed in arrays, so that one of millions is found without reading the rest.

Each class has a packed part, which a checkpoint stores, and a plain one for what came `later`.
"""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, TypeVar
from zlib import crc32

import numpy as np
import orjson

from kgagent.graph.arrays import Arrays, prefixed, section
from kgagent.memo import memo

Value = TypeVar("Value")


class Strings(Sequence[str]):
    def __init__(self, arrays: Arrays, later: Sequence[str] = ()) -> None:
        self._text = arrays["text"].data if arrays else memoryview(b"")
        self._offsets: Sequence[int] = arrays["offsets"].data if arrays else [0]
        self._packed, self._later = len(self._offsets) - 1, later

    @staticmethod
    def pack(encoded: Collection[bytes]) -> Arrays:
        lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
        return {"text": np.frombuffer(b"".join(encoded), np.uint8), "offsets": np.append(0, lengths.cumsum())}

    def __getitem__(self, number: Any) -> Any:
        if number >= self._packed:
            return self._later[number - self._packed]
        if number < 0:
            return self[range(len(self))[number]]
        return str(self._text[self._offsets[number] : self._offsets[number + 1]], "utf-8")

    def __iter__(self) -> Iterator[str]:
        packed = (str(self._text[start:end], "utf-8") for start, end in pairwise(self._offsets))
        return chain(packed, self._later)

    def __len__(self) -> int:
        return self._packed + len(self._later)


class Lexicon(Mapping[str, int]):
    """Strings with their numbers, which count from 0 in the order of iteration."""

    def __init__(self, arrays: Arrays | None = None, later: Mapping[str, int] | None = None) -> None:
        self.arrays, self.later = arrays or {}, later or {}
        self._hashes: Sequence[int] = arrays["hashes"].data if arrays else ()
        self._numbers: Sequence[int] = arrays["numbers"].data if arrays else ()

    @staticmethod
    def pack(strings: Iterable[str]) -> Arrays:
        encoded = [string.encode() for string in strings]
        hashes = np.fromiter(map(crc32, encoded), np.uint32, len(encoded))
        order = np.argsort(hashes, kind="stable").astype(np.int32)
        return Strings.pack(encoded) | {"hashes": hashes[order], "numbers": order}

    @cached_property
    def strings(self) -> Sequence[str]:
        """The strings by number."""
        return Strings(self.arrays, list(self.later)) if self.arrays else list(self.later)

    def extended(self, strings: Iterable[str]) -> "Lexicon":
        new = [string for string in dict.fromkeys(strings) if string not in self]
        numbered = {string: number for number, string in enumerate(new, len(self))}
        return Lexicon(self.arrays, {**self.later, **numbered}) if new else self

    def get(self, string: str, default: Any = None) -> Any:
        if hashes := self._hashes:
            wanted = crc32(string.encode(errors="replace"))
            place = bisect_left(hashes, wanted)
            while place < len(hashes) and hashes[place] == wanted:
                if self.strings[self._numbers[place]] == string:
                    return self._numbers[place]
                place += 1
        return self.later.get(string, default)

    def __getitem__(self, string: str) -> int:
        number: int | None = self.get(string)
        if number is None:
            raise KeyError(string)
        return number

    def __contains__(self, string: Any) -> bool:
        return self.get(string) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self.strings)

    def __len__(self) -> int:
        return len(self._hashes) + len(self.later)


class Catalogue(Mapping[str, Value]):
    """Records, which are never empty, by key. A `later` one takes the place of a packed one.

    Args:
        unpack: Makes a record of its key and of what was packed for it as JSON.
    """

    def __init__(
        self,
        unpack: Callable[[str, Any], Value],
        arrays: Arrays | None = None,
        later: Mapping[str, Value] | None = None,
    ) -> None:
        self._unpack, self.arrays, self.later = unpack, arrays or {}, later or {}
        self.packed = Lexicon(section(self.arrays, "keys"))
        self._records = Strings(section(self.arrays, "records"))
        self._unpacked = memo(self._read, 1 << 16)

    @staticmethod
    def pack(keys: Iterable[str], records: Iterable[object]) -> Arrays:
        # orjson leaves spare room behind each result, which a copy gives back.
        encoded = [bytes(memoryview(orjson.dumps(record))) for record in records]
        return prefixed("keys", Lexicon.pack(keys)) | prefixed("records", Strings.pack(encoded))

    def updated(self, records: Mapping[str, Value]) -> "Catalogue[Value]":
        return Catalogue(self._unpack, self.arrays, {**self.later, **records})

    def get(self, key: str, default: Any = None) -> Any:
        return self.later.get(key) or self._unpacked(key) or default

    def _read(self, key: str) -> Value | None:
        number = self.packed.get(key)
        return None if number is None else self._unpack(key, orjson.loads(self._records[number]))

    def __getitem__(self, key: str) -> Value:
        record: Value | None = self.get(key)
        if record is None:
            raise KeyError(key)
        return record

    def __contains__(self, key: Any) -> bool:
        return key in self.later or key in self.packed

    def __iter__(self) -> Iterator[str]:
        return chain(self.packed, (key for key in self.later if key not in self.packed))

    def __len__(self) -> int:
        return len(self.packed) + sum(key not in self.packed for key in self.later)

    def __bool__(self) -> bool:
        return bool(self.later or self.packed)
