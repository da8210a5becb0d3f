"""Row blocks on the site's own Dask cluster. Workers keep them, and Dask rebuilds any that a lost worker held."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, reduce
from typing import Any, TypeVar

from fedfit_client.design.block import Block
from fedfit_client.design.engines import Shard, fold_blocks
from fedfit_common.errors import Unreachable

T = TypeVar("T")

CONNECT_SECONDS = 30


@cache
def _client(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise Unreachable("The site's engine is Dask, which needs the `dask` extra installed there.") from None
    return Client(scheduler, set_as_default=False, timeout=CONNECT_SECONDS)


def connect(scheduler: str) -> Any:
    try:
        if _client(scheduler).status != "running":
            _client.cache_clear()
        client = _client(scheduler)
        client.wait_for_workers(1, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        message = "The site's Dask cluster could not be reached, or has no workers. Its operator can check `scheduler`."
        raise Unreachable(message, f"{scheduler}: {error}") from None
    return client


class _Held:
    """Opaque, so that Dask does not search the blocks for tasks; sized, so that it can spill and place them."""

    def __init__(self, build: Callable[[], Iterator[Block]]) -> None:
        self.blocks = list(build())

    def __sizeof__(self) -> int:
        return sum(block.nbytes for block in self.blocks)


class ClusterBlocks:
    def __init__(self, scheduler: str, shards: Sequence[Shard]) -> None:
        self._scheduler, self._builds, self._client = scheduler, [build for _, build in shards], None

    def fold(self, visit: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        client = connect(self._scheduler)
        if client is not self._client:  # the first pass, or the first on a new scheduler
            self._client, self._held = client, client.map(_Held, self._builds, pure=False)
        sums = client.map(lambda held: fold_blocks(visit, merge, held.blocks), self._held, pure=False)
        merged: T = reduce(merge, client.gather(sums))
        return merged
