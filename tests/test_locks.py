import errno
import subprocess
import sys

import pytest
from filelock import Timeout

from mmptrack import locks

HOLDER = """
import socket, sys, time, pathlib
socket.gethostname = lambda: sys.argv[2]
from mmptrack import locks
locks.LEASE_S = 2.0
with locks.file_lock(pathlib.Path(sys.argv[1])):
    print(flush=True)
    time.sleep(60)
"""


def test_without_flock_a_lock_outlasts_its_lease_but_not_a_kill_on_another_machine(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", unsupported)
    monkeypatch.setattr(locks, "LEASE_S", 2.0)
    lock = locks.file_lock(tmp_path / "a.lease")
    with subprocess.Popen(
        [sys.executable, "-c", HOLDER, tmp_path / "a.lease", "node-7"], stdout=subprocess.PIPE
    ) as holder:
        try:
            holder.stdout.readline()
            with pytest.raises(Timeout):
                lock.acquire(timeout=3)
        finally:
            holder.kill()
    assert "node-7" in (tmp_path / "a.lease").read_text()
    with lock.acquire(timeout=30):
        assert lock.is_locked
