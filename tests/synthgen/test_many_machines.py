"""A real Dask cluster and a real S3 server, both on loopback, give the same set as a local run."""

import os
import socket
import subprocess
import sys
import threading
import time

import fsspec
import pytest
from distributed import Client
from moto.server import ThreadedMotoServer

import synthgen
from synthgen import Shards, UserError
from synthgen.shards import locks
from synthgen.shards.store import Store


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def job(numbered_corpus):
    return {"lines": 2000, "shard_lines": 100, "corpus": numbered_corpus}


@pytest.fixture(scope="module")
def local(job, tmp_path_factory):
    return synthgen.render(tmp_path_factory.mktemp("local"), **job).manifest


@pytest.fixture(scope="module")
def bucket():
    port = free_port()
    server = ThreadedMotoServer("127.0.0.1", port, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("NO_PROXY", "127.0.0.1")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            patch.setenv(name, "testing")
        fsspec.filesystem("s3").mkdir("sets")
        yield "s3://sets"
    server.stop()


@pytest.fixture
def cluster(bucket, tmp_path):
    """A scheduler's address, and two worker processes whose caches are empty."""
    port, dask = free_port(), [sys.executable, "-m", "dask"]
    address = f"tcp://127.0.0.1:{port}"
    quiet = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    processes = [subprocess.Popen([*dask, "scheduler", "--port", str(port), *quiet])]
    for number in range(2):
        options = ["--nthreads", "1", "--no-nanny", "--local-directory", tmp_path]
        environment = os.environ | {"SYNTHGEN_CACHE": str(tmp_path / f"cache{number}")}
        processes.append(subprocess.Popen([*dask, "worker", address, *quiet, *options], env=environment))
    try:
        with Client(address, timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_outlives_a_killed_worker_and_writes_to_s3(job, local, cluster, bucket, tmp_path):
    address, workers = cluster
    out, shards_at_the_kill = tmp_path / "out", []

    def kill_midway():
        while not (shards := list(out.glob("*.parquet"))):
            time.sleep(0.005)
        workers[0].kill()
        shards_at_the_kill.extend(shards)

    threading.Thread(target=kill_midway, daemon=True).start()
    assert synthgen.render(out, scheduler=address, **job).manifest == local
    assert 0 < len(shards_at_the_kill) < 20 and not synthgen.verify(out).faults
    assert synthgen.render(f"{bucket}/cluster", scheduler=address, **job).manifest == local
    assert not synthgen.verify(f"{bucket}/cluster").faults
    recipe = synthgen.Recipe.load("archive").updated({"page": {"dpi": 72, "lines": 4}})
    pages = {"pages": 6, "shard_lines": 2, "recipe": recipe}
    there = synthgen.render(tmp_path / "there", scheduler=address, **pages).manifest
    assert there == synthgen.render(tmp_path / "here", workers=1, **pages).manifest


def test_s3_takes_ranks_workers_reading_and_repair(job, local, bucket):
    url = f"{bucket}/ranks"
    assert not synthgen.render(url, rank=0, world_size=2, workers=1, **job).manifest.complete
    assert synthgen.render(url, rank=1, world_size=2, workers=2, **job).manifest == local
    assert len(Shards(url).read_group(7)) == 100
    Store(url).remove("train-000003.parquet")
    assert synthgen.repair(url).faults == {"train-000003.parquet": "is missing"}
    assert not synthgen.verify(url).faults


def test_on_s3_a_living_claim_blocks_and_a_dead_one_does_not(bucket, monkeypatch):
    monkeypatch.setattr(locks, "HEARTBEAT", 0.5)
    url = f"{bucket}/claimed"
    with locks.lock_shards(Store(url), 0, 1), pytest.raises(UserError, match="Another process"):
        synthgen.render(url, lines=5)
    Store(url).write(".claim-0-of-1", b"left by a killed process")
    assert synthgen.render(url, lines=5).manifest.complete


def test_a_missing_bucket_gets_one_line(bucket, refused):
    assert "absent" in refused("render", "--lines", 5, "--out", "s3://absent/set")


def test_an_absent_scheduler_gets_one_line(refused, monkeypatch):
    monkeypatch.setattr("synthgen.jobs.cluster.CONNECT_SECONDS", 1)
    assert "No Dask scheduler" in refused(
        "render", "--lines", 5, "--scheduler", f"tcp://127.0.0.1:{free_port()}"
    )
