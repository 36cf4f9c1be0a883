import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from synthgen import UserError
from trainer.core.devices import choose_device


@pytest.mark.skipif(torch.cuda.is_available(), reason="the real GPU's tests run instead")
@pytest.mark.parametrize("marks", ["not slow", pytest.param("slow", marks=pytest.mark.slow)])
def test_the_loop_on_a_pretend_gpu(marks, tmp_path):
    folder = Path(__file__).parent / "pretend"
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-m",
        marks,
        "--basetemp",
        tmp_path,
        folder / "checks.py",
    ]
    paths = os.pathsep.join([str(folder), *sys.path])
    result = subprocess.run(command, env=os.environ | {"PYTHONPATH": paths}, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a CUDA that cannot start")
def test_a_gpu_that_is_listed_but_does_not_work_is_passed_over_with_the_reason(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert choose_device("auto") == torch.device("cpu")
    assert "Using the CPU, because cuda does not work: " in caplog.text
    with pytest.raises(UserError, match="does not work"):
        choose_device("cuda")
