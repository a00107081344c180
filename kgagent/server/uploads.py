"""The routes of batch jobs."""

import secrets
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request
from fastapi.responses import FileResponse
from pydantic import Field
from starlette.background import BackgroundTask

from kgagent import formats
from kgagent.agent import Agent
from kgagent.curate.editing import Receipt
from kgagent.errors import InputError
from kgagent.server import schemas
from kgagent.server.jobs import Job, Jobs
from kgagent.spans import Span

_FILE = {"requestBody": {"required": True, "content": {"application/octet-stream": {}}}}


class Upload(schemas.Strict):
    name: str = Field("claims", description="The file's name, whose extension gives its format.")
    as_of: schemas.AsOf = None
    encoding: str | None = None
    delimiter: str | None = Field(None, description="One character, or tab.")
    header: bool | None = Field(None, description="Whether the first row names the columns.")
    column: list[Annotated[str, Field(pattern="=")]] = Field([], description="Such as head=Subject.")
    day_first: bool | None = Field(None, description="How to read 03/05/1903.")
    sheet: str | None = None


def routes(agent: Agent, jobs: Jobs) -> APIRouter:
    routes = APIRouter(prefix="/jobs", tags=["Batch jobs"])

    @routes.post("", status_code=202, openapi_extra=_FILE)
    async def start(request: Request, upload: Annotated[Upload, Query()]) -> schemas.Job:
        """Check a file of claims in the background. The body is the file itself."""
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise InputError("Send the file itself as the body, as `curl --data-binary @FILE` does.")
        Span.parse(upload.as_of, upload.as_of)
        columns = dict(pair.split("=", 1) for pair in upload.column)
        encoding = upload.encoding or agent.settings.encoding
        layout = formats.Layout(
            encoding, upload.delimiter, upload.header, columns, upload.day_first, upload.sheet
        )
        with jobs.starting(upload.name, layout, upload.as_of) as job, job.upload.open("wb") as file:
            async for block in request.stream():
                file.write(block)
        return job.status

    @routes.get("")
    def latest() -> list[schemas.Job]:
        """List the jobs, newest first."""
        return [job.status for job in jobs]

    @routes.get("/{id}")
    def progress(id: str) -> schemas.Job:
        """Show how far a job is."""
        return jobs[id].status

    @routes.get("/{id}/verdicts", response_class=FileResponse)
    def verdicts(
        id: str, format: Literal["jsonl", "csv", "tsv", "parquet", "xlsx"] = "jsonl"
    ) -> FileResponse:
        """Download one verdict for each row, in order."""
        job = jobs[id]
        path, response = _download(job, f"verdicts.{format}")
        with formats.verdict_writer(path) as write:
            write(job.verdicts())
        return response

    @routes.get("/{id}/kept", response_class=FileResponse)
    def kept(id: str) -> FileResponse:
        """Download the supported rows, in the upload's own shape."""
        job = jobs[id]
        path, response = _download(job, f"kept-{job.status.name}")
        formats.write_kept(
            job.upload, job.layout, [one.verdict == "supported" for one in job.verdicts()], path
        )
        return response

    @routes.get("/{id}/report", response_class=FileResponse)
    def report(id: str, format: Literal["html", "md"] = "html") -> FileResponse:
        """Download a self-contained report."""
        job = jobs[id]
        path, response = _download(job, f"report.{format}")
        agent.report(job.verdicts(), path, summary=job.summary)
        return response

    @routes.post("/{id}/accept")
    def accept(id: str, request: schemas.Write) -> Receipt:
        """Add the supported claims to the graph, as one version. Of two that conflict, neither is taken."""
        job = jobs[id]
        supported = [verdict for verdict in job.verdicts() if verdict.verdict == "supported"]
        return agent.accept(
            supported, why=request.why or f"verify {job.status.name}", who=request.who or schemas.WHO
        )

    @routes.delete("/{id}", status_code=204)
    def delete(id: str) -> None:
        """Stop a job, and delete its files."""
        jobs.delete(jobs[id])

    return routes


def _download(job: Job, name: str) -> tuple[Path, FileResponse]:
    """Return a file to write, and the response that sends and then deletes it."""
    path = job.ended_well().folder / f"{secrets.token_hex(8)}-{name}"
    return path, FileResponse(path, filename=name, background=BackgroundTask(path.unlink))
