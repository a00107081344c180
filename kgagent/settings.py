"""Every setting: from an argument, else `KGAGENT_*`, else the workspace's `settings.toml`."""

import json
import os
import tomllib
from dataclasses import dataclass, field, fields, replace
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import TypeAdapter, ValidationError

from kgagent.errors import InputError

Effort = Literal["fast", "normal", "best"]

_MULTILINGUAL: dict[str, Any] = {
    "encoder": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "reader": "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli",
}


@dataclass(frozen=True)
class Settings:
    """See docs/commands.md for what each one means. `load` has pydantic check the types and the bounds."""

    __pydantic_config__: ClassVar = {"extra": "forbid"}

    supported: float = field(default=0.9, metadata={"ge": 0.52, "le": 0.9999})
    refuted: float = field(default=0.1, metadata={"ge": 0.0001, "le": 0.48})
    prior: float | None = field(default=None, metadata={"gt": 0, "lt": 1})
    encoding: str = "utf-8-sig"

    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    reader: str = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
    multilingual: bool = False
    wording: dict[str, str] = field(default_factory=dict)

    fetch: bool = False
    wikipedia: str | None = None
    allow_hosts: tuple[str, ...] = ()
    contact: str | None = None

    llm: str = "auto"
    local_llm: str = "google/flan-t5-large"
    local_writer: str = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
    llm_budget: int | None = field(default=None, metadata={"ge": 0})
    llm_concurrency: int = field(default=4, metadata={"ge": 1})
    llm_timeout: float = field(default=120, metadata={"gt": 0})

    @property
    def asks_llm(self) -> bool:
        """Whether the user chose a model, which then also serves `teach`, `audit`, `serve` and `mcp`."""
        return self.llm not in ("none", "auto")

    @property
    def names_llm(self) -> bool:
        """Whether that is any but the default local model, which is too slow and weak for some jobs."""
        return self.asks_llm and self.llm != "local"

    @classmethod
    def load(cls, file: Path | None = None, **arguments: Any) -> "Settings":
        """Merge the sources. An argument of None is one that was not given."""
        try:
            given = tomllib.loads(file.read_text("utf-8-sig")) if file and file.exists() else {}
        except (tomllib.TOMLDecodeError, UnicodeError) as error:
            raise InputError(f"{file}: {error}. Mend or delete it.") from error
        known = {one.name for one in fields(cls)}
        given |= _environment()
        given |= {name: value for name, value in arguments.items() if value is not None or name not in known}
        try:
            settings = _checker().validate_python(given)
        except ValidationError as error:
            first = error.errors()[0]
            if first["loc"][0] not in known:
                raise InputError(f"There is no setting {first['loc'][0]!r}. Check its spelling.") from error
            raise InputError(f"Setting {first['loc'][0]}={first['input']!r}: {first['msg']}.") from error
        defaults = {name: model for name, model in _MULTILINGUAL.items() if name not in given}
        return replace(settings, **defaults) if settings.multilingual else settings


def _environment() -> dict[str, Any]:
    found: dict[str, Any] = {}
    for one in fields(Settings):
        variable = f"KGAGENT_{one.name.upper()}"
        if (text := os.environ.get(variable)) is not None:
            try:
                found[one.name] = json.loads(text) if one.name in ("wording", "allow_hosts") else text
            except ValueError as error:
                raise InputError(f"{variable}: {error}. Write lists and tables as JSON.") from error
    return found


@cache
def _checker() -> TypeAdapter[Settings]:
    return TypeAdapter(Settings)
