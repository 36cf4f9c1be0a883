"""Chosen Wikipedia articles through the MediaWiki API, within Wikimedia's rules for robots."""

import json
import logging
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

import httpx
import wikipediaapi
from tqdm import tqdm

from synthgen.core.downloads import ATTEMPTS, CONNECT_SECONDS, READ_SECONDS, DownloadError, user_agent
from synthgen.core.errors import UserError
from synthgen.core.files import fingerprint, write_atomically
from synthgen.core.offline import require_network
from synthgen.text.wikipedia import save_articles, wikipedia_folder
from synthgen.text.wikitext import prose

REQUESTS_A_MINUTE, ANONYMOUS_REQUESTS_A_MINUTE = 200, 10
MOST_ARTICLES, RANDOM_BATCH = 100_000, 500
log = logging.getLogger(__name__)


def fetch_articles(
    lang: str = "en",
    *,
    titles: Sequence[str] = (),
    categories: Sequence[str] = (),
    depth: int = 0,
    random: int = 0,
    contact: str = "",
    out: Path | None = None,
    offline: bool = False,
) -> int:
    """Fetch articles by title, by category (and `depth` levels below) or at random. Returns how many.

    They join the fetched text of that language, unless `out` names a folder of their own.
    Each is kept as it arrives, and never fetched twice.
    """
    folder = out or wikipedia_folder(lang)
    wikipedia_folder(lang)  # checks the code before it becomes part of a host name
    require_network(offline)
    if not (contact.isascii() and contact.isprintable()):
        raise UserError("--contact must be an e-mail address or a URL, in ASCII.")
    rate = REQUESTS_A_MINUTE if contact else ANONYMOUS_REQUESTS_A_MINUTE
    if not contact:
        log.warning("Without --contact, Wikimedia allows only %d requests a minute.", rate)
    folder.mkdir(parents=True, exist_ok=True)
    timeout = httpx.Timeout(READ_SECONDS, connect=CONNECT_SECONDS)
    with httpx.Client(follow_redirects=True, timeout=timeout) as client:
        wiki = wikipediaapi.Wikipedia(
            f"{user_agent()} ({contact})" if contact else user_agent(),
            lang,
            extra_api_params={"maxlag": 5},
            max_retries=ATTEMPTS,
            transport=_RateLimitedTransport(client, rate),
        )
        try:
            chosen = [title.replace("_", " ") for title in titles]
            chosen += [title for category in categories for title in _members(wiki, category, depth)]
            chosen += _random_titles(wiki, random, folder / ".random.json")
            bar = tqdm(dict.fromkeys(chosen), "Fetching articles", unit=" articles", disable=None)
            found = sum(_keep_article(wiki, title, folder) for title in bar)
        except wikipediaapi.WikipediaException as error:
            raise DownloadError(f"articles from {lang}.wikipedia.org", error) from None
    if not found:
        raise UserError(f"The {lang} Wikipedia has none of those articles. Check the names and --lang.")
    return found


class _RateLimitedTransport(httpx.BaseTransport):
    """Spaces requests, and turns `maxlag` or a dropped connection into a 503, which wikipedia-api retries."""

    def __init__(self, client: httpx.Client, requests_a_minute: int) -> None:
        self._client, self._interval, self._next = client, 60 / requests_a_minute, 0.0

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        time.sleep(max(self._next - time.monotonic(), 0))
        self._next = time.monotonic() + self._interval
        mirror = os.environ.get("SYNTHGEN_WIKIPEDIA_API")
        url = httpx.URL(mirror, query=request.url.query) if mirror else request.url
        headers = {"User-Agent": request.headers["User-Agent"], "Accept-Encoding": "gzip"}
        try:
            reply = self._client.get(url, headers=headers)
        except (httpx.RemoteProtocolError, httpx.ReadError):
            return httpx.Response(503)
        refusal = json.loads(reply.content)["error"] if reply.content.startswith(b'{"error"') else None
        if refusal and refusal.get("code") != "maxlag":
            raise UserError(f"Wikipedia refused a request: {refusal.get('info')}")
        wait = reply.headers.get("Retry-After", "5" if refusal else "")
        return httpx.Response(
            503 if refusal else reply.status_code, headers={"Retry-After": wait}, content=reply.content
        )


def _members(wiki: wikipediaapi.Wikipedia, category: str, depth: int) -> Iterator[str]:
    level, seen = [f"Category:{category.removeprefix('Category:')}"], set[str]()
    for _ in range(depth + 1):
        pages = [page for name in level for page in wiki.page(name).categorymembers.values()]
        new = {page.title: page.ns for page in pages if page.title not in seen}
        if not (seen := seen | new.keys()):
            log.warning("The category %s is empty or does not exist.", category)
        if len(seen) > MOST_ARTICLES:
            raise UserError(
                f"{category} has over {MOST_ARTICLES:,} pages at that depth. Use --words for bulk text."
            )
        yield from (title for title, kind in new.items() if kind == wikipediaapi.Namespace.MAIN)
        level = [title for title, kind in new.items() if kind == wikipediaapi.Namespace.CATEGORY]


def _random_titles(wiki: wikipediaapi.Wikipedia, count: int, memo: Path) -> list[str]:
    """The titles are remembered, so that running again resumes rather than draws anew."""
    titles: list[str] = json.loads(memo.read_bytes()) if memo.exists() else []
    while len(titles) < count:
        drawn = wiki.random(limit=min(count - len(titles), RANDOM_BATCH))
        if not (new := [title for title in drawn if title not in titles]):
            break
        titles += new
        write_atomically(memo, json.dumps(titles).encode())
    return titles[:count]


def _keep_article(wiki: wikipediaapi.Wikipedia, title: str, folder: Path) -> bool:
    path = folder / f"article-{fingerprint([wiki.language, title])[:20]}.jsonl"
    if not path.exists():
        if not (text := wiki.page(title).text):
            log.warning("There is no article %s.", title)
            return False
        url = f"https://{wiki.language}.wikipedia.org/wiki/{quote(title.replace(' ', '_'))}"
        save_articles(path, [{"url": url, "title": title, "text": "\n".join(prose(text.splitlines()))}])
    return True
