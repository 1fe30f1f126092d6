import numpy as np
import pytest
from numba import TypingError, njit

from mmptrack.simd import LANES, max_affine

compiled = njit(lambda a, x, b, y, c: max_affine(a, x, b, y, c))


@pytest.mark.parametrize("lane", range(LANES))
def test_the_greatest_value_is_found_in_any_lane(lane):
    a, b, c = np.random.default_rng(lane).uniform(-1, 1, (3, LANES)).astype(np.float32)
    c[lane] = -5
    assert compiled(a, 0.5, b, -0.25, c) == pytest.approx(a[lane] / 2 - b[lane] / 4 + 5)


@pytest.mark.parametrize("array", [np.zeros(LANES), np.zeros(2 * LANES, np.float32)[::2]])
def test_an_array_that_one_load_would_misread_is_refused(array):
    with pytest.raises(TypingError):
        compiled(array, 0.0, array, 0.0, array)
