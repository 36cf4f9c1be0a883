"""What a user can choose, checked on construction. Importing this does not import torch."""

import math
from dataclasses import dataclass
from pathlib import Path

from synthgen import UserError

SHARDS = Path("shards")
PRETRAIN_RUN = Path("runs/pretrain")
FINETUNE_RUN = Path("runs/finetune")
DETECTOR_PRETRAIN_RUN, DETECTOR_RUN = Path("runs/pretrain-detector"), Path("runs/detector")
ADAPT_RUN, ADAPT_MINUTES = Path("runs/adapt"), 8
REVIEW_PAGE, REVIEW_LINES = Path("review.html"), 100
SYNTHETIC_SHARE = 0.25
PRECISIONS = ("auto", "bf16", "fp16", "fp32")
AUGMENTATIONS = ("standard", "strong", "coquenet", "none")
ROW_FORMATS, BOOK_FORMATS = ("text", "jsonl"), ("txt", "pdf")
FORMATS = (*ROW_FORMATS, *BOOK_FORMATS, "xml", "page", "alto", "preview")
LANGUAGES = "en", "fr", "de", "es", "it", "pt", "nl", "pl", "cs", "hu", "ro", "sv"
ANY_LANGUAGE, NO_LANGUAGE = "auto", "none"
SPACINGS = ("natural", "tokenised")


@dataclass(frozen=True)
class Training:
    """How to run either stage. `None` leaves the choice to the stage, the model and the device."""

    minutes: float | None = None
    steps: int | None = None
    seed: int = 0
    learning_rate: float | None = None
    batch_lines: int | None = None
    """Lines of ordinary width in a batch; narrow lines come in greater numbers, wide ones in smaller."""
    augment: str | None = None
    validations: int = 4
    device: str = "auto"
    precision: str = "auto"
    workers: int | None = None
    overwrite: bool = False
    cuda_graphs: bool = False

    def __post_init__(self) -> None:
        if self.minutes is not None and self.steps is not None:
            raise UserError("Both --minutes and --steps were given. Choose one.")
        for name in ("minutes", "steps", "learning_rate", "batch_lines", "validations"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise UserError(f"--{name.replace('_', '-')} is {value}. Give a number above 0.")
        for name in ("seed", "workers"):
            if (value := getattr(self, name)) is not None and value < 0:
                raise UserError(f"--{name} is {value}. Give 0 or more.")
        for name in ("steps", "batch_lines", "validations", "seed", "workers"):
            if (value := getattr(self, name)) is not None and value % 1:
                raise UserError(f"--{name.replace('_', '-')} is {value}. Give a whole number.")
        _check_choice("precision", self.precision, PRECISIONS)
        _check_choice("augment", self.augment or "none", AUGMENTATIONS)

    @property
    def identity(self) -> dict[str, object]:
        """Those that decide the weights, under names fit for a message."""
        names = "minutes", "steps", "seed", "learning_rate", "batch_lines", "augment"
        return {name.replace("_", " "): getattr(self, name) for name in names}


@dataclass(frozen=True)
class RealData:
    """A set of labelled lines."""

    name: str | Path
    """`iam`, `hf:OWNER/NAME`, a folder, a zip file or a table."""
    root: Path | None = None
    """Where IAM is, if not in $IAM_ROOT or ./data/iam."""
    spacing: str = "natural"
    """`tokenised` keeps the spaces that IAM's lines.txt puts around punctuation."""
    marks: str | Path | None = None
    """A TOML recipe that removes or replaces editorial marks in the labels."""
    lined_paper: bool = False
    """Draw ruling behind every line, the same each time."""
    offline: bool = False
    pages: bool = False
    """Take whole pages in place of their lines, as a page model always does."""
    label_column: str | None = None
    """The heading of the labels in a table."""
    accept_machine_text: bool = False
    """Take text as truth even where its file says that a model wrote it and nobody has corrected it."""

    def __post_init__(self) -> None:
        _check_choice("spacing", self.spacing, SPACINGS)
        if self.root is not None and self.name != "iam":
            raise UserError(f"--root only goes with --real iam. Leave it out to read {self.name}.")


Real = str | Path | RealData


def _check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise UserError(f"--{name} is {value!r}. Choose from {', '.join(choices)}.")
