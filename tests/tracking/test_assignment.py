import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from mmptrack.tracking.assignment import best_matching


@pytest.mark.parametrize("step", [1e-9, 0.1, 1.0])
@pytest.mark.parametrize("density", [0.0, 0.1, 0.4, 1.0])
def test_the_matching_gains_as_much_as_scipy_s_even_with_ties(density, step):
    rng = np.random.default_rng(0)
    for _ in range(300):
        shape = rng.integers(0, 25, 2)
        gains = np.ceil(rng.uniform(0, 4, shape) / step) * step * (rng.random(shape) < density)
        rows, columns = map(np.ascontiguousarray, np.nonzero(gains))
        chosen = best_matching(rows, columns, gains[rows, columns])
        assert len(set(rows[chosen])) == len(set(columns[chosen])) == chosen.sum()
        best = gains[linear_sum_assignment(gains, maximize=True)].sum()
        assert gains[rows, columns][chosen].sum() == pytest.approx(best, abs=1e-9)
