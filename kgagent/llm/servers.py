"""Servers that speak OpenAI's protocol at an address of the user's: llama.cpp, Ollama, vLLM and others."""

import os
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from kgagent.errors import InputError, ModelError
from kgagent.llm.cache import Cache
from kgagent.llm.model import Request
from kgagent.llm.remote import RETRIES, RemoteLLM
from kgagent.settings import Settings

if TYPE_CHECKING:
    import httpx2
    from langchain_core.language_models import BaseChatModel

KEY = "KGAGENT_LLM_API_KEY"
_MAX_TOKENS = 4096
_HEADERS = {"host", "accept", "accept-encoding", "connection", "content-length", "content-type", "user-agent"}


class CompatibleLLM(RemoteLLM):
    """The model `NAME` at `URL#NAME`. A server that offers one model needs no name."""

    def __init__(self, address: str, cache: Cache, settings: Settings) -> None:
        url, _, model = address.partition("#")
        try:
            parts = urlsplit(url)
            if parts.username or parts.password or parts.query:
                raise InputError(f"The LLM's URL cannot hold a password or query. Put the key in {KEY}.")
            if not parts.hostname or parts.port == 0:
                raise ValueError("no host")
        except ValueError as error:
            raise InputError(f"{url!r} is not a base URL. Write it as http://localhost:8080/v1.") from error
        super().__init__("openai", model, cache, settings)
        path = parts.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        self._url = f"{parts.scheme}://{parts.netloc}{path}"
        self._loopback = parts.hostname in ("localhost", "127.0.0.1", "::1")
        self.name = f"{self._url}#{model}" if model else self._url

    @cached_property
    def chat_model(self) -> "BaseChatModel":
        from langchain_openai import ChatOpenAI
        from pydantic import SecretStr

        return ChatOpenAI(
            model=self._served(),
            base_url=self._url,
            api_key=SecretStr("unused"),
            http_client=self._http,
            openai_proxy=None,
            timeout=self._timeout,
            max_retries=RETRIES,
            use_responses_api=False,
        )

    @cached_property
    def _http(self) -> "httpx2.Client":
        import httpx2

        # A proxy named in the environment would carry even loopback traffic off the machine.
        hooks = {"request": [_own_headers]}
        return httpx2.Client(event_hooks=hooks, trust_env=not self._loopback, timeout=self._timeout)

    def _served(self) -> str:
        with self._starting:
            self._model = self._model or self._only_model()
            return self._model

    def _only_model(self) -> str:
        import httpx2

        try:
            names = [str(model["id"]) for model in self._http.get(f"{self._url}/models").json()["data"]]
        except httpx2.HTTPError as error:
            raise self._unreachable() from error
        except (ValueError, LookupError, TypeError):
            names = []  # The call itself will show whether this server minds.
        if len(names) > 1:
            shown = ", ".join(map(repr, names[:5]))
            raise ModelError(f"{self._url} offers several models ({shown}). Name one: {self._url}#NAME.")
        return names[0] if names else "default"

    def _identity(self) -> object:
        return self._url, self._served()

    def _key_name(self) -> str:
        return KEY

    def _options(self, request: Request) -> dict[str, Any]:
        # LangChain would rename the limit to `max_completion_tokens`, which Ollama ignores.
        return super()._options(request) | {"extra_body": {"max_tokens": request.max_tokens or _MAX_TOKENS}}


def _own_headers(request: "httpx2.Request") -> None:
    """Drop the key, organisation and other headers that the client takes from `OPENAI_*` variables."""
    for name in set(request.headers) - _HEADERS:
        if not name.startswith("x-stainless-"):  # The client reads these back.
            del request.headers[name]
    if key := os.environ.get(KEY, "").strip():
        request.headers["authorization"] = f"Bearer {key}"
