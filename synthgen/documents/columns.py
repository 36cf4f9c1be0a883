"""Which column of a table holds what, from its headings."""

import re
import unicodedata
from collections.abc import Sequence

_HEADINGS = {
    "image": "image imagepath imagefile imagename filename filepath file path img imgpath picture scan id lineid",
    "text": "text transcription transcript label groundtruth gt sentence words truth "
    "corrected correction correctedtext transkription transcripcion trascrizione texte texto testo tekst",
    "page": "page pageid",
    "writer": "writer writerid",
    "split": "split set",
    "confidence": "confidence conf confidencescore probability prob",
}


def plain_heading(heading: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", heading)).lower()


def columns_by_role(headings: Sequence[str], label_column: str | None) -> dict[str, list[int]]:
    """The columns that could play each role, the likeliest first. Empty if none of them holds labels."""
    plain = list(map(plain_heading, headings))
    wanted = {role: names.split() for role, names in _HEADINGS.items()}
    if label_column:
        wanted["text"] = [plain_heading(label_column)]
    found = {
        role: columns
        for role, names in wanted.items()
        if (columns := [column for name in names for column, each in enumerate(plain) if each == name])
    }
    return found if "text" in found else {}
