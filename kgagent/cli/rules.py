"""Commands for a workspace's rules and constraints."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from kgagent import display
from kgagent.cli import console, options

if TYPE_CHECKING:
    from kgagent.rules.book import Outcome

app = typer.Typer(help="List, propose, approve, import and export rules.", no_args_is_help=True)

Text = Annotated[
    str, typer.Argument(metavar="RULE", help="A rule or constraint, as `rules list` shows them.")
]


@app.command("list")
def list_rules(
    workspace: options.Workspace,
    relation: Annotated[str | None, typer.Argument()] = None,
    limit: Annotated[int, typer.Option(min=1)] = 20,
    json: options.Json = False,
) -> None:
    """Show rules with their origin, measures, an example and a counter-example."""
    with options.opened(workspace) as agent:
        for one in agent.rules.list(relation, limit=limit):
            if json:
                console.dump(asdict(one))
                continue
            typer.secho(display.plain(one.rule), bold=True)
            counts = f"{'about ' if one.sampled else ''}{one.support:,} of {one.cases:,} cases"
            shares = (
                f"confidence {one.confidence:.2f}, PCA {one.pca_confidence:.2f}, coverage {one.coverage:.2f}"
            )
            display.say(f"{one.origin}, {one.status}; {counts}; {shares}", 4)
            for title, facts in ("Example", one.example), ("Counter-example", one.counterexample):
                if facts:
                    head, *body = map(agent.sentence, facts)
                    stored = "stored" if agent.knowledge.stores(facts[0]) else "not stored"
                    display.say(
                        f"{title}: {' and '.join(body)}{'; ' if body else ''}“{head}” is {stored}.",
                        4,
                        dim=True,
                    )


@app.command()
def propose(
    workspace: options.Workspace,
    relations: Annotated[list[str] | None, typer.Argument(help="Default: the largest.")] = None,
    llm: options.Llm = None,
    llm_budget: Annotated[int | None, typer.Option(help="The most calls to make.")] = None,
    who: options.Who = None,
) -> None:
    """Ask an LLM for rules and constraints, and keep those that the graph bears out."""
    with options.opened(workspace, llm=llm, llm_budget=llm_budget) as agent:
        _show(agent.rules.propose(relations or (), who=who))


@app.command()
def approve(rule: Text, workspace: options.Workspace, who: options.Who = None) -> None:
    """Vouch for a rule or constraint, which may be a new one of your own."""
    _decide(workspace, rule, "approved", who)


@app.command()
def disable(rule: Text, workspace: options.Workspace, who: options.Who = None) -> None:
    """Keep a rule or declared constraint out of verdicts."""
    _decide(workspace, rule, "disabled", who)


@app.command()
def reset(rule: Text, workspace: options.Workspace, who: options.Who = None) -> None:
    """Take back an approval or a ban, and leave the rule to the data."""
    _decide(workspace, rule, "kept", who)


@app.command()
def review(
    rule: Text,
    workspace: options.Workspace,
    limit: Annotated[int, typer.Option(min=1)] = 10,
    who: options.Who = None,
) -> None:
    """Say which of a rule's consequences are true, to update its confidence."""
    with options.opened(workspace) as agent:
        claims = agent.rules.consequences(rule, limit=limit)
        holds = {
            claim: typer.confirm(display.plain(f"Is it true that {agent.sentence(claim)}?"), None)
            for claim in claims
        }
        if holds:
            agent.rules.review(rule, holds, who=who)
    console.note(f"Reviewed {console.count(len(holds), 'consequence')}.")


@app.command("import")
def import_rules(file: Path, workspace: options.Workspace, who: options.Who = None) -> None:
    """Test a file of rules, in AnyBURL's format or ours, and keep those that hold."""
    with options.opened(workspace) as agent:
        _show(agent.rules.load(file, who=who))


@app.command()
def export(
    workspace: options.Workspace,
    output: Annotated[Path, typer.Option("--output", "-o")],
    format: Annotated[Literal["anyburl", "swrl", "shacl"], typer.Option()] = "anyburl",
    limit: Annotated[int | None, typer.Option(min=1, help="Only the surest.")] = None,
) -> None:
    """Write the rules in force, or as SHACL the constraints."""
    with options.opened(workspace) as agent:
        written = agent.rules.export(output, format, limit=limit)
    console.note(
        f"Wrote {console.count(written, 'constraint' if format == 'shacl' else 'rule')} to {output}."
    )


def _decide(
    workspace: Path, rule: str, status: Literal["approved", "disabled", "kept"], who: str | None
) -> None:
    with options.opened(workspace) as agent:
        console.row(status, agent.rules.decide(rule, status, who=who))


def _show(outcomes: Sequence["Outcome"]) -> None:
    for rule, result, why in outcomes:
        console.row(result, rule, why)
    results: Counter[str] = Counter(outcome.result for outcome in outcomes)
    console.note(f"{console.count(len(outcomes), 'suggestion')}: {console.counts(results) or 'none'}.")
    if results["pending"]:
        console.note("The graph cannot test the pending ones. They wait for `kgagent rules approve`.")
