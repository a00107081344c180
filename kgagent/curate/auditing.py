"""Every stored fact as a verdict, most suspect first."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from kgagent.claims import Claim, Name
from kgagent.curate.audit_survey import survey
from kgagent.formats.writing import name_columns
from kgagent.report import Section
from kgagent.verdicts import Verdict
from kgagent.verify.batch import Run, Summary
from kgagent.verify.cascade import Cascade
from kgagent.verify.referee import Referee

# Reading takes a thousand times as long as the graph does, so only the most suspect facts are read.
_READ = 500


@dataclass(frozen=True)
class Audit:
    """`sections` hold the findings that are no verdicts: types, duplicates and patterns."""

    verdicts: list[Verdict]
    summary: Summary
    sections: Sequence[Section]


def audited(cascade: Cascade, facts: Sequence[Claim], referee: Referee | None) -> Audit:
    """Ask the graph about every fact, then the documents and the referee about the most suspect."""

    def ranked(run: Run, others: Sequence[Verdict] = ()) -> list[Verdict]:
        verdicts = [*(verdict for chunk in run for verdict in chunk), *others]
        return sorted(verdicts, key=lambda verdict: verdict.probability or 0)

    facts = [_named(fact, cascade.knowledge.graph.names) for fact in facts]
    run = Run(replace(cascade, sources=None), facts.__iter__, lambda: None)
    verdicts = ranked(run)
    if referee or (cascade.sources and cascade.sources.searchable):
        doubted = takewhile(lambda verdict: verdict.verdict != "supported", verdicts[:_READ])
        suspects = [verdict.claim for verdict in doubted]
        run = Run(cascade, suspects.__iter__, lambda: referee, named_llm=bool(referee))
        verdicts = ranked(run, verdicts[len(suspects) :])
        run.summary.count(verdicts, anew=True)
    structure = cascade.knowledge.structure
    return Audit(verdicts, run.summary, survey(structure) if structure else ())


def _named(fact: Claim, names: Mapping[str, Name]) -> Claim:
    """Add columns that say what the ids stand for, since nobody can judge a row of IRIs."""
    columns = name_columns(fact, names)
    return replace(fact, extra={**fact.extra, **columns}) if columns else fact
