"""Keeps the next batches on the devices while the current step runs."""

import collections
import concurrent.futures
import contextlib
from collections.abc import Callable, Generator

import jax

from mae_jax.core.specs import Batch

_AHEAD = 2  # batches


class Feed:
    """One thread takes batches from the pipeline, and another copies them to the devices."""

    def __init__(
        self, batches: Generator[Batch, None, None], to_devices: Callable[[Batch], Batch]
    ) -> None:
        self._batches, self._to_devices = batches, to_devices
        self._loader = concurrent.futures.ThreadPoolExecutor(1, "load")
        self._copier = concurrent.futures.ThreadPoolExecutor(1, "copy")
        self._coming = collections.deque(self._request() for _ in range(_AHEAD))

    def _request(self) -> concurrent.futures.Future[Batch]:
        loading = self._loader.submit(next, self._batches)
        return self._copier.submit(
            lambda: jax.block_until_ready(self._to_devices(loading.result()))
        )

    def ready(self) -> bool:
        return self._coming[0].done()

    def take(self) -> Batch:
        batch = self._coming.popleft().result()
        self._coming.append(self._request())
        return batch

    def close(self) -> None:
        self._loader.shutdown(cancel_futures=True)
        self._copier.shutdown(cancel_futures=True)
        with contextlib.suppress(Exception):  # a fault in a batch that no step will use
            self._batches.close()
