"""Models behind an API, through LangChain. The provider's own client is the one layer that retries."""

import os
import threading
from contextlib import AbstractContextManager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from kgagent.errors import ModelError
from kgagent.llm.cache import Cache
from kgagent.llm.model import LLM, NoReplyError, ReplyError, Request, Usage
from kgagent.settings import Settings

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage

RETRIES = 3


def untraced() -> AbstractContextManager[None]:
    """Keep LangChain from copying prompts to LangSmith, whatever the environment says."""
    from langsmith import tracing_context

    return tracing_context(enabled=False)


class RemoteLLM(LLM):
    """A model of one of LangChain's providers, which finds its key as that provider always does."""

    def __init__(self, provider: str, model: str, cache: Cache, settings: Settings) -> None:
        super().__init__(f"{provider}:{model}", cache, concurrency=settings.llm_concurrency)
        self._provider = provider
        self._model = model
        self._timeout = settings.llm_timeout
        self._slots = threading.BoundedSemaphore(self.concurrency)
        self._starting = threading.RLock()
        self._plain = False

    @cached_property
    def chat_model(self) -> "BaseChatModel":
        from langchain.chat_models import init_chat_model

        if self._provider == "openai" and not os.environ.get("OPENAI_API_KEY"):
            raise ModelError(f"{self.name} needs a key. Set OPENAI_API_KEY.")
        try:
            return init_chat_model(
                self._model, model_provider=self._provider, timeout=self._timeout, max_retries=RETRIES
            )
        except Exception as error:  # Each provider's package raises its own kinds.
            raise ModelError(f"Cannot use {self.name}: {_one_line(error)}") from error

    def explain(self, error: Exception) -> ModelError:
        """Word a failure of `chat_model`. It is a `ReplyError` unless later calls would fail too."""
        from langchain_core.exceptions import ModelConnectionError, ModelTimeoutError
        from openai import ContentFilterFinishReasonError, LengthFinishReasonError

        status, said = _status(error), _one_line(error)
        if status in (401, 403):
            # What the server said may quote the key.
            return ModelError(f"{self.name} refused the key (HTTP {status}). Check {self._key_name()}.")
        if status == 404:
            return ModelError(f"{self.name} was not found (HTTP 404). Check the model's name and address.")
        if status in (402, 429):
            return ModelError(
                f"{self.name} is over its quota or rate limit (HTTP {status}). "
                "Check your plan or lower KGAGENT_LLM_CONCURRENCY, then run again."
            )
        if isinstance(error, ModelTimeoutError | TimeoutError):
            return NoReplyError(f"No reply within {self._timeout:g} s; KGAGENT_LLM_TIMEOUT allows more.")
        if isinstance(error, ModelConnectionError | ConnectionError):
            return self._unreachable()
        if isinstance(error, LengthFinishReasonError | ContentFilterFinishReasonError):
            return ReplyError("The reply was cut short or filtered.")
        return NoReplyError(f"HTTP {status}: {said}" if status else said)

    def _unreachable(self) -> ModelError:
        return ModelError(f"Cannot reach {self.name}. Check the server and its address, or use --llm none.")

    def _key_name(self) -> str:
        return "OPENAI_API_KEY" if self._provider == "openai" else "the provider's API key"

    def _identity(self) -> object:
        address = os.environ.get("OPENAI_API_BASE") or os.environ.get("OPENAI_BASE_URL")
        return self.name, address if self._provider == "openai" else None

    def _complete(self, request: Request) -> str:
        try:
            reply = self._send(request)
        except ModelError:
            raise
        except Exception as error:
            # A reply that was cut short is billed all the same.
            if spent := getattr(getattr(error, "completion", None), "usage", None):
                self._count(Usage(1, 0, spent.prompt_tokens, spent.completion_tokens))
            raise self.explain(error) from error
        used = reply.usage_metadata
        self._count(Usage(1, 0, used["input_tokens"], used["output_tokens"]) if used else Usage(1))
        if reply.additional_kwargs.get("refusal"):
            raise ReplyError("The model refused to answer.")
        return str(reply.text)

    def _send(self, request: Request) -> "AIMessage":
        """Call with the options, unless the server has turned out to refuse them."""
        with self._starting:  # One thread imports LangChain and makes the client.
            _ = self.chat_model
        options = {} if self._plain else self._options(request)
        try:
            return self._invoke(request, options)
        except Exception as error:
            if not options or _status(error) not in (400, 422):
                raise
        reply = self._invoke(request, {})
        self._plain = True
        return reply

    def _options(self, request: Request) -> dict[str, Any]:
        """What helps where it is accepted. Reasoning models refuse a temperature, some servers a schema."""
        if self._provider != "openai":
            return {}
        options: dict[str, Any] = {"temperature": 0} if self._takes_temperature() else {}
        if request.schema:
            strict = request.schema | {
                "properties": {
                    name: {key: value for key, value in field.items() if key != "default"}
                    for name, field in request.schema["properties"].items()
                },
                "required": list(request.schema["properties"]),
                "additionalProperties": False,
            }
            shape = {"name": request.schema["title"], "strict": True, "schema": strict}
            options["response_format"] = {"type": "json_schema", "json_schema": shape}
        return options

    def _takes_temperature(self) -> bool:
        return bool((self.chat_model.profile or {}).get("temperature", True))

    def _invoke(self, request: Request, options: dict[str, Any]) -> "AIMessage":
        messages = [("system", request.system)] * bool(request.system) + [("user", request.prompt)]
        with self._slots, untraced():
            return self.chat_model.invoke(messages, **options)


def _status(error: Exception) -> int | None:
    return getattr(error, "status_code", None)


def _one_line(error: Exception) -> str:
    body = getattr(error, "body", None)
    said = body.get("message", error) if isinstance(body, dict) else error
    return "".join(filter(str.isprintable, " ".join(str(said).split())))[:300] or type(error).__name__
