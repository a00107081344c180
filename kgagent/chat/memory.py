"""What a conversation needs in order to resume."""

import logging
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, ValidationError

from kgagent.chat.understanding import Reading
from kgagent.formats.files import replacing

logger = logging.getLogger(__name__)

_TURNS = 20


class Turn(NamedTuple):
    user: str
    reply: str


class Step(NamedTuple):
    """A write that took the workspace from version `before` to `after`."""

    what: str
    before: int
    after: int


class Memory(BaseModel):
    """One conversation.

    Attributes:
        focus: The last claims or question, which follow-ups are about.
        steps: The writes that `undo` can take back, oldest first.
    """

    format: Literal[1] = 1
    focus: list[Reading] = []
    steps: list[Step] = []
    turns: list[Turn] = []

    @classmethod
    def load(cls, file: Path) -> "Memory":
        try:
            return cls.model_validate_json(file.read_bytes())
        except FileNotFoundError:
            return cls()
        except ValidationError:
            aside = file.replace(file.with_suffix(".unread"))
            logger.warning("Cannot read the last conversation, now in %s. Starting a new one.", aside)
            return cls()

    def remember(self, turn: Turn) -> None:
        self.turns = [*self.turns, turn][-_TURNS:]

    def save(self, file: Path) -> None:
        with replacing(file) as stream:
            stream.write(self.model_dump_json().encode())
