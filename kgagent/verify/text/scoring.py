"""From what was read to log-odds."""

import numpy as np

from kgagent.verify.text.features import Features
from kgagent.verify.text.inquiry import Inquiry


def weigh(inquiry: Inquiry, features: Features) -> float:
    """Return the log-odds of a claim, for an even prior."""
    stated = float(np.nan_to_num(features.stated, nan=-6)) * 0.6
    if inquiry.question.linked.claim.sourced or inquiry.rival:
        return stated
    return max(stated, -1.0) if inquiry.reads else 0.0
