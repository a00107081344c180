"""Refit the text stage's shipped weights, and show how they hold on sets they were not fitted on."""

import json
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import typer

from eval import texts
from eval.metrics import Floats, relation_weights, report, scores
from eval.passages import plain_claims
from eval.texts import Rows
from kgagent import formats
from kgagent.claims import Claim
from kgagent.graph.index import Graph
from kgagent.graph.wording import Wording
from kgagent.settings import Settings
from kgagent.spans import ALWAYS
from kgagent.verify import logistic
from kgagent.verify.findings import Linked
from kgagent.verify.text import Reading, scoring
from kgagent.verify.text.features import measure
from kgagent.verify.text.inquiry import Inquiry
from kgagent_retrieval import Document, Library


class Sample(NamedTuple):
    """One set's claims, as the scoring sees them."""

    names: list[str]
    terms: Floats
    limits: Floats
    truth: Floats
    weights: Floats

    @classmethod
    def of(cls, inquiries: Sequence[Inquiry], weight: float, *, by_relation: bool = False) -> "Sample":
        """Weigh true and false alike, as the weights are for an even prior. `weight` is the total."""
        terms = [scoring.terms(inquiry, measure(inquiry)) for inquiry in inquiries]
        limits = [scoring.limits(inquiry, measure(inquiry)) for inquiry in inquiries]
        claims = [inquiry.question.linked.claim for inquiry in inquiries]
        truth = np.array([claim.label for claim in claims], float)
        weights = relation_weights([claim.relation * by_relation for claim in claims], truth)
        values = np.array([list(row.values()) for row in terms], float)
        return cls(list(terms[0]), values, np.array(limits), truth, weights * weight / weights.sum())

    def scores(self, fitted: Floats) -> dict[str, float]:
        log_odds = np.clip(self.terms @ fitted, *self.limits.T)
        return scores(logistic.sigmoid(log_odds), self.truth, self.weights)


def main(
    data: Annotated[Path, typer.Option()],
    write: Annotated[bool, typer.Option(help="Replace the shipped weights.")] = False,
) -> None:
    """Fit on even rows and validation splits. Each set is also scored by a fit that left it out."""
    settings, empty = Settings.load(), Graph.build()

    def read(claims: Sequence[Claim], library: Library | None = None, graph: Graph = empty) -> list[Inquiry]:
        reading = Reading(settings, Wording(graph, {}), library)
        return list(reading.inquiries([_linked(claim, graph) for claim in claims]))

    def in_corpus(claims: Sequence[Claim], documents: Path, graph: Graph = empty) -> list[Inquiry]:
        with Library(encoder=settings.encoder) as library:
            library.add(documents)
            return read(claims, library, graph)

    def each_passage_as_corpus() -> Iterator[Inquiry]:
        known = [claim for claim in plain_claims() if claim.extra["kind"] != "not stated"]
        for text, claims in groupby(known, lambda claim: claim.text or ""):
            with Library(encoder=settings.encoder) as library:
                library.put([Document("passage", None, None, text)])
                yield from read([replace(claim, text=None) for claim in claims], library)

    extracted = [claim for claim in texts.text2kg(data, Rows.even, 300)[0] if all(claim.triple)]
    source = {
        "redocred": Sample.of(read(texts.redocred(data, Rows.even)), 900),
        "text2kg": Sample.of(read(extracted), 200),
        "plain passages": Sample.of(read(plain_claims()), 250),
    }
    codex = data / "codex-s"
    graph = Graph.build(formats.read_claims(codex / "train.tsv"), formats.read_names(codex / "names.tsv"))
    labelled = list(formats.read_claims(codex / "valid_labelled.tsv"))
    random.Random(0).shuffle(labelled)
    pages = data / "factbench" / "docs.jsonl.gz"
    corpus = {
        "factbench": Sample.of(in_corpus(texts.factbench(data, Rows.even), pages), 700),
        "codex-s": Sample.of(in_corpus(labelled[:1000], codex / "docs.jsonl", graph), 350, by_relation=True),
        "plain passages": Sample.of(list(each_passage_as_corpus()), 100),
    }
    shipped = {"source": _refit("source", source), "corpus": _refit("corpus", corpus)}
    if write:
        scoring.COEFFICIENTS.write_text(json.dumps(shipped, indent=2) + "\n")


def _linked(claim: Claim, graph: Graph) -> Linked:
    head, relation, tail = claim.triple
    row = graph.entities.get(head, -1), graph.relations.get(relation, -1), graph.entities.get(tail, -1)
    return Linked(claim, graph.name(head), graph.name(relation), graph.name(tail), row, ALWAYS)


def _refit(kind: str, samples: Mapping[str, Sample]) -> dict[str, float]:
    fitted = _fit(list(samples.values()))
    for name, sample in samples.items():
        others = [other for other in samples.values() if other is not sample]
        report(f"{kind}: {name}, fitted on all", sample.scores(fitted))
        report(f"{kind}: {name}, left out", sample.scores(_fit(others)))
    return dict(zip(sample.names, fitted.round(3).tolist(), strict=True))


def _fit(samples: Sequence[Sample]) -> Floats:
    terms = logistic.Terms(np.vstack([sample.terms for sample in samples]), deviation=1.0)
    truth = np.hstack([sample.truth for sample in samples]) > 0
    weights = np.hstack([sample.weights for sample in samples])
    return logistic.fit({"all": terms}, truth, np.zeros(len(truth)), weights)[0]["all"]
