"""Language models, on this machine or behind an API. Nothing heavy is loaded before the first call."""

from pathlib import Path

from kgagent.errors import InputError
from kgagent.llm.cache import Cache
from kgagent.llm.local import LocalLLM
from kgagent.llm.model import LLM, NoReplyError, ReplyError, Usage
from kgagent.llm.remote import RemoteLLM
from kgagent.llm.servers import CompatibleLLM
from kgagent.llm.templates import render
from kgagent.settings import Settings

__all__ = ["LLM", "LocalLLM", "NoReplyError", "RemoteLLM", "ReplyError", "Usage", "open_llm", "render"]


def open_llm(settings: Settings, cache: Path | None = None) -> LLM | None:
    """Return the model that `settings.llm` names, or None for `none`.

    Args:
        settings: `llm` is `none`, `auto` or `local`, `local:NAME`, `PROVIDER:NAME`, `URL` or `URL#NAME`.
        cache: The SQLite file that keeps replies. Without one they last as long as the model.

    Raises:
        InputError: The setting has none of those forms.
    """
    provider, _, name = settings.llm.strip().partition(":")
    provider = provider.lower()
    if provider == "none" and not name:
        return None
    if provider in ("local", "auto"):
        return LocalLLM(name or settings.local_llm, Cache(cache), named=bool(name))
    if provider in ("http", "https"):
        return CompatibleLLM(f"{provider}:{name}", Cache(cache), settings)
    if provider.isidentifier() and name and not name.partition("/")[0].isdigit():
        return RemoteLLM(provider, name, Cache(cache), settings)
    raise InputError(
        f"{settings.llm!r} does not name an LLM. Use none, local, local:NAME, PROVIDER:NAME "
        "such as openai:gpt-5-mini, or a base URL such as http://localhost:8080/v1."
    )
