"""Commands for a curator at work: talking, reviewing, and finding what is wrong."""

import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import kgagent
from kgagent import Claim, Verdict, display
from kgagent.cli import console, options
from kgagent.errors import InputError

app = typer.Typer()


@app.command()
def chat(workspace: options.Workspace, llm: options.Llm = None) -> None:
    """Ask in plain words, see the evidence, and correct or accept."""
    from kgagent.chat import run

    with options.opened(workspace, llm=llm) as agent:
        run(agent)


@app.command()
@options.reads_files
def resolve(
    claims: Annotated[Path, typer.Argument(help="Claims with a provider column.", allow_dash=True)],
    output: options.Output = None,
    providers: Annotated[Path | None, typer.Option(help="Write each provider's reliability here.")] = None,
    kind: Annotated[
        list[str] | None, typer.Option(metavar="RELATION=KIND", help="single, set, number or label.")
    ] = None,
    workspace: options.AnyWorkspace = None,
    *,
    layout: "kgagent.Layout",
) -> None:
    """Infer the truth where providers disagree, and how reliable each one is."""
    kinds = options.pairs("--kind", kind, "author=set")
    if wrong := [one for one in kinds.values() if one not in ("single", "set", "number", "label")]:
        raise InputError(f"--kind {wrong[0]}: choose single, set, number or label.")
    options.refuse_overwrite([output, providers], [claims])
    with options.opened(workspace) as agent:
        found = agent.resolve(str(claims), kinds=kinds, layout=layout)
    found.write(output)
    if providers:
        found.write_providers(providers)
    console.note(
        f"Resolved {console.count(len(found.values), 'value')} from {len(found.providers):,} providers."
    )
    console.complain(found.problems)


@app.command()
@options.reads_files
def review(
    workspace: options.Workspace,
    claims: Annotated[Path | None, typer.Argument(help="Default: the stored facts.")] = None,
    who: options.Who = None,
    *,
    layout: "kgagent.Layout",
) -> None:
    """Label the claims that would teach most, one key each. Every decision is saved at once."""
    if not sys.stdin.isatty():
        raise InputError(
            "review needs a terminal. To label in a file, add a label column and run `kgagent accept`."
        )
    with options.opened(workspace) as agent:
        queue = agent.review(claims, layout=layout, who=who)
        while upcoming := queue.upcoming():
            [verdict] = upcoming
            typer.echo()
            display.show(verdict, agent)
            typer.secho(f"[a]ccept  [r]eject  [e]dit  [s]kip  [q]uit  ({len(queue):,} left)", bold=True)
            while (key := typer.getchar().lower()) not in ("a", "r", "e", "s", "q"):
                pass
            if key == "q":
                break
            if key == "s":
                queue.skip(verdict.claim)
                continue
            right = _edited(verdict, agent) if key == "e" else None
            receipt = queue.edit(verdict.claim, right) if right else queue.decide(verdict.claim, key != "r")
            console.acknowledge(receipt, aside=True)
            for problem in receipt.problems:
                console.note(f"error: {problem}")
    console.complain(queue.problems)


def _edited(verdict: Verdict, agent: "kgagent.Agent") -> Claim | None:
    """Ask for the right fact, starting from the suggestion. Return None if it is the claim itself."""
    start = verdict.suggestion or verdict.claim.triple
    right = []
    for field, id in zip(("head", "relation", "tail"), start, strict=True):
        name = display.plain(agent.name(id).name)
        typed = typer.prompt(field, name).strip()
        right.append(id if typed in (name, "") else typed)
    claim = replace(verdict.claim, head=right[0], relation=right[1], tail=right[2])
    return None if agent.knowledge.link(claim).ids == agent.knowledge.link(verdict.claim).ids else claim


@app.command()
def audit(
    workspace: options.Workspace,
    output: options.Output = None,
    report: options.Report = None,
    llm: options.Llm = None,
    llm_budget: options.Budget = None,
) -> None:
    """Judge every stored fact without itself, most suspect first."""
    from kgagent.formats import verdict_writer

    started = time.monotonic()
    options.checked_report(report)
    with verdict_writer(output) as write, options.opened(workspace, llm=llm, llm_budget=llm_budget) as agent:
        found = agent.audit()
        write(found.verdicts)
        if report:
            agent.report(
                found.verdicts, report, summary=found.summary, sections=found.sections, title="Audit"
            )
    console.summarise(found.summary, time.monotonic() - started)
    raise typer.Exit(bool(found.summary.failures))
