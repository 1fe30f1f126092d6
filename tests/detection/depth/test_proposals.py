import numpy as np
import pytest

from mmptrack.detection.depth.proposals import find_peaks, nms
from mmptrack.fusion.voxels import LEVELS


def peaks_of(*stacks):
    """Each stack is a cell, its lowest level and one past its highest."""
    voxels = np.zeros((64, 80, LEVELS), bool)
    for i, j, low, high in stacks:
        voxels[i, j, low:high] = True
    columns = np.packbits(voxels, axis=2, bitorder="little").view(np.uint64)
    return find_peaks(columns, np.flatnonzero(voxels.any(axis=2)).astype(np.int32)).tolist()


def test_each_block_offers_its_highest_cell_and_the_highest_comes_first():
    assert peaks_of((20, 20, 0, 50), (21, 22, 40, 60), (40, 70, 60, 90)) == [[40, 70, 90, 30], [21, 22, 60, 70]]


def test_a_ceiling_is_no_peak_and_hides_none():
    assert peaks_of((20, 20, 50, 85), (20, 20, 110, 128), (40, 40, 106, 128)) == [[20, 20, 85, 35]]


def test_a_speck_is_a_peak_only_beside_more_voxels():
    speck = (20, 20, 80, 85)
    assert peaks_of(speck) == []
    assert peaks_of(speck, (24, 20, 40, 70)) == [[20, 20, 85, 35], [24, 20, 70, 35]]


@pytest.mark.parametrize(("top", "count"), [(6, 0), (7, 1)])
def test_what_is_lower_than_someone_lying_down_is_no_peak(top, count):
    assert len(peaks_of(*((20, j, 0, top) for j in range(20, 24)))) == count


def test_a_suppressed_cell_suppresses_no_other():
    assert nms(np.array([[0, 0], [10, 0], [20, 0]]), 0.3).tolist() == [[0, 0], [20, 0]]


def test_suppression_reaches_as_far_as_a_circle_in_metres():
    cells = np.array([[0, 0], [10, 10], [-11, -11], [0, 14], [0, 16]])
    assert nms(cells, 0.3).tolist() == [[0, 0], [-11, -11], [0, 16]]
