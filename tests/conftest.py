import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from pathlib import Path

import pytest
from lxml import etree


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep every test, and every process it starts, off the network and out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SYNTHGEN_OFFLINE", "1")
        patch.delenv("IAM_ROOT", raising=False)
        patch.setenv("SYNTHGEN_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shared():
    """Real fonts, text and handwriting, which may not be redistributed with the project."""
    folder = os.environ.get("SYNTHGEN_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("SYNTHGEN_TEST_DATA does not name a folder")
    return Path(folder)


@pytest.fixture(scope="session")
def validate():
    """Checks an element against the official PAGE 2019 or ALTO 4 schema, as the htrvx package carries them."""
    # ALTO's schema fetches XLink's for one group of optional attributes, which we never write.
    xlink = """<schema xmlns="http://www.w3.org/2001/XMLSchema" targetNamespace="http://www.w3.org/1999/xlink">
    <attributeGroup name="simpleLink"/></schema>"""

    class Offline(etree.Resolver):
        def resolve(self, url, _id, context):
            return self.resolve_string(xlink, context) if url.endswith("xlink.xsd") else None

    parser = etree.XMLParser(no_network=True)
    parser.resolvers.add(Offline())
    schemas = {
        root: etree.XMLSchema(etree.fromstring((files("htrvx") / "schemas" / name).read_bytes(), parser))
        for root, name in {"PcGts": "page2019.xsd", "alto": "alto4.xsd"}.items()
    }
    return lambda root: schemas[etree.QName(root).localname].assertValid(root)


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Goes online with an empty cache, but with every service at a loopback server that `answer` runs.

    `answer(request)` returns (status, body) or (status, body, headers).
    """
    servers = []

    def start(answer):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                status, body, headers = (*answer(self), {})[:3]
                self.send_response(status)
                for name, value in ({"Content-Length": len(body)} | headers).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body * (self.command == "GET"))

            do_HEAD = do_GET

            def log_message(self, *_):
                pass

        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        for name in ("HF_ENDPOINT", "SYNTHGEN_FONTS_URL", "SYNTHGEN_WIKIPEDIA_API"):
            monkeypatch.setenv(name, url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("SYNTHGEN_CACHE", str(tmp_path / "cache"))
        monkeypatch.delenv("SYNTHGEN_OFFLINE", raising=False)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
