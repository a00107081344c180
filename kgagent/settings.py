"""Every setting: from an argument, else `KGAGENT_*`, else the workspace's `settings.toml`."""

import tomllib
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError, model_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from kgagent.errors import InputError

Effort = Literal["fast", "normal", "best"]

_MULTILINGUAL = {
    "encoder": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "reader": "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli",
}


class Settings(BaseSettings):
    """See docs/settings.md for what each one means."""

    model_config = SettingsConfigDict(env_prefix="KGAGENT_", frozen=True, extra="forbid")

    supported: float = Field(0.9, ge=0.52, le=0.9999)
    refuted: float = Field(0.1, ge=0.0001, le=0.48)
    prior: float | None = Field(None, gt=0, lt=1)
    encoding: str = "utf-8-sig"

    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    reader: str = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
    multilingual: bool = False
    wording: dict[str, str] = {}

    fetch: bool = False
    wikipedia: str | None = None
    allow_hosts: tuple[str, ...] = ()
    contact: str | None = None

    llm: str = "local"
    local_llm: str = "google/flan-t5-large"
    local_writer: str = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
    llm_budget: int | None = Field(None, ge=0)
    llm_concurrency: int = Field(4, ge=1)
    llm_timeout: float = Field(120, gt=0)

    @model_validator(mode="before")
    @classmethod
    def _multilingual_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        on = str(given.get("multilingual")).lower() in ("1", "on", "t", "true", "y", "yes")
        return _MULTILINGUAL | given if on else given

    @classmethod
    def load(cls, file: Path | None = None, **arguments: Any) -> "Settings":
        """Merge the sources. An argument of None is one that was not given."""
        try:
            stored = tomllib.loads(file.read_text("utf-8-sig")) if file and file.exists() else {}
            given = {name: value for name, value in arguments.items() if value is not None}
            return cls(**stored | EnvSettingsSource(cls)() | given)
        except (tomllib.TOMLDecodeError, UnicodeError) as error:
            raise InputError(f"{file}: {error}. Mend or delete it.") from error
        except SettingsError as error:
            raise InputError(f"{error}. Write lists and tables in KGAGENT_* variables as JSON.") from error
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"Setting {first['loc'][0]}={first['input']!r}: {first['msg']}.") from error
