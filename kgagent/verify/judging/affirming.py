"""How a local model judges: it is asked yes or no, and its logits are read."""

from collections.abc import Sequence

from kgagent.graph.wording import Wording
from kgagent.llm import LocalLLM, render
from kgagent.verdicts import Quote
from kgagent.verify.judging.cases import Case, Ruling, Weight, opinion, readings, shown_by, unstated
from kgagent.verify.judging.citations import checked, clip, screened

_WEIGHT = Weight(0.7, 0.25, limit=2.0)  # `python -m eval judge` fits it.
_CPU_BUDGET, _GPU_BUDGET = 50, 1000
_PASSAGES, _LENGTH = 3, 900


class Affirming:
    def __init__(self, llm: LocalLLM, wording: Wording) -> None:
        self._llm = llm
        self._wording = wording

    def budget(self) -> int:
        return _CPU_BUDGET if self._llm.device == "cpu" else _GPU_BUDGET

    def prompts(self, case: Case) -> list[str]:
        """Return a question for each reading of the claim."""
        text = "\n".join(clip(passage.text, _LENGTH) for passage in _shortlist(case.passages))
        return [
            render("read" if text else "recall", passages=text, claim=clip(claim, _LENGTH))
            for claim in readings(case.linked, self._wording)
        ]

    def rule(self, case: Case) -> Ruling:
        linked, shown = case.linked, _shortlist(case.passages)
        claims = readings(linked, self._wording)
        logit, claim = max(zip(map(self._llm.affirmation, self.prompts(case)), claims, strict=True))
        if logit <= 0:
            denial = unstated(linked, claims[0], shown)
            return _WEIGHT.ruling(logit, denial) if shown else opinion(logit, claims[0])
        cited = checked(linked, shown, 1)
        return _WEIGHT.ruling(logit, shown_by(1, claim, cited)) if cited else opinion(logit, claim)


def _shortlist(passages: Sequence[Quote]) -> list[Quote]:
    """Return the passages that a local model has time for."""
    shown: list[Quote] = []
    for passage in screened(passages)[:_PASSAGES]:
        if not shown or sum(len(one.text) for one in (*shown, passage)) <= _LENGTH:
            shown.append(passage)
    return shown
