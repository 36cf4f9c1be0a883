"""Everything that downloads, against loopback servers that misbehave."""

import hashlib
import io
import json
import re
import shutil
import time
from unittest.mock import Mock
from urllib.parse import parse_qsl, urlsplit

import huggingface_hub
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from huggingface_hub.errors import XetDownloadError
from huggingface_hub.utils import httpx

import synthgen
from synthgen import UserError
from synthgen.fonts import catalogue
from synthgen.lines import inputs
from synthgen.text import wikipedia_api
from synthgen.text.wikipedia import wikipedia_folder

PARAGRAPH = "Article number {} tells of rivers, mills and the people who lived beside them for many years."


@pytest.fixture(autouse=True)
def new_session():
    """huggingface_hub keeps one client, with the proxy settings of the moment when it was made."""
    huggingface_hub.close_session()


def ranged(request, content):
    if span := re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("Range", "")):
        return 206, content[int(span[1]) : int(span[2] or len(content)) + 1]
    return 200, content


class Hub:
    """Two Parquet files of ten row groups, each of 100 articles of 170 words."""

    def __init__(self):
        self.files, self.sent, self.faults, self.listing_faults = {}, 0, [], []
        self.headers = []
        for number in range(2):
            rows = [
                {"id": str(i), "url": f"https://en.wikipedia.org/wiki/A{i}", "title": f"A{i}"}
                | {
                    "text": "\n\n".join(
                        [PARAGRAPH.format(i * 10 + j) for j in range(10)] + ["References", "A book."]
                    )
                }
                for i in range(1000 * number, 1000 * number + 1000)
            ]
            pq.write_table(
                pa.Table.from_pylist(rows), file := io.BytesIO(), row_group_size=100, compression="none"
            )
            self.files[f"20231101.en/train-0000{number}-of-00002.parquet"] = file.getvalue()

    def __call__(self, request):
        revision = "b04c8d1ceb2f5cd4588862100d08de323dccfbaa"
        self.headers.append(str(request.headers))
        if request.path == f"/api/datasets/wikimedia/wikipedia/revision/{revision}":
            return 200, json.dumps({"id": "wikimedia/wikipedia", "sha": revision}).encode()
        if request.path == f"/api/datasets/wikimedia/wikipedia/tree/{revision}/20231101.en":
            if self.listing_faults:
                return self.listing_faults.pop(0), b""
            return 200, json.dumps(
                [{"path": path, "size": len(file)} for path, file in self.files.items()]
            ).encode()
        if not (
            file := self.files.get(
                request.path.removeprefix(f"/datasets/wikimedia/wikipedia/resolve/{revision}/")
            )
        ):
            return 404, b""
        status, body = ranged(request, file)
        fault = self.faults.pop(0) if self.faults else None
        if fault == "whole":
            return 200, file
        if fault == "drop":
            return status, body[: len(body) // 2], {"Content-Length": len(body)}
        self.sent += 0 if fault else len(body)
        return (fault, b"", {"Retry-After": 0}) if fault else (status, body)


@pytest.fixture
def hub(serve):
    hub = Hub()
    hub.server = serve(hub)
    return hub


def fetched_titles():
    files = wikipedia_folder("en").glob("*.jsonl")
    return [json.loads(line)["title"] for file in files for line in file.read_text().splitlines()]


def test_bulk_fetch_downloads_no_more_than_it_needs_and_only_once(hub, cli):
    assert "34,000 words" in cli("corpus", "fetch", "--words", "30k").stdout
    sent = hub.sent
    assert sent < 0.2 * sum(map(len, hub.files.values()))
    assert synthgen.fetch_wikipedia("en", 30_000) == 34_000 and hub.sent == sent
    assert synthgen.fetch_wikipedia("en", 10**9) == 340_000
    assert sorted(fetched_titles()) == sorted(f"A{i}" for i in range(2000))


def test_bulk_fetch_outlasts_429_and_dropped_connections(hub):
    hub.faults, hub.listing_faults = [429, "drop", None, "drop", 503], [429]
    assert synthgen.fetch_wikipedia("en", 17_000) == 17_000 and not hub.faults


def test_bulk_fetch_resumes_after_a_failure(hub):
    hub.faults = [None] * 6 + [403]
    with pytest.raises(UserError, match="answered 403"):
        synthgen.fetch_wikipedia("en", 50_000)
    assert len(fetched_titles()) == 100
    synthgen.fetch_wikipedia("en", 50_000)
    assert len(set(fetched_titles())) == len(fetched_titles()) == 300


@pytest.mark.parametrize("request_number", range(3))
def test_a_mirror_that_ignores_ranges_leaves_no_wrong_text(hub, request_number):
    """Older releases of huggingface_hub fail on it, and newer ones cut the range from the whole file."""

    def kept():
        return {file.name: file.read_bytes() for file in wikipedia_folder("en").iterdir()}

    synthgen.fetch_wikipedia("en", 1000)
    right = kept()
    shutil.rmtree(wikipedia_folder("en"))
    hub.faults = [None] * request_number + ["whole"]
    try:
        synthgen.fetch_wikipedia("en", 1000)
    except synthgen.UserError:
        right = {}
    assert not hub.faults and kept() == right


def test_a_mirror_learns_nothing_about_the_user(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    assert synthgen.fetch_wikipedia("en", 1000) == 17_000
    assert hub.headers and not re.search("hf_made_up|torch/|agent/", "".join(hub.headers))


def test_bulk_fetch_takes_from_each_file_in_turn(hub):
    synthgen.fetch_wikipedia("en", 4 * 17_000)
    assert sorted(file.name[:8] for file in wikipedia_folder("en").iterdir()) == 2 * ["bulk-000"] + 2 * [
        "bulk-001"
    ]


def test_an_unknown_language_is_named(hub, refused):
    assert "no Wikipedia in 'zz'" in refused("corpus", "fetch", "--lang", "zz")
    assert "not a Wikipedia language code" in refused("corpus", "fetch", "--lang", "../x")


def test_render_fetches_wikipedia_once_and_credits_it(hub, cli, tmp_path):
    result = cli("render", "--lines", 50)
    assert "Text: Wikipedia (en)" in result.stderr and "no repeats" in result.stderr
    assert "CC BY-SA" in (tmp_path / "shards/README.md").read_text()
    assert (
        pq.read_table("shards/train-000000.parquet")["source"][0]
        .as_py()
        .startswith("https://en.wikipedia.org/")
    )
    sent = hub.sent
    cli("render", "--lines", 50, "--out", "again")
    assert hub.sent == sent


def test_render_falls_back_when_nothing_answers_and_a_started_set_keeps_its_text(hub, serve, cli):
    hub.server.shutdown()
    hub.server.server_close()
    started = time.monotonic()
    with pytest.raises(UserError, match="Could not fetch"):
        synthgen.fetch_wikipedia("en", 1000)
    assert time.monotonic() - started < 3  # an absent server is not asked again
    assert "Using the small English starter text. Could not fetch" in cli("render", "--lines", 20).stderr
    serve(hub)
    synthgen.fetch_wikipedia("en", 1000)
    assert "Text: starter" in cli("render", "--lines", 40).stderr


@pytest.mark.parametrize("how", ["flag", "variable"])
def test_offline_nothing_is_requested(serve, cli, refused, monkeypatch, how):
    requests = []
    serve(lambda request: (requests.append(request.path), (404, b""))[1])
    flag = ["--offline"] if how == "flag" else []
    if how == "variable":
        monkeypatch.setenv("SYNTHGEN_OFFLINE", "1")
    assert "starter text" in cli("render", "--lines", 5, *flag).stderr
    for command in (["fonts", "fetch"], ["corpus", "fetch"], ["corpus", "fetch", "--title", "A"]):
        assert "needs the network" in refused(*command, *flag)
    assert not requests


def test_a_rank_neither_downloads_nor_falls_back(hub, refused):
    assert "never downloads or falls back" in refused("render", "--lines", 5, "--world-size", 2)
    assert hub.sent == 0


@pytest.fixture
def font_server(serve, make_font, tmp_path, monkeypatch):
    """Replaces the catalogue's downloads by a pen font and an Arabic one. Returns the served files."""
    files = {
        "/ofl/a/OFL.txt": b"SIL Open Font License, Version 1.1",
        "/apache/b/LICENSE.txt": b"Apache License",
    }
    kinds = {
        "ofl/a/A.ttf": 'licence = "OFL-1.1"',
        "apache/b/B.ttf": 'licence = "Apache-2.0", pen = false, scripts = ["arabic"]',
    }
    rows = []
    for path, kind in kinds.items():
        font = files[f"/{path}"] = make_font(tmp_path / path, design=path).read_bytes()
        rows.append(
            f'{{ family = "x", path = "{path}", sha256 = "{hashlib.sha256(font).hexdigest()}", {kind} }}'
        )
    (tmp_path / "fonts").mkdir()
    listing = f'packages = [{{ module = "fontpkg_delius" }}]\ndownloads = [{", ".join(rows)}]'
    (tmp_path / "fonts/catalogue.toml").write_text(listing)
    real_folder = inputs.bundled_folder
    for module in (catalogue, inputs):
        monkeypatch.setattr(
            module, "bundled_folder", lambda n: tmp_path / n if n == "fonts" else real_folder(n)
        )
    faults = [429, "drop"]

    def answer(request):
        if request.path not in files:
            return 404, b""
        status, body = ranged(request, files[request.path])
        fault = faults.pop(0) if faults else None
        if fault == "drop":
            return status, body[:100], {"Content-Length": len(body)}
        return (429, b"", {"Retry-After": 0}) if fault else (status, body)

    serve(answer)
    return files


def test_fonts_arrive_whole_with_their_licences(font_server):
    (pen,), (arabic,) = synthgen.fetch_fonts(), synthgen.fetch_fonts(["Arabic"])
    assert pen.read_bytes() == font_server["/ofl/a/A.ttf"] and pen.with_name("OFL.txt").exists()
    assert arabic.name == "B.ttf" and arabic.with_name("LICENSE.txt").exists()


def test_a_font_with_the_wrong_hash_is_skipped_alone(font_server, cli, refused, tmp_path):
    font_server["/ofl/a/A.ttf"] += b"!"
    assert "No font arrived" in refused("fonts", "fetch")
    result = cli("fonts", "fetch", "--script", "latin", "--script", "arabic")
    assert result.exit_code == 0 and "A.ttf does not have the catalogue's hash" in result.stderr
    assert [file.name for file in (tmp_path / "cache").rglob("*.ttf")] == ["B.ttf"]


def test_a_failed_fetch_of_another_language_never_becomes_english(hub, refused):
    assert "no text for --lang ru" in refused("render", "--lines", 5, "--lang", "ru")


@pytest.mark.parametrize(
    "reply", [(200, b"<html>Sign in"), (200, b"{}"), (403, b""), (200, b"{", {"Content-Length": 99})]
)
def test_a_data_set_that_the_hub_fails_to_give_gets_one_line(serve, refused, monkeypatch, reply):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setattr("time.sleep", lambda _: None)
    serve(lambda _: reply)
    assert "hf:a/b" in refused("preview", "--corpus", "starter", "--exclude", "hf:a/b")


@pytest.mark.parametrize("error", [XetDownloadError("chunk\nlost"), httpx.ReadTimeout("")])
def test_a_download_that_breaks_off_gets_one_line(refused, monkeypatch, error):
    monkeypatch.setattr("synthgen.core.hub.snapshot_download", Mock(side_effect=error))
    assert "Could not fetch hf:a/b" in refused("preview", "--exclude", "hf:a/b")


def test_render_fetches_fonts_but_a_started_set_keeps_its_own(font_server, cli):
    options = ["--fonts", "fonts", "--corpus", "starter"]
    assert "Fonts: 1" in cli("render", *options, "--lines", 5, "--offline").stderr
    assert "Fonts: 2" in cli("render", *options, "--lines", 5, "--out", "online").stderr
    extended = cli("render", *options, "--lines", 9)
    assert extended.exit_code == 0 and "Fonts: 1" in extended.stderr


@pytest.fixture
def api(serve, shared, monkeypatch):
    """Replays recorded exchanges, after one maxlag refusal, one 429 and one dropped connection."""
    replies, requests = {}, []
    for path in (shared / "text/mediawiki-api").glob("*.json"):
        for exchange in json.loads(path.read_text())["interactions"]:
            query = dict(parse_qsl(urlsplit(exchange["request"]["uri"]).query))
            replies[query.get("list") or query["prop"]] = exchange["response"]["body"]["string"].encode()
    lag = b'{"error":{"code":"maxlag","info":"Waiting for a database server: 7 seconds lagged."}}'
    faults = [
        (200, lag, {"Retry-After": 0}),
        (429, b"", {"Retry-After": 0}),
        (200, b"{", {"Content-Length": 99}),
    ]

    def answer(request):
        query = dict(parse_qsl(urlsplit(request.path).query))
        requests.append(query | {"agent": request.headers["User-Agent"], "time": time.monotonic()})
        if query.get("titles") == "No such page":
            return 200, b'{"query":{"pages":{"-1":{"ns":0,"title":"No such page","missing":""}}}}'
        return faults.pop(0) if faults else (200, replies[query.get("list") or query["prop"]])

    serve(answer)
    return requests


def test_a_title_is_fetched_politely_and_once(api, cli):
    command = ["corpus", "fetch", "--title", "Python_(programming_language)", "--contact", "me@example.org"]
    assert "1 articles" in cli(*command).stdout and "1 articles" in cli(*command).stdout
    assert len(api) == 4
    assert all(request["maxlag"] == "5" and "me@example.org" in request["agent"] for request in api)
    assert api[-1]["time"] - api[0]["time"] > 2 * 60 / 200
    (file,) = wikipedia_folder("en").glob("*.jsonl")
    text = json.loads(file.read_text())["text"]
    assert (
        "Guido van Rossum" in text and "ISBN" not in text and "\n==" not in text and "References" not in text
    )


def test_categories_and_random_articles_resume(api, monkeypatch, tmp_path):
    monkeypatch.setattr(wikipedia_api, "REQUESTS_A_MINUTE", 10**6)
    options = {"contact": "me@example.org", "out": tmp_path / "chosen"}
    assert synthgen.fetch_articles(categories=["Physics"], **options) > 1
    assert not any(request.get("titles", "").startswith("Category:") for request in api)
    assert synthgen.fetch_articles(random=1, **options) == 1
    before = len(api)
    assert synthgen.fetch_articles(random=1, **options) == 1 and len(api) == before


def test_a_missing_article_is_named(api, refused):
    assert "none of those articles" in refused(
        "corpus", "fetch", "--title", "No such page", "--contact", "a@b.org"
    )


def test_a_font_whose_licence_is_missing_is_left_out(font_server, caplog):
    del font_server["/ofl/a/OFL.txt"]
    assert [file.name for file in synthgen.fetch_fonts(["latin", "arabic"])] == ["B.ttf"]
    assert "/ofl/a/OFL.txt" in caplog.text


def test_the_catalogues_paths_are_not_quoted_already():
    downloads = catalogue.Catalogue(inputs.bundled_folder("fonts")).downloads
    assert sum(entry.pen for entry in downloads) >= 60
    assert not [entry.path for entry in downloads if "%" in entry.path]
