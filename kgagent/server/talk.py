"""A chat for each browser tab, a request at a time.

A turn can stop to ask a question. It runs on a thread of its own, which waits for the next request.
"""

import logging
import secrets
from collections import deque
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from threading import Lock, Thread
from typing import Any

from kgagent.agent import Agent
from kgagent.chat.actions import DeclinedError
from kgagent.chat.conversation import Conversation
from kgagent.chat.memory import Memory
from kgagent.errors import InputError
from kgagent.verdicts import Verdict

logger = logging.getLogger(__name__)

Line = dict[str, Any]
"""One thing to show: it has `user`, `text`, `verdict` or `question`."""

_REMEMBERED = 300
_TABS = 100


class Talk:
    """The `Screen` of a conversation whose user is at the other end of HTTP."""

    def __init__(self, agent: Agent, draw: Callable[[Verdict], object]) -> None:
        self._conversation, self._draw = Conversation(agent, self, Memory()), draw
        self._lines: deque[Line] = deque(maxlen=_REMEMBERED)
        self._turn = Lock()
        self._said: SimpleQueue[Line | None] = SimpleQueue()
        self._answers: SimpleQueue[int | None] = SimpleQueue()
        self._question: Line | None = None

    def transcript(self) -> list[Line]:
        with self._turn:
            return self._shown()

    def hear(self, text: str) -> list[Line]:
        """Take a line, which declines any open question. Return the transcript."""
        with self._turn:
            self._decline()
            self._lines.append({"user": text})
            Thread(target=self._run, args=(text,), daemon=True).start()
            self._listen()
            if text.strip().lower() == "/new":
                self._lines.clear()
            return self._shown()

    def answer(self, id: str, choice: int | None) -> list[Line]:
        """Pick an option of the open question, or with None decline it. Return the transcript."""
        with self._turn:
            # A yes in a stale tab must not go to a question that its user has not seen.
            if not self._question or self._question["id"] != id:
                raise InputError("That question is no longer open. Say it again.")
            options = self._question["options"]
            if choice is not None and not 0 <= choice < len(options):
                raise InputError(f"There is no option {choice}. Give one from 0 to {len(options) - 1}.")
            self._close_question(choice)
            return self._shown()

    def close(self) -> None:
        with self._turn:
            self._decline()

    def say(self, text: str, indent: int = 0) -> None:
        self._said.put({"text": text, "indent": indent})

    def show(self, verdict: Verdict) -> None:
        self._said.put({"verdict": self._draw(verdict)})

    def choose(self, question: str, options: Sequence[str]) -> int:
        self._said.put({"question": question, "options": list(options), "id": secrets.token_hex(8)})
        if (choice := self._answers.get()) is None:
            raise DeclinedError
        return choice

    def confirm(self, question: str) -> None:
        self.choose(question, ["Yes"])

    def _shown(self) -> list[Line]:
        return [*self._lines, *([self._question] if self._question else [])]

    def _run(self, text: str) -> None:
        try:
            self._conversation.hear(text)
        except Exception:  # The request that waits for this turn must get an answer.
            logger.exception("A chat turn failed.")
            self.say("That failed; the server's log says why.")
        finally:
            self._said.put(None)

    def _listen(self) -> None:
        """Collect what the turn says, until it ends or asks."""
        while (line := self._said.get()) and "question" not in line:
            self._lines.append(line)
        self._question = line

    def _close_question(self, choice: int | None) -> None:
        assert self._question
        answer = "No" if choice is None else self._question["options"][choice]
        self._lines.extend([{"text": self._question["question"], "indent": 0}, {"user": answer}])
        self._answers.put(choice)
        self._listen()

    def _decline(self) -> None:
        while self._question:
            self._close_question(None)


class Talks:
    """The chats of the tabs that were used last. They last as long as the server."""

    def __init__(self, agent: Agent, draw: Callable[[Verdict], object]) -> None:
        self._agent, self._draw = agent, draw
        self._talks: dict[str, Talk] = {}
        self._lock = Lock()

    def __getitem__(self, tab: str) -> Talk:
        with self._lock:
            talk = self._talks.pop(tab) if tab in self._talks else Talk(self._agent, self._draw)
            self._talks[tab] = talk  # Last, as the newest.
            oldest = self._talks.pop(next(iter(self._talks))) if len(self._talks) > _TABS else None
        if oldest:
            oldest.close()
        return talk

    def close(self) -> None:
        for talk in list(self._talks.values()):
            talk.close()
