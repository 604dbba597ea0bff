"""Process-wide performance settings. They apply to the processes that srlex starts, never to a user's process."""

import gc
import os

from ..store.imports import MANAGED_PROCESS_VARIABLE

# With TRIM_THRESHOLD_BYTES and MMAP_THRESHOLD_BYTES, glibc's malloc reuses the memory of freed large arrays. By default
# it returns that memory to the operating system, so the next allocation causes page faults again.
TRIM_THRESHOLD_BYTES = 1 << 28
MMAP_THRESHOLD_BYTES = 1 << 25

PROCESS_ENVIRONMENT = {
    MANAGED_PROCESS_VARIABLE: "1",
    # THP_MEM_ALLOC_ENABLE makes torch allocate large tensors on transparent huge pages, which reduces page faults.
    "THP_MEM_ALLOC_ENABLE": "1",
    # GOMP_SPINCOUNT limits how long idle OpenMP threads busy-wait. With the default value, torch is ten times slower
    # when another program is using the CPU.
    "GOMP_SPINCOUNT": "10000",
    # Idle OpenBLAS threads busy-wait for 2 ** OPENBLAS_THREAD_TIMEOUT cycles. The default of 28 is a tenth of a second
    # after the import and after every product.
    "OPENBLAS_THREAD_TIMEOUT": "20",
}

# The parameter numbers of mallopt, from glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


def configure_process() -> None:
    """Configure the environment, the garbage collector and malloc at the start of a command.

    Environment variables that are already set keep their values. A local Dask worker receives the same configuration
    through its environment.
    """
    os.environ.update(PROCESS_ENVIRONMENT | dict(os.environ))
    # The garbage collection threshold is raised, because imports and corpus readers create many objects but few
    # reference cycles.
    gc.set_threshold(100_000)
    if "CS_GNU_LIBC_VERSION" in getattr(os, "confstr_names", ()):
        import ctypes

        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TRIM_THRESHOLD, TRIM_THRESHOLD_BYTES)
        libc.mallopt(_M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES)
