"""How `verify` scales with the number of claims on CoDEx-M, and what a killed run costs."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Annotated

import typer

from eval.benchmarks.graph_speed import distinct_claims
from eval.commands import kgagent
from eval.metrics import report

_OPTIONS = {
    "plain": [],
    "keep and report": ["--keep", "kept.tsv", "--report", "report.html"],
    "providers": [],
}


def main(
    data: Annotated[Path, typer.Option()],
    workspace: Annotated[Path | None, typer.Option(help="Build here, or reuse what is here.")] = None,
    claims: Annotated[int, typer.Option(help="The smaller size; the larger is ten times that.")] = 50_000,
    case: Annotated[list[str] | None, typer.Option(help=f"{', '.join(_OPTIONS)} or killed.")] = None,
) -> None:
    """Time whole commands. The peak is that of the largest process, and CPU time counts them all."""
    files = data / "codex-m"
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        folder = (workspace or scratch / "workspace").absolute()
        if not folder.exists():
            kgagent("init", folder, "--graph", files / "train.tsv.gz", "--names", files / "names.tsv")
        command = [
            sys.executable,
            "-m",
            "kgagent",
            "verify",
            "claims.tsv",
            "-w",
            str(folder),
            "--llm",
            "none",
        ]
        for chosen in case or [*_OPTIONS, "killed"]:
            if chosen == "killed":
                _write(files, scratch, 100_000)
                _killed(command, scratch, 60_000)
                continue
            for count in (claims, 10 * claims):
                _write(files, scratch, count, providers=chosen == "providers")
                costs = _costs([*command, "-o", "verdicts.jsonl", *_OPTIONS[chosen]], scratch)
                report(f"{chosen}, {count:,} claims", costs)


def _write(files: Path, folder: Path, count: int, *, providers: bool = False) -> None:
    """One claim in a hundred has a new head, so that a cache of names would show as growth."""
    with (folder / "claims.tsv").open("w", encoding="utf-8") as file:
        file.write("head\trelation\ttail\tprovider\n")
        for row, (head, relation, tail) in enumerate(distinct_claims(files, count)):
            provider = f"provider {row % 5}" if providers else ""
            file.write(f"{head if row % 100 else f'Newcomer {row}'}\t{relation}\t{tail}\t{provider}\n")


def _costs(command: list[str], folder: Path) -> dict[str, float]:
    # A child's peak starts at its parent's, so a small process stands between this one and the command.
    between = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "usage = resource.getrusage(resource.RUSAGE_CHILDREN); print(*usage[:3])"
    )
    started = time.perf_counter()
    printed = subprocess.check_output([sys.executable, "-c", between, *command], cwd=folder)
    user, system, peak = map(float, printed.split())
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
    return {"seconds": time.perf_counter() - started, "CPU s": user + system, "peak MB": megabytes}


def _killed(command: list[str], folder: Path, row: int) -> None:
    """Kill the command in the middle of a line of its output, run it again, and compare with a whole run."""
    whole = subprocess.check_output(command, cwd=folder)
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as child:
        assert child.stdout
        for _ in range(row):
            child.stdout.readline()
        child.stdout.read(50)
        child.kill()
    again = subprocess.run(command, cwd=folder, capture_output=True, check=True)
    print(*(line for line in again.stderr.decode().splitlines() if line.startswith("Resumed")))
    print(f"Killed at row {row:,}; the same bytes as a whole run: {again.stdout == whole}")
