"""One line from the user at a time: a command, a follow-up, or something to check."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from kgagent.agent import Agent
from kgagent.chat import corrections
from kgagent.chat.actions import Actions, Screen
from kgagent.chat.memory import Memory, Turn
from kgagent.claims import Triple
from kgagent.errors import InputError, ModelError

if TYPE_CHECKING:
    from kgagent.chat.assistant import Assistant

COMMANDS = {
    "/check": "HEAD | RELATION | TAIL, or plain words; write ? for the side to ask about",
    "/why": "[N]  the evidence and signals for the last claim, or for the Nth of several",
    "/source": "[N]  its quotes in context",
    "/about": "NAME  the same question, about another entity",
    "/facts": "NAME  what the graph holds about an entity",
    "/accept": "[N]  add it to the graph",
    "/reject": "[N] [REASON]  mark it false; a general reason also becomes a constraint",
    "/undo": "take back the last change",
    "/new": "forget the conversation",
    "/help": "this list",
    "/quit": "leave; the conversation resumes next time",
}

_IT = r"(?:it|that|this)"
_IT_IS = rf"{_IT}(?:['’]?s| is| was)"
_NUMBER = r"(?: #?(?P<rest>\d+))?"
_REASON = r"(?:(?:\s*[,.:;!—–-]+\s*| because | since )(?P<rest>.+))?"
_PHRASES = {
    "/why": rf"(?:why(?: not| so| is {_IT}| do you (?:think|say) (?:so|that))?"
    rf"|explain(?: {_IT})?|how do you know){_NUMBER}",
    "/source": rf"(?:(?:show(?: me)? |what(?:['’]s| is) )?(?:the |your |its )?"
    rf"(?:source|quote|evidence)s?|says who){_NUMBER}",
    "/about": r"(?:(?:and )?(?:what|how) about|and) (?P<rest>[^|.]+)",
    "/facts": r"(?:tell me about|what do you know about|facts about) (?P<rest>.+)",
    "/accept": rf"(?:accept|add|keep)(?: {_IT})?{_NUMBER}|{_IT_IS} true",
    "/reject": rf"(?:reject(?: {_IT})?|{_IT_IS} (?:false|not true)|{_IT} isn['’]t true){_REASON}",
    "wrong": rf"(?:(?:{_IT_IS} |you(?:['’]re| are) )?(?:wrong|incorrect|not right|not correct)){_REASON}",
    "/undo": rf"undo(?: {_IT})?|take {_IT} back",
    "/help": r"help|hi|hello",
}


class Conversation:
    """One user's turns, which change `memory` in place."""

    def __init__(self, agent: Agent, screen: Screen, memory: Memory) -> None:
        self.memory = memory
        self.actions = Actions(agent, screen, self.memory)
        self._commands: dict[str, Callable[[str], None]] = {
            "/check": self._check,
            "/why": self.actions.why,
            "/source": self.actions.source,
            "/about": self.actions.about,
            "/facts": self.actions.facts,
            "/accept": lambda which: self.actions.accept(self.actions.claim(which)),
            "/reject": self._reject,
            "/undo": lambda _: self.actions.undo(),
            "/new": self._forget,
            "/help": self._help,
            "wrong": self._disagree,
            "": self._free,
        }

    def hear(self, line: str) -> None:
        """Act on one line, or one pasted paragraph."""
        command, rest = _intent(line.strip())
        self.actions.shown.clear()
        try:
            with self.actions.explaining():
                if command not in self._commands:
                    raise InputError(f"There is no command {command}. /help lists them.")
                if not rest and command in ("/check", "/about", "/facts"):
                    raise InputError(f"Write {command} {COMMANDS[command]}.")
                self._commands[command](rest)
        finally:
            if command not in ("/new", "/help"):
                self.memory.remember(Turn(line, "\n".join(self.actions.shown)))

    @cached_property
    def _assistant(self) -> "Assistant | None":
        llm = self.actions.agent.llm
        if llm is None or llm.chat_model is None:
            return None
        from kgagent.chat.assistant import Assistant

        return Assistant(llm, self.actions)

    def _free(self, text: str) -> None:
        remark = ""
        try:
            if "|" not in text and self._assistant:
                remark, acted = self._assistant.hear(text)
                if acted:
                    self._remark(remark)
                    return
        except ModelError as error:
            self.actions.say(f"{error} Going on without its help.")
            self._assistant = None
            if len(self.actions.shown) > 1:
                return
        # A model that calls no tool has checked nothing, whatever it says.
        if not (self._declare(text) or self._check_words(text)):
            if remark:
                self._remark(remark)
            else:
                self._puzzled()

    def _remark(self, remark: str) -> None:
        if remark:
            self.actions.say(f"The model's own words, unchecked: {remark}")

    def _check(self, text: str) -> None:
        if not self._check_words(text):
            self._puzzled()

    def _check_words(self, text: str) -> bool:
        read = list(self.actions.understanding.read(text, self.actions.subject))
        if not (readings := [reading for _, found in read for reading in found]):
            return False
        self.actions.check(readings)
        for sentence in (sentence for sentence, found in read if not found):
            self.actions.say(f"Found no claim in: {sentence}")
        return True

    def _declare(self, text: str) -> bool:
        if rule := corrections.constraint(text, self.actions.understanding, None):
            self.actions.declare(rule, text)
        return rule is not None

    def _disagree(self, reason: str) -> None:
        """Reject the claim. If it was refuted, ask first: the user may mean that the verdict is wrong."""
        actions = self.actions
        triple = actions.claim()
        rule = corrections.constraint(reason, actions.understanding, triple)
        if not rule and actions.verdict(triple).verdict == "refuted":
            words = actions.agent.sentence(triple)
            options = [f"The verdict: it is true that {words}", f"The claim: it is false that {words}"]
            if actions.screen.choose("Which is wrong?", options) == 0:
                actions.accept(triple)
                return
        self._correct(triple, reason)

    def _reject(self, rest: str) -> None:
        number = re.match(r"\d+\b|", rest)
        which = number[0] if number else ""
        self._correct(self.actions.claim(which), rest[len(which) :].strip())

    def _correct(self, triple: Triple, reason: str) -> None:
        rule = corrections.constraint(reason, self.actions.understanding, triple)
        self.actions.reject(triple, reason, rule)
        # "That's wrong, he was born in Warsaw" goes on to check the right fact.
        if reason and not rule and not self._check_words(reason):
            self.actions.say("Your reason is in the log. It names no constraint that this graph can enforce.")

    def _forget(self, _: str) -> None:
        self.memory.focus, self.memory.steps, self.memory.turns = [], [], []
        self.actions.say("A new conversation.")

    def _puzzled(self) -> None:
        self.actions.say(
            "I found no claim in that. Name two things, or write HEAD | RELATION | TAIL. See /help."
        )

    def _help(self, _: str) -> None:
        self.actions.say(
            "Type a claim or a question, or paste a paragraph. Follow up with “why?”, “what about …?”, "
            "“show the source”, “that's wrong, …”, “accept it” or “undo”. Tab completes names."
        )
        for command, meaning in COMMANDS.items():
            self.actions.say(f"{command:<8} {meaning}", 2)


def _intent(line: str) -> tuple[str, str]:
    """Return the command that a line amounts to, and its argument; no command if it is free text."""
    if slash := re.fullmatch(r"(/\w*)(?:\s+(.*))?", line, re.DOTALL):
        return slash[1].lower(), slash[2] or ""
    bare = re.sub(
        r"^(?:(?:ok|okay|no|yes|please|but|so)\b[\s,.!]*)+|(?:,? please)?[\s.?!]*$", "", line, flags=re.I
    )
    for command, phrase in _PHRASES.items():
        if match := re.fullmatch(phrase, bare, re.IGNORECASE):
            return command, match.groupdict().get("rest") or ""
    return "", line
