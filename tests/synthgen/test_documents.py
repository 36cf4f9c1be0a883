"""The page record, and its way into files and out of them."""

import pickle

import numpy as np
import pytest
from lxml import etree
from PIL import Image

from synthgen.documents import (
    OUTPUT_FORMATS,
    TOP,
    Cell,
    Document,
    Page,
    PageLine,
    Region,
    Word,
    encode,
    find_ground_truth,
    find_scans,
    outlined,
    read_xml,
    rectangle,
    without_empty,
)

PAGE = """<PcGts xmlns="http://schema.primaresearch.org/PAGE/gts/pagecontent/2013-07-15" xmlns:x="urn:other">
<!-- checked twice --><Page imageFilename="scan.png" imageWidth="200" imageHeight="100">
<ReadingOrder><OrderedGroup><RegionRefIndexed index="10" regionRef="a"/><RegionRefIndexed index="9" regionRef="b"/>
</OrderedGroup></ReadingOrder><GraphicRegion id="stamp"/>
<TextRegion id="a" type="footer"><TextLine id="low" x:hand="B"><Coords points="1,50 90,50 90,70"/>
<Word id="w"><TextEquiv><Unicode>by</Unicode></TextEquiv></Word><Word><TextEquiv><Unicode>words</Unicode></TextEquiv>
</Word></TextLine></TextRegion>
<TextRegion id="b" type="other" custom="structure {type:heading;}"><TextLine id="high" x:hand="A">
<Coords><Point x="1" y="2"/><Point x="90" y="2"/><Point x="90" y="30"/></Coords>
<TextEquiv conf="0.25"><Unicode>first</Unicode></TextEquiv></TextLine></TextRegion></Page></PcGts>"""
ALTO = """<alto xmlns="http://www.loc.gov/standards/alto/ns-v3#" xmlns:x="urn:other"><!-- checked twice -->
<Description><sourceImageInformation><fileName>scan.png</fileName></sourceImageInformation></Description>
<Tags><OtherTag ID="t" LABEL="heading"/></Tags><Layout><Page WIDTH="200" HEIGHT="100"><Illustration ID="stamp"/>
<TextBlock TAGREFS="t" TYPE="other"><TextLine ID="high" x:hand="A" HPOS="1" VPOS="2" WIDTH="89" HEIGHT="28">
<String CONTENT="first"/></TextLine></TextBlock>
<TextBlock TYPE="footer"><TextLine ID="low" x:hand="B"><String ID="w" CONTENT="by"/><SP/><String CONTENT="words"/>
</TextLine></TextBlock></Page></Layout></alto>"""


@pytest.fixture(params=[PAGE, ALTO], ids=["page", "alto"])
def document(request, tmp_path):
    Image.new("L", (200, 100)).save(tmp_path / "scan.png")
    (tmp_path / "in.xml").write_text(request.param)
    return read_xml(tmp_path / "in.xml", "in.xml")


def written_and_read(document, format, folder):
    ((name, content),) = encode(document, format)
    (folder / name).write_bytes(content)
    return read_xml(folder / name, str(name))


def test_each_format_gives_the_same_plain_record(document, tmp_path):
    (page,) = pickle.loads(pickle.dumps(document)).pages  # an XML element cannot be pickled
    assert (page.picture, page.size) == (tmp_path / "scan.png", (200, 100))
    assert [region.type for region in page.regions] == ["heading", "footer"]
    assert [(line.name, line.text) for line in page.lines] == [("high", "first"), ("low", "by words")]
    assert page.lines[0].polygon[:3].tolist() == [[1, 2], [90, 2], [90, 30]]


def test_a_file_that_is_filled_in_keeps_all_that_was_not_changed(document, tmp_path):
    changed = document.with_lines({(0, 0): document.pages[0].lines[0]._replace(text="<new>")})
    filled = written_and_read(changed, None, tmp_path)
    assert [line.text for line in filled.pages[0].lines] == ["<new>", "by words"]
    for kept in (b"<!-- checked twice -->", b'"stamp"', b'x:hand="A"', b'x:hand="B"', b'"w"'):
        assert kept in filled.original


def test_a_line_end_hyphen_in_alto_is_part_of_the_text(tmp_path):
    (tmp_path / "in.xml").write_text(ALTO.replace('"first"/>', '"first"/><HYP CONTENT="&#173;"/>'))
    assert read_xml(tmp_path / "in.xml", "").pages[0].lines[0].text == "first-"


@pytest.mark.parametrize("format", OUTPUT_FORMATS)
def test_a_record_comes_back_from_a_new_file(format, tmp_path, validate):
    words = (Word("a", 0.5, (10, 20, 30, 40)), Word("&b", 0.75, (35, 20, 90, 40)))
    line = PageLine("a &b", rectangle(10, 20, 90, 40), np.array([[10, 35], [90, 37]]), words=words)
    other = PageLine("c", rectangle(10, 50, 40, 70))
    regions = [Region("section", TOP), Region("body", 0, lines=[line]), Region("date", TOP, lines=[other])]
    document = Document("scan.png", [Page("scan.png", (200, 100), outlined(regions))])
    read = written_and_read(document, format, tmp_path)
    validate(etree.fromstring(read.original))
    (page,) = read.pages
    assert (page.image, page.size) == ("scan.png", (200, 100))
    assert [region[:2] for region in page.regions] == [region[:2] for region in regions]
    assert b"OrderedGroupIndexed" not in read.original  # kraken leaves what they hold out of the order
    other = other._replace(baseline=np.array([[10, 64], [40, 64]]))
    np.testing.assert_equal([each[:3] for each in page.lines], [line[:3], other[:3]])
    assert page.lines[0].words == words


def test_each_page_of_a_document_gets_a_file():
    document = Document("box/letters.xml", [Page(f"{number}.jpg", (9, 9)) for number in (1, 2)])
    assert [name.as_posix() for name, _ in encode(document, "alto")] == ["box/1.xml", "box/2.xml"]


def test_cells_and_answers_keep_their_regions_when_empty_ones_go():
    lines = [PageLine("x", rectangle(0, 0, 9, 9))]
    kept = without_empty(
        [
            Region("answer", TOP),
            Region("table", TOP),
            Region("caption", 1, lines=lines, cell=Cell(0, 0), answers=[0, 3]),
            Region("answer", 1, lines=lines, cell=Cell(0, 1, columns=2)),
        ]
    )
    assert [(region.parent, region.cell, region.answers) for region in kept] == [
        (TOP, None, ()),
        (0, Cell(0, 0), (2,)),
        (0, Cell(0, 1, columns=2), ()),
    ]


def test_pictures_tables_and_pairs_give_the_record_too(tmp_path):
    for name in "ab":
        Image.new("L", (90, 20)).save(tmp_path / f"{name}.png")
    (tmp_path / "a.gt.txt").write_text("beside")
    (tmp_path / "val.csv").write_text("image,text,writer\nb.png,listed,Ann")
    assert [each.pages[0].picture.name for each in find_scans(tmp_path)] == ["a.png", "b.png"]
    found = find_ground_truth(tmp_path, sorted(tmp_path.iterdir()), pytest.fail)
    pages = [page for kind in ("pairs", "tables") for each in found[kind] for page in each.pages]
    assert [(page.picture.name, page.lines[0].text, page.writer, page.split) for page in pages] == [
        ("a.png", "beside", "", ""),
        ("b.png", "listed", "Ann", "val"),
    ]


def page_line(name, more=""):
    return f'<TextLine id="{name}" {more}/>'


ORDERED = {
    "a table, by rows": '<PcGts><Page><ReadingOrder><OrderedGroup><RegionRefIndexed index="1" regionRef="f"/>'
    '<RegionRefIndexed index="0" regionRef="t"/></OrderedGroup></ReadingOrder>'
    f'<TextRegion id="f">{page_line("c")}</TextRegion><TableRegion id="t">'
    f'<TableCell row="1" col="0">{page_line("b")}</TableCell>'
    f'<TableCell row="0" col="1">{page_line("a")}</TableCell></TableRegion></Page></PcGts>',
    "an unordered group": '<PcGts><Page><ReadingOrder><OrderedGroup><RegionRefIndexed index="1" regionRef="f"/>'
    '<UnorderedGroupIndexed index="0"><RegionRef regionRef="u"/></UnorderedGroupIndexed></OrderedGroup>'
    f'</ReadingOrder><TextRegion id="f">{page_line("c")}</TextRegion><TextRegion id="u">'
    + page_line("b", 'custom="readingOrder {index:10;}"')
    + page_line("a", 'custom="readingOrder {index:9;}"')
    + "</TextRegion></Page></PcGts>",
    "ALTO's list": '<alto><ReadingOrder><OrderedGroup><ElementRef REF="y"/><ElementRef REF="b"/>'
    '<ElementRef REF="c"/></OrderedGroup></ReadingOrder><Layout><Page><TextBlock ID="x"><TextLine ID="c"/>'
    '<TextLine ID="b"/></TextBlock><TextBlock ID="y"><TextLine ID="a"/></TextBlock></Page></Layout></alto>',
    "ALTO's chain": '<alto><Layout><Page><TextBlock ID="z"><TextLine ID="c"/></TextBlock>'
    '<TextBlock ID="x" IDNEXT="y"><TextLine ID="a"/></TextBlock>'
    '<TextBlock ID="y" IDNEXT="z"><TextLine ID="b"/></TextBlock></Page></Layout></alto>',
}


@pytest.mark.parametrize("kind", ORDERED)
def test_lines_come_in_the_order_that_their_file_declares(kind, tmp_path):
    (tmp_path / "in.xml").write_text(ORDERED[kind])
    assert [line.name for line in read_xml(tmp_path / "in.xml", "").pages[0].lines] == ["a", "b", "c"]


def test_conversion_keeps_ids(document, tmp_path, validate):
    lines = document.pages[0].lines
    odd = document.with_lines({(0, 0): lines[0]._replace(name="r2"), (0, 1): lines[1]._replace(name="7 a")})
    other = "alto" if document.format == "page" else "page"
    assert [line.name for line in written_and_read(document, other, tmp_path).pages[0].lines] == [
        "high",
        "low",
    ]
    converted = written_and_read(odd, other, tmp_path)
    assert [line.name for line in converted.pages[0].lines] == ["r2", "_7_a"]
    validate(etree.fromstring(converted.original))


@pytest.mark.parametrize("format", OUTPUT_FORMATS)
def test_new_files_are_as_kraken_and_escriptorium_expect(format):
    """Both take only the outermost blocks, and prefer PAGE's `type` to its `custom`."""
    lines = [PageLine("x", rectangle(0, 0, 9, 9))]
    regions = outlined(
        [Region("section", TOP), Region("body", 0, lines=lines), Region("date", 0, lines=lines)]
    )
    ((_, content),) = encode(Document("a", [Page("a.png", (9, 9), regions)]), format)
    root = etree.fromstring(content)
    blocks = root.findall("{*}Page/{*}TextRegion") + root.findall("{*}Layout/{*}Page/{*}PrintSpace/{*}*")
    assert [(len(block.findall("{*}TextLine")), block.get("type")) for block in blocks] == [(1, None)] * 2
    namespace, address = root.get("{http://www.w3.org/2001/XMLSchema-instance}schemaLocation").split(" ")
    assert namespace == root.nsmap[None] and address.endswith(("/pagecontent.xsd", "/v4/alto-4-2.xsd"))
