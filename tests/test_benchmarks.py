import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_the_gpu_script_runs_from_a_pack_at_a_tiny_size(tmp_path):
    script, pack = Path(__file__).parents[1] / "benchmarks/pack.py", tmp_path / "pack"
    subprocess.run([sys.executable, script, "--out", pack, "--wheels"], check=True)
    steps = ["render", "speed", "pretrain", "finetune", "scratch"]
    steps += ["pages", "dan", "faster-dan", "weighted-collapse-mdlstm", "paragraphs", "decoding"]
    printed = subprocess.check_output(
        [sys.executable, pack / "gpu.py", *steps, "--tiny"], cwd=tmp_path, text=True
    )
    assert str(pack / "unpacked/lib/trainer") in printed
    assert "x the plain loop" in printed and printed.count("WER") == 8 and "x as fast" in printed
