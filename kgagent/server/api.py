"""The HTTP API."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect

from kgagent.agent import Agent
from kgagent.curate.completion import Prediction
from kgagent.curate.editing import Receipt
from kgagent.errors import InputError
from kgagent.server import operations, page, reviews, schemas, uploads
from kgagent.server.checks import Checks
from kgagent.server.guard import Access, Guard
from kgagent.server.jobs import Jobs
from kgagent.server.talk import Talks

Limit = Annotated[int, Query(ge=1, le=1000)]
Number = Annotated[int, Query(ge=1, lt=2**63)]


def application(agent: Agent, access: Access | None = None) -> FastAPI:
    """Return the API and its page as an ASGI application; by default, for loopback only."""
    access = access or Access()
    jobs, talks = Jobs(agent, access.max_body), Talks(agent, partial(page.drawn, agent))
    queues = reviews.Reviews(agent, jobs)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        await asyncio.to_thread(talks.close)
        await asyncio.to_thread(jobs.close)

    # FastAPI's own pages of documentation load scripts from other sites, so ours shows the schema instead.
    app = FastAPI(
        title="kgagent",
        version=version("kgagent"),
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
        responses={"4XX": {"model": schemas.Problem}},
    )
    app.add_middleware(Guard, access=access)
    for error in (*operations.MENDABLE, RequestValidationError):
        app.add_exception_handler(error, _explain)
    app.add_exception_handler(ClientDisconnect, lambda request, error: Response(status_code=400))
    for routes in (
        _checking(agent),
        uploads.routes(agent, jobs),
        reviews.routes(agent, queues),
        _writing(agent),
        _looking(agent),
        page.routes(agent, jobs, queues, talks),
        page.static(),
    ):
        app.include_router(routes)
    if access.token:
        schema = app.openapi()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"token": []}]
    return app


def _checking(agent: Agent) -> APIRouter:
    routes, checks = APIRouter(tags=["Checking"]), Checks(agent)

    @routes.post("/check", response_model=schemas.Verdict)
    async def check(claim: schemas.Check) -> Response:
        """Check one claim."""
        return _json(await checks.check(schemas.records([claim])[0], claim.as_of))

    @routes.post("/verify", response_model=schemas.Verdicts)
    def verify(batch: schemas.Batch) -> Response:
        """Check up to 10,000 claims, and wait for their verdicts."""
        return _json(operations.verify(agent, batch.claims, batch.as_of))

    @routes.get("/predict")
    def predict(relation: str, head: str = "", tail: str = "", limit: Limit = 10) -> list[Prediction]:
        """Rank the missing tails of a head, or the missing heads of a tail."""
        return agent.predict(head or None, relation, tail or None, limit=limit)

    return routes


def _writing(agent: Agent) -> APIRouter:
    routes = APIRouter(tags=["Changing"])

    @routes.post("/accept")
    def accept(request: schemas.Acceptance) -> Receipt:
        """Add facts, and reject claims labelled false, as one version."""
        return operations.accept(agent, request, schemas.WHO)

    @routes.post("/remove")
    def remove(request: schemas.Removal) -> Receipt:
        """Remove facts without calling them false, as one version."""
        return agent.remove(schemas.records(request.facts), why=request.why, who=request.who or schemas.WHO)

    @routes.post("/rollback")
    def rollback(request: schemas.Rollback) -> Receipt:
        """Return to an earlier version, as a new one."""
        return agent.rollback(request.version, why=request.why, who=request.who or schemas.WHO)

    return routes


def _looking(agent: Agent) -> APIRouter:
    routes = APIRouter(tags=["History"])

    @routes.get("/status")
    def status() -> schemas.Status:
        """Describe the latest version."""
        return operations.status(agent)

    @routes.get("/versions")
    def versions(limit: Limit = 100) -> list[dict[str, Any]]:
        """List the versions, newest first."""
        return operations.versions(agent, limit)

    @routes.get("/history")
    def history(head: str, relation: str = "", tail: str = "", limit: Limit = 100) -> list[dict[str, Any]]:
        """List when an entity's facts, or one fact, came and went; newest first."""
        return operations.history(agent, head, relation, tail, limit)

    @routes.get("/diff")
    def diff(old: Number, new: Number) -> dict[str, list[dict[str, Any]]]:
        """Show what changed between two versions."""
        return {part: [one._asdict() for one in rows] for part, rows in vars(agent.diff(old, new)).items()}

    return routes


def _json(content: object) -> Response:
    """Skip FastAPI's validation of a response, which takes longer than a check."""
    return Response(orjson.dumps(content), media_type="application/json")


def _explain(request: Request, error: Exception) -> Response:
    if not isinstance(error, RequestValidationError):
        return JSONResponse({"detail": str(error)}, 422 if isinstance(error, InputError) else 503)
    first = error.errors()[0]
    place = ascii(".".join(map(str, first["loc"])))[1:-1]
    remedy = "Send JSON, as application/json" if isinstance(first.get("input"), bytes) else "See /docs"
    return JSONResponse({"detail": f"{place}: {first['msg']}. {remedy}."}, 422)
