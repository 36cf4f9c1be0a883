"""Pack all that gpu.py needs on a Linux machine that has torch but no network.

    python benchmarks/pack.py [--fonts DIR] [--text FILE] [--iam DIR] [--out pack] [--python 3.12] [--wheels NAME...]

The pack holds the project, its tests and benchmarks, the data, and wheels of the smaller libraries. It is cut into
pieces of at most 64 MiB. Copy them all into one folder there, together with gpu.py, and run `python gpu.py STEP...`.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
PIECE_BYTES, ENTRY_BYTES = 50 << 20, 300  # a checkout fits beside it in 64 MiB; an entry's headers
# What a machine that is set up for deep learning does not usually have, or has in an older version.
WHEELS = """brotli click faker fontpkg fontpkg-caveat fontpkg-dancing-script fontpkg-delius fontpkg-indie-flower
fontpkg-eb-garamond fontpkg-ibm-plex-mono fontpkg-libre-baskerville
fontpkg-kalam fontpkg-satisfy fontpkg-shadows-into-light fontpkg-zeyada jiwer mwparserfromhell platformdirs rapidfuzz
simplejpeg tenacity tensorboardx uharfbuzz wikipedia-api"""
SOURCES = ("synthgen", "trainer", "corpora", "fonts", "setup.cfg", "pyproject.toml", "README.md", "LICENSE")


def files_in(name: str, source: Path) -> Iterator[tuple[str, Path]]:
    if not source.exists():
        sys.exit(f"There is no {source}.")
    for path in sorted(source.rglob("*")) if source.is_dir() else [source]:
        if path.is_file() and "__pycache__" not in path.parts:
            yield f"{name}/{path.relative_to(source if source.is_dir() else source.parent).as_posix()}", path


def gather_wheels(folder: Path, names: Sequence[str], python: str) -> None:
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    with tempfile.TemporaryDirectory() as copy:  # building in place would leave files in the checkout
        for name in SOURCES:
            (shutil.copytree if (PROJECT / name).is_dir() else shutil.copy)(PROJECT / name, Path(copy, name))
        subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", folder, copy], check=True)
    if names:
        target = [f"--platform=manylinux{libc}_x86_64" for libc in ("_2_28", "_2_17", "2014")]
        target += ["--python-version", python, "--only-binary=:all:", "-c", PROJECT / "constraints.txt"]
        subprocess.run([*pip, "download", "--no-deps", *target, "-d", folder, *names], check=True)


def write_pieces(files: Mapping[str, Path], out: Path) -> None:
    pieces, room = [], 0
    for name, path in files.items():
        if (size := path.stat().st_size + ENTRY_BYTES) > PIECE_BYTES:
            sys.exit(f"{path} is too large for one piece. Split it, and name the folder of its parts.")
        if size > room:
            pieces.append([])
            room = PIECE_BYTES
        pieces[-1].append(name)
        room -= size
    for number, names in enumerate(pieces, 1):
        piece = out / f"piece-{number}-of-{len(pieces)}.zip"
        with zipfile.ZipFile(piece, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            for name in names:
                archive.write(files[name], name)
        print(f"{piece}: {piece.stat().st_size / 2**20:.1f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--fonts", type=Path, help="a folder of fonts to render with")
    parser.add_argument("--text", type=Path, help="the text to render")
    parser.add_argument("--iam", type=Path, help="IAM's folder, for the steps that train on it")
    parser.add_argument("--out", type=Path, default=Path("pack"), help="an empty folder for the pieces")
    parser.add_argument("--python", default="3.12", help="the version on the other machine")
    parser.add_argument("--wheels", nargs="*", default=WHEELS.split(), help="in place of the usual ones")
    options = parser.parse_args()
    if any(options.out.glob("*")):
        sys.exit(f"{options.out} is not empty. Choose another --out.")
    sources = {name: PROJECT / name for name in ("benchmarks", "tests")}
    sources |= {name: path for name in ("fonts", "text", "iam") if (path := getattr(options, name))}
    files = {name: path for each in sources.items() for name, path in files_in(*each)}
    with tempfile.TemporaryDirectory() as wheels:
        gather_wheels(Path(wheels), options.wheels, options.python)
        options.out.mkdir(parents=True, exist_ok=True)
        write_pieces(
            {"pyproject.toml": PROJECT / "pyproject.toml"} | dict(files_in("wheels", Path(wheels))) | files,
            options.out,
        )
    shutil.copy(PROJECT / "benchmarks/gpu.py", options.out)


if __name__ == "__main__":
    main()
