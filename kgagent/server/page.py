"""The page, and the routes that only it uses. They answer with verdicts as `verdict.js` draws them."""

from functools import partial
from importlib.resources import files
from itertools import islice
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Path, Query, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from kgagent import report
from kgagent.agent import Agent
from kgagent.chat.names import names_of
from kgagent.curate.editing import Receipt
from kgagent.server import schemas
from kgagent.server.jobs import Jobs
from kgagent.server.reviews import Reviews
from kgagent.server.talk import Line, Talks
from kgagent.verdicts import Outcome, Quote, Verdict

_TYPES = {"js": "text/javascript", "css": "text/css"}
_ROWS = 50
_SHORT = 80
_COMPLETIONS = 8

Tab = Annotated[str, Path(max_length=64)]


class Said(schemas.Strict):
    text: schemas.Text


class Answer(schemas.Strict):
    question: str
    choice: int | None


class Undo(schemas.Strict):
    version: int


def drawn(agent: Agent, verdict: Verdict) -> dict[str, Any]:
    def context(quote: Quote) -> str | None:
        document = agent.documents.get(quote.document or "")
        return document.text if document else None

    return report.record(verdict, names=lambda id: agent.name(id).name, context=context)


def static() -> APIRouter:
    routes = APIRouter(include_in_schema=False)
    assets = {file.name: file.read_text("utf-8") for file in (files(__package__) / "assets").iterdir()}
    index = assets.pop("index.html")
    assets |= {name: report.asset(name) for name in ("verdict.js", "verdict.css")}

    @routes.get("/")
    async def page() -> Response:
        return HTMLResponse(index)

    @routes.get("/docs")
    async def docs() -> Response:
        return RedirectResponse("./#api")

    @routes.get("/assets/{name}")
    async def asset(name: str) -> Response:
        if name not in assets:
            raise HTTPException(404)
        return Response(assets[name], media_type=_TYPES[name.rpartition(".")[2]])

    return routes


def routes(agent: Agent, jobs: Jobs, reviews: Reviews, talks: Talks) -> APIRouter:
    routes, draw = APIRouter(prefix="/page", include_in_schema=False), partial(drawn, agent)

    @routes.get("/chat/{tab}")
    def transcript(tab: Tab) -> list[Line]:
        return talks[tab].transcript()

    @routes.post("/chat/{tab}")
    def hear(tab: Tab, said: Said) -> list[Line]:
        return talks[tab].hear(said.text)

    @routes.post("/chat/{tab}/answer")
    def answer(tab: Tab, given: Answer) -> list[Line]:
        return talks[tab].answer(given.question, given.choice)

    @routes.get("/examples")
    def examples() -> list[str]:
        """Things to try on this graph: a claim, a question and a look-up."""
        graph = agent.knowledge.graph
        if not len(graph):
            return ["/help"]
        claim, question, about = (graph.fact(*graph.triples[len(graph) * part // 4]) for part in (1, 2, 3))
        head, relation, entity = (agent.name(id).name for id in (*question[:2], about[0]))
        found = agent.sentence(claim), f"{head} | {relation} | ?", f"Tell me about {entity}"
        return [*(text for text in found if len(text) <= _SHORT), "/help"]

    @routes.get("/names")
    def names(line: str) -> dict[str, Any]:
        typed, found = names_of(agent.knowledge).completions(line, _COMPLETIONS)
        return {"typed": typed, "names": found if len(typed) > 2 else []}

    @routes.get("/rows")
    def rows(job: str, verdict: Outcome | None = None, start: Annotated[int, Query(ge=0)] = 0) -> list[Any]:
        found = (one for one in jobs[job].verdicts() if verdict in (None, one.verdict))
        return [draw(one) for one in islice(found, start, start + _ROWS)]

    @routes.get("/review")
    def upcoming(job: str | None = None) -> dict[str, Any]:
        queue = reviews.queue(job)
        for verdict in queue.upcoming(1):
            claim = {field: getattr(verdict.claim, field) for field in schemas.Claim.model_fields}
            return {"left": len(queue), "claim": claim, "record": draw(verdict)}
        return {"left": 0}

    @routes.post("/undo")
    def undo(request: Undo) -> Receipt:
        return agent.rollback(
            request.version - 1, forget=True, latest=request.version, why="Undo in review", who=schemas.WHO
        )

    return routes
