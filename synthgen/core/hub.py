"""Data sets on the Hugging Face Hub, fetched into the cache and then read like any folder."""

import os
import re
from pathlib import Path

from huggingface_hub import errors, snapshot_download

from synthgen.core.downloads import DownloadError, fetching
from synthgen.core.errors import UserError
from synthgen.core.files import cache_folder
from synthgen.core.offline import is_offline

PREFIX = "hf:"


def fetch_data_set(name: str, offline: bool) -> Path:
    """`hf:OWNER/NAME`, optionally with `/FOLDER` and `@REVISION`. Offline, an earlier download serves."""
    match = re.fullmatch(rf"{PREFIX}([\w.-]+/[\w.-]+)((?:/\w[\w.-]*)*)(?:@(\S+))?", name)
    if not match:
        raise UserError(f"{name} does not name a data set. Give one like hf:Teklia/IAM-line.")
    repository, folder, revision = match[1], match[2].strip("/"), match[3]
    with fetching(name):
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
        except errors.LocalEntryNotFoundError:
            cause = "the network is ruled out" if is_offline(offline) else "fetching failed"
            raise UserError(
                f"{name} is not in the cache, and {cause}. Run the command again online."
            ) from None
        except errors.HfHubHTTPError:
            raise
        # A reply that is cut short or not the Hub's, and what the compiled Xet client raises.
        except (OSError, ValueError, KeyError, RuntimeError) as error:
            if getattr(error, "errno", None):  # from the disk, such as a full one
                raise
            raise DownloadError(name, error) from None
    return Path(snapshot, folder)
