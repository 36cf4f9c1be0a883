"""The description from which forms, tables and registers are made, such as "Name: name; Born: date comb"."""

import re
import unicodedata
from typing import NamedTuple

from synthgen.core.errors import UserError

PATTERN_KINDS = (
    "name", "street", "address", "town", "signature", "date", "price", "phone", "code", "amount", "number",
)  # fmt: skip
FIELD_KINDS = (*PATTERN_KINDS, "text", "word", "tick")
LOOKS = ("rule", "box", "comb")
MOST_FIELDS, LONGEST_CAPTION = 200, 200


class Field(NamedTuple):
    caption: str
    kind: str
    look: str = ""


def parse_fields(description: str) -> list[Field]:
    items = [" ".join(item.split()) for item in re.split(r"[;\n]", unicodedata.normalize("NFC", description))]
    fields = [_field(item) for item in items if item]
    if len(fields) > MOST_FIELDS or any(len(each.caption) > LONGEST_CAPTION for each in fields):
        raise UserError(
            f"page.fields takes {MOST_FIELDS} fields at most, with captions of {LONGEST_CAPTION} letters."
        )
    return fields


def _field(item: str) -> Field:
    caption, _, rest = item.rpartition(":")
    kind, _, look = rest.strip().lower().partition(" ")
    if not caption.strip() or kind not in FIELD_KINDS or look not in ("", *LOOKS):
        raise UserError(
            f"page.fields has {item[:80]!r}. Write a caption, a colon, one of {', '.join(FIELD_KINDS)}, "
            f"and if you like one of {', '.join(LOOKS)}."
        )
    return Field(caption.strip(), kind, look)
