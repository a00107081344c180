"""What every language model offers, whatever runs it."""

import json
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from kgagent.errors import ModelError
from kgagent.llm.cache import Cache

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from pydantic import BaseModel

T = TypeVar("T")
Schema = TypeVar("Schema", bound="BaseModel")

_THOUGHTS = re.compile(r"\A.*</think>", re.DOTALL)


class ReplyError(ModelError):
    """One call gave nothing usable. Others may still succeed, unlike after any other `ModelError`."""


class NoReplyError(ReplyError):
    """The server timed out or answered with an error, which is an outage if it goes on."""


@dataclass(frozen=True, slots=True)
class Usage:
    """`calls` reached the model; `cached` ones did not, and cost no tokens."""

    calls: int = 0
    cached: int = 0
    tokens_in: int = 0
    tokens_out: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.calls + other.calls,
            self.cached + other.cached,
            self.tokens_in + other.tokens_in,
            self.tokens_out + other.tokens_out,
        )


class Request(NamedTuple):
    """`system` holds instructions, `prompt` holds data, and `schema` is the JSON Schema of the reply."""

    prompt: str
    system: str
    max_tokens: int | None
    schema: dict[str, Any] | None = None


class LLM(ABC):
    """A model with a cache and a count of its use. Threads may share it.

    Attributes:
        name: What to call it in messages, and what its fitted weight is filed under. Holds no secret.
        named: Whether the user chose it, as opposed to the default.
        concurrency: How many calls are worth making at once.
    """

    def __init__(self, name: str, cache: Cache, *, named: bool = True, concurrency: int = 1) -> None:
        self.name = name
        self.named = named
        self.concurrency = concurrency
        self.usage = Usage()
        self._cache = cache
        self._counting = threading.Lock()

    @property
    def chat_model(self) -> "BaseChatModel | None":
        """The LangChain model behind this one, if any. Its calls are neither cached nor counted."""
        return None

    def generate(self, prompt: str, *, system: str = "", max_tokens: int | None = None) -> str:
        """Return the model's reply.

        Raises:
            ReplyError: This call failed or was refused.
            ModelError: No call can succeed until the user mends something.
        """
        request = Request(prompt, system, max_tokens)
        return self._cached(request, lambda: self._complete(request), _answer)

    def ask(self, prompt: str, schema: type[Schema], *, system: str = "") -> Schema:
        """Return the reply as `schema`, which should be flat. Raises as `generate` does.

        Describe the fields in the prompt too: some servers enforce a schema without showing it.
        """
        request = Request(prompt, system, None, schema.model_json_schema())
        return self._cached(request, lambda: self._complete(request), lambda text: _parse(text, schema))

    @abstractmethod
    def _complete(self, request: Request) -> str:
        """Call the model, and count the call."""

    def _identity(self) -> object:
        """Everything about the model that decides its replies."""
        return self.name

    def _cached(self, request: object, call: Callable[[], str], read: Callable[[str], T]) -> T:
        key = self._identity(), request
        if (kept := self._cache.get(key)) is not None:
            self._count(Usage(cached=1))
            return read(kept)
        reply = call()
        # Read first, so that a malformed reply is asked for again by the next run.
        result = read(reply)
        self._cache.put(key, reply)
        return result

    def _count(self, usage: Usage) -> None:
        with self._counting:
            self.usage += usage


def _answer(reply: str) -> str:
    """Leave out the thoughts that some open models put first."""
    if answer := _THOUGHTS.sub("", reply).strip():
        return answer
    raise ReplyError("The reply was empty.")


def _parse(reply: str, schema: type[Schema]) -> Schema:
    """Read the last JSON object in the reply, since models wrap theirs in prose and code fences."""
    from pydantic import ValidationError

    text, found, end = _answer(reply), None, 0
    decoder = json.JSONDecoder(strict=False)
    while (start := text.find("{", end)) >= 0:
        try:
            found, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            end = start + 1
    if found is None:
        raise ReplyError("The reply held no JSON object.")
    try:
        return schema.model_validate(found)
    except ValidationError as error:
        first = error.errors()[0]
        raise ReplyError(f"The reply's {'.'.join(map(str, first['loc']))}: {first['msg']}.") from error
