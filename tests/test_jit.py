import subprocess
import sys

KERNELS = """
import numpy as np
from mmptrack.jit import kernel

@kernel
def squares(count):
    values = np.empty(count)
    for n in range(count):
        values[n] = n * n
    return values

@kernel
def last_square(count):
    return squares(count)[-1]
"""


def test_a_kernel_from_the_cache_runs_and_can_be_compiled_into_another(tmp_path):
    (tmp_path / "kernels.py").write_text(KERNELS)

    def run(*names):
        """In a new process: each one's answer for 4, and whether it came from the cache."""
        code = f"from kernels import *\nfor f in [{', '.join(names)}]: print(f(4), bool(f.stats.cache_hits))"
        return subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).splitlines()

    assert run("squares") == ["[0. 1. 4. 9.] False"]
    assert run("squares", "last_square") == ["[0. 1. 4. 9.] True", "9.0 False"]
    assert run("last_square") == ["9.0 True"]
