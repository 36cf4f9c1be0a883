import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep every test, and every process it starts, off the network and out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SYNTHGEN_OFFLINE", "1")
        patch.setenv("SYNTHGEN_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shared():
    """Real fonts, text and handwriting, which may not be redistributed with the project."""
    folder = os.environ.get("SYNTHGEN_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("SYNTHGEN_TEST_DATA does not name a folder")
    return Path(folder)
