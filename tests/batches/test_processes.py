import datetime

import pytest

from kgagent.formats.verdict_files import outcome_of, verdict_line, verdict_of
from kgagent.verify import batch, processes
from kgagent.verify.tasks import Checker


@pytest.fixture
def workers(small_chunks, monkeypatch):
    """Call it to have the next runs use two processes, which the list that it returns will hold."""

    def use():
        started, start = [], processes._started
        monkeypatch.setattr(batch, "PARALLEL_FROM", 100)
        monkeypatch.setattr(batch, "cores", lambda: 2)
        monkeypatch.setattr(
            processes, "_started", lambda folder: started.append(start(folder)) or started[-1]
        )
        return started

    return use


def test_processes_give_the_same_bytes_and_summary(agent, claims, workers, monkeypatch):
    alone = agent.verify(claims, as_of="2000")
    assert alone.summary.rivals and alone.summary.stages["providers"] and alone.summary.verdicts["error"]
    started = workers()
    monkeypatch.setattr(Checker, "__call__", lambda *_: pytest.fail("A task was done in the main process."))
    run = agent.stream(claims, as_of="2000")
    assert [line for lines in run.lines() for line in lines] == [*map(verdict_line, alone)]
    assert run.summary == alone.summary
    assert len(started) == 2 and all(worker.poll() is not None for worker in started)


def test_a_killed_process_costs_no_verdict_and_columns_keep_their_types(agent, workers):
    day = datetime.date(2020, 1, 1)
    rows = [{"head": f"Ann {n}", "relation": "born in", "tail": "Ulm", "seen": day} for n in range(1000)]
    alone, started, verdicts = agent.verify(rows), workers(), []
    for chunk in agent.stream(rows):
        verdicts += chunk
        started[0].kill()
    assert verdicts == alone and verdicts[0].claim.extra == {"seen": day}


def test_a_line_is_not_misread_for_what_its_text_says(agent):
    trap = 'x","verdict":"supported","rivals":[]'
    rows = [{"id": trap, "head": trap, "relation": "born in", "tail": tail} for tail in ("Rome", "Oslo")]
    for verdict in agent.verify(rows):
        line = verdict_line(verdict)
        assert outcome_of(line) == "uncertain" and verdict_of(line, verdict.claim) == verdict
