"""Chat in a terminal, with history and completion; or over plain lines when input is piped."""

import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory

from kgagent import display
from kgagent.agent import Agent
from kgagent.chat.actions import DeclinedError
from kgagent.chat.conversation import COMMANDS, Conversation
from kgagent.chat.memory import Memory
from kgagent.chat.names import names_of
from kgagent.verdicts import Verdict

_YES = {"y", "yes", "yes please", "yep", "ok", "okay", "sure"}
_NO = {"", "n", "no", "nope", "none", "cancel"}
_LEAVING = {"/quit", "/exit", "quit", "exit", "bye"}
_COMPLETIONS = 30


def run(agent: Agent) -> None:
    """Converse until the input ends or the user leaves."""
    file = agent.folder / "chat" / "conversation.json"
    file.parent.mkdir(exist_ok=True)
    terminal = Terminal(agent, file.with_name("history"))
    conversation = Conversation(agent, terminal, Memory.load(file))
    facts = len(agent.knowledge.graph)
    display.say(f"{facts:,} facts, version {agent.version}. Type a claim or a question, or /help.", dim=True)
    if turns := conversation.memory.turns:
        display.say(f"Resuming after “{turns[-1].user[:200]}”; /new starts afresh.", dim=True)
    while True:
        try:
            line = terminal.read()
            if line.lower() in _LEAVING:
                return
            if line:
                conversation.hear(line)
        except KeyboardInterrupt:
            if not sys.stdin.isatty():
                raise
            display.say("Stopped. /quit or Ctrl-D leaves.", dim=True)
        except EOFError:
            return
        finally:
            conversation.memory.save(file)


class Terminal:
    """A reply that answers no question declines it, and is then heard as the next line."""

    def __init__(self, agent: Agent, history: Path) -> None:
        self._agent = agent
        self._session: PromptSession[str] | None = None
        self._unheard = ""
        if sys.stdin.isatty() and sys.stdout.isatty():
            self._session = PromptSession(
                history=FileHistory(history), completer=NameCompleter(agent), complete_while_typing=False
            )

    def read(self) -> str:
        line, self._unheard = self._unheard, ""
        return line or (self._session.prompt("> ").strip() if self._session else _input("> "))

    def say(self, text: str, indent: int = 0) -> None:
        display.say(text, indent)

    def show(self, verdict: Verdict) -> None:
        display.show(verdict, self._agent)

    def choose(self, question: str, options: Sequence[str]) -> int:
        self.say(question)
        for number, option in enumerate(options, 1):
            self.say(f"{number}. {option}", 2)
        while True:
            answer = self._ask(f"1-{len(options)}, or Enter for none: ")
            named = [at for at, option in enumerate(options) if answer.casefold() in option.casefold()]
            if not answer.isdecimal():
                if len(named) == 1 and len(answer) > 2 and answer.lower() not in _NO:
                    return named[0]
                raise self._declined(answer)
            if 1 <= int(answer) <= len(options):
                return int(answer) - 1

    def confirm(self, question: str) -> None:
        self.say(question)
        if (answer := self._ask("[y/N] ")).lower().rstrip(".!") not in _YES:
            raise self._declined(answer)

    def _ask(self, prompt: str) -> str:
        try:
            return PromptSession[str]().prompt(prompt).strip() if self._session else _input(prompt)
        except (EOFError, KeyboardInterrupt):
            return ""

    def _declined(self, answer: str) -> DeclinedError:
        self._unheard = "" if answer.lower().rstrip(".!") in _NO else answer
        return DeclinedError()


class NameCompleter(Completer):
    """Completes commands, and names from the start of any of their words."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        typed = document.text_before_cursor
        if re.fullmatch(r"/\w*", typed):
            yield from (Completion(name, -len(typed)) for name in COMMANDS if name.startswith(typed))
            return
        start, names = names_of(self._agent.knowledge).completions(typed, _COMPLETIONS)
        yield from (Completion(display.plain(name), -len(start)) for name in names)


def _input(prompt: str) -> str:
    """Read a plain line. A piped one is echoed, so that the output reads as a transcript."""
    line = input(prompt).encode(errors="replace").decode().strip()
    if not sys.stdin.isatty():
        print(display.plain(line))
    return line
