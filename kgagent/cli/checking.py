"""Commands that build a workspace and ask it things."""

import sys
import time
from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import kgagent
from kgagent import display
from kgagent.cli import batches, console, options
from kgagent.errors import InputError

app = typer.Typer()


@app.command()
@options.reads_files
def init(
    workspace: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    graph: options.Graphs = None,
    names: options.Names = None,
    docs: options.Docs = None,
    effort: Annotated[options.Effort, typer.Option(help="How long to train the graph's models.")] = "normal",
    *,
    layout: "kgagent.Layout",
) -> None:
    """Build a workspace from a graph, documents or both."""
    started = time.monotonic()
    with kgagent.Agent.create(
        workspace, graph=graph, names=names, docs=docs, effort=effort, layout=layout
    ) as agent:
        known = agent.knowledge.graph
        facts = f"{console.count(len(known), 'fact')} about {len(known.entities):,} entities"
        relations = console.count(len(known.relations), "relation")
        documents = console.count(len(agent.documents) if docs else 0, "document")
        typer.echo(
            f"Built {workspace} in {time.monotonic() - started:.0f} s: {facts}, {relations}, {documents}."
        )
        console.complain(agent.skipped)


@app.command(cls=batches.RayCommand)
@options.reads_files
def verify(
    claims: Annotated[
        Path, typer.Argument(help="A file of claims, or - for standard input.", allow_dash=True)
    ],
    workspace: options.AnyWorkspace = None,
    graph: options.Graphs = None,
    names: options.Names = None,
    docs: options.Docs = None,
    output: options.Output = None,
    keep: Annotated[
        Path | None, typer.Option(help="Write the supported rows here, in the input's shape.")
    ] = None,
    report: options.Report = None,
    llm: options.Llm = None,
    llm_budget: options.Budget = None,
    prior: options.Prior = None,
    as_of: options.AsOf = None,
    fetch: options.Fetch = None,
    wikipedia: options.Wikipedia = None,
    accept: Annotated[
        bool, typer.Option("--accept", help="Add the supported claims to the workspace.")
    ] = False,
    ray: Annotated[
        str | None,
        typer.Option(
            metavar="[ADDRESS]", help="Work on a Ray cluster. With no address, start a private one."
        ),
    ] = None,
    *,
    layout: "kgagent.Layout",
) -> None:
    """Give each claim of a file a verdict, with its evidence."""
    from kgagent import formats
    from kgagent.formats.verdict_files import verdict_line_writer, verdict_of

    started = time.monotonic()
    options.refuse_overwrite([output, keep, report], [claims, names, *(graph or ()), *(docs or ())])
    options.checked_report(report)
    if accept and not workspace:
        raise InputError("--accept needs a workspace to add to. Give one with -w.")
    if accept and as_of:
        raise InputError(
            "--accept would store as timeless what was checked for one date. "
            "Give the claims valid_from and valid_to in place of --as-of."
        )
    if ray:
        from kgagent.verify.cluster import check_address

        check_address(ray)
    read = formats.rereader(str(claims), layout)  # This fails now, not after building a graph.
    if keep:
        formats.check_kept_path(str(claims), keep)
    resume = batches.partial_folder(claims, [output, keep, report])
    settings = {"llm": llm, "llm_budget": llm_budget, "prior": prior, "fetch": fetch, "wikipedia": wikipedia}
    with ExitStack() as stack:
        noted = batches.Aftermath(read, flags=bool(keep), spool=bool(report or accept))
        stack.callback(noted.close)
        with verdict_line_writer(output) as write:
            agent = stack.enter_context(options.opened(workspace, graph, names, docs, layout, **settings))
            run = agent.stream(str(claims), as_of=as_of, layout=layout, resume=resume, ray=ray)
            summary, shown = run.summary, read() if not output and sys.stdout.isatty() else None
            try:
                with closing(run.lines()) as chunks:
                    for lines in chunks:
                        if shown:
                            for verdict in map(verdict_of, lines, shown):
                                display.show(verdict, agent)
                        else:
                            write(lines)
                        noted.note(lines, summary.failures)
            except BrokenPipeError:  # `| head` has all that it wants.
                batches.forget(run.used)
                raise
        if keep:
            next(read())  # This fails if the file is no longer the one that was checked.
            formats.write_kept(str(claims), layout, noted.supported, keep)
        if report:
            agent.report(noted.verdicts(), report, summary=summary)
        console.summarise(summary, time.monotonic() - started)
        if keep:
            kept = console.count(summary.verdicts["supported"], "row")
            console.note(f"Kept {kept} in {keep}; {_left_out(summary.verdicts)}.")
        if accept:
            receipt = agent.accept(list(noted.verdicts("supported")), why=f"verify {claims.name}")
            noted.errors += receipt.problems
            console.acknowledge(receipt, aside=True)
    if not summary.failures:
        batches.forget(run.used)
    console.complain([*agent.skipped, *noted.errors], noted.more_errors)
    raise typer.Exit(bool(summary.failures))


@app.command(context_settings={"ignore_unknown_options": True})  # A tail may be a negative number.
def check(
    head: str,
    relation: str,
    tail: str,
    workspace: options.AnyWorkspace = None,
    text: Annotated[
        str | None, typer.Option(metavar="PASSAGE", help="The text that should state it.")
    ] = None,
    source: Annotated[str | None, typer.Option(help="The document that should state it.")] = None,
    graph: options.Graphs = None,
    docs: options.Docs = None,
    llm: options.Llm = None,
    prior: options.Prior = None,
    as_of: options.AsOf = None,
    fetch: options.Fetch = None,
    wikipedia: options.Wikipedia = None,
    json: options.Json = False,
) -> None:
    """Check one claim."""
    from kgagent.formats import as_dict

    with options.opened(
        workspace, graph, None, docs, llm=llm, prior=prior, fetch=fetch, wikipedia=wikipedia
    ) as agent:
        claim = {"head": head, "relation": relation, "tail": tail, "text": text, "source": source}
        run = agent.stream([claim], as_of=as_of)
        [[verdict]] = run
        if json:
            console.dump(as_dict(verdict))
        else:
            display.show(verdict, agent)
    console.complain(run.summary.failures)
    raise typer.Exit(verdict.verdict == "error")


@app.command()
def predict(
    head: Annotated[str, typer.Argument(help="An entity; or ? to predict heads.")],
    relation: str,
    workspace: options.Workspace,
    tail: Annotated[str | None, typer.Argument(help="The tail, when the head is ?.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="How many to list.")] = 10,
    json: options.Json = False,
) -> None:
    """Rank the tails, or heads, that the graph most likely lacks."""
    shown = False
    with options.opened(workspace) as agent:
        for one in agent.predict(
            None if head == "?" else head, relation, None if tail == "?" else tail, limit=limit
        ):
            if json:
                console.dump(asdict(one))
            elif one.probability >= 0.005 or not shown:
                shown = True
                display.say(f"{one.probability:.2f}  {one.name}")
                display.say(one.explanation, 6, dim=True)


@app.command()
@options.reads_files
def report(
    verdicts: Annotated[Path, typer.Argument(help="A file that `verify` or `audit` wrote.")],
    output: Annotated[Path, typer.Option("--output", "-o", help=".html or .md.")],
    workspace: options.AnyWorkspace = None,
    *,
    layout: "kgagent.Layout",
) -> None:
    """Turn verdicts into a report. With their workspace, it shows names and the quotes in context."""
    from kgagent import formats

    options.refuse_overwrite([output], [verdicts])
    with options.opened(workspace) as agent:
        agent.report(formats.read_verdicts(verdicts, layout), output)
    console.note(f"Wrote {output}.")


def _left_out(verdicts: Counter[str]) -> str:
    failed = f", and {verdicts['error']:,} with errors" if verdicts["error"] else ""
    return f"left out {verdicts['refuted']:,} refuted and {verdicts['uncertain']:,} uncertain{failed}"
