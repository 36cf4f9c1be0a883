import bz2
import gzip
import json
import lzma
import random
import re
import unicodedata
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from synthgen import Recipe, UserError
from synthgen.core.files import stored_input
from synthgen.lines.inputs import InputOptions, resolve
from synthgen.lines.samples import DatasetConfig, LineSampler
from synthgen.text import corpus as preparation
from synthgen.text.cutting import code_points, count_lines, cut_line

FIRST, SECOND = (
    "The café opened at nine, as it did on every market day.",
    "Nobody came until the rain had stopped for good.",
)
URL = "https://en.wikipedia.org/wiki/Caf%C3%A9"
DUMP = """<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/">
<siteinfo><base>https://en.wikipedia.org/wiki/Main_Page</base></siteinfo>
<page><title>Café</title><ns>0</ns><revision><text>{{Infobox|name=Hidden sentence that is long enough to count.
}}[[File:A.jpg|thumb|A caption with [[a link]] that is long enough to count.]]
The '''[[Coffeehouse|café]]''' opened at nine,&lt;ref name="a"&gt;{{cite|b}} Cited.&lt;/ref&gt; as it did on every [[market]] day.
== History ==
{| class="wikitable"
|-
| A cell that holds a whole sentence of some length, to be left out.
|}
* A list item that is a whole sentence of some length, to be left out.
:&lt;math&gt;x^2 + \\frac{1}{2}&lt;/math&gt;
Nobody came&lt;!-- sic --&gt; until the rain had&amp;nbsp;stopped for good.{{citation needed}}
== References ==
Someone, A. (1990). A book with a rather long title. A publisher.
[[Category:Cafés]]</text></revision></page>
<page><title>Talk:Café</title><ns>1</ns><revision><text>Chatter that is long enough to be a paragraph.</text></revision></page>
</mediawiki>"""
PLAIN = f"{FIRST}\n\n{SECOND}\n"
RECORD = {
    "id": "1",
    "url": URL,
    "title": "Café",
    "text": f"{FIRST}\n\nHistory\n\n{SECOND}\n\nReferences\n\n{FIRST}",
}
PLAIN_TEXT_ONLY = {"patterns": 0, "upper_case": 0, "title_case": 0, "rare_characters": 0}


def prepared(path):
    """The articles of a corpus, as lists of a name and paragraphs."""
    text = stored_input(preparation.prepare_corpus(path).sha256).read_text(encoding="utf-8")
    return [line.split("\t") for line in text.splitlines()]


def supply_of(corpus, exclude=None, **text):
    recipe = Recipe().updated({"text": PLAIN_TEXT_ONLY | text})
    return (
        LineSampler(DatasetConfig(recipe, resolve(InputOptions(corpus=corpus, exclude=exclude)), 0))
        .usage(0)[0]
        .texts
    )


def labels(supply, indices):
    return [supply.label(index, index).text for index in indices]


@pytest.mark.parametrize(
    "compress", [("", bytes), (".gz", gzip.compress), (".BZ2", bz2.compress), (".xz", lzma.compress)]
)
@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        "\n\n \n"
        + PLAIN.replace("nine, ", "nine,\n").replace("rain ", "rain \t\u00a0").replace("mar", "mar\u00ad"),
        unicodedata.normalize("NFD", PLAIN),
        PLAIN.replace("day.", "day.[12]").replace("nine", "<b>nine</b>").replace("é", "&eacute;"),
        f"{json.dumps({'Text': FIRST})}\n\n{json.dumps({'text': None})}\n{json.dumps({'text': SECOND})}",
        json.dumps(RECORD),
        f'<doc id="1" url="{URL}" title="Café">\nCafé\n\n{FIRST}\nHistory.\n{SECOND}\n</doc>\n',
        DUMP,
    ],
    ids=range(10),
)
def test_every_format_gives_the_same_prose(tmp_path, content, compress):
    path = tmp_path / f"corpus{compress[0]}"
    path.write_bytes(compress[1](content.encode()))
    articles = prepared(path)
    assert [paragraph for _, *paragraphs in articles for paragraph in paragraphs] == [FIRST, SECOND]
    assert ("wikipedia" in content) == (articles[0][0] == URL)


def test_parquet_zip_zstd_and_folders(tmp_path):
    pq.write_table(pa.Table.from_pylist([RECORD]), tmp_path / "a.parquet")
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        archive.writestr("inside/b.txt", FIRST)
    with pa.output_stream(tmp_path / "c.txt.zst") as stream:
        stream.write(SECOND.encode())
    (tmp_path / "README.md").write_text("Not part of the corpus.")
    (tmp_path / "scan.png").write_bytes(b"\x89PNG\0")
    assert prepared(tmp_path) == [[URL, FIRST, SECOND], ["b.txt:1", FIRST], ["c.txt.zst:1", SECOND]]


def test_one_endless_line_is_read_in_pieces_without_breaking_a_word(text_file):
    words = [f"word{number}" for number in range(30_000)]
    articles = prepared(text_file(" ".join(words)))
    assert len(articles) > 5 and " ".join(paragraph for _, paragraph in articles).split() == words


def test_real_dumps_leave_no_markup(shared):
    for path in sorted((shared / "text/formats").iterdir()):
        text = "\n".join(paragraph for _, *paragraphs in prepared(path) for paragraph in paragraphs)
        assert len(text) > 20_000
        assert not re.findall(
            r"\{\{|\[\[|\]\]|'''|\|\||<ref|</|&\w+;|\\frac|formula_\d|thumb\||colspan|https?:", text
        )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "holds no text"),
        (b" \n\n", "holds no text"),
        ("café".encode("cp1252"), "not UTF-8"),
        (b'{"text": "fine"}\n{broken', "line 2"),
        (b'{"title": "no text"}', "no `text` field"),
        (b'[{"text": "fine"}]', "JSON array"),
        (b"some\0thing", "zero bytes"),
        (b"PAR1 and then nothing", "Cannot read"),
        (DUMP.encode()[:300], "Cannot read"),
        (b"<?xml version='1.0'?><alto/>", "not plain text"),
    ],
)
def test_a_bad_corpus_is_refused_with_the_cause(refused, tmp_path, content, cause):
    (tmp_path / "bad.txt").write_bytes(content)
    error = refused("render", "--corpus", "bad.txt", "--lines", 5)
    assert cause in error and "bad.txt" in error


def test_json_lines_below_a_comment_never_become_prose(refused, text_file):
    corpus = text_file(f"// exported\n{json.dumps({'text': FIRST})}", "a.jsonl")
    assert "line 1 is not a JSON object" in refused("preview", "--corpus", corpus)


def test_documents_that_a_corpus_folder_passes_over_are_named(text_file, tmp_path, caplog):
    for name in ("a.txt", "letters.docx", "README.md"):
        text_file(FIRST, name)
    assert len(prepared(tmp_path)) == 1 and "Passing over letters.docx in" in caplog.text


def test_a_corpus_is_prepared_once_and_again_when_it_changes(text_file, monkeypatch):
    path = text_file(FIRST)
    first = preparation.prepare_corpus(path)
    with monkeypatch.context() as patch:
        patch.setattr(preparation, "read_articles", None)
        assert preparation.prepare_corpus(path) == first
    assert preparation.prepare_corpus(text_file(SECOND)).sha256 != first.sha256


def test_a_pass_uses_every_word_once_and_the_next_cuts_elsewhere(numbered_corpus):
    supply = supply_of(numbered_corpus)
    count = supply.pools[0].count
    first, second = labels(supply, range(count)), labels(supply, range(count, 2 * count))
    for lines in (first, second):
        assert sorted(" ".join(lines).split()) == sorted(numbered_corpus.read_text().split())
    assert len(set(first) & set(second)) < count / 2
    assert len({line.partition("w")[0] for line in first[:100]}) > 70


@pytest.mark.parametrize("seed", range(30))
def test_cuts_divide_any_passage_into_whole_lines(seed):
    chance = random.Random(seed)
    passage = " ".join(chance.choices(["a", "word", "x" * 70, "漢字漢字。"], k=chance.randrange(1, 60)))
    lines = count_lines(code_points(passage), chance.randrange(3, 60))
    pieces = [
        passage[slice(*cut_line(code_points(passage), line, lines, seed, 0.3))] for line in range(lines)
    ]
    assert "".join(pieces) == passage and all(piece.strip() and piece[0] != "。" for piece in pieces)


def test_default_lines_run_from_one_word_to_long_and_average_forty():
    lines = labels(
        LineSampler(DatasetConfig(Recipe(), resolve(InputOptions()), 0)).usage(0)[0].texts, range(2000)
    )
    assert sum(map(len, lines)) / len(lines) >= 40
    assert any(" " not in line for line in lines) and max(map(len, lines)) > 70


def test_weights_set_the_shares(text_file, numbered_corpus):
    lines = labels(supply_of([f"{text_file('tiny')}:3", numbered_corpus]), range(1000))
    assert lines.count("tiny") == 750 and len(set(lines)) == 251


def test_the_alphabet_restricts_every_label():
    alphabet = "abcdefghilmnorstuw"
    supply = supply_of("starter", alphabet=alphabet, patterns=0.2, upper_case=0.3, rare_characters=0.3)
    assert set("".join(labels(supply, range(500)))) == set(alphabet + " ")


def test_capitals_and_rare_characters_can_be_boosted():
    plain, boosted = (
        "".join(labels(supply_of("starter", **text), range(1500)))
        for text in ({}, {"title_case": 0.3, "rare_characters": 0.8})
    )
    assert sum(map(str.isupper, boosted)) > 2 * sum(map(str.isupper, plain))
    assert boosted.count("ñ") > 2 * plain.count("ñ")


def test_excluded_sentences_never_appear(text_file):
    corpus = text_file(f"Before it all. {FIRST} Between the two. {SECOND} Oh well. That went well enough.")
    exclude = text_file(
        "\ufeffTHE CAFÉ opened at nine , as it did on every market day\r\n\r\nOh well\r\n", "held.txt"
    )
    lines = " ".join(labels(supply_of(corpus, exclude), range(100)))
    assert not re.search("café|nine|market|Oh", lines)
    assert all(word in lines for word in ("Before", "Between", "rain", "went", "well"))


def test_patterned_text_follows_the_locale_and_is_repeatable():
    french = labels(supply_of("starter", patterns=1, locale="fr_FR"), range(300))
    assert french == labels(supply_of("starter", patterns=1, locale="fr_FR"), range(300))
    assert all(
        re.search(pattern, "\n".join(french)) for pattern in (r"\brue\b", r"\d\d/\d\d/\d\d", "€", r"\+33")
    )
    with pytest.raises(UserError, match="no locale 'xx_YY'"):
        supply_of("starter", patterns=0.1, locale="xx_YY")


def test_english_patterns_stay_out_of_other_scripts(text_file):
    corpus = text_file("Жил был у бабушки серенький козлик, вот как, вот как. " * 9)
    assert not re.search("[a-zA-Z]", "".join(labels(supply_of(corpus, patterns=0.5), range(100))))
