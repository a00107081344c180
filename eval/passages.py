"""The short passages and plain claims of `passages.txt`, which every reader should get right."""

from pathlib import Path

from kgagent.claims import Claim

KINDS = {"+": "stated", "-": "contradicted", "<": "reversed", "?": "not stated"}


def plain_claims() -> list[Claim]:
    """Return each claim with its passage as `text`, and its kind in `extra`."""
    claims = []
    for block in Path(__file__).with_suffix(".txt").read_text("utf-8").split("\n\n")[1:]:
        lines = block.splitlines()
        text = "\n".join(line for line in lines if line[0] not in KINDS)
        for line in lines:
            if line[0] in KINDS:
                head, relation, tail = line[2:].split(" | ")
                kind = {"kind": KINDS[line[0]]}
                claims.append(Claim(head, relation, tail, text=text, label=line[0] == "+", extra=kind))
    return claims
