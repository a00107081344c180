"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import kgagent
from kgagent.errors import InputError

if TYPE_CHECKING:
    from kgagent import Agent

Effort = Literal["fast", "normal", "best"]

_WORKSPACE = typer.Option("--workspace", "-w", envvar="KGAGENT_WORKSPACE", help="The workspace's folder.")
Workspace = Annotated[Path, _WORKSPACE]
AnyWorkspace = Annotated[Path | None, _WORKSPACE]
Graphs = Annotated[
    list[Path] | None, typer.Option("--graph", metavar="FILE", help="A file of facts. May be repeated.")
]
Names = Annotated[Path | None, typer.Option(help="A file of ids with their names, aliases and types.")]
Docs = Annotated[
    list[Path] | None, typer.Option(metavar="PATH", help="A document, or a folder of them. May be repeated.")
]
Output = Annotated[Path | None, typer.Option("--output", "-o", help=".jsonl, .csv, .tsv or .parquet.")]
Report = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a report: .html or .md.")]
Llm = Annotated[
    str | None, typer.Option(metavar="MODEL", help="local, none, local:NAME, PROVIDER:NAME or a base URL.")
]
Budget = Annotated[int | None, typer.Option(help="The most claims that the LLM may judge.")]
Prior = Annotated[float | None, typer.Option(help="The share of such claims that you expect to be true.")]
AsOf = Annotated[str | None, typer.Option(metavar="DATE", help="The date that undated claims are about.")]
Fetch = Annotated[bool | None, typer.Option("--fetch", help="Fetch sources that are URLs.")]
Wikipedia = Annotated[str | None, typer.Option(metavar="LANGUAGE", help="Search this Wikipedia, such as en.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Why = Annotated[str, typer.Option(help="The reason, for the log.")]
Who = Annotated[str | None, typer.Option(help="Who decided, for the log. Default: your user name.")]


def _layout(
    encoding: Annotated[str | None, typer.Option(help="Of the input files. Default: UTF-8.")] = None,
    delimiter: Annotated[str | None, typer.Option(help="One character, or tab.")] = None,
    header: Annotated[bool | None, typer.Option(help="Whether the first row names the columns.")] = None,
    column: Annotated[
        list[str] | None, typer.Option(metavar="FIELD=COLUMN", help="Such as head=Subject or tail=3.")
    ] = None,
    day_first: Annotated[
        bool | None, typer.Option("--day-first/--month-first", help="How to read 03/05/1903.")
    ] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook.")] = None,
) -> "kgagent.Layout":
    columns = pairs("--column", column, "head=Subject")
    return kgagent.Layout(encoding or "utf-8-sig", delimiter, header, columns, day_first, sheet)


def pairs(option: str, given: list[str] | None, example: str) -> dict[str, str]:
    if bad := [pair for pair in given or () if "=" not in pair]:
        raise InputError(f"{option} {bad[0]}: write it as in {example}.")
    return dict(pair.split("=", 1) for pair in given or ())


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options that settle an ambiguous file, and pass them as its `layout`."""
    own = [one for one in inspect.signature(command).parameters.values() if one.name != "layout"]
    shared = inspect.signature(_layout).parameters

    @functools.wraps(command)
    def run(**options: Any) -> None:
        from kgagent.settings import Settings

        given, folder = {name: options.pop(name) for name in shared}, options.get("workspace")
        given["encoding"] = Settings.load(
            folder and folder / "settings.toml", encoding=given["encoding"]
        ).encoding
        command(**options, layout=_layout(**given))

    parameters = [*own, *shared.values()]
    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {one.name: one.annotation for one in parameters}
    return run


def opened(
    workspace: Path | None,
    graph: list[Path] | None = None,
    names: Path | None = None,
    docs: list[Path] | None = None,
    layout: "kgagent.Layout | None" = None,
    **settings: object,
) -> "Agent":
    """Open the workspace, or else build a temporary one. A setting of None was not given."""
    given: dict[str, Any] = {name: value for name, value in settings.items() if value is not None}
    if workspace is None:
        # The layout describes the claims; the other files share only their encoding.
        shared = layout and kgagent.Layout(layout.encoding, day_first=layout.day_first)
        return kgagent.Agent(graph=graph, names=names, docs=docs, layout=shared, **given)
    if graph or names or docs:
        raise InputError(
            "A workspace has its own graph and documents. Add to it with `kgagent accept` or "
            "`kgagent docs add`, or leave out -w."
        )
    return kgagent.Agent.open(workspace, **given)


def checked_report(path: Path | None) -> None:
    if path:
        from kgagent.report import check_report_path

        check_report_path(path)


def refuse_overwrite(outputs: list[Path | None], inputs: list[Path | None]) -> None:
    """Stop before any work if an output would replace an input, or another output."""
    taken = [path for path in inputs if path]
    for output in filter(None, outputs):
        for other in taken:
            inside = output.exists() and other.resolve() in output.resolve().parents
            same = output.exists() and other.exists() and output.samefile(other)
            if inside or same or output.resolve() == other.resolve():
                raise InputError(
                    f"{output} would overwrite {'a file in ' if inside else ''}{other}. Choose another name."
                )
        taken.append(output)
