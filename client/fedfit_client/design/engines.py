"""Where row blocks are kept and visited: on this machine's threads, within a memory budget, or on a Dask cluster."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain
from typing import Protocol

import numpy as np

from fedfit_common.maths.block import Block, Shard, fold_blocks
lazy from fedfit_client.design.cluster import ClusterBlocks

DEFAULT_MEMORY = 2 * 2**30
# Reading and evaluating one part can take this much, beyond the blocks that are kept.
WORKING_MEMORY = 256 * 2**20
# Python and its libraries, the sample of rows, and the row sets' bitmaps.
BASE_MEMORY = 224 * 2**20
TASK_BYTES = 2**24
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
# One pool for the process, since a rehearsal's sites share its cores.
_THREADS = ThreadPoolExecutor(CORES, "fedfit-rows")


class Blocks(Protocol):
    def fold[T](self, visit: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        """Visits every block, and merges in a fixed order so that results repeat exactly."""


@dataclass(frozen=True)
class Engine:
    memory: int = DEFAULT_MEMORY
    # A Dask scheduler's address, or empty for this machine alone.
    scheduler: str = ""

    def hold(self, shards: Sequence[Shard]) -> Blocks:
        if self.scheduler:
            return ClusterBlocks(self.scheduler, shards)
        return LocalBlocks(shards, self.memory)


class LocalBlocks:
    """Keeps as many parts as the budget allows. The rest are built again, a block at a time, on every pass."""

    def __init__(self, shards: Sequence[Shard], memory: int) -> None:
        self._width = max(min(CORES, memory // 2 // WORKING_MEMORY), 1)
        sizes = np.cumsum([size for size, _ in shards])
        fitting = int(np.searchsorted(sizes, memory - BASE_MEMORY - self._width * WORKING_MEMORY, "right"))
        self._streamed = [build for _, build in shards[fitting:]]
        builds = [partial(_built, build) for _, build in shards[:fitting]]
        self._kept = list(chain.from_iterable(_in_order(builds, self._width)))

    def fold[T](self, visit: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        streamed = [partial(fold_built, visit, merge, build) for build in self._streamed]
        return reduce(merge, chain(fold_kept(visit, merge, self._kept), _in_order(streamed, self._width)))


@dataclass(frozen=True)
class FewBlocks:
    blocks: Sequence[Block]

    def fold[T](self, visit: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        return reduce(merge, fold_kept(visit, merge, self.blocks))


def fold_built[T](visit: Callable[[Block], T], merge: Callable[[T, T], T], build: Callable[[], Iterator[Block]]) -> T:
    return fold_blocks(visit, merge, build())


def fold_kept[T](visit: Callable[[Block], T], merge: Callable[[T, T], T], blocks: Sequence[Block]) -> Iterator[T]:
    each = max(TASK_BYTES // max((block.nbytes for block in blocks), default=1), 1)
    tasks = [partial(fold_blocks, visit, merge, blocks[at : at + each]) for at in range(0, len(blocks), each)]
    return _in_order(tasks, 2 * CORES)


def _built(build: Callable[[], Iterator[Block]]) -> list[Block]:
    return list(build())


def _in_order[T](tasks: Sequence[Callable[[], T]], width: int) -> Iterator[T]:
    """With at most `width` in hand at once, so that memory does not grow with their number."""
    if len(tasks) == 1:
        yield tasks[0]()
        return
    running: deque[Future[T]] = deque()
    for task in tasks:
        if len(running) == width:
            yield running.popleft().result()
        running.append(_THREADS.submit(task))
    yield from (each.result() for each in running)
