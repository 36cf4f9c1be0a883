"""`--exclude` understands labels in every form."""

import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import synthgen
from synthgen import Recipe

SECRET, KEPT = "We don't mind rain", "Prices of corn rose in March."
PAGE = f"""<PcGts xmlns="http://schema.primaresearch.org/PAGE/gts/pagecontent/2019-07-15">
<Page imageFilename="a.png" imageWidth="90" imageHeight="20"><TextRegion id="r"><TextLine id="l">
<Coords points="0,0 90,0 90,20 0,20"/><TextEquiv><Unicode>{SECRET}</Unicode></TextEquiv>
</TextLine></TextRegion></Page></PcGts>"""
ALTO = f"""<alto xmlns="http://www.loc.gov/standards/alto/ns-v4#"><Description><MeasurementUnit>pixel</MeasurementUnit>
<sourceImageInformation><fileName>a.png</fileName></sourceImageInformation></Description><Layout>
<Page WIDTH="90" HEIGHT="20"><PrintSpace><TextBlock ID="r"><TextLine ID="l" HPOS="0" VPOS="0" WIDTH="90" HEIGHT="20">
<String CONTENT="{SECRET}"/></TextLine></TextBlock></PrintSpace></Page></Layout></alto>"""
FORMS = {
    "labels.csv": f"image,text\na.png,{SECRET}\n",
    "labels.TSV": f"a.png\t{SECRET}\n",
    "labels.txt": f"a.png\t{SECRET}\n",
    "labels.dat": f"file;transcription\na.png;{SECRET}\n",
    "labels.jsonl": json.dumps({"image": "a.png", "label": SECRET}),
    "corpus.jsonl": json.dumps({"text": SECRET}),
    "train.txt": f"a {' '.join(SECRET).replace('   ', ' <space> ')}\n",
    "a.gt.txt": SECRET,
    "sentences": f"{SECRET}\n",
    "page.xml": PAGE,
    "alto.xml": ALTO,
    "lines.txt": "# a comment\na01-000u-00 ok 154 19 408 746 1661 89 We|do|n't|mind|rain\n",
}


def left_by(exclude, text_file):
    return list(synthgen.read_corpus(text_file(f"{SECRET}. {KEPT}"), exclude=exclude))


@pytest.mark.parametrize("given", ["file", "folder", "zip"])
@pytest.mark.parametrize("name", [*FORMS, "labels.parquet"])
def test_labels_are_understood_and_counted(text_file, tmp_path, caplog, name, given):
    (folder := tmp_path / "labels").mkdir()
    Image.new("L", (90, 20)).save(folder / "a.png")
    (folder / "METS.xml").write_text("<mets/>")
    if name in FORMS:
        (folder / name).write_text(FORMS[name])
    else:
        pq.write_table(pa.table({"image": ["a.png"], "transcription": [SECRET]}), folder / name)
    places = {"file": folder / name, "folder": folder, "zip": shutil.make_archive(folder, "zip", folder)}
    with caplog.at_level("INFO", "synthgen"):
        assert left_by(places[given], text_file) == [KEPT]
    assert "Excluding 1 line of text" in caplog.text


def test_iam_is_found_by_its_name(text_file, tmp_path, monkeypatch):
    (root := tmp_path / "iam/ascii").mkdir(parents=True)
    (root / "lines.txt").write_text(FORMS["lines.txt"])
    monkeypatch.setenv("IAM_ROOT", str(root.parent))
    assert left_by("iam", text_file) == [KEPT]


@pytest.mark.parametrize("unit", ["lines", "pages"])
def test_the_labels_of_shards_are_excluded(text_file, bare, tmp_path, unit):
    recipe = Recipe.updated(bare, {"page": {"letter": 0, "manuscript": 0, "double": 0}})
    synthgen.render(tmp_path / "set", corpus=text_file(SECRET, "own.txt"), recipe=recipe, **{unit: 1})
    corpus = text_file(f"{SECRET} {SECRET} {SECRET}. {KEPT}")
    assert "mind" not in " ".join(synthgen.read_corpus(corpus, exclude=tmp_path / "set"))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.png", "", "holds no text"),
        ("a.txt", " \n", "holds no text"),
        ("labels.csv", "image,text\n", "holds no text"),
        ("page.xml", PAGE[:-9], "page.xml"),
    ],
)
def test_an_exclusion_without_readable_text_is_an_error(refused, tmp_path, name, content, cause):
    (tmp_path / "labels").mkdir()
    (tmp_path / "labels" / name).write_text(content)
    assert cause in refused("render", "--lines", 5, "--exclude", "labels")
    assert not (tmp_path / "shards").exists()


def test_a_started_set_never_ignores_a_new_exclusion(cli, refused, text_file):
    cli("render", "--lines", 2, "--corpus", text_file(f"{SECRET}. {KEPT}"))
    assert "sentences of --exclude" in refused(
        "render", "--lines", 4, "--exclude", text_file(SECRET, "a.txt")
    )


def test_lines_that_break_a_word_are_found(text_file, tmp_path):
    (labels := tmp_path / "labels.txt").write_text("The miller paid the govern-\nment four pounds in May\n")
    corpus = text_file(f"The miller paid the government four pounds in May. {KEPT}")
    assert list(synthgen.read_corpus(corpus, exclude=labels)) == ["government", KEPT]
