"""The pages that one claim is read against."""

from collections.abc import Sequence

from kgagent.claims import Name
from kgagent.errors import ModelError
from kgagent.verify.text.mentions import folded
from kgagent.verify.text.pages import page
from kgagent.verify.text.question import Question
from kgagent.verify.text.survey import Survey
from kgagent_retrieval import Document, Library, RetrievalError

_PASSAGES = 12
_OWN_PAGES = 3
_CLOSE = 0.45
"""The least cosine at which a sentence may be a paraphrase of the claim."""


def surveys(question: Question, library: Library | None, given: Sequence[Document]) -> list[Survey]:
    """Return the claim's own text or source if it has one; else its entities' pages and what search finds."""
    linked, claim = question.linked, question.linked.claim
    if claim.text:
        return [Survey(page(Document("", None, None, claim.text)), question)]
    documents = list(given)
    if library is not None and not claim.source:
        for name in (linked.head, linked.tail):
            documents += library.about(_titles(name))[:_OWN_PAGES]
        documents += _by_keywords(question, library)
    distinct: dict[bytes, Document] = {}
    for document in documents:
        distinct.setdefault(document.digest, document)
    found = [_survey(question, document) for document in distinct.values()]
    if library is not None and _may_be_paraphrased(question, found):
        try:
            found += _by_meaning(question, library, documents if claim.source else None)
        except RetrievalError as error:
            raise ModelError(str(error)) from error
    return found


def _survey(question: Question, document: Document, paraphrase: int | None = None) -> Survey:
    labels = {document.id, document.path.stem if document.path else document.id}
    names = {folded(label).replace("_", " ") for label in labels}
    head, tail = (
        any(folded(title).replace("_", " ") in names for title in _titles(name))
        for name in (question.linked.head, question.linked.tail)
    )
    return Survey(page(document), question, (head, tail), paraphrase)


def _titles(name: Name) -> list[str]:
    return [name.id, name.name, *name.aliases]


def _by_keywords(question: Question, library: Library) -> list[Document]:
    head, tail = question.head.names, question.tail.names
    found = library.search(question.clause, entities=[head, tail], limit=_PASSAGES)
    if question.exclusive or question.tail.value is not None:
        # What the head has instead, or the same value in another spelling.
        query = question.phrase.say(question.head.name, "")
        found += library.search(query, entities=[head], limit=_PASSAGES // 2)
    return [passage.document for passage in found if passage.score >= 1]


def _may_be_paraphrased(question: Question, found: list[Survey]) -> bool:
    """A proper name that no page has is simply absent, but `cars` may be there as `automobiles`."""
    named = any(survey.head.mentions or survey.head.subject for survey in found)
    return not named and bool(question.statement or question.head.name.islower())


def _by_meaning(question: Question, library: Library, within: list[Document] | None) -> list[Survey]:
    ids = None if within is None else [document.id for document in within]
    for passage in library.search(question.clause, within=ids, limit=1, dense=True):
        text = page(passage.document)
        numbers = range(text.at(passage.start), text.at(passage.end - 1) + 1)
        cosines = library.similarities(question.clause, [text.sentence(number) for number in numbers])
        if cosines.max() >= _CLOSE:
            return [_survey(question, passage.document, numbers[cosines.argmax()])]
    return []
