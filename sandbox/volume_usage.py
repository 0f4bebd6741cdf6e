"""When each volume was last mounted, so that a full cache can drop the volumes that were used longest ago."""

from collections.abc import Iterable

from taskmine.core import cache


def record_use(volumes: Iterable[str]) -> None:
    """Record that the named volumes are being used now."""
    for volume in volumes:
        cache.remember("used", volume, True)


def last_use(volume: str) -> float:
    """Return when a volume was last used, in seconds since the epoch, or 0 if no use is recorded."""
    record = cache.root() / "used" / volume
    return record.stat().st_mtime if record.exists() else 0
