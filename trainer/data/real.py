"""What `--real` stands for. Each format is a module that returns a `LineSet`."""

import os
from pathlib import Path

from synthgen import UserError
from trainer.data.files import files_below
from trainer.data.iam import open_iam
from trainer.data.lines import LineSet
from trainer.data.pairs import LABEL_SUFFIX, open_pairs
from trainer.data.synthetic import holds_shards, open_shards
from trainer.settings import RealData


def open_real(real: str | Path | RealData) -> LineSet:
    data = real if isinstance(real, RealData) else RealData(real)
    if data.name == "iam":
        root = Path(data.root or os.environ.get("IAM_ROOT") or "data/iam")
        return open_iam(root, files_below(root), data.spacing)
    folder = Path(data.name)
    if holds_shards(folder):
        return open_shards(folder)
    files = files_below(folder)
    if any(file.name.lower().endswith(LABEL_SUFFIX) for file in files):
        return open_pairs(folder, files)
    if any(file.name == "lines.txt" for file in files):
        return open_iam(folder, files, data.spacing)
    fault = "holds no labelled lines" if folder.is_dir() else "is not a folder"
    raise UserError(
        f"{folder} {fault}. Give --real iam, a folder of NAME.png and NAME{LABEL_SUFFIX} pairs, or shards."
    )
