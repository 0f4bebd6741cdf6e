"""Recording when each volume (a cached folder that sandboxes mount) was last used.

When the cache is full, the volumes that were used longest ago are removed first.
"""

from collections.abc import Iterable

from taskmine.core import cache


def record_use(volumes: Iterable[str]) -> None:
    """Record in the cache that these volumes (cached folders that sandboxes mount) were used just now."""
    for volume in volumes:
        cache.remember("used", volume, True)


def last_use(volume: str) -> float:
    """Return when a volume (a cached folder that sandboxes mount) was last used, as a Unix time, or 0 if unknown."""
    record = cache.root() / "used" / volume
    return record.stat().st_mtime if record.exists() else 0
