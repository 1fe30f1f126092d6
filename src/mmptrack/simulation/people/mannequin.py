"""The built-in body, which needs no download: a torso, a head and limbs lofted to human proportions."""

import numpy as np

from mmptrack.simulation.people import skeleton as bones
from mmptrack.simulation.people.body import Body
from mmptrack.simulation.people.loft import loft, vertex_normals
from mmptrack.simulation.people.skeleton import Array

# For an adult 1.75 m tall. Rings are (x, z, radius along X, radius along Y, share of the build's extra girth).
_TRUNK = (
    (0, 0.82, 0, 0, 0),
    (-0.01, 0.85, 0.09, 0.14, 0.8),
    (-0.015, 0.93, 0.118, 0.172, 0.9),
    (0, 1.01, 0.108, 0.16, 1.2),
    (0.005, 1.09, 0.1, 0.145, 1.5),
    (0.008, 1.17, 0.105, 0.15, 1.3),
    (0.012, 1.25, 0.118, 0.16, 0.9),
    (0.008, 1.33, 0.118, 0.168, 0.7),
    (-0.005, 1.41, 0.095, 0.18, 0.4),
    (-0.012, 1.455, 0.07, 0.15, 0.3),
    (-0.01, 1.49, 0.056, 0.062, 0.3),
    (0, 1.525, 0.052, 0.052, 0.3),
    (0.025, 1.545, 0.078, 0.058, 0.2),
    (0.018, 1.6, 0.094, 0.072, 0.1),
    (0.012, 1.66, 0.1, 0.078, 0),
    (0.008, 1.71, 0.082, 0.065, 0),
    (0.005, 1.74, 0.048, 0.038, 0),
    (0.005, 1.75, 0, 0, 0),
)
_ARM = (
    (0, 0.7, 0, 0, 0),
    (0, 0.73, 0.032, 0.014, 0),
    (0, 0.81, 0.046, 0.02, 0.2),
    (0, 0.87, 0.029, 0.023, 0.4),
    (0, 0.96, 0.035, 0.031, 0.7),
    (0, 1.06, 0.044, 0.04, 0.8),
    (0, 1.12, 0.04, 0.039, 0.8),
    (0, 1.2, 0.047, 0.043, 1),
    (0, 1.3, 0.053, 0.047, 1),
    (0, 1.39, 0.057, 0.052, 0.8),
    (0, 1.44, 0.04, 0.036, 0.6),
    (0, 1.455, 0, 0, 0),
)
_LEG = (
    (0.06, 0, 0, 0, 0),
    (0.06, 0, 0.128, 0.046, 0),
    (0.06, 0.035, 0.125, 0.046, 0),
    (0.015, 0.075, 0.065, 0.038, 0),
    (0, 0.12, 0.038, 0.034, 0.4),
    (-0.005, 0.24, 0.047, 0.043, 0.7),
    (-0.012, 0.37, 0.062, 0.056, 0.8),
    (0, 0.45, 0.054, 0.052, 0.8),
    (0.004, 0.53, 0.06, 0.057, 0.8),
    (0.005, 0.65, 0.075, 0.07, 1),
    (0.003, 0.8, 0.09, 0.083, 1),
    (-0.005, 0.91, 0.092, 0.083, 1),
    (0, 0.98, 0, 0, 0),
)
# Each chain lists (bone, height of its joint) upwards.
_SPINE = ((bones.PELVIS, 0.93), (bones.WAIST, 1.02), (bones.RIBS, 1.15), (bones.CHEST, 1.29), (bones.NECK, 1.48))
_HEAD_JOINT_M = 1.56
_ARM_JOINTS_M = (0.87, 1.12, 1.4)
_LEG_JOINTS_M = (0.08, 0.49, 0.92)


def mannequin(rng: np.random.Generator, height_m: float, feminine: bool) -> Body:
    girth = float(np.clip(rng.gamma(2, 0.085) - 0.14, -0.12, 0.5))
    shoulders, hips = rng.normal((0.93, 1.08) if feminine else (1.03, 1.0), 0.03)
    joints = np.zeros((bones.BONES, 3))
    for bone, z in (*_SPINE, (bones.HEAD, _HEAD_JOINT_M)):
        joints[bone, 2] = z

    trunk = _rings(_TRUNK, 0, girth)
    trunk[:, 4] *= np.interp(trunk[:, 2], (0.95, 1.35, 1.46, 1.5), (hips, shoulders, shoulders, 1))
    trunk[:, 0] += np.interp(trunk[:, 2], (0.9, 1.09, 1.35), (0, 0.1 * girth, 0))
    parts = [(loft(trunk, 14), [*range(6)], (0.95, 1.07, 1.21, 1.38, 1.5, 1.54))]
    for side, sign in enumerate((1, -1)):
        arm = [pair[side] for pair in (bones.HAND, bones.FOREARM, bones.ARM)]
        leg = [pair[side] for pair in (bones.FOOT, bones.SHIN, bones.THIGH)]
        arm_y, leg_y = sign * (0.185 * shoulders + 0.1 * girth), sign * (0.088 * hips + 0.06 * girth)
        joints[bones.COLLAR[side]] = 0, sign * 0.02, 1.43
        joints[arm] = [(0, arm_y, z) for z in _ARM_JOINTS_M]
        joints[leg] = [(0, leg_y, z) for z in _LEG_JOINTS_M]
        arm_chain = [arm[0], arm[1], arm[1], arm[2], arm[2], bones.COLLAR[side]]
        leg_chain = [leg[0], leg[1], leg[1], leg[2], leg[2], bones.PELVIS]
        parts.append((loft(_rings(_ARM, arm_y, girth), 8), arm_chain, (0.84, 0.9, 1.08, 1.16, 1.39, 1.48)))
        parts.append((loft(_rings(_LEG, leg_y, girth), 10), leg_chain, (0.07, 0.12, 0.44, 0.54, 0.85, 1.0)))

    starts = np.cumsum([0] + [len(surface[0]) for surface, _, _ in parts]).tolist()
    vertices = np.concatenate([surface[0] for surface, _, _ in parts])
    faces = np.concatenate([surface[1] + start for (surface, _, _), start in zip(parts, starts, strict=False)])
    weights = np.concatenate([_chain_weights(surface[0][:, 2], chain, at) for surface, chain, at in parts])

    # A head shrinks far less than the rest does, which is what makes a child look like one.
    neck = joints[bones.NECK]
    head_growth = (1.75 / height_m) ** 0.65 - 1
    vertices += head_growth * weights[:, [bones.HEAD]] * (vertices - neck)
    body = Body(vertices, vertex_normals(vertices, faces), faces, weights, joints, feminine)
    return body.scaled(height_m / body.height_m)


def _rings(table: tuple[tuple[float, ...], ...], y_m: float, girth: float) -> Array:
    x, z, rx, ry, share = np.array(table).T
    return np.stack([x, np.full_like(x, y_m), z, rx * (1 + girth * share), ry * (1 + 0.7 * girth * share)], axis=1)


def _chain_weights(z_m: Array, chain: list[int], at_m: tuple[float, ...]) -> Array:
    """Each bone of the chain rules at its own height, and neighbours blend in between."""
    weights = np.zeros((len(z_m), bones.BONES), np.float32)
    for bone, rule in zip(chain, np.eye(len(chain)), strict=True):
        weights[:, bone] += np.interp(z_m, at_m, rule)
    return weights
