"""Tables as `--real`, however they were saved."""

import csv
import hashlib
import io
import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import synthgen
import trainer
from synthgen import UserError
from trainer import RealData
from trainer.data.lines import each_line
from trainer.data.sources.real import open_real

LABELS = {
    "page0-0.png": 'He said, "é; no"',
    "page0-1.png": '"Quoted"',
    "page1-0.png": "007",
    "page1-1.png": "=1+1 \\n NA",
}
ROWS = [["image", "text"], *map(list, LABELS.items())]


def delimited(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def labels(path, split="all"):
    return {line.image.name: line.text for line in each_line(open_real(path).split(split))}


@pytest.fixture
def folder(pairs):
    for label in pairs.glob("*.gt.txt"):
        label.unlink()
    return pairs


SAVED = {
    "plain.csv": delimited(lineterminator="\n").encode(),
    "Excel.CSV": delimited(delimiter=";").encode("utf-8-sig"),
    "hinted.csv": ("sep=;\r\n" + delimited(delimiter=";")).encode(),
    "old mac.csv": delimited(lineterminator="\r").encode(),
    "titled.csv": delimited([["My lines", "", ""], [], *([*row, ""] for row in ROWS), ["", "", ""]]).encode(),
    "renamed.csv": delimited(
        [["N", "Transcription ", "File Name"], *([1, b, a] for a, b in ROWS[1:])]
    ).encode(),
    "numbered.csv": delimited([["ID", "Bild", "Text"], *(["page5-0", a, b] for a, b in ROWS[1:])]).encode(),
    "headless.csv": delimited(ROWS[1:]).encode(),
    "windows.csv": delimited([ROWS[0], *([f"C:\\scans\\{a.upper()}", b] for a, b in ROWS[1:])]).encode(),
    "unicode.txt": delimited(delimiter="\t").encode("utf-16"),
    "all quoted.tsv": delimited(delimiter="\t", quoting=csv.QUOTE_ALL).encode(),
    "raw.tsv": "".join(f"{a}\t{b}\n" for a, b in ROWS).encode(),
    "metadata.jsonl": "\r\n\r\n".join(json.dumps({"file_name": a, "text": b}) for a, b in ROWS[1:]).encode(),
    "pylaia.txt": "".join(
        f"{a[:-4]} {' <space> '.join(map(' '.join, b.split()))}\n" for a, b in ROWS[1:]
    ).encode(),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_a_table_gives_the_same_lines(name, folder):
    (folder / name).write_bytes(SAVED[name])
    assert labels(folder / name) == LABELS


def test_quotes_in_a_raw_tsv_are_part_of_the_labels(folder):
    expected = {"page0-0.png": '"Opens here', "page0-1.png": "goes on", "page1-0.png": 'and ends"'}
    (folder / "lines.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in expected.items()))
    assert labels(folder) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (delimited().encode("cp1252"), r"not UTF-8 text \(line 2\)"),
        (b'image,text\npage0-0.png,"Well" he said\n', r"lines.csv:2 has stray quotes"),
        (b"a,b\n1,2\n", "Head them `image` and `text`"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(content, message, folder):
    (folder / "lines.csv").write_bytes(content)
    with pytest.raises(UserError, match=message):
        open_real(folder / "lines.csv")


def test_check_names_every_problem_by_file_and_line(run, folder):
    rows = ["page0-0.png,fine", "gone.png,lost", "page0-1.png,", "page1-0.png,one, two", "page0-0.png,again"]
    (folder / "page2-0.png").write_bytes(b"broken")
    rows += ["page2-0.png,unreadable", f"page3-0.png,{'far too long ' * 20}"]
    (folder / "lines.csv").write_text("\n".join(["image,text", *rows]))
    report = run("check", folder).stdout
    faults = ["no image", "no label", "more cells", "listed already", "unreadable", "times as wide"]
    for number, fault in enumerate(faults, 3):
        assert any(row.startswith(f"  lines.csv:{number} ") and fault in row for row in report.splitlines())
    assert "Left out: 5" in report and "Wrote check.png" in report


def test_a_picture_in_two_splits_is_never_trained_on(folder):
    (folder / "train.csv").write_text(delimited())
    (folder / "my_val.csv").write_text(delimited(ROWS[:2]))
    assert labels(folder, "val").keys() == {"page0-0.png"}
    assert labels(folder, "train").keys() == LABELS.keys() - {"page0-0.png"}


def test_the_folders_of_a_tables_pictures_give_their_splits(folder):
    for number, split in enumerate(["train", "val", "test"]):
        (folder / split).mkdir()
        (folder / f"page{number}-0.png").rename(folder / split / "line.png")
    rows = ["train/line.png,a,", "val/line.png,b,", "test/line.png,c,", "page5-0.png,d,holdout"]
    (folder / "lines.csv").write_text("\n".join(["image,text,split", *rows]))
    findings = trainer.check(folder)
    assert findings.lines == {"train": 1, "val": 1, "test": 1} and "'holdout'" in findings.problems[0].fault


def test_a_writer_column_keeps_writers_on_one_side(folder):
    rows = [[f"page{page}-{line}.png", "x", line] for page in range(10) for line in range(3)]
    (folder / "lines.csv").write_text(delimited([["image", "text", "writer"], *rows]))
    assert len({name[-5] for name in labels(folder, "val")}) == 1


def test_namesakes_in_other_folders_are_not_guessed_at(folder, caplog):
    for name in ("a", "b"):
        (folder / name).mkdir()
        shutil.copy(folder / "page0-0.png", folder / name / "twin.png")
    (folder / "lines.csv").write_text(
        "image,text\ntwin.png,which\nD:/old/b/twin.png,this\nb/page1-0.png,gone"
    )
    (line,) = each_line(open_real(folder).split("all"))
    assert (line.text, line.image.parent.name) == ("this", "b") and "2 with no image" in caplog.text


def test_a_recipe_removes_and_replaces_editorial_marks(folder, tmp_path):
    (folder / "lines.csv").write_text("image,text\npage0-0.png,a >struck< ſtone’s\n", encoding="utf-8")
    (recipe := tmp_path / "marks.toml").write_text(
        'remove = [">[^<>]*<"]\n[replace]\n"ſ" = "s"', encoding="utf-8"
    )
    assert labels(folder) == {"page0-0.png": "a >struck< ſtone’s"}
    assert labels(RealData(folder, marks=recipe)) == {"page0-0.png": "a stone’s"}
    recipe.write_text('delete = ["x"]')
    with pytest.raises(UserError, match="'delete'"):
        open_real(RealData(folder, marks=recipe))


@pytest.mark.parametrize("format", ["pairs", "pylaia"])
def test_exported_shards_read_back(format, shards, tmp_path):
    synthgen.export(shards, format, tmp_path / "out")
    assert sorted(labels(tmp_path / "out").values()) == sorted(synthgen.Shards(shards).texts())


def parquet(folder, texts):
    images = [{"bytes": (folder / "page0-0.png").read_bytes(), "path": None} for _ in texts]
    pq.write_table(pa.table({"text": texts, "image": images}), sink := pa.BufferOutputStream())
    return sink.getvalue().to_pybytes()


@pytest.fixture
def hub(serve, folder, monkeypatch):
    """A loopback server with the Hub's routes, and a data set laid out as Teklia's are."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)  # another test may have set it
    splits = {"train": ["it 's here , Sir", "two"], "validation": ["three ."], "test": ["four"]}
    files = {f"data/{split}.parquet": parquet(folder, texts) for split, texts in splits.items()}

    def answer(request):
        path, commit = request.path.partition("?")[0], "fbdad97500ce54635c0d1ba306bf535cb40656cf"
        if "/Teklia/IAM-line" not in path:
            return 404, b"", {"X-Error-Code": "RepoNotFound"}
        if "/tree/" in path:
            listing = [
                {"type": "file", "path": name, "size": len(body), "oid": "0"} for name, body in files.items()
            ]
            return 200, json.dumps(listing).encode()
        if path.startswith("/api/"):
            siblings = [{"rfilename": name} for name in files]
            return 200, json.dumps({"id": "Teklia/IAM-line", "sha": commit, "siblings": siblings}).encode()
        body = files[path.split("/", 6)[6]]
        return 200, body, {"X-Repo-Commit": commit, "ETag": hashlib.sha1(body).hexdigest()}

    return serve(answer)


def test_a_set_from_the_hub_keeps_its_splits_and_then_works_offline(hub):
    assert trainer.check("hf:Teklia/IAM-line").lines == {"train": 2, "val": 1, "test": 1}
    with pytest.raises(UserError, match="does not exist"):
        open_real("hf:No/such")
    hub.shutdown()
    assert list(labels(RealData("hf:Teklia/IAM-line", offline=True), "val").values()) == ["three ."]


def test_without_a_local_iam_teklias_copy_is_used_and_the_terms_are_shown(hub, run):
    result = run("check", "iam")
    assert "non-commercial" in result.stderr and "natural spacing" in result.stdout
    assert "it's here, Sir" in labels("iam", "train").values()


def test_the_real_pylaia_table(shared):
    assert set(labels(shared / "data/formats/pylaia/gt3.txt").values()) == {
        "resolution",
        "manchester",
        "government",
    }
