"""Catalogues: fonts that come from an installed package, or from a download with a known hash."""

import hashlib
import importlib.util
import logging
import os
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from tqdm import tqdm

from synthgen.core.errors import UserError
from synthgen.core.files import bundled_folder, cache_folder, write_atomically
from synthgen.core.offline import require_network
from synthgen.fonts.library import font_files

CATALOGUE = "catalogue.toml"
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Download:
    family: str
    licence: str
    path: str
    sha256: str
    pen: bool = True
    scripts: Sequence[str] = ()

    @property
    def file(self) -> Path:
        folder = f"{int(self.sha256, 16):064x}"[:16]  # by way of a number, so that it cannot hold a path
        return cache_folder("font-downloads") / folder / PurePosixPath(self.path).name


class Catalogue:
    def __init__(self, folder: Path) -> None:
        """The catalogue in `folder`, which is empty if there is none."""
        path = folder / CATALOGUE
        try:
            listing = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.is_file() else {}
            self.modules = [str(package["module"]) for package in listing.get("packages", ())]
            self.downloads = [Download(**download) for download in listing.get("downloads", ())]
            self.source = os.environ.get("SYNTHGEN_FONTS_URL") or listing.get("source", "")
            self.fetched = [download.file for download in self.downloads if download.file.exists()]
        except (ValueError, TypeError, KeyError) as error:
            raise UserError(f"{path} is not a font catalogue ({error}). Mend it or remove it.") from None

    def files(self) -> list[Path]:
        """The listed fonts that are on this machine. A family that is installed is not taken twice."""
        installed = []
        for module in self.modules:
            spec = importlib.util.find_spec(module) if module.isidentifier() else None
            if not (spec and spec.origin):
                raise UserError(f"The font package {module} is not installed. Install it with pip.")
            installed += font_files(Path(spec.origin).parent)
        names = {file.name for file in installed}
        return installed + [file for file in self.fetched if file.name not in names]

    def fetch(self, scripts: Sequence[str] = ()) -> list[Path]:
        from synthgen.core.downloads import NotFound, download  # huggingface_hub is slow to import

        known = sorted({script for entry in self.downloads for script in entry.scripts})
        if unknown := set(scripts) - {"latin", *known}:
            raise UserError(
                f"No fonts are listed for {', '.join(unknown)}. Choose from latin, {', '.join(known)}."
            )
        pen = not scripts or "latin" in scripts
        wanted = [
            entry for entry in self.downloads if (pen and entry.pen) or set(scripts) & set(entry.scripts)
        ]
        missing = [entry for entry in wanted if not entry.file.exists()]
        for entry in tqdm(missing, "Fetching fonts", unit=" fonts", leave=False, disable=None):
            url = f"{self.source}/{quote(entry.path)}"
            licence = "OFL.txt" if entry.licence.startswith("OFL") else "LICENSE.txt"
            try:
                content, terms = download(url), download(f"{url.rpartition('/')[0]}/{licence}")
            except NotFound as error:
                log.warning("Leaving out %s: there is no %s.", entry.family, error.what)
                continue
            if hashlib.sha256(content).hexdigest() != entry.sha256:
                log.warning("Leaving out %s: %s does not have the catalogue's hash.", entry.family, url)
                continue
            entry.file.parent.mkdir(exist_ok=True)
            write_atomically(entry.file.with_name(licence), terms)
            write_atomically(entry.file, content)
        self.fetched = [entry.file for entry in self.downloads if entry.file.exists()]
        return [entry.file for entry in wanted if entry.file.exists()]


def fetch_fonts(scripts: Sequence[str] = (), offline: bool = False) -> list[Path]:
    """Download the catalogue's pen-like families, or those for some scripts, each with its licence."""
    require_network(offline)
    if not (files := Catalogue(bundled_folder("fonts")).fetch([script.lower() for script in scripts])):
        raise UserError("No font arrived with the catalogue's hash and its licence. Try again later.")
    return files
