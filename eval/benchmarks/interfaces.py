"""Every feature through every interface: cold, warm and peak memory, on a small and a large input."""

import json
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from multiprocessing import Pool
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from eval import drivers, synthetic
from eval.commands import kgagent
from eval.drivers import Call

_OPEN = "from kgagent import Agent\nagent = Agent.open({!r}, llm=None)"
_READER = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
_CLAIM = "{head}", "{relation}", "{tail}"


class Size(NamedTuple):
    facts: int
    claims: int
    documents: int
    sentences: int


SIZES = {"small": Size(5_000, 100, 20, 1), "large": Size(200_000, 4_000, 5_000, 6)}


class Feature(NamedTuple):
    """How each interface that has a feature spells it. `{…}` in `command` is a field of the call."""

    title: str
    calls: Sequence[Call]
    command: Sequence[object] = ()
    python: str = ""
    route: str = ""
    tool: str = ""
    workspace: str | None = "workspace"


def main(
    data: Annotated[Path | None, typer.Option(help="Also time a check on CoDEx-M from here.")] = None,
    only: Annotated[str, typer.Option(help="Only the features with this in their title.")] = "",
    keep: Annotated[Path | None, typer.Option(help="Build here, or reuse what is here.")] = None,
    seed: int = 0,
) -> None:
    """Print Markdown tables. A cell has the cold seconds, the warm median and the peak memory."""
    with tempfile.TemporaryDirectory() as scratch:
        home = keep or Path(scratch)
        for name, size in SIZES.items():
            folder = home / name
            folder.mkdir(parents=True, exist_ok=True)
            # A child's peak memory starts at its parent's, so the parent must stay small.
            with Pool(1) as pool:
                features = pool.apply(prepared, (folder, size, seed))
            table(f"{name.title()} input", folder, [one for one in features if only in one.title])
        if data and only in "check":
            folder, files = home / "codex-m", data / "codex-m"
            if not folder.exists():
                kgagent(
                    "init",
                    folder / "workspace",
                    "--graph",
                    files / "train.tsv.gz",
                    "--names",
                    files / "names.tsv",
                )
            rows = (files / "test_labelled.tsv").read_text().splitlines()[1:201]
            table("CoDEx-M", folder, [_check("check", _calls(row.split("\t")[:3] for row in rows))])
    if not only:
        floors()


def table(title: str, folder: Path, features: Sequence[Feature]) -> None:
    print(f"\n| {title} | Command | Python | HTTP | MCP |\n|---|---|---|---|---|")
    for feature in features:
        cells = [_cell(feature, interface, folder) for interface in ("command", "python", "route", "tool")]
        print(f"| {feature.title} | {' | '.join(cells)} |", flush=True)


def _cell(feature: Feature, interface: str, folder: Path) -> str:
    if not getattr(feature, interface):
        return ""
    copy, calls = folder / "copy", feature.calls
    shutil.rmtree(copy, ignore_errors=True)
    if feature.workspace:
        shutil.copytree(folder / feature.workspace, copy)
    if interface == "command":
        return str(drivers.command([*feature.command, *(("-w", copy) if feature.workspace else ())], calls))
    if interface == "python":
        setup = _OPEN.format(str(copy)) if feature.workspace else "from kgagent import Agent"
        return str(drivers.python(setup, feature.python, calls))
    # Only the command line needs its input as a file.
    calls = [{key: value for key, value in call.items() if key != "file"} for call in calls]
    if interface == "route":
        return str(drivers.http_api(copy, feature.route, calls))
    return str(drivers.mcp(copy, feature.tool, calls))


def floors() -> None:
    """Time what kgagent's libraries cost by themselves, and what its peers take."""
    pair = "{'text': 'Curie, a native of Warsaw, moved to Paris.', 'text_pair': 'Curie was born in Warsaw.'}"
    print("\n| Floor or peer | Python |\n|---|---|")
    for title, setup, statement, count in [
        ("Starting Python", "", "pass", 1),
        ("Importing Typer", "import typer", "pass", 1),
        ("Importing Typer, NumPy and numba", "import typer, numpy, numba", "pass", 1),
        ("… and FastAPI and uvicorn", "import typer, numpy, numba, fastapi, uvicorn", "pass", 1),
        ("… or the MCP server", "import typer, numpy, numba, mcp.server.mcpserver", "pass", 1),
        ("Importing PyKEEN's `predict`", "import pykeen.predict", "pass", 1),
        (
            "transformers, one sentence pair with kgagent's reader",
            "from transformers import pipeline\n"
            f"read = pipeline('text-classification', {_READER!r}, dtype='float32')",
            f"read({pair})",
            20,
        ),
    ]:
        print(f"| {title} | {drivers.python(setup, statement, [{}] * count)} |", flush=True)


def prepared(folder: Path, size: Size, seed: int) -> list[Feature]:
    """Write the inputs, build the workspaces, and return the features with their calls."""

    def saved(name: str, records: Iterable[Call]) -> str:
        (folder / name).write_text("".join(json.dumps(record) + "\n" for record in records))
        return str(folder / name)

    held = _calls(synthetic.write(folder, size.facts, size.facts // 10, seed))
    stored = _calls(line.split() for line in (folder / "graph.tsv").read_text().splitlines()[:20])
    swapped = [one | {"tail": other["tail"]} for one, other in zip(held, held[1:] + held[:1], strict=True)]
    pairs = [claim for pair in zip(held, swapped, strict=True) for claim in pair][: size.claims]
    claims = saved("claims.jsonl", pairs)
    labelled = saved("labelled.jsonl", (one | {"label": at % 2 == 0} for at, one in enumerate(pairs)))
    votes = saved(
        "votes.jsonl",
        (
            (swapped if (at * 7 + p) % 5 == 0 else held)[at] | {"provider": f"p{p}"}
            for at in range(size.claims // 2)
            for p in range(5)
        ),
    )
    lives = [synthetic.life(number) for number in range(size.documents)]
    documents = saved("documents.jsonl", ({"text": " ".join(sentences)} for _, sentences in lives))
    born = _calls(fact for fact, _ in lives[:20])
    sourced = [
        one | {"text": " ".join(life[1][: size.sentences])} for one, life in zip(born, lives, strict=False)
    ]

    init = "--graph", folder / "graph.tsv", "--names", folder / "names.tsv"
    verdicts, out, once = folder / "verdicts.jsonl", folder / "out", [Call()]
    if not (folder / "library").exists():
        kgagent("init", folder / "workspace", *init)
        kgagent("verify", claims, "-w", folder / "workspace", "-o", verdicts)
        kgagent("accept", saved("new.jsonl", held[-100:]), "-w", folder / "workspace")
        kgagent("init", folder / "empty")
        kgagent("init", folder / "library", "--docs", documents)

    def singly(key: str, facts: Sequence[Call]) -> list[Call]:
        return [{key: [fact], "file": saved(f"{key}{at}.jsonl", [fact])} for at, fact in enumerate(facts)]

    heads = [{"head": one["head"], "relation": one["relation"]} for one in held[:20]]
    return [
        Feature("help", once * 5, ["--help"], workspace=None),
        Feature(f"init, {size.facts:,} facts", once, ["init", folder / "copy", *init], workspace=None),
        _check("check", held[:200]),
        _check(f"check a {size.sentences}-sentence text", sourced, "--text", "{text}", workspace="empty"),
        _check(f"check in {size.documents:,} documents", born, workspace="library"),
        Feature(
            f"verify {size.claims:,} claims",
            [{"claims": pairs}] * 3,
            ["verify", claims, "-o", f"{out}.jsonl"],
            "agent.verify(call['claims'])",
            "POST /verify",
            "verify",
        ),
        Feature(
            "predict", heads, ["predict", *_CLAIM[:2]], "agent.predict(**call)", "GET /predict", "predict"
        ),
        Feature(
            "accept a fact",
            singly("claims", held[:20]),
            ["accept", "{file}"],
            "agent.accept(call['claims'])",
            "POST /accept",
            "accept",
        ),
        Feature(
            "remove a fact",
            singly("facts", stored),
            ["remove", "{file}"],
            "agent.remove(call['facts'])",
            "POST /remove",
            "remove",
        ),
        Feature(
            "rollback",
            [{"version": 1}, {"version": 2}] * 5,
            ["rollback", "{version}"],
            "agent.rollback(**call)",
            "POST /rollback",
            "rollback",
        ),
        Feature("log", once * 20, ["log"], "agent.log()", "GET /versions", "versions"),
        Feature(
            "an entity's history",
            [{"head": one["head"]} for one in held[:20]],
            ["log", "{head}"],
            "agent.history(call['head'])",
            "GET /history",
            "history",
        ),
        Feature("diff", [{"old": 1, "new": 2}] * 5, ["diff", 1, 2], "agent.diff(**call)", "GET /diff"),
        Feature("export Turtle", once * 2, ["export", "-o", f"{out}.ttl"], f"agent.export({f'{out}.ttl'!r})"),
        Feature(f"teach {size.claims:,} labels", once * 2, ["teach", labelled], f"agent.teach({labelled!r})"),
        Feature("audit", once, ["audit", "-o", f"{out}.jsonl"], "agent.audit()"),
        Feature("review, first claim", once * 2, (), f"agent.review({claims!r}).upcoming()"),
        Feature("rules list", once * 3, ["rules", "list"], "agent.rules.list()"),
        Feature(
            f"resolve {size.claims // 2 * 5:,} votes",
            once * 3,
            ["resolve", votes, "-o", f"{out}.csv"],
            f"Agent().resolve({votes!r})",
            workspace=None,
        ),
        Feature(f"report {size.claims:,} verdicts", once * 3, ["report", verdicts, "-o", f"{out}.html"]),
        Feature(
            f"add {size.documents:,} documents",
            once,
            ["docs", "add", documents],
            f"agent.add_documents({documents!r})",
            workspace="empty",
        ),
    ]


def _check(title: str, calls: Sequence[Call], *options: str, workspace: str = "workspace") -> Feature:
    command = "check", *_CLAIM, *options, "--llm", "none"
    return Feature(title, calls, command, "agent.check(**call)", "POST /check", "check", workspace)


def _calls(triples: Iterable[Sequence[str]]) -> list[Call]:
    return [dict(zip(("head", "relation", "tail"), triple, strict=True)) for triple in triples]
