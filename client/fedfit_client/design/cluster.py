"""Row blocks on the site's own Dask cluster. Workers keep them, and Dask rebuilds any that a lost worker held."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, wait
from contextlib import contextmanager, suppress
from functools import reduce
from typing import Any

from fedfit_common.errors import Unreachable
from fedfit_common.maths.block import Block, Shard, fold_blocks

# How long to wait for the scheduler to answer, or for it to have a worker.
CONNECT_SECONDS = 30
WATCH_SECONDS = 1.0
LOST = (OSError, CancelledError)


class Connection:
    """To one run of a scheduler. Threads share it, and any of them may close it."""

    def __init__(self, scheduler: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise Unreachable("The site's engine is Dask, which needs the `dask` extra installed there.") from None
        self._scheduler, self._lock = scheduler, threading.Lock()
        try:
            # Its own timeout does not cover a scheduler that accepts a connection and then says nothing.
            starting = _in_background(lambda: Client(scheduler, set_as_default=False, timeout=CONNECT_SECONDS))
            self._client = starting.result(CONNECT_SECONDS + WATCH_SECONDS)
            self._run = self._identity()["id"]
        except (OSError, ValueError) as error:
            raise _unreachable(scheduler, error) from None

    @property
    def is_open(self) -> bool:
        return bool(self._client.status == "running")

    def close(self) -> None:
        with self._lock, suppress(TimeoutError):
            self._client.close(timeout=WATCH_SECONDS)

    def map(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        with self._in_use():
            return list(self._client.map(function, items, pure=False))

    def gather(self, futures: Sequence[Any]) -> Any:
        """For as long as the cluster has a worker. Dask alone would wait for ever."""
        with self._in_use():
            results = self._client.gather(futures, asynchronous=True)
            gathering = asyncio.run_coroutine_threadsafe(results, self._client.loop.asyncio_loop)
        try:
            seen = time.monotonic()
            while not wait([gathering], WATCH_SECONDS).done:
                if self._has_workers():
                    seen = time.monotonic()
                elif time.monotonic() - seen > CONNECT_SECONDS:
                    raise Unreachable(
                        f"The site's Dask cluster has had no running worker for {CONNECT_SECONDS} s. "
                        "Its operator can check that they are up, and have memory to spare.",
                        self._scheduler,
                    )
            return gathering.result()
        finally:
            with self._lock:
                if self.is_open:
                    gathering.cancel()

    def _has_workers(self) -> bool:
        identity = self._identity()
        if identity["id"] != self._run:  # a client is not always told
            raise ConnectionError("the scheduler has restarted")
        return any(worker["status"] == "running" for worker in identity["workers"].values())

    def _identity(self) -> Any:
        with self._in_use():
            return self._client.sync(self._client.scheduler.identity, callback_timeout=CONNECT_SECONDS)

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        with self._lock:
            if not self.is_open:
                raise ConnectionError("the scheduler was lost")
            yield


_connections: dict[str, Connection] = {}
_connecting = threading.Lock()


def connect(scheduler: str) -> Connection:
    with _connecting:
        if scheduler in _connections and not _connections[scheduler].is_open:
            _connections.pop(scheduler).close()
        if scheduler not in _connections:
            _connections[scheduler] = Connection(scheduler)
        return _connections[scheduler]


def _in_background[T](work: Callable[[], T]) -> Future[T]:
    """Unlike an executor's thread, this one does not hold up the process's exit."""
    future = Future[T]()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def _unreachable(scheduler: str, error: Exception) -> Unreachable:
    message = "The site's Dask scheduler could not be reached. Its operator can check `scheduler`."
    return Unreachable(message, f"{scheduler}: {error!r}")


class _Held:
    """Opaque, so that Dask does not search the blocks for tasks; sized, so that it can spill and place them."""

    def __init__(self, build: Callable[[], Iterator[Block]]) -> None:
        self.blocks = list(build())

    def __sizeof__(self) -> int:
        return sum(block.nbytes for block in self.blocks)


class ClusterBlocks:
    def __init__(self, scheduler: str, shards: Sequence[Shard]) -> None:
        self._scheduler, self._builds = scheduler, [build for _, build in shards]
        self._lock = threading.Lock()
        self._holder: Connection | None = None
        self._held: list[Any] = []

    def fold[T](self, visit: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        """A pass that loses its scheduler is made once more, on a new connection."""
        with suppress(*LOST):
            return self._pass(visit, merge)
        try:
            return self._pass(visit, merge)
        except LOST as error:
            raise _unreachable(self._scheduler, error) from None

    def _pass[T](self, visit: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        connection = connect(self._scheduler)
        try:
            sums = connection.map(lambda held: fold_blocks(visit, merge, held.blocks), self._held_by(connection))
            merged: T = reduce(merge, connection.gather(sums))
        except LOST:
            connection.close()
            raise
        return merged

    def _held_by(self, connection: Connection) -> list[Any]:
        """Dask never tries again a task that has failed or been cancelled."""
        with self._lock:
            if connection is not self._holder or any(each.status in ("error", "cancelled") for each in self._held):
                self._holder, self._held = connection, connection.map(_Held, self._builds)
            return self._held
