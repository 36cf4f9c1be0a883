"""Running a renderer's shards on a Dask cluster, whose workers need synthgen but none of the inputs."""

import functools
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from distributed import Client, KilledWorker, WorkerPlugin, get_worker

from synthgen.core.errors import UserError
from synthgen.core.files import store_input, stored_input
from synthgen.jobs.shard_renderer import ShardRenderer, versions
from synthgen.jobs.workers import as_finished
from synthgen.lines.inputs import hashes_of
from synthgen.shards.manifest import Shard
from synthgen.shards.records import CompletionRecord, save_shard

CONNECT_SECONDS = 10


class _InputsPlugin(WorkerPlugin):
    """Takes the renderer and its inputs to every worker, those that join later included."""

    def __init__(self, renderer: ShardRenderer) -> None:
        self.renderer, self.versions = renderer, versions()
        self.files = [stored_input(sha256).read_bytes() for sha256 in hashes_of(renderer.manifest.inputs)]

    def setup(self, worker: Any) -> None:
        while self.files:
            store_input(self.files.pop())


def run_on_cluster(
    renderer: ShardRenderer, shards: Sequence[Shard], address: str
) -> Iterator[CompletionRecord]:
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise UserError(f"No Dask scheduler answers at {address}. Check --scheduler.") from None
    name = f"synthgen-{secrets.token_hex(4)}"

    @functools.lru_cache(1)
    def window(_period: int) -> int:
        return 2 * max(sum(client.nthreads().values()), 1)

    with client:
        client.register_plugin(_InputsPlugin(renderer), name)
        try:
            executor = client.get_executor(pure=False)
            work = functools.partial(_render, name)
            for content, completion in as_finished(
                executor, work, shards, lambda: window(int(time.monotonic()))
            ):
                if content:
                    save_shard(renderer.store, content, completion)
                yield completion
        except KilledWorker:
            raise UserError(
                "Workers keep dying, perhaps for lack of memory. See their logs, then rerun."
            ) from None
        finally:
            with suppress(OSError):
                client.unregister_worker_plugin(name)


def _render(plugin: str, shard: Shard) -> tuple[bytes, CompletionRecord]:
    inputs = get_worker().plugins[plugin]
    assert isinstance(inputs, _InputsPlugin)
    renderer = inputs.renderer
    if others := [name for name, found in versions().items() if inputs.versions.get(name) != found]:
        raise UserError(
            f"A worker has another version of {', '.join(others)}. Install the same on all machines."
        )
    if not renderer.store.local:
        return b"", renderer.write(shard)
    # The client's folder may not exist on this machine, so the shard goes back to it.
    content, completion = renderer.render(shard)
    return bytes(content), completion
