"""Locks between processes, on any file system."""

from pathlib import Path

from filelock import SoftFileLease

LEASE_S = 20.0


def file_lock(path: Path) -> SoftFileLease:
    """A lease, since many network and FUSE file systems have no `flock`.

    Its holder renews it from a thread. That of a killed process ends at once on the same machine, and otherwise
    after `LEASE_S`.
    """
    return SoftFileLease(path.absolute(), lease_duration=LEASE_S)
