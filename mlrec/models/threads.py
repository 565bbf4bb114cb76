"""Running numba kernels on threads. Each row is one thread's work, so threads change no result."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numba import config, njit

from mlrec.ratings import Array

Rows = tuple[Array, Array, Array]  # a sparse matrix: the starts, columns and values of its CSR form

kernel = njit(cache=True, nogil=True, error_model="numpy")


def deal(work: Callable[..., None], rows: int, *arguments: object) -> None:
    """Call `work(hand, *arguments)` on every thread, where `hand` is the rows that it is to do.

    Rows are dealt like cards, as long ones come in runs.
    """
    threads = config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    hands = (np.arange(first, rows, threads) for first in range(threads))
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda hand: work(hand, *arguments), hands))
