"""What chat can do, whether a phrase, a slash command or a model's tool call asks for it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from kgagent.agent import Agent
from kgagent.chat import corrections
from kgagent.chat.memory import Memory, Step
from kgagent.chat.understanding import UNKNOWN, Reading, Understanding
from kgagent.claims import Claim, Declaration, Triple
from kgagent.errors import InputError, KgagentError
from kgagent.verdicts import Conflict, Quote, RulePath, Verdict
from kgagent_retrieval.errors import RetrievalError

_ANSWERS = 10
_GUESSES = 3
_CONTEXT = 200


class DeclinedError(Exception):
    """The user answered a question with no, or with something else altogether."""


class Screen(Protocol):
    def say(self, text: str, indent: int = 0) -> None: ...

    def show(self, verdict: Verdict) -> None: ...

    def choose(self, question: str, options: Sequence[str]) -> int:
        """Return the place of the chosen option, or raise `DeclinedError`."""

    def confirm(self, question: str) -> None:
        """Return on a yes, or raise `DeclinedError`."""


class Actions:
    """Each action shows its own result, and each write asks first.

    Attributes:
        shown: The lines of the current turn, which is all that a model learns of it.
        declined: The user has said no to something.
    """

    def __init__(self, agent: Agent, screen: Screen, memory: Memory) -> None:
        self.agent = agent
        self.screen = screen
        self.memory = memory
        self.shown: list[str] = []
        self.declined = False
        self._verdicts: dict[Triple, Verdict] = {}
        self._understanding = Understanding(agent.knowledge, screen.choose)

    @property
    def understanding(self) -> Understanding:
        """For the latest version, which another process may have written."""
        if (knowledge := self.agent.knowledge) is not self._understanding.knowledge:
            self._understanding = Understanding(knowledge, self.screen.choose)
        return self._understanding

    @property
    def subject(self) -> str:
        return self.memory.focus[-1].subject if self.memory.focus else ""

    def say(self, text: str, indent: int = 0) -> None:
        self.shown.append(text)
        self.screen.say(text, indent)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """End an action with a line, if the user declines it or can mend it."""
        try:
            yield
        except DeclinedError:
            self.declined = True
            self.say("Left as it is.")
        except (KgagentError, RetrievalError) as error:
            self.say(str(error))

    def check(self, readings: Sequence[Reading]) -> None:
        """Check claims and answer questions, which become the focus."""
        readings = list({reading.triple: reading for reading in readings}.values())
        claims = [reading for reading in readings if UNKNOWN not in reading.triple]
        verdicts = self.agent.verify([claim.triple for claim in claims])
        self._verdicts = {claim.triple: verdict for claim, verdict in zip(claims, verdicts, strict=True)}
        self.memory.focus = list(claims or readings)
        for failure in verdicts.summary.failures:
            self.say(failure)
        for reading in readings:
            if not (verdict := self._verdicts.get(reading.triple)):
                self._answer(reading.triple)
                continue
            if reading.denied:
                self.say(f"Leaving out your “not”, I checked whether {self._words(reading.triple)}.")
            self.screen.show(verdict)
            outcome = f"{verdict.verdict}, probability {verdict.probability}"
            self.shown.append(f"{self._words(reading.triple)}: {outcome}. {verdict.explanation}")

    def about(self, text: str) -> None:
        """Ask the last thing again, of another entity."""
        if not self.memory.focus:
            self.facts(text)
            return
        triple, _, subject = self._pick(self.memory.focus)
        new = self.understanding.swapped(triple, text, subject)
        self.check([Reading(new, subject=new[2] if subject == triple[2] else new[0])])

    def facts(self, text: str) -> None:
        """List some of what the graph holds about an entity."""
        graph, entity = self.agent.knowledge.graph, self.understanding.entity(text)
        facts = self._stored((entity, UNKNOWN, UNKNOWN)) + self._stored((UNKNOWN, UNKNOWN, entity))
        if not facts:
            self.say(f"The graph has no facts about “{graph.name(entity).name}”.")
        self._list(facts, 3 * _ANSWERS)

    def why(self, which: str = "") -> None:
        verdict = self.verdict(self.claim(which))
        self.say(verdict.explanation)
        for item in verdict.evidence:
            if isinstance(item, RulePath):
                self.say(f"Rule {item.rule}: confidence {item.confidence:.2f}, support {item.support:,}", 2)
            elif isinstance(item, Conflict):
                self.say(f"Constraint: {item.constraint}", 2)
            else:
                self.say(f"Quote ({item.stance}) from {item.link or item.document}: “{item.text}”", 2)
            for fact in () if isinstance(item, Quote) else item.facts:
                self.say(" | ".join(self.agent.name(id).name for id in fact), 4)
        if verdict.signals:
            moves = ", ".join(f"{stage} {moved:+.1f}" for stage, moved in verdict.signals.items())
            self.say(f"Each stage moved the log-odds by: {moves}.", 2)

    def source(self, which: str = "") -> None:
        """Show each quote in its context, or else the stored facts that the verdict rests on."""
        triple = self.claim(which)
        evidence = self.verdict(triple).evidence
        quotes = [item for item in evidence if isinstance(item, Quote)]
        for quote in quotes:
            document = self.agent.documents.get(quote.document or "")
            intact = document and document.text[quote.start : quote.end] == quote.text
            text = document.text if document and intact else ""
            before = text[max(quote.start - _CONTEXT, 0) : quote.start].partition(" ")[2]
            after = text[quote.end : quote.end + _CONTEXT].rpartition(" ")[0]
            self.say(f"{quote.link or quote.document} ({quote.stance})")
            self.say(f"…{before}»{quote.text}«{after}…", 4)
        if not quotes:
            facts = [fact for item in evidence if not isinstance(item, Quote) for fact in item.facts]
            facts = self._stored(triple) + facts
            self.say("No document is quoted for it." + " These facts are in the graph:" * bool(facts))
            self._list(list(dict.fromkeys(facts)), _ANSWERS)

    def accept(self, triple: Triple) -> None:
        refuted = self.verdict(triple).verdict == "refuted"
        what = f"that {self._words(triple)}"
        self.screen.confirm(f"{'It was refuted. ' * refuted}Add to the graph {what}?")
        self._write(f"accepting {what}", Claim(*triple, label=True), None, "")

    def reject(self, triple: Triple, why: str = "", rule: Declaration | None = None) -> None:
        what = f"that {self._words(triple)}"
        removal = ", and remove it from the graph" * bool(self._stored(triple))
        addition = f", and add {self._rule(rule)}" if rule else ""
        self.screen.confirm(f"Mark as false {what}{removal}{addition}?")
        self._write(
            f"rejecting {what}{addition.replace(' add ', ' ', 1)}", Claim(*triple, label=False), rule, why
        )

    def declare(self, rule: Declaration, why: str = "") -> None:
        self.screen.confirm(f"Add {self._rule(rule)}?")
        self._write(f"adding {self._rule(rule)}", None, rule, why)

    def undo(self) -> None:
        steps = self.memory.steps
        if not steps:
            raise InputError("Nothing was changed in this conversation. `kgagent log` lists all changes.")
        step = steps[-1]
        if self.agent.version != step.after:
            raise InputError(
                f"The workspace has changed since {step.what}, and undoing it would undo that too. "
                "See `kgagent log` and `kgagent rollback`."
            )
        why = f"Undo {step.what}"
        self.screen.confirm(f"{why}?")
        version = self.agent.rollback(step.before, forget=True, latest=step.after, why=why).version
        steps.pop()
        if steps and steps[-1].after == step.before:
            steps[-1] = steps[-1]._replace(after=version)
        self._verdicts.clear()
        self.say(f"Undone, as version {version}.")

    def claims(self) -> list[Reading]:
        """Return the claims in focus."""
        if claims := [reading for reading in self.memory.focus if UNKNOWN not in reading.triple]:
            return claims
        raise InputError("Check a claim first.")

    def claim(self, which: str = "") -> Triple:
        """Return the claim in focus with this number, asking if there are several and none is given."""
        claims = self.claims()
        if which.isdecimal() and 1 <= int(which) <= len(claims):
            return claims[int(which) - 1].triple
        if which:
            raise InputError(f"There is no claim {which}. Give a number from 1 to {len(claims)}.")
        return self._pick(claims).triple

    def verdict(self, triple: Triple) -> Verdict:
        if triple not in self._verdicts:
            self._verdicts[triple] = self.agent.check(*triple)
        return self._verdicts[triple]

    def _answer(self, question: Triple) -> None:
        head, relation, tail = question
        if stored := self._stored(question):
            self.say("In the graph:")
            self._list(stored, _ANSWERS)
            answers = stored[:_ANSWERS]
        else:
            sides = (None if head == UNKNOWN else head), relation, (None if tail == UNKNOWN else tail)
            guesses = self.agent.predict(*sides, limit=_GUESSES)
            self.say("The graph does not say." + " Its best guesses, unchecked:" * bool(guesses))
            answers = [(guess.head, guess.relation, guess.tail) for guess in guesses]
            for answer, guess in zip(answers, guesses, strict=True):
                self.say(f"{guess.probability:.2f} {self._words(answer)}. {guess.explanation}", 2)
        if answers and self.memory.focus == [self.memory.focus[0]._replace(triple=question)]:
            self.memory.focus += [self.memory.focus[0]._replace(triple=answer) for answer in answers]

    def _pick(self, readings: Sequence[Reading]) -> Reading:
        if len(readings) == 1 or UNKNOWN in readings[0].triple:
            return readings[0]
        return readings[self.screen.choose("Which claim?", [self._words(one.triple) for one in readings])]

    def _stored(self, pattern: Triple) -> list[Triple]:
        """Return the facts that fit a triple with one or two parts `UNKNOWN`, or none."""
        knowledge = self.agent.knowledge
        graph, row = knowledge.graph, knowledge.link(Claim(*pattern)).row
        if pattern[0] == pattern[2] == UNKNOWN:
            return [graph.fact(*found) for found in graph.facts_of(row[1]).tolist()]
        side = int(pattern[0] == UNKNOWN)
        if (entity := row[2 * side]) < 0:
            return []
        offsets, labels, others = graph.edges
        edges = slice(offsets[entity], offsets[entity + 1])
        labels, others = labels[edges], others[edges]
        fits = labels & 1 == side
        for column, numbers in (1, labels >> 1), (2 - 2 * side, others):
            if pattern[column] != UNKNOWN:
                fits &= numbers == row[column]
        found = zip((labels[fits] >> 1).tolist(), others[fits].tolist(), strict=True)
        return [graph.fact(*(entity, relation, other)[:: -1 if side else 1]) for relation, other in found]

    def _list(self, facts: Sequence[Triple], limit: int) -> None:
        for fact in facts[:limit]:
            self.say(self._words(fact), 2)
        if len(facts) > limit:
            self.say(f"and {len(facts) - limit:,} more", 2)

    def _write(self, what: str, claim: Claim | None, rule: Declaration | None, why: str) -> None:
        receipts = [self.agent.accept([claim], why=why or "In chat")] if claim else []
        try:
            receipts += [self.agent.declare(*rule, why=why or "In chat")] if rule else []
        finally:
            self._verdicts.clear()
            versions = [receipt.version for receipt in receipts if receipt.changed]
            if versions:
                # Should another writer get in between the two, only the second is ours to undo.
                first = versions[0] if versions[-1] - versions[0] < len(versions) else versions[-1]
                self.memory.steps.append(Step(what, first - 1, versions[-1]))
        self.say(
            f"Done, as version {versions[-1]}. “undo” takes it back." if versions else "Nothing changed."
        )
        for receipt in receipts:
            for line in filter(None, [*receipt.problems, receipt.advice]):
                self.say(line)

    def _words(self, triple: Triple) -> str:
        return self.agent.sentence(triple)

    def _rule(self, rule: Declaration) -> str:
        return corrections.described(rule, self.agent.name(rule.relation))
