"""What both commands do, whatever the options and the machine."""

import os
import shutil
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

import synthgen.cli
import trainer.cli
from synthgen.core.files import PACKAGE


def single_options(command, words=()):
    for name, inner in getattr(command, "commands", {}).items():
        yield from single_options(inner, (*words, name))
    for option in command.params:
        if isinstance(option, click.Option) and not (option.multiple or option.is_flag):
            yield words, option.opts[0]


@pytest.mark.parametrize("main", [synthgen.cli.main, trainer.cli.main])
def test_no_second_value_of_an_option_is_dropped(main):
    options = list(single_options(main))
    assert len(options) > 30
    for words, option in options:
        result = CliRunner().invoke(main, [*words, option, "1", f"{option}=2"])
        assert result.exit_code == 2 and f"{option} was given more than once" in result.stderr


def test_redirected_output_is_utf8_under_any_code_page(make_font, tmp_path):
    make_font(tmp_path / "Жук.ttf")
    command = [sys.executable, "-m", "synthgen", "fonts", "check", "."]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert "Жук.ttf" in subprocess.check_output(command, cwd=tmp_path, env=environment, encoding="utf-8")


def test_compiled_code_and_the_cache_work_with_a_read_only_package_and_home(tmp_path):
    # A file in the place of a folder stops root too, which permissions would not.
    shutil.copytree(PACKAGE, tmp_path / "synthgen", ignore=shutil.ignore_patterns("__pycache__"))
    for blocked in ("synthgen/core/__pycache__", "home"):
        (tmp_path / blocked).touch()
    (tmp_path / "tmp").mkdir()
    environment = {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path / "tmp")}
    script = "from synthgen.core.randomness import subkey; subkey(1, 2)"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    assert list((tmp_path / "tmp").glob("synthgen-*/compiled/*/randomness.subkey*"))
