"""Run the steps of gpu_steps.py, from a pack if the project is not installed.

    python gpu.py [--pack FOLDER] STEP... [options of gpu_steps.py]

pack.py makes the pack, and puts a copy of this file into it. That copy finds the pack by itself. This file imports only
the standard library, and it installs nothing: the pack's wheels are unzipped into the pack's folder.
"""

import argparse
import os
import subprocess
import sys
import zipfile
from pathlib import Path

HERE = Path(__file__).resolve().parent


def unpack(pack: Path) -> Path:
    """Unzip the pieces and their wheels, once."""
    unpacked, pieces = pack / "unpacked", sorted(pack.glob("piece-*-of-*.zip"))
    if (unpacked / "complete").exists():
        return unpacked
    if not pieces or len(pieces) != int(pieces[0].stem.rpartition("-")[2]):
        sys.exit(f"{pack} does not hold all the pieces of a pack. It has {[each.name for each in pieces]}.")
    for piece in pieces:
        with zipfile.ZipFile(piece) as archive:
            archive.extractall(unpacked)
    for wheel in (unpacked / "wheels").glob("*.whl"):
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(unpacked / "lib")
    (unpacked / "complete").touch()
    return unpacked


def main() -> None:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--pack", type=Path, default=None if (HERE / "gpu_steps.py").exists() else HERE)
    options, arguments = parser.parse_known_args()
    script, environment = HERE / "gpu_steps.py", os.environ | {"SYNTHGEN_OFFLINE": "1"}
    if options.pack:
        root = unpack(options.pack.resolve())
        script = root / "benchmarks/gpu_steps.py"
        paths = [str(root / "lib"), *filter(None, [os.environ.get("PYTHONPATH")])]
        environment |= {"PYTHONPATH": os.pathsep.join(paths)}
        environment |= {"IAM_ROOT": str(root / "iam")} if (root / "iam").exists() else {}
        arguments = [
            f"--{name}={root / name}" for name in ("fonts", "text") if (root / name).exists()
        ] + arguments
    sys.exit(subprocess.run([sys.executable, script, *arguments], env=environment, check=False).returncode)


if __name__ == "__main__":
    main()
