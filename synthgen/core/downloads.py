"""Downloads: patient with a busy server, and quick to give up on an absent one. huggingface_hub retries."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version

from huggingface_hub import constants
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled, XetDownloadError
from huggingface_hub.utils import http_backoff, httpx

from synthgen.core.errors import UserError

ATTEMPTS, CONNECT_SECONDS, READ_SECONDS = 5, 3, 20
# Or it would describe the user's programs to the server, and make a request of its own to learn how.
constants.HF_HUB_DISABLE_TELEMETRY = True


class DownloadError(UserError):
    def __init__(self, what: str, cause: object) -> None:
        cause = " ".join(str(cause).split()).rstrip(".") or type(cause).__name__
        super().__init__(f"Could not fetch {what}: {cause}. Check the connection and run the command again.")
        self.what = what


class NotFound(DownloadError):
    """The server answered, and has no such file."""


def user_agent() -> str:
    return f"synthgen/{version('synthgen')}"


@contextmanager
def fetching(what: str) -> Iterator[None]:
    """Turns huggingface_hub's failures into one line for the user."""
    try:
        yield
    except (HfHubHTTPError, httpx.HTTPStatusError) as error:
        status = error.response.status_code
        raise (NotFound if status == 404 else DownloadError)(what, f"the server answered {status}") from None
    except (httpx.HTTPError, httpx.InvalidURL, XetDownloadError) as error:
        raise DownloadError(what, error) from None
    except OfflineModeIsEnabled:
        raise UserError("Fetching needs the network. Unset HF_HUB_OFFLINE.") from None


def download(url: str) -> bytes:
    """A small file, from any server."""
    with fetching(url):
        response = http_backoff(
            "GET",
            url,
            headers={"User-Agent": user_agent()},
            timeout=httpx.Timeout(READ_SECONDS, connect=CONNECT_SECONDS),
            max_retries=ATTEMPTS - 1,
            base_wait_time=0.25,
            retry_on_exceptions=(httpx.RemoteProtocolError, httpx.ReadError),
        )
        return response.raise_for_status().content
