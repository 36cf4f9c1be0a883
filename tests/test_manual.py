"""The commands and the Python examples of the README and the manual, run at a small size."""

import gzip
import json
import re
import shlex
import shutil
from pathlib import Path

import click
import fontpkg_delius
import fontpkg_ibm_plex_mono
import pytest
from click.testing import CliRunner
from PIL import Image, ImageDraw, ImageFont

import synthgen
import synthgen.cli
import trainer
import trainer.cli
from trainer.training.schedule import Budget

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(
    r"^```python\n(?P<python>(?s:.*?))^```|^    (?P<command>(?:synthgen|trainer) (?:.*\\\n)*.*)", re.M
)
MANUAL = [ROOT / "README.md", *sorted(set(ROOT.glob("docs/*.md")) - {ROOT / "docs/results.md"})]
PAGES = [page for page in MANUAL if EXAMPLE.search(page.read_text("utf-8"))]
PROGRAMS = {"synthgen": synthgen.cli.main, "trainer": trainer.cli.main}
SMALLER = {
    r"(--lines |\blines=)\d[\d_]*[kM]?": r"\g<1>24",
    r"(--pages |\bpages=)\d[\d_]*[kM]?": r"\g<1>3",
    r"(--validation|--test) \d+k?": r"\1 2",
    r"num_workers=4\):\n(.*)": r"num_workers=1):\n\1; break",
    r"^trainer (pretrain|finetune|adapt) ": r"\g<0>--batch-lines 1 --workers 0 ",
    r"\bMODEL\b": "pretrained",
    r"(render .*)--lang fr ": r"\1--lang fr --corpus en.txt ",
    r" \[--.*\]|\s*\\\n": " ",
}
# Examples on one page may write to the same place.
OUTPUTS = {
    r"synthgen[ .](render|pages)\b": "shards",
    r"trainer\.pretrain": "runs",
    "--out read/|predict_into": "read",
}
# These need the network or a cluster. Their options are checked here, and what they do is tested elsewhere.
ONLY_PARSED = re.compile(" fetch|--scheduler|--rank|--rescore")


@pytest.fixture(scope="module")
def users_files(tmp_path_factory):
    """Everything that the examples name."""
    folder = tmp_path_factory.mktemp("manual")
    shape = {"letter": 0, "manuscript": 0, "double": 0, "lines": 3, "line_length": 16}
    synthgen.render(folder / "set", pages=4, recipe=synthgen.Recipe().updated({"page": shape}), workers=1)
    exported = CliRunner().invoke(
        PROGRAMS["synthgen"],
        ["export", str(folder / "set"), "--format", "alto", "--out", str(folder / "xml")],
    )
    assert exported.exit_code == 0, exported.output
    files, scans = folder / "files", sorted((folder / "xml").rglob("*.jpg"))
    for name in ("export", "copiste", "diaries", "my-labels"):
        shutil.copytree(scans[0].parent, files / name)
    for name in ("export", "letters"):
        shutil.make_archive(files / name, "zip", scans[0].parent)
    for name in ("page.jpg", "scans/page.jpg", "new-pages/page.jpg"):
        shutil.copy(scans[0], within(files / name))
    sheet, typed = (
        Image.new("L", (900, 600), 255),
        ["Dear Ann, the garden is full", "of apples again this autumn", "and we send our love"],
    )
    for number, text in enumerate(typed):
        ImageDraw.Draw(sheet).text((60, 90 + 80 * number), text, 0, ImageFont.load_default(44))
    sheet.save(files / "scan.pdf")
    (files / "scan.txt").write_text(" ".join(typed[:2]))
    Image.new("L", (600, 400), 230).save(within(files / "scans/blank/paper.png"))
    rows = []
    for number in range(10):
        line, form = synthgen.render_text(f"the line number {number}", seed=number), f"a01-{number:03d}"
        for name in ("line", f"my-lines/{number}", f"data/iam/lines/a01/{form}/{form}-00"):
            line.save(within(files / f"{name}.png"))
        rows.append(
            (
                f"{form}-00 ok 154 19 408 746 1661 89 the|line|number|{number}\n",
                f"{form} {number:03d} 2 prt\n",
            )
        )
    for name, column in zip(("lines", "forms"), zip(*rows, strict=True), strict=True):
        within(files / f"data/iam/ascii/{name}.txt").write_text("".join(column))
    for name in ("lines/line.png", "more-lines/line.png"):
        shutil.copy(files / "line.png", within(files / name))
    for name in ("en.txt", "letters/letters.txt"):
        shutil.copy(ROOT / "corpora/starter/letters.txt", within(files / name))
    (files / "ru.txt").write_text("Мы шли на вокзал под дождём и долго ждали поезда.\n\n" * 20, "utf-8")
    (files / "novels.txt.gz").write_bytes(gzip.compress((ROOT / "corpora/starter/stories.txt").read_bytes()))
    for name in ("test-labels.txt", "sentences.txt", "test-set/line.gt.txt"):
        within(files / name).write_text("A sentence from the test set stays out.")
    for seed, name in enumerate(("first", "second")):
        synthgen.render(files / name, lines=8, validation=2, seed=seed, workers=1)
    saved = {"name": "line#xywh=percent:0,0,100,100", "text": "a line", "image": "line.png"}
    rows = (saved | {"page": f"{number}", "image": f"my-lines/{number}.png"} for number in range(4))
    (files / "review-corrections.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (files / "marks.toml").write_text("remove = ['>[^<>]*<']")
    for name in ("pen-fonts", "DIR"):
        shutil.copy(next(Path(fontpkg_delius.__path__[0]).rglob("*.ttf")), within(files / name / "font.ttf"))
    cyrillic = next(Path(fontpkg_ibm_plex_mono.__path__[0]).rglob("*Regular.ttf"))
    shutil.copy(cyrillic, within(files / "cyrillic-fonts/font.ttf"))
    trainer.export("pretrained", files / "runs/lines/best.safetensors")
    return files


def within(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def parse(command, arguments):
    while isinstance(command, click.Group):
        command, *arguments = command.commands[arguments[0]], *arguments[1:]
    command.make_context("example", arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, users_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(users_files, tmp_path / "files"))
    monkeypatch.setattr("trainer.training.defaults._length", lambda *_: Budget(1, "steps"))
    monkeypatch.setattr("trainer.data.sources.synthetic._MOST_HELD_OUT_GROUPS", 1)
    names = {"synthgen": synthgen, "__name__": "__main__"}
    for example in EXAMPLE.finditer(page.read_text("utf-8")):
        text = example["python"] or example["command"]
        for large, small in SMALLER.items():
            text = re.sub(large, small, text)
        for sign, folder in OUTPUTS.items():
            if re.search(sign, text):
                shutil.rmtree(folder, ignore_errors=True)
        if example["python"]:
            exec(text, names)
            continue
        text = text.replace("benchmarks/", f"{ROOT}/benchmarks/").replace("$SLURM_ARRAY_TASK_ID", "0")
        program, *arguments = shlex.split(text, comments=True)
        if ONLY_PARSED.search(text):
            parse(PROGRAMS[program], arguments)
            continue
        result = CliRunner().invoke(PROGRAMS[program], arguments, catch_exceptions=False)
        assert result.exit_code == 0, f"{text}\n{result.output}"
