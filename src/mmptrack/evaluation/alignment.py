"""Two calibrations of one rig may put the world's origin and axes in different places."""

from collections.abc import Sequence

import numpy as np

from mmptrack.geometry.poses import Pose, make_pose, nearest_rotation, transform

# Points where a camera sees people, in its own axes. They fix the rotation even if there is only one camera,
# and make the worlds agree best where the scoring happens.
_IN_VIEW_M = np.array([[0, 0, 0], [-1.5, -1, 3], [1.5, -1, 3], [-1.5, 1, 3], [1.5, 1, 3]])


def align(a_from_cameras: Sequence[Pose], b_from_cameras: Sequence[Pose]) -> Pose:
    """`a_from_b`, from the poses of the same cameras in both worlds."""
    a, b = (
        np.concatenate([transform(pose, _IN_VIEW_M) for pose in poses]) for poses in (a_from_cameras, b_from_cameras)
    )
    rotation = nearest_rotation((a - a.mean(axis=0)).T @ (b - b.mean(axis=0)))
    return make_pose(rotation, a.mean(axis=0) - rotation @ b.mean(axis=0))
