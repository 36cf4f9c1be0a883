import subprocess
import sys
from pathlib import Path


def test_the_gpu_script_runs_at_a_tiny_size(tmp_path):
    script = Path(__file__).parents[1] / "benchmarks/gpu.py"
    steps = ["render", "speed", "pretrain", "finetune", "scratch"]
    steps += ["pages", "dan", "faster-dan", "weighted-collapse-mdlstm", "paragraphs", "decoding"]
    printed = subprocess.check_output(
        [sys.executable, script, *steps, "--tiny", "--out", tmp_path], text=True
    )
    assert "x the plain loop" in printed and printed.count("WER") == 8 and "x as fast" in printed
