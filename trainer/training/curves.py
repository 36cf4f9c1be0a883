"""A run's metrics as TensorBoard logs and as a picture. Reading never needs their libraries, so they load late."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from synthgen import atomic_path

Record = Mapping[str, Any]
_TAGS = {
    "loss": "train/loss",
    "learning_rate": "train/learning_rate",
    "cer": "val/cer",
    "wer": "val/wer",
    "f": "val/f",
}


class Board:
    def __init__(self, folder: Path, earlier: Sequence[Record]) -> None:
        """The log is written afresh, so that a resumed run does not show some steps twice."""
        from tensorboardX import SummaryWriter

        for old in folder.glob("events.out.tfevents.*"):
            old.unlink()
        self._writer = SummaryWriter(str(folder), flush_secs=10, filename_suffix=".run")
        for record in earlier:
            self.add(record)

    def add(self, record: Record) -> None:
        for name, tag in _TAGS.items():
            if record.get(name) is not None:
                self._writer.add_scalar(tag, record[name], record["step"])

    def close(self) -> None:
        self._writer.close()


def draw_curves(records: Sequence[Record], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((9, 3.2))
    figure.subplots_adjust(0.07, 0.15, 0.98, 0.9)
    finds_lines = any("f" in record for record in records)
    scores = {"Lines found, %": ["f"]} if finds_lines else {"Validation errors, %": ["cer", "wer"]}
    panels = {"Training loss": ["loss"]} | scores
    for axes, (title, names) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for name in names:
            known = [record for record in records if record.get(name) is not None]
            points = [record["step"] for record in known], [record[name] for record in known]
            axes.plot(
                *points, "-" if name == "loss" else "o-", label=name if name == "loss" else name.upper()
            )
        axes.set(title=title, xlabel="step", ylim=(0, None))
        axes.grid(alpha=0.3)
        axes.legend()
    with atomic_path(path) as temporary:
        figure.savefig(temporary, format="png")
