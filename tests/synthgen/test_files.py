"""Staged files and folders, and the hashes of synthgen's own code."""

import pytest

import synthgen
from synthgen.core import files
from synthgen.jobs.shard_renderer import SHARD_CODE


@pytest.mark.parametrize("exists", [False, True])
def test_a_staged_folder_appears_only_when_whole(tmp_path, exists):
    out = tmp_path / "out"
    if exists:
        out.mkdir()
    with files.atomic_folder(out) as staging:
        (staging / "a").write_text("new")
        assert not (out / "a").exists()
    assert sorted(tmp_path.rglob("*")) == [out, out / "a"]


def test_a_staged_folder_never_replaces_one_that_holds_something(tmp_path):
    with pytest.raises(OSError), files.atomic_folder(out := tmp_path / "out") as staging:
        (staging / "ours").touch()
        out.mkdir()
        (out / "theirs").touch()
    assert sorted(tmp_path.rglob("*")) == [out, out / "theirs"]


def test_a_source_hash_follows_the_code_and_refuses_a_pattern_without_files(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "PACKAGE", tmp_path)
    uncached, hashes = files.source_hash.__wrapped__, set()
    for code in ("x = 1", "x = 2"):
        (tmp_path / "here.py").write_text(code)
        hashes.add(uncached("*.py"))
    assert len(hashes) == 2
    with pytest.raises(LookupError, match=r"moved\.py"):
        uncached("here.py", "moved.py")


def test_the_version_in_a_manifest_covers_all_code_and_data_that_draw():
    hashed = {path for pattern in SHARD_CODE for path in files.PACKAGE.glob(pattern)}
    for folder in ("fonts", "text", "writing", "paper", "lines", "pages"):
        found = (files.PACKAGE / folder).rglob("*.*")
        assert {path for path in found if path.suffix in (".py", ".txt")} <= hashed


def test_usable_cores_are_those_that_the_process_may_run_on(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {3, 5, 8}, raising=False)
    assert synthgen.usable_cores() == 3
