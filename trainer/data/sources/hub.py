"""Data sets on the Hugging Face Hub, fetched into the cache and then read like any folder."""

import os
import re
from pathlib import Path

import httpx
from huggingface_hub import errors, snapshot_download

from synthgen import UserError, cache_folder, is_offline

PREFIX = "hf:"


def fetch_data_set(name: str, offline: bool) -> Path:
    """`hf:OWNER/NAME`, optionally with `/FOLDER` and `@REVISION`. Offline, an earlier download serves."""
    match = re.fullmatch(rf"{PREFIX}([\w.-]+/[\w.-]+)((?:/\w[\w.-]*)*)(?:@(\S+))?", name)
    if not match:
        raise UserError(f"{name} does not name a data set. Give one like hf:Teklia/IAM-line.")
    repository, folder, revision = match[1], match[2].strip("/"), match[3]
    try:
        snapshot = snapshot_download(
            repository,
            repo_type="dataset",
            revision=revision,
            cache_dir=cache_folder("hub"),
            allow_patterns=f"{folder}/*" if folder else None,
            endpoint=os.environ.get("HF_ENDPOINT"),
            local_files_only=is_offline(offline),
        )
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError, errors.HFValidationError):
        raise UserError(f"{name} does not exist, or is gated. Check the name, or set HF_TOKEN.") from None
    except (errors.HfHubHTTPError, errors.EntryNotFoundError, httpx.HTTPError) as error:
        cause = (
            "the network is ruled out" if is_offline(offline) else f"fetching failed ({type(error).__name__})"
        )
        raise UserError(f"{name} is not in the cache, and {cause}. Run the command again online.") from None
    return Path(snapshot, folder)
