"""The last stage: a language model's second opinion on the claims that the others left uncertain.

A local model is asked yes or no (`affirming`). One behind an API reasons first and cites numbered
evidence (`reasoning`). Either way the model only points at evidence that it was shown; it never writes any.
"""

from kgagent.verify.judging.cases import Case, eligible
from kgagent.verify.judging.judge import Judge

__all__ = ["Case", "Judge", "eligible"]
