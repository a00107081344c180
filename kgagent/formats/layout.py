"""The options that settle an ambiguous file."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, field

from kgagent.errors import InputError

CLAIM_FIELDS = (
    *("head", "relation", "tail", "id", "text", "source", "provider"),
    *("valid_from", "valid_to", "label", "statement"),
)


@dataclass(frozen=True)
class Layout:
    """How to read a file. What is left as None is worked out from the file, or refused if that is a guess.

    Attributes:
        delimiter: One character, or `tab`.
        header: Whether the first row names the columns.
        columns: For a field of a claim, the name or number (from 1) of its column; "" for none.
        day_first: Whether `03/05/1903`, in `valid_from` or `valid_to`, is the third of May.
        sheet: The name of the sheet, in a workbook that has several.
    """

    encoding: str = "utf-8-sig"
    delimiter: str | None = None
    header: bool | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    day_first: bool | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except LookupError:
            raise InputError(
                f"--encoding {self.encoding}: no such encoding. Try utf-8, cp1252 or utf-16."
            ) from None
        if self.delimiter in ("tab", r"\t"):
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise InputError(f"--delimiter {self.delimiter!r}: give one character, such as ';', or tab.")
        for name in self.columns:
            if name not in CLAIM_FIELDS:
                raise InputError(f"--column {name}: no such field. Use one of {', '.join(CLAIM_FIELDS)}.")


AUTOMATIC = Layout()
