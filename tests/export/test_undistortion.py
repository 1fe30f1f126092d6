import numpy as np
import polars as pl
import pytest
from export import rig

from mmptrack.export.sources import open_sources
from mmptrack.export.undistortion import _full_boxes, _other_boxes


def test_the_quick_boxes_are_the_projectors_also_at_the_border_and_beside_the_camera(original):
    [source] = open_sources([original])
    people = np.resize(rig.people(), 500)
    people["frame"] = np.arange(500)
    people["x_m"], people["y_m"] = np.random.default_rng(0).uniform(-5, 5, (2, 500))
    quick, usual = _full_boxes(source, source.cameras), _other_boxes("full", source, source.cameras)
    for ours, theirs in zip(quick(people), usual(people), strict=True):
        seen = ours.filter(pl.col("right") > pl.col("left"))
        assert seen.to_numpy() == pytest.approx(theirs.to_numpy(), abs=0.01)
        assert (seen["left"] == 0).any() and len(seen) < 500
