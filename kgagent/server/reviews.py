"""Review queues: one for each job's claims, and one for the stored facts."""

from threading import Lock
from typing import Annotated, Any
from weakref import WeakKeyDictionary

from fastapi import APIRouter, Query

from kgagent import formats
from kgagent.agent import Agent
from kgagent.claims import Claim
from kgagent.curate.editing import Receipt
from kgagent.curate.review import Queue
from kgagent.errors import InputError
from kgagent.server import schemas
from kgagent.server.jobs import Job, Jobs


class Reviews:
    """Each queue is made on first use, and remembers what was skipped."""

    def __init__(self, agent: Agent, jobs: Jobs) -> None:
        self._agent, self._jobs = agent, jobs
        self._queues: WeakKeyDictionary[Job | Agent, Queue] = WeakKeyDictionary()
        self._lock = Lock()

    def queue(self, id: str | None) -> Queue:
        job = self._jobs[id].ended_well() if id else None
        with self._lock:
            if (key := job or self._agent) not in self._queues:
                claims, layout = (job.upload, job.layout) if job else (None, None)
                self._queues[key] = self._agent.review(claims, layout=layout, who=schemas.WHO)
            return self._queues[key]

    def forget(self, id: str | None) -> None:
        self._queues.pop(self._jobs[id] if id else self._agent, None)


def routes(agent: Agent, reviews: Reviews) -> APIRouter:
    routes = APIRouter(prefix="/review", tags=["Review"])

    @routes.get("", response_model=schemas.Upcoming)
    def upcoming(job: str | None = None, limit: Annotated[int, Query(ge=1, le=100)] = 10) -> dict[str, Any]:
        """List the claims whose labels would teach most: of a job, or else of the stored facts."""
        queue = reviews.queue(job)
        return {"left": len(queue), "verdicts": [*map(formats.as_dict, queue.upcoming(limit))]}

    @routes.post("")
    def decide(request: schemas.Ruling) -> Receipt:
        """Accept, reject, correct or skip one claim. It is saved and learned from at once."""
        queue, claim = reviews.queue(request.job), _read(request.claim)
        if (request.decision == "edit") != (request.right is not None):
            raise InputError("Give `right` with the decision `edit`, and only with that.")
        if request.right:
            return queue.edit(claim, _read(request.right))
        if request.decision == "skip":
            queue.skip(claim)
            return Receipt(agent.version)
        return queue.decide(claim, request.decision == "accept")

    @routes.delete("", status_code=204)
    def restart(job: str | None = None) -> None:
        """Start a queue again, with what was skipped and any new facts."""
        reviews.forget(job)

    return routes


def _read(sent: schemas.Claim) -> Claim:
    (claim,) = formats.read_claims(schemas.records([sent]))
    if claim.problem:
        raise InputError(claim.problem.removeprefix("Item 1: "))
    return claim
