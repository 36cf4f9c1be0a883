"""Making, resuming and extending data sets, and what a failure leaves behind."""

import json
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import synthgen
from synthgen import UserError
from synthgen.shards.locks import lock_shards
from synthgen.shards.store import Store

SET = {"lines": 3000, "shard_lines": 100}


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    synthgen.render(folder, workers=1, **SET)
    return contents(folder)


def start(out, **popen):
    options = ["--lines", "3000", "--shard-lines", "100", "--workers", "2", "--out", out]
    command = [sys.executable, "-m", "synthgen", "render", *options]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True, **popen)


def wait_for_a_shard(out):
    deadline = time.monotonic() + 120
    while not list(out.glob("*.parquet")):
        assert time.monotonic() < deadline
        time.sleep(0.002)


def test_any_number_of_workers_gives_the_same_bytes(unbroken, tmp_path):
    synthgen.render(tmp_path, workers=3, **SET)
    assert contents(tmp_path) == unbroken


def test_another_seed_gives_other_lines(tmp_path):
    for seed in (0, 1):
        synthgen.render(tmp_path / str(seed), lines=20, seed=seed)
    assert not {row.image for row in synthgen.Shards(tmp_path / "0")} & {
        r.image for r in synthgen.Shards(tmp_path / "1")
    }


@pytest.mark.parametrize("mishap", ["kill", "interrupt", "dead worker"])
def test_the_same_command_finishes_a_broken_off_set(unbroken, tmp_path, mishap):
    # A test run in the background would pass on its deafness to Ctrl-C.
    process = start(tmp_path, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_for_a_shard(tmp_path)
    workers = psutil.Process(process.pid).children()
    if mishap == "interrupt":
        os.killpg(process.pid, signal.SIGINT)
    else:
        (process if mishap == "kill" else workers[-1]).kill()
    message = process.communicate(timeout=60)[1]  # returns only once the workers have gone too
    assert process.returncode != 0 and "Traceback" not in message
    assert mishap == "kill" or "same command" in message
    with pytest.raises(UserError, match="unfinished"):
        synthgen.Shards(tmp_path)
    assert "UNFINISHED" in (tmp_path / "README.md").read_text()
    assert 0 < synthgen.render(tmp_path, workers=1, **SET).lines < SET["lines"]
    assert contents(tmp_path) == unbroken


def test_a_full_disk_is_named_and_loses_nothing(unbroken, tmp_path):
    synthgen.render(tmp_path, workers=1, **SET | {"lines": 200})
    process = start(
        tmp_path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))
    )
    message = process.communicate(timeout=120)[1]
    assert process.returncode == 1 and "The disk is full" in message and "Traceback" not in message
    assert len(synthgen.Shards(tmp_path)) == 200
    assert synthgen.render(tmp_path, workers=1, **SET).lines == 2800
    assert contents(tmp_path) == unbroken


def test_more_lines_extend_a_set(unbroken, tmp_path):
    synthgen.render(tmp_path, **SET | {"lines": 2850})
    assert synthgen.render(tmp_path, lines=3000).lines == 200
    assert contents(tmp_path) == unbroken
    assert synthgen.render(tmp_path, lines=3000).lines == 0


@pytest.mark.parametrize("fault", ["cut short", "of another set"])
def test_resuming_trusts_only_whole_shards_of_this_very_set(tmp_path, fault):
    synthgen.render(tmp_path, lines=20, shard_lines=10, workers=1)
    whole, record = contents(tmp_path), tmp_path / "_records/train-000001.json"
    if fault == "cut short":
        os.truncate(tmp_path / "train-000001.parquet", 100)
    else:
        record.write_text(json.dumps(json.loads(record.read_text()) | {"fingerprint": "0" * 64}))
    assert synthgen.render(tmp_path, lines=20).lines == 10 and contents(tmp_path) == whole


def test_ranks_need_not_talk(unbroken, tmp_path):
    for rank in (2, 0, 1):
        result = synthgen.render(tmp_path, corpus="starter", rank=rank, world_size=3, workers=1, **SET)
        assert result.lines == 1000 and result.manifest.complete == (rank == 1)
    assert contents(tmp_path) == unbroken


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (["--seed", 1], "seed was 0, now 1"),
        (["--height", 48], "recipe.height was 64, now 48"),
        (["--recipe", "notebook"], "recipe."),
        (["--corpus", "other.txt"], "inputs.corpora differ"),
        (["--fonts", "other.ttf"], "inputs.fonts differ"),
        (["--validation", 5], "splits"),
        (["--shard-lines", 7], "shard_lines"),
        (["--lines", 5], "is a set of 10 train lines"),
    ],
)
def test_other_settings_are_never_mixed_in(cli, refused, make_font, text_file, tmp_path, change, cause):
    text_file("Some other text.", "other.txt")
    make_font(tmp_path / "other.ttf")
    cli("render", "--lines", 10)
    before = contents("shards")
    assert cause in refused("render", *["--lines", 20] * ("--lines" not in change), *change)
    assert contents("shards") == before


@pytest.mark.parametrize("lines", [15, 40])
def test_a_set_stays_whole_when_its_extension_is_broken_off(tmp_path, monkeypatch, lines):
    folder, options = tmp_path / "set", {"shard_lines": 10, "workers": 1}
    synthgen.render(folder, lines=15, **options)
    rows, write = list(synthgen.Shards(folder)), Store.write

    def die_at_the_fourth_shard(store, name, content):
        if name == "train-000003.parquet":
            raise KeyboardInterrupt
        write(store, name, content)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Store, "write", die_at_the_fourth_shard)
        synthgen.render(folder, lines=40, **options)
    assert (folder / "train-000002.parquet").exists()
    assert list(synthgen.Shards(folder)) == rows and not synthgen.verify(folder).faults
    assert synthgen.render(folder, lines=lines, **options).lines == (20 if lines == 40 else 0)
    synthgen.render(tmp_path / "unbroken", lines=lines, **options)
    assert contents(tmp_path / "unbroken").items() <= contents(folder).items()


def test_an_unfinished_set_can_be_ended_early(tmp_path):
    synthgen.render(tmp_path, lines=40, shard_lines=10, corpus="starter", world_size=2, workers=1)
    assert synthgen.render(tmp_path, lines=15, workers=1).lines == 5
    assert len(synthgen.Shards(tmp_path)) == 15 and not synthgen.verify(tmp_path).faults


def test_ranks_extend_a_set(tmp_path):
    options = {"shard_lines": 10, "corpus": "starter", "workers": 1}
    synthgen.render(tmp_path / "set", lines=15, **options)
    for rank, whole in ((1, 15), (0, 40)):
        synthgen.render(tmp_path / "set", lines=40, rank=rank, world_size=2, **options)
        assert len(list(synthgen.Shards(tmp_path / "set"))) == whole


def test_offline_another_language_never_becomes_english(cli, refused, tmp_path):
    assert "no text for --lang ru" in refused("render", "--lines", 5, "--lang", "ru")
    assert not (tmp_path / "shards").exists()
    cli("render", "--lines", 5)
    assert "not started with --lang ru" in refused("render", "--lines", 9, "--lang", "ru")


def test_a_second_process_is_refused_only_on_the_same_shards(tmp_path):
    options = {"lines": 40, "shard_lines": 10, "corpus": "starter"}
    with lock_shards(Store(tmp_path), 0, 2):
        for rank, world_size in ((0, 2), (0, 1), (2, 4)):
            with pytest.raises(UserError, match="Another process"):
                synthgen.render(tmp_path, rank=rank, world_size=world_size, **options)
        assert synthgen.render(tmp_path, rank=1, world_size=2, **options).lines == 20


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--lines", 0], "--lines must be 1 or more"),
        (["--lines", "-3"], "is not a count"),
        (["--lines", "99b"], "at most"),
        (["--fonts", "nowhere"], "does not exist"),
        (["--fonts", "full"], "No usable font"),
        (["--corpus", "nowhere"], "does not exist"),
        (["--corpus", "starter:0"], "above zero"),
        (["--paper", "full"], "no pictures"),
        (["--out", "full"], "holds something else"),
        (["--out", "full/notes.txt"], "is a file"),
        (["--out", "nosuch://bucket"], "Cannot open"),
        (["--height", 5], "from 24 to 512"),
        (["--recipe", "nowhere"], "no recipe"),
        (["--rank", 1], "does not fit"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(refused, tmp_path, options, cause):
    (tmp_path / "full").mkdir()
    (tmp_path / "full/notes.txt").write_text("mine")
    assert cause in refused("render", *["--lines", 5] * ("--lines" not in options), *options)
    assert contents(tmp_path) == {Path("full/notes.txt"): b"mine"}


def test_default_lines_are_64_px_high_and_under_12_kb(unbroken):
    manifest = json.loads(unbroken[Path("manifest.json")])
    assert manifest["recipe"]["height"] == 64 and manifest["characters"] >= 40 * 3000
    assert sum(shard["bytes"] for shard in manifest["shards"]) <= 12_000 * 3000


def test_synthgen_never_imports_torch(tmp_path):
    script = "import sys, synthgen; synthgen.render(sys.argv[1], lines=3); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)


@pytest.mark.slow
def test_freshly_compiled_code_draws_what_cached_code_does(unbroken, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "compiled"))
    start(tmp_path / "set").communicate(timeout=400)
    assert contents(tmp_path / "set") == unbroken
