"""Downloads: patient with a busy server, quick to give up on an absent one, and silent when offline."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version

import httpx

from synthgen.core.errors import UserError

ATTEMPTS, LONGEST_WAIT = 5, 120.0
BUSY = {429, 500, 502, 503, 504}


class DownloadError(UserError):
    def __init__(self, url: str, cause: object) -> None:
        super().__init__(f"Could not fetch {url}: {cause}. Check the connection and run the command again.")


class NotFound(DownloadError):
    """The server answered, and has no such file."""


def user_agent() -> str:
    return f"synthgen/{version('synthgen')}"


@contextmanager
def connect() -> Iterator[httpx.Client]:
    timeout = httpx.Timeout(20, connect=3)
    headers = {"User-Agent": user_agent(), "Accept-Encoding": "identity"}
    with httpx.Client(follow_redirects=True, timeout=timeout, headers=headers) as client:
        yield client


def download(client: httpx.Client, url: str, span: range | None = None) -> bytes:
    """A file, or a span of its bytes. After a dropped connection it goes on from where it was."""
    content, failures = bytearray(), 0
    while True:
        start, had, wait = len(content) + (span.start if span else 0), len(content), 0.25 * 2**failures
        headers = {"Range": f"bytes={start}-{span.stop - 1 if span else ''}"} if span or start else {}
        try:
            with client.stream("GET", url, headers=headers) as response:
                cause: object = f"the server answered {response.status_code}"
                if response.status_code in BUSY:
                    wait = retry_after(response, wait)
                elif not response.is_success or (span and response.status_code != 206):
                    raise (NotFound if response.status_code == 404 else DownloadError)(url, cause)
                else:
                    content = content if response.status_code == 206 else bytearray()
                    for chunk in response.iter_bytes():
                        content += chunk
                    return bytes(content)
        except (httpx.ConnectError, httpx.TimeoutException, httpx.ProxyError) as error:
            if not content:
                raise DownloadError(url, error) from None
            cause = error
        except httpx.HTTPError as error:
            cause = error
        failures = 0 if span and len(content) > had else failures + 1
        if failures == ATTEMPTS or wait > LONGEST_WAIT:
            raise DownloadError(url, cause)
        time.sleep(wait)


def retry_after(response: httpx.Response, default: float) -> float:
    asked = response.headers.get("Retry-After", "")
    return float(asked) if asked.isdigit() else default
