"""Refuse a job that cannot fit in memory before it allocates anything."""

import os
from contextlib import suppress
from pathlib import Path

# Asking the system costs more than an allocation this small can.
_ALWAYS_ALLOWED = 1 << 28


def available_bytes() -> float:
    """Return the memory that this process may still claim, or infinity where that is unknown."""
    limits = [float("inf")]
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    with suppress(OSError, ValueError, IndexError):
        meminfo = Path("/proc/meminfo").read_text()
        limits.append(1024 * int(meminfo.split("MemAvailable:")[1].split()[0]))
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits)


def require_memory(n_bytes: float, what: str, cure: str) -> None:
    """Raise MemoryError, with the size and the cure, if `what` needs more than there is."""
    if n_bytes <= _ALWAYS_ALLOWED:
        return
    available = available_bytes()
    if n_bytes > available:
        raise MemoryError(
            f"{what} would take {n_bytes / 1e9:,.1f} GB and {available / 1e9:,.1f} GB is "
            f"available. {cure}"
        )
