"""The review page, in a real browser. These tests are skipped without Chromium."""

import json
import shutil
from unittest.mock import Mock

import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

import trainer
from synthgen import UserError
from trainer.inference.predict import Reader

LINES = [
    "the first line of the letter",
    "a second line follows it",
    "and then comes the third",
    "with kind regards",
]
HOSTILE = "<img src=x onerror=document.title=1> & $js <!--"
_QUIET = (
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
)


@pytest.fixture(scope="module")
def scans(tmp_path_factory, sheet_of):
    folder = tmp_path_factory.mktemp("review") / "scans"
    folder.mkdir()
    sheet_of(LINES).save(folder / f"{HOSTILE}.png")
    return folder


@pytest.fixture(scope="module")
def written(scans):
    return trainer.review("pretrained", scans, scans.with_name("round.html"), characters="ſ")


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=_QUIET)


@pytest.fixture
def open_page(browser):
    """Any error in a page's script, and any request for another file, fails the test."""
    faults = []
    with browser.new_context(offline=True) as context:
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("request", lambda request: request.url.endswith(".html") or faults.append(request.url))

        def open_page(file):
            (page := context.new_page()).goto(file.as_uri())
            return page

        yield open_page
    assert not faults


def write(page, text, key="Enter"):
    page.keyboard.press("Control+A")
    page.keyboard.insert_text(text)
    page.keyboard.press(key)


def saved(page, folder):
    with page.expect_download() as download:
        page.keyboard.press("Control+S")
    download.value.save_as(file := folder / download.value.suggested_filename)
    return file


def test_only_accepted_lines_are_saved_and_they_train_correct_and_stay_done(
    written, scans, open_page, tmp_path
):
    page = open_page(written.page)
    write(page, "the firſt </script> line")
    write(page, "never mind", "Escape")
    write(page, "שלום עולם")
    write(page, "half done", "End")
    assert page.inner_text("#count") == "2 accepted, 1 skipped, 1 to go"
    assert page.locator("textarea:dir(rtl)").count() == 1
    page.close()

    page = open_page(written.page)
    assert page.input_value("textarea:focus") == "half done"
    file, texts = saved(page, tmp_path), ["the firſt </script> line", "שלום עולם"]
    assert file.name == written.corrections
    assert [json.loads(row)["text"] for row in file.read_text("utf-8").splitlines()] == texts

    settings = trainer.Training(steps=1, workers=0)
    tuned = trainer.finetune(file, start="pretrained", out=tmp_path / "run", settings=settings)
    assert tuned.score.lines == 1
    read = list(trainer.predict("pretrained", scans, corrections=file, details=False))
    assert [each.text for each in read[::2]] == texts and [each.corrected for each in read] == [1, 0, 1, 0]
    second = trainer.review("pretrained", scans, tmp_path / "second.html", corrections=file)
    names = open_page(second.page).locator(".name").all_text_contents()
    assert names == [each.name for each in read[1::2]]


def test_names_stay_text_and_a_line_is_shown_on_its_page(written, open_page):
    page = open_page(written.page)
    assert HOSTILE in page.text_content(".name") and page.title() == "Review"
    tops = []
    for _ in LINES:
        tops.append(page.locator("#box").bounding_box()["y"])
        page.keyboard.press("ArrowDown")
    assert tops == sorted(set(tops))


def test_buttons_write_odd_characters_and_an_edit_needs_accepting_again(written, open_page):
    page = open_page(written.page)
    write(page, "æb")
    page.keyboard.press("ArrowUp")
    page.keyboard.press("End")
    page.keyboard.press("ArrowLeft")
    for character in "ſæ":
        page.get_by_role("button", name=character, exact=True).click()
    assert page.input_value("textarea:focus") == "æſæb"
    assert page.inner_text("#count").startswith("0 accepted")


def test_a_line_that_was_not_placed_comes_with_its_suggestion(scans, open_page, tmp_path):
    shutil.copy(next(scans.glob("*.png")), tmp_path / "page.png")
    (tmp_path / "page.txt").write_text(
        " ".join(LINES).replace("a second line", "a second and much longer line")
    )
    assert trainer.align("pretrained", tmp_path / "page.png", tmp_path / "aligned").suggested == 1
    result = trainer.review("pretrained", tmp_path / "aligned", tmp_path / "rest.html")
    assert f"--real {tmp_path / 'aligned'} --real rest-corrections.jsonl" in result.next_command
    same = trainer.review(
        "pretrained", tmp_path / "page.png", tmp_path / "same.html", corrections=tmp_path / "aligned"
    )
    assert "much longer" in open_page(same.page).text_content(".suggestion")
    page = open_page(result.page)
    page.keyboard.press("F2")
    assert result.lines == 1 and page.input_value("textarea") == "a second and much longer line follows it"


def test_writing_comes_before_specks_and_its_doubtful_words_are_marked(draw, open_page, tmp_path):
    speck, smeared = draw("I"), draw(LINES[1])
    smeared[:, 200:] = smeared[::-1, 200:]
    for name, picture in {"speck": speck, "smeared": smeared}.items():
        Image.fromarray(picture).save(tmp_path / f"{name}.png")
    result = trainer.review("pretrained", tmp_path, tmp_path / "one.html", lines=1)
    page = open_page(result.page)
    marked = page.locator("mark").all_text_contents()
    assert result.left == 1 and page.text_content(".name").endswith("smeared.png")
    assert marked and "second" not in marked


def test_an_interrupted_run_reads_no_page_twice(scans, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("trainer.labelling.review._drawn", Mock(side_effect=KeyboardInterrupt))
        trainer.review("pretrained", scans, tmp_path / "review.html")
    monkeypatch.setattr(Reader, "_begin", Mock(side_effect=AssertionError))
    assert trainer.review("pretrained", scans, tmp_path / "review.html").lines == len(LINES)


def test_an_earlier_page_is_never_replaced(written, scans):
    with pytest.raises(UserError, match="exists already"):
        trainer.review("pretrained", scans, written.page)
