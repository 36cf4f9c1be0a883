import html
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from click.testing import CliRunner
from PIL import Image

import synthgen
import trainer
from trainer.cli import main

_TINY_SIZES = {
    "light-transformer": {
        "stem": [[4, 5, 2, 2], [8, 3, 2, 2], [8, 3, 2, 2], [8, 3, 2, 1]],
        "size": 16,
        "heads": 2,
        "hidden": 16,
        "layers": 1,
        "decoder_layers": 1,
    },
    "easter": {"stem": 8, "blocks": [[8, 4]], "context": [8, 3], "hidden": 16},
}
TINY = {family: {"sizes": sizes, "height": 32, "batch_lines": 4} for family, sizes in _TINY_SIZES.items()}
_SMALL_DAN_DECODER = {"size": 48, "heads": 4, "hidden": 96, "layers": 2, "window": []}
THIN = {
    "light-transformer": {"sizes": {"layers": 1, "decoder_layers": 1}},
    "transformer-encoder": {"sizes": {"layers": 1}},
    "windows": {"sizes": {"channels": [16, 32, 64, 64], "size": 128}},
    "g-cnn": {"sizes": {"channels": [8, 8, 16, 16], "dense": [32, 16]}},
    "dan": {
        "sizes": {
            "channels": [4, 8, 16, 32, 32, 32],
            "features": 48,
            "decoder": _SMALL_DAN_DECODER,
            "errors": 0.02,
        },
        "height": 48,
        "learning_rate": 6e-3,
    },
    "mdlstm-collapse": {
        "sizes": {"units": [2, 8, 24], "channels": [8, 16, 32], "attention": 8, "decoder": 32},
        "height": 48,
        "learning_rate": 1.5e-2,
    },
}

_PAGE = """<PcGts xmlns="http://schema.primaresearch.org/PAGE/gts/pagecontent/2019-07-15">
<Page imageFilename="{image}" imageWidth="{w}" imageHeight="{h}"><TextRegion id="r"><Coords points="0,0 9,9"/>
{lines}<TextEquiv><Unicode>old</Unicode></TextEquiv></TextRegion></Page></PcGts>"""
_ALTO = """<alto xmlns="http://www.loc.gov/standards/alto/ns-v%d#"><Description>
<MeasurementUnit>%s</MeasurementUnit><sourceImageInformation><fileName>{image}</fileName></sourceImageInformation>
</Description><Layout><Page WIDTH="{w}" HEIGHT="{h}"><PrintSpace><TextBlock><!-- a note -->
{lines}</TextBlock></PrintSpace></Page></Layout></alto>"""
LAYOUTS = {
    "page": (
        _PAGE,
        '<TextLine id="{id}" custom="readingOrder {{index:0;}} unclear {{offset:1; length:2;}}">'
        '<Coords points="{l},{t} {r},{t} {r},{b} {l},{b}"/><Baseline points="{l},{b} {r},{b}"/>'
        "<Word><TextEquiv><Unicode>word</Unicode></TextEquiv></Word>"
        '<TextEquiv index="2"><Unicode>a guess</Unicode></TextEquiv>'
        '<TextEquiv index="1"><Unicode> {text} </Unicode></TextEquiv><TextStyle/></TextLine>',
    ),
    "alto": (
        _ALTO % (4, "pixel"),
        '<TextLine ID="{id}" BASELINE="{l} {b} {r} {b}"><Shape><Polygon POINTS="{l} {t} {r} {t} {r} {b} {l} {b}"/>'
        '</Shape><String CONTENT="{text}"/></TextLine>',
    ),
    "old alto": (
        _ALTO % (2, "mm10"),
        '<TextLine HPOS="{l}" VPOS="{t}" WIDTH="{w}" HEIGHT="{h}" BASELINE="{b}"><String CONTENT="{text}"/></TextLine>',
    ),
    "rimes": (
        '<ICDAR><SinglePage FileName="{image}"><Paragraph Value="old">\n{lines}</Paragraph></SinglePage></ICDAR>',
        '<Line Left="{l}" Top="{t}" Right="{r}" Bottom="{b}" Value="{text}"/>',
    ),
}


def changed(name, changes):
    full = trainer.ARCHITECTURES[name]
    own = changes.get(full.family, {"sizes": {}})
    return replace(full, **own | {"sizes": full.sizes | own["sizes"]})


@pytest.fixture(scope="session")
def thinned():
    """Gives the architectures that are slow on a CPU fewer or narrower layers, and the others as they are."""
    return lambda name: changed(name, THIN)


@pytest.fixture(scope="session")
def tiny_easter():
    return changed("easter-3x3", TINY)


@pytest.fixture(scope="session")
def tiny_transformer():
    return changed("light-transformer", TINY)


@pytest.fixture(scope="session")
def draw():
    """Prints text on a grey picture as wide as it needs."""

    def draw(text):
        (width, _), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 1.2, 2)
        picture = np.full((48, width + 16), 240, np.uint8)
        cv2.putText(picture, text, (8, 36), cv2.FONT_HERSHEY_SIMPLEX, 1.2, 20, 2, cv2.LINE_AA)
        return picture

    return draw


@pytest.fixture(scope="session")
def sheet_of(draw):
    """Prints some lines on a page."""

    def sheet_of(texts):
        page = np.full((700, 760), 240, np.uint8)
        for number, line in enumerate(map(draw, texts)):
            page[90 + 80 * number :][: len(line), 50 : 50 + line.shape[1]] = line
        return Image.fromarray(page)

    return sheet_of


@pytest.fixture(scope="session")
def on_device():
    """Copies a batch's tensors to a device."""
    return lambda batch, device: replace(
        batch,
        **{name: each.to(device) for name, each in vars(batch).items() if isinstance(each, torch.Tensor)},
    )


@pytest.fixture
def pairs(tmp_path, draw):
    """Ten pages of three lines."""
    folder = tmp_path / "pairs"
    folder.mkdir()
    for page in range(10):
        for line in range(3):
            cv2.imwrite(str(folder / f"page{page}-{line}.png"), draw(f"page {page} line {line}"))
            (folder / f"page{page}-{line}.gt.txt").write_text(f"page {page} line {line}\n")
    return folder


@pytest.fixture(scope="session")
def shards(tmp_path_factory, private_cache):
    folder = tmp_path_factory.mktemp("trainer") / "shards"
    synthgen.render(folder, lines=320, workers=1)
    return folder


@pytest.fixture(scope="session")
def pretrained(tmp_path_factory, shards, tiny_easter):
    out = tmp_path_factory.mktemp("trainer") / "pretrain"
    trainer.pretrain(shards, model=tiny_easter, out=out, settings=trainer.Training(steps=4, workers=0))
    return out


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the `trainer` command in an empty folder; any traceback fails the test."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("IAM_ROOT", raising=False)
    return lambda *arguments: CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


PAGE_LINES = {"first line": (40, 30), "the second & <last>": (60, 120)}


@pytest.fixture
def make_page(draw):
    """Writes NAME.png with two lines, and returns (text, left, top, right, bottom) for each."""

    def make(path, shade):
        page, boxes = np.full((260, 520), 240, np.uint8), []
        for text, (left, top) in PAGE_LINES.items():
            height, width = (picture := draw(text)).shape
            page[top : top + height, left : left + width] = picture
            boxes.append((text, left, top, left + width, top + height))
        page[[30, 120], [40, 60]] = shade
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(page).save(path)
        return boxes

    return make


@pytest.fixture
def make_xml(make_page):
    """Writes a page and its XML in one of the layout formats. `shade` makes its lines unlike any others."""

    def make(kind, xml, picture=None, scale=1, named=None, shade=240):
        picture = picture or xml.with_suffix(".png")
        lines = ""
        for number, (text, *box) in enumerate(make_page(picture, shade)):
            left, top, right, bottom = (scale * edge for edge in box)
            values = {
                "id": f"l{number}",
                "text": html.escape(text),
                "l": left,
                "t": top,
                "r": right,
                "b": bottom,
            }
            lines += LAYOUTS[kind][1].format(**values, w=right - left, h=bottom - top) + "\n"
        xml.parent.mkdir(parents=True, exist_ok=True)
        size = {"w": 520 * scale, "h": 260 * scale}
        xml.write_text(
            LAYOUTS[kind][0].format(image=named or picture.name, lines=lines, **size), encoding="utf-8"
        )
        return xml

    return make
