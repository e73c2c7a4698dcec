"""Keep freed memory for reuse while a task runs on one of Dask's workers.

Dask starts its workers with MALLOC_TRIM_THRESHOLD_ set. The GNU C library then maps
every array of over 128 kB afresh, and the page faults cost more than the arithmetic.
"""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
_USUAL_MMAP, _LARGEST_MMAP, _KEPT = 2**17, 2**25, 2**27


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Raise both thresholds. Afterwards put them back, and return what is free."""
    trim = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if not trim.isdigit() or platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_MMAP)
    libc.mallopt(_M_TRIM_THRESHOLD, _KEPT)
    try:
        yield
    finally:
        libc.mallopt(
            _M_MMAP_THRESHOLD,
            int(os.environ.get("MALLOC_MMAP_THRESHOLD_", _USUAL_MMAP)),
        )
        libc.mallopt(_M_TRIM_THRESHOLD, int(trim))
        libc.malloc_trim(0)
